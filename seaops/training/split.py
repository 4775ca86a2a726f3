"""Dividing frames into training, validation and test parts."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from seaops.errors import InputError
from seaops.training.dataset import Dataset

log = logging.getLogger(__name__)

TEST_SHARE = 1 / 5
VALIDATION_SHARE = 1 / 6
GROUPS_FOR_VALIDATION = 10  # of each class; with fewer, choosing an epoch would mostly follow noise
ATTEMPTS = 100
NONE = np.empty(0, np.int64)
_ADVICE = "add recordings from other groups, set the groups in a manifest, or use --split frame, whose scores leak"


@dataclass(frozen=True)
class Partition:
    """Ascending frame indices."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def check_split(split: str, folds: int | None, seed: int) -> None:
    if split not in ("group", "frame"):
        raise InputError(f"the split must be group or frame, not {split!r}")
    if folds is not None and folds < 2:
        raise InputError(f"there must be at least 2 folds, not {folds}")
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed must be from 0 to 2^63 - 1, not {seed}")


def partition(dataset: Dataset, split: str, folds: int | None, seed: int) -> tuple[str, list[Partition]]:
    """The kind of split (group, frame or manifest), and one partition, or one for each fold."""
    rng = np.random.default_rng(seed)
    if dataset.recordings[0].clip.split:
        if split == "frame" or folds:
            raise InputError("the manifest has a split column: remove it, or leave out --split frame and --folds")
        return "manifest", [_by_manifest(dataset)]
    if split == "frame":
        return split, _by_frame(dataset, folds, rng)

    for pair in _linked_groups(dataset):
        log.warning("Groups %s and %s share samples, and are kept together", *pair)
    groups = group_numbers(dataset)
    counts = np.zeros((groups.max() + 1, len(dataset.classes)), np.int64)  # frames of each group and class
    np.add.at(counts, (groups, dataset.labels), 1)
    for label, name in enumerate(dataset.classes):
        if np.count_nonzero(counts[:, label]) < 2:
            group = dataset.recordings[dataset.recording[np.argmax(dataset.labels == label)]].clip.group
            raise InputError(
                f"class {name!r} has only one group ({group!r}), so it cannot be both trained and tested on; " + _ADVICE
            )

    partitions = []
    for test in _test_folds(dataset, groups, counts, folds, rng) if folds else [_hold_out(counts, TEST_SHARE, rng)]:
        if test is None:
            raise InputError(f"found no split of the groups that has every class on both sides; {_ADVICE}")
        rest = counts * ~test[:, None]
        spare = np.count_nonzero(rest, axis=0).min() >= GROUPS_FOR_VALIDATION
        val = _hold_out(rest, VALIDATION_SHARE, rng) if spare else None
        val = np.zeros_like(test) if val is None else val
        partitions.append(Partition(*(np.flatnonzero(part[groups]) for part in (~test & ~val, val, test))))
    return split, partitions


def _overlapping(dataset: Dataset) -> Iterator[tuple[int, int]]:
    """Pairs of recordings that share samples: enough of them to connect all that do."""
    tracks = defaultdict(list)
    for index, recording in enumerate(dataset.recordings):
        spans = recording.framed.spans
        tracks[recording.fingerprint].append((spans[0, 0], spans[-1, 1], index))
    for stretches in tracks.values():
        furthest, holder = 0, 0
        for start, end, index in sorted(stretches):
            if start < furthest:
                yield holder, index
            if end > furthest:
                furthest, holder = end, index


def _linked_groups(dataset: Dataset) -> list[tuple[str, str]]:
    groups = [recording.clip.group for recording in dataset.recordings]
    return [(groups[a], groups[b]) for a, b in _overlapping(dataset) if groups[a] != groups[b]]


def group_numbers(dataset: Dataset) -> np.ndarray:
    """Each frame's group. Groups that share samples, through a copied file or overlapping rows, become one."""
    names, named = np.unique([recording.clip.group for recording in dataset.recordings], return_inverse=True)
    links = _linked_groups(dataset)
    rows, columns = names.searchsorted(np.array(links, str)).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (rows, columns)), shape=(len(names), len(names)))
    return connected_components(graph, directed=False)[1][named][dataset.recording]


def _hold_out(counts: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray | None:
    """A mask of groups that hold every class, leave every class, and have about `share` of each one's frames."""
    totals = counts.sum(0)
    for _ in range(ATTEMPTS):
        order = rng.permutation(len(counts))
        chosen, held = np.zeros(len(counts), bool), np.zeros_like(totals)
        for covering in True, False:
            for group in order[~chosen[order]]:
                after = held + counts[group]
                if covering:
                    helps = after[held == 0].any()
                else:
                    helps = np.sum((after / totals - share) ** 2) < np.sum((held / totals - share) ** 2)
                if helps and (after < totals).all():
                    chosen[group], held = True, after
        if held.all():
            return chosen
    return None


def _test_folds(
    dataset: Dataset, groups: np.ndarray, counts: np.ndarray, folds: int, rng: np.random.Generator
) -> list[np.ndarray | None]:
    """A mask of test groups for each fold. Every fold trains on every class."""
    if folds > min(len(counts), counts.sum(0).max()):
        raise InputError(f"{folds} folds are too many for {len(counts)} groups with {len(dataset)} frames")
    for _ in range(ATTEMPTS):
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=int(rng.integers(2**32)))
        with warnings.catch_warnings(action="ignore"):  # that a class has fewer frames than there are folds
            tests = [groups[test] for _, test in splitter.split(groups, dataset.labels, groups)]
        masks = [np.isin(np.arange(len(counts)), test) for test in tests]
        if all(mask.any() and counts[~mask].any(0).all() for mask in masks):
            return list(masks)
    raise InputError(f"found no {folds} folds that each train on every class; try another number of folds")


def _by_frame(dataset: Dataset, folds: int | None, rng: np.random.Generator) -> list[Partition]:
    """The sonar paper's split: frames at random, whichever recording they are from, with no validation part."""
    sizes = np.bincount(dataset.labels)
    if sizes.min() < (folds or 2):
        name = dataset.classes[sizes.argmin()]
        raise InputError(f"class {name!r} has too few frames to split: {sizes.min()}")
    fold = np.empty(len(dataset), np.int64)
    for label, size in enumerate(sizes):
        fold[dataset.labels == label] = rng.permutation(size) % (folds or round(1 / TEST_SHARE))
    return [Partition(np.flatnonzero(fold != k), NONE, np.flatnonzero(fold == k)) for k in range(folds or 1)]


def _by_manifest(dataset: Dataset) -> Partition:
    clips = [recording.clip for recording in dataset.recordings]
    for a, b in _overlapping(dataset):
        if clips[a].split != clips[b].split:
            raise InputError(
                f"{clips[a]} ({clips[a].split}) and {clips[b]} ({clips[b].split}) share samples; "
                "put them in the same split"
            )
    names = np.array([clip.split for clip in clips])[dataset.recording]
    parts = Partition(*(np.flatnonzero(names == name) for name in ("train", "val", "test")))
    for name, indices in ("train", parts.train), ("test", parts.test):
        if missing := sorted(set(range(len(dataset.classes))) - set(dataset.labels[indices])):
            raise InputError(f"the manifest's {name} split has no frames of class {dataset.classes[missing[0]]!r}")
    return parts
