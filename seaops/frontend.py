"""The way from a recording to network inputs: what radar and sonar share, and what each must supply."""

import functools
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from seaops.errors import InputError
from seaops.resample import Timeline
from seaops.tracks import Clip, Stream, Track, check_rate, same_rate

log = logging.getLogger(__name__)

MAX_UPSAMPLING = 64
MAX_DOWNSAMPLING = 10_000
MAX_FRAME_VALUES = 1 << 20
MAX_FRAMES = 20_000_000  # of a recording, or of a data set


@dataclass(frozen=True)
class Framed:
    """Where the frames of a clip lie."""

    length: int  # of the clip, in samples at the model's rate
    offsets: np.ndarray  # (frames,) into the track at the model's rate
    spans: np.ndarray  # (frames, 2) first and one-past-last sample of the original signal
    usable: np.ndarray  # (frames,) False where the signal is silent or not finite
    rate: float | None  # of the original signal

    @property
    def times(self) -> np.ndarray:
        """(frames, 2) start and end in seconds, or in samples where no rate is known."""
        return self.spans / (self.rate or 1)


@dataclass(frozen=True, kw_only=True)
class Frontend(ABC):
    """Preprocessing settings, stored in the model file, and the steps that they control."""

    field: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    rate: float | None = None
    overlap: float = 0.5
    # Set once training data were resampled: input without a rate could then be at either rate.
    needs_input_rate: bool = False

    def __post_init__(self) -> None:
        check_rate(self.rate)
        if not 0 <= self.overlap < 1:
            raise InputError(f"the overlap must be at least 0 and under 1, not {self.overlap}")
        if self.frame_length > MAX_FRAME_VALUES:
            raise InputError(f"a frame may have at most {MAX_FRAME_VALUES:,} samples, not {self.frame_length:,}")

    @property
    @abstractmethod
    def frame_length(self) -> int:
        """Samples in a frame, at the model's rate."""

    @property
    def stride(self) -> int:
        """Samples from one frame to the next."""
        return max(1, round(self.frame_length * (1 - self.overlap)))

    @abstractmethod
    def sized(self) -> Self:
        """These settings, with the sizes filled in that follow from the rate."""

    @abstractmethod
    def shortened(self, samples: int) -> Self:
        """These settings with frames of at most `samples`, or the shortest that the networks take."""

    @abstractmethod
    def open(self, track: Track) -> Stream: ...

    @abstractmethod
    def open_array(self, array: np.ndarray, track: Track) -> Stream: ...

    @abstractmethod
    def features(self, frames: Tensor) -> Tensor:
        """(N, frame_length) -> network inputs, on the same device. Each depends on its own frame alone."""

    def settled(self, clips: Sequence[Clip]) -> Self:
        """These settings, with the rate filled in if the headers of the training files give it."""
        return self

    def is_recording(self, path: Path) -> bool:
        """Whether a file that was found in a folder is one to read."""
        return path.suffix.lower() in self.suffixes

    def files(self, path: Path) -> list[Path]:
        """The files that a recording consists of."""
        return [path]

    def timeline(self, stream: Stream, name: Path) -> Timeline:
        """An empty timeline for bringing `stream` to the model's rate."""
        rate = stream.rate
        ratio = self.rate / rate if rate and self.rate and not same_rate(rate, self.rate) else 1
        if not 1 / MAX_DOWNSAMPLING <= ratio <= MAX_UPSAMPLING:
            raise InputError(f"{name}: its rate, {rate:g} Hz, is too far from the model's {self.rate:g} Hz")
        return Timeline(rate, ratio, stream.cell)

    def cut(self, timeline: Timeline, clip: Clip) -> Framed:
        """Lays frames over a clip of a track that has been read to its end."""
        name, rate = clip.track.path, self._source_rate(timeline, clip.track.path)
        first, end = self._bounds(timeline, clip)
        if first and first >= timeline.length:
            length = f"{timeline.source_length / (rate or 1):g} {'s' if rate else 'samples'}"
            raise InputError(f"{name}: start {clip.start:g} is past its end ({length})")
        end = min(end, timeline.length)
        check_frame_count((end - first) // self.stride, name)
        offsets = np.arange(first, end - self.frame_length + 1, self.stride)
        spans = timeline.spans(offsets, self.frame_length)
        return Framed(end - first, offsets, spans, timeline.usable(spans), rate)

    def stream_frames(
        self, blocks: Iterable[np.ndarray], timeline: Timeline, clips: Sequence[Clip]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The usable frames that `cut` will lay over clips of one track, as soon as its resampled blocks hold them.

        Yields a clip's index and its next frames, (frames, frame_length), which may share their samples.
        """
        length, stride = self.frame_length, self.stride
        firsts, ends = np.array([self._bounds(timeline, clip) for clip in clips]).T
        done, held, position = np.zeros(len(clips), np.int64), None, 0
        for block in blocks:
            held = block if held is None else np.concatenate([held[-length:], block])
            position += len(block)
            ready = (np.minimum(ends, position) - length - firsts) // stride + 1
            check_frame_count(ready.max(), clips[0].track.path)
            for index in np.flatnonzero(ready > done).tolist():
                offsets = firsts[index] + np.arange(done[index], ready[index]) * stride
                if (usable := timeline.usable(timeline.spans(offsets, length))).any():
                    own = held[offsets[0] - position + len(held) : offsets[-1] + length - position + len(held)]
                    frames = sliding_window_view(own, length, writeable=True)[::stride]  # or from_numpy warns
                    yield index, frames if usable.all() else frames[usable]
                done[index] = ready[index]

    def too_short(self, framed: Framed) -> str:
        """Why a clip has no frame."""
        if not framed.length:
            return f"holds no {'audio' if self.field == 'sonar' else 'samples'}"
        if self.rate is None:
            return f"too short for one frame: {framed.length} samples of {self.frame_length}"
        return f"too short for one frame: {framed.length / self.rate:.4g} s of {self.frame_length / self.rate:.4g} s"

    def _source_rate(self, timeline: Timeline, name: Path) -> float | None:
        if timeline.rate is None and self.needs_input_rate:
            raise InputError(
                f"{name}: its rate is not known, and this model resamples its input to {self.rate:g} Hz; "
                "give it in a manifest's rate column, with --file-rate, or as rate= in Python"
            )
        return timeline.rate or (self.rate and _assume_rate(self.rate))

    def _bounds(self, timeline: Timeline, clip: Clip) -> tuple[int, int]:
        """The clip's first and one-past-last sample at the model's rate, if the track is long enough."""
        per_unit, endless = (self._source_rate(timeline, clip.track.path) or 1) * timeline.ratio, 1 << 60
        end = endless if clip.end is None else clip.end * per_unit
        return round(min((clip.start or 0) * per_unit, endless)), round(min(end, endless))


def check_frame_count(count: int, name: object) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"{name}: would give more than {MAX_FRAMES:,} frames; use less data or less overlap")


@functools.cache  # says it once, however many files there are
def _assume_rate(rate: float) -> float:
    log.warning("Input that carries no rate is taken to be at the model's, %g Hz", rate)
    return rate
