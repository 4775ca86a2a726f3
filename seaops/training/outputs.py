"""Predictions as CSV, as a Raven selection table, or as Audacity labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from seaops.tracks import Track
from seaops.training.files import as_text, write_rows
from seaops.training.predictions import Predictions

RAVEN_HEADER = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Label", "Score"),
)


@dataclass(frozen=True)
class Result:
    track: Track
    predictions: list[Predictions]  # of each of the track's clips
    duration: float  # of the whole file, in the unit of the times
    top_frequency: float  # that both the file and the model have, in Hz


def prediction_header(classes: Sequence[str]) -> list[str]:
    return ["path", "start", "end", "label", "score", *(f"score_{name}" for name in classes), "channel", "cell"]


def prediction_rows(track: Track, predictions: Predictions) -> Iterator[list[Any]]:
    # NumPy rounds some ties the other way than the text formats do.
    times = ([round(time, 6) for time in span.tolist()] for span in predictions.times)
    scores, path = (row.tolist() for row in predictions.scores.astype(float).round(6)), str(track.path)
    for span, label, row in zip(times, predictions.labels, scores, strict=True):
        numbers = [best, *row] if (best := max(row)) >= 0 else [""] * (1 + len(row))
        yield [path, *span, label, *numbers, track.channel, predictions.cell]


def holds_predictions(path: Path) -> bool:
    """Whether a file is CSV as `CsvWriter` writes it; the test predictions of a run have a further column."""
    with path.open("rb") as file:
        header = file.readline(1 << 20)
    return header.startswith(b"path,start,end,label,score,") and header.endswith(b",channel,cell\n")


class Writer:
    """Writes results to one file, as they come."""

    def __init__(self, file: TextIO, classes: Sequence[str]) -> None:
        self.file, self.classes, self.started = file, classes, False

    def write(self, result: Result) -> None:
        raise NotImplementedError

    def _line(self, *cells: object) -> None:
        """Raven and Audacity know no quoting, so a cell can hold neither tabs nor line breaks."""
        print(*(" ".join(str(cell).replace("\t", " ").splitlines()) for cell in cells), sep="\t", file=self.file)


class CsvWriter(Writer):
    def write(self, result: Result) -> None:
        if not self.started:
            write_rows(self.file, [prediction_header(self.classes)])
            self.started = True
        for predictions in result.predictions:
            write_rows(self.file, prediction_rows(result.track, predictions))


class AudacityWriter(Writer):
    def write(self, result: Result) -> None:
        for start, end, label, _ in _labelled(result):
            self._line(f"{start:.6f}", f"{end:.6f}", label)


class RavenWriter(Writer):
    """Raven opens a table's files end to end, so its times run on from one file to the next."""

    def __init__(self, file: TextIO, classes: Sequence[str]) -> None:
        super().__init__(file, classes)
        self.selections, self.elapsed = 0, 0.0
        self.begins: dict[Path, float] = {}

    def write(self, result: Result) -> None:
        if not self.started:
            self._line(*RAVEN_HEADER)
            self.started = True
        path = result.track.path.absolute()
        for start, end, label, score in _labelled(result):
            if path not in self.begins:
                self.begins[path] = self.elapsed
                self.elapsed += result.duration
            self.selections += 1
            self._line(
                *(self.selections, "Spectrogram 1", result.track.channel or 1),
                *(f"{self.begins[path] + start:.6f}", f"{self.begins[path] + end:.6f}", 0, result.top_frequency),
                *(path, f"{start:.6f}", as_text(label), f"{score:.6f}"),
            )


def _labelled(result: Result) -> Iterator[tuple[float, float, str, float]]:
    for each in result.predictions:
        for (start, end), label, scores in zip(each.times, each.labels, each.scores, strict=True):
            if label:
                yield start, end, label, scores.max()


WRITERS: dict[str, type[Writer]] = {"csv": CsvWriter, "raven": RavenWriter, "audacity": AudacityWriter}
