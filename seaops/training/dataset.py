"""The frames of labelled clips, read from the cache."""

import hashlib
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seaops.errors import InputError
from seaops.frontend import Framed, Frontend, check_frame_count
from seaops.tracks import Clip, Track, same_rate, shared_rate
from seaops.training.cache import Entry, prepare, unmap
from seaops.training.pieces import KnownGroups, group_pieces

log = logging.getLogger(__name__)

MAX_MAPPED_SAMPLES = 2**25  # a larger data set is mapped anew for each batch, since mapped pages count as memory


@dataclass(frozen=True)
class Recording:
    clip: Clip
    framed: Framed
    entry: Entry  # of the clip's whole track

    @property
    def fingerprint(self) -> str:
        return self.entry.fingerprint


class Dataset:
    """The usable frames of some recordings. Attributes that are arrays have one entry a frame."""

    def __init__(self, recordings: Sequence[Recording], frontend: Frontend, classes: Sequence[str]) -> None:
        self.frontend, self.classes = frontend, list(classes)
        self.recordings = []
        for recording in recordings:
            clip, usable = recording.clip, recording.framed.usable
            if not len(usable):
                log.warning("%s: skipped: %s", clip, frontend.too_short(recording.framed))
            elif not usable.all():
                log.warning("%s: skipped %d of %d frames, silent or not finite", clip, (~usable).sum(), len(usable))
            if usable.any():
                self.recordings.append(recording)
        if not self.recordings:
            raise InputError("no recording has a usable frame")

        self._samples = sum({each.entry.path: each.entry.timeline.length for each in self.recordings}.values())
        framed = [recording.framed for recording in self.recordings]
        self.recording = np.repeat(np.arange(len(framed)), [each.usable.sum() for each in framed])
        self.offsets = np.concatenate([each.offsets[each.usable] for each in framed])
        self.spans = np.concatenate([each.spans[each.usable] for each in framed])
        self.times = np.concatenate([each.times[each.usable] for each in framed])
        self.labels = np.array([self.classes.index(each.clip.label) for each in self.recordings])[self.recording]

    def __len__(self) -> int:
        return len(self.offsets)

    def frames(self, indices: np.ndarray) -> np.ndarray:
        """(len(indices), frame_length) samples."""
        length = self.frontend.frame_length
        places = zip(self.recording[indices].tolist(), self.offsets[indices].tolist(), strict=True)
        frames = np.stack([self.recordings[i].entry.samples[offset : offset + length] for i, offset in places])
        if self._samples > MAX_MAPPED_SAMPLES:
            unmap()
        return frames

    def by_recording(self, indices: np.ndarray) -> list[tuple[Recording, slice]]:
        """For ascending frame indices: each recording among them, and the slice of `indices` that it has."""
        owners, firsts = np.unique(self.recording[indices], return_index=True)
        ends = np.append(firsts, len(indices))[1:]
        return [(self.recordings[i], slice(a, b)) for i, a, b in zip(owners, firsts, ends, strict=True)]

    def spread(self, indices: np.ndarray, most: int) -> np.ndarray:
        """About `most` of these frames, or all if they are fewer: every class in proportion, and evenly spaced."""
        share, labels = min(1, most / len(indices)), self.labels[indices]
        classes = (indices[labels == label] for label in np.unique(labels))
        kept = [own[np.linspace(0, len(own) - 1, math.ceil(share * len(own))).round().astype(int)] for own in classes]
        return np.sort(np.concatenate(kept))

    def fingerprint(self) -> str:
        """Changes with the samples, frames, labels, groups or splits, but not with the folder they are in."""
        rows = [(each.fingerprint, each.clip.label, each.clip.group, each.clip.split) for each in self.recordings]
        digest = hashlib.sha256(ascii(rows).encode())
        digest.update(self.spans.tobytes())
        return digest.hexdigest()[:32]


def load_for_scoring(clips: Sequence[Clip], frontend: Frontend, classes: Sequence[str], groups: KnownGroups) -> Dataset:
    entries = prepare((clip.track for clip in clips), frontend)
    return Dataset(_cut(group_pieces(clips, entries, groups), entries, frontend), frontend, classes)


def load_for_training(clips: Sequence[Clip], frontend: Frontend) -> Dataset:
    """Prepares the clips and settles what depends on them: the model's rate, and frames for short clips."""
    classes = sorted({clip.label for clip in clips})
    if len(classes) < 2:
        raise InputError(f"training needs at least two classes, and the data have only {classes[0]!r}")
    frontend = frontend.settled(clips)
    entries = prepare((clip.track for clip in clips), frontend)

    if rates := {(clip.label, clip.track): own for clip in clips if (own := entries[clip.track].timeline.rate)}:
        rate = frontend.rate or shared_rate(rates)
        resampled = [track for (_, track), own in rates.items() if not same_rate(own, rate)]
        if resampled and not frontend.rate:
            log.info("The files differ in rate: the model works at %g Hz", rate)
        frontend = replace(frontend, rate=rate, needs_input_rate=bool(resampled))
        entries |= prepare(resampled, frontend)

    clips = group_pieces(clips, entries, {})
    recordings = _cut(clips, entries, frontend)
    frontend, fitted = frontend.sized(), _fit_frames(recordings, frontend).sized()
    if fitted != frontend:
        log.warning("The clips are short: frames have %d samples, not %d", fitted.frame_length, frontend.frame_length)
        frontend, recordings = fitted, _cut(clips, entries, fitted)

    dataset = Dataset(recordings, frontend, classes)
    if empty := [name for index, name in enumerate(classes) if index not in dataset.labels]:
        raise InputError(f"class {empty[0]!r} has no usable frame: its recordings are too short or silent")
    return dataset


def _cut(clips: Sequence[Clip], entries: dict[Track, Entry], frontend: Frontend) -> list[Recording]:
    recordings, frames = [], 0
    for clip in clips:
        entry = entries[clip.track]
        recordings.append(Recording(clip, frontend.cut(entry.timeline, clip), entry))
        check_frame_count(frames := frames + len(recordings[-1].framed.offsets), "the data")
    return recordings


def _fit_frames(recordings: Sequence[Recording], frontend: Frontend) -> Frontend:
    """Shortens the frames where most clips of a class would hold none, so that nearly all hold one."""
    lengths = defaultdict(list)
    for recording in recordings:
        if recording.framed.length:
            lengths[recording.clip.label].append(recording.framed.length)
    fitting = []
    for of_class in lengths.values():
        short, median = np.quantile(of_class, [0.1, 0.5], method="lower")
        if median < frontend.frame_length:
            fitting.append(int(max(short, median // 2)))
    return frontend.shortened(min(fitting)) if fitting else frontend
