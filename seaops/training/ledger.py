"""split.csv: which samples a run learned from, so that a later evaluation can leave them out."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from seaops.errors import InputError
from seaops.training.dataset import Dataset
from seaops.training.files import write_rows, writing_text
from seaops.training.pieces import KnownGroups
from seaops.training.split import Partition

Row = dict[str, Any]

LEDGER_FILE = "split.csv"
_HEADER = (
    "path",
    "start",
    "end",
    "label",
    "group",
    "split",
    "fold",
    "frames",
    "fingerprint",
    "first_sample",
    "end_sample",
)


def write_ledger(path: Path, dataset: Dataset, final: Partition, folds: list[Partition], inherited: list[Row]) -> None:
    """A row for each stretch of frames that had the same part in `final` and were tested in the same fold.

    The rows `inherited` from a source run follow, since the model has learned from those too.
    """
    part, fold = np.empty(len(dataset), "U5"), np.zeros(len(dataset), int)
    for name, indices in vars(final).items():
        part[indices] = name
    for number, each in enumerate(folds, 1):
        fold[each.test] = number
    changes = (np.diff(dataset.recording) != 0) | (part[1:] != part[:-1]) | (np.diff(fold) != 0)
    rows: list[list[object]] = [list(_HEADER)]
    for stretch in np.split(np.arange(len(dataset)), np.flatnonzero(changes) + 1):
        first, last = stretch[[0, -1]]
        recording = dataset.recordings[dataset.recording[first]]
        clip = recording.clip
        rows.append(
            [
                str(clip.track.path),
                *(round(dataset.times[first, 0], 6), round(dataset.times[last, 1], 6)),
                *(clip.label, clip.group, part[first], fold[first] or "", len(stretch)),
                *(recording.fingerprint, dataset.spans[first, 0], dataset.spans[last, 1]),
            ]
        )
    rows += [list((row | {"split": "source", "fold": ""}).values()) for row in inherited]
    with writing_text(path) as file:
        write_rows(file, rows)


def learned_rows(path: Path) -> list[Row]:
    """The stretches that a run trained or validated on, or that its source did."""
    return [row for row in _rows(path) if row["split"] != "test"]


def familiar_rows(path: Path) -> list[Row]:
    """The learned stretches, and the test stretches of groups that the run also learned from."""
    rows = _rows(path)
    groups = {row["group"] for row in rows if row["split"] in ("train", "val")}
    return [row for row in rows if row["split"] != "test" or row["group"] in groups]


def known_groups(path: Path) -> KnownGroups:
    return {
        (row["fingerprint"], Path(row["path"]).name): row["group"] for row in _rows(path) if row["split"] != "source"
    }


def _rows(path: Path) -> list[Row]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [
                {name: int(row[name]) if name.endswith("_sample") else row[name] for name in _HEADER}
                for row in csv.DictReader(file)
            ]
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise InputError(f"{path}: is not as seaops wrote it") from error


def overlap(rows: Iterable[Row], dataset: Dataset, wholly: bool = False) -> np.ndarray:
    """A mask of the frames that share samples with one of these stretches, or that lie `wholly` within one."""
    stretches = defaultdict(list)
    for row in rows:
        stretches[row["fingerprint"]].append((row["first_sample"], row["end_sample"]))
    mask = np.zeros(len(dataset), bool)
    for recording, own in dataset.by_recording(np.arange(len(dataset))):
        starts, ends = dataset.spans[own].T
        for first, end in stretches[recording.fingerprint]:
            mask[own] |= (first <= starts) & (ends <= end) if wholly else (first < ends) & (starts < end)
    return mask
