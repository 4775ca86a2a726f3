"""Finding the files that are pieces of one recording, so that a split keeps them together."""

import logging
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from seaops.tracks import Clip, Track
from seaops.training.cache import Entry
from seaops.training.continuity import following_on
from seaops.training.manifest import SPLITS

log = logging.getLogger(__name__)

Numbers = tuple[float, ...]
Series = dict[str, list[tuple[Numbers, str]]]  # for a pattern such as tug/dawn_*, its files' numbers and stems


def group_pieces(clips: Sequence[Clip], entries: Mapping[Track, Entry]) -> list[Clip]:
    """The clips, with one group for the pieces of each recording. Groups that the user gave stay as they are.

    Files that differ only in their last numbers are pieces if the count starts anew again and again within their
    class, or if the samples show that neighbours follow on. Files that differ only in their suffix are copies.
    """
    tracks: dict[str, dict[str, Track]] = defaultdict(dict)  # by label and stem
    for clip in filter(_is_open, clips):
        tracks[clip.label][_stem(clip)] = clip.track
    series = {label: _series(stems) for label, stems in tracks.items()}
    cut = following_on({label: _neighbours(own, tracks[label], entries) for label, own in series.items()})
    patterns = {
        (label, stem): pattern
        for label, own in series.items()
        for pattern, files in (own if label in cut else _counted(own)).items()
        for _, stem in files
    }
    if patterns:
        (label, _), pattern = min(patterns.items())
        log.warning(
            "Files such as %s are taken for pieces of one recording, going by their %s, and stay together; "
            "a manifest's group column can say otherwise",
            *(pattern, "samples" if label in cut else "names"),
        )
    copies = Counter(stem for stem, _ in {(_stem(clip), clip.group) for clip in filter(_is_open, clips)})

    def group(clip: Clip) -> str:
        stem = _stem(clip)
        return patterns.get((clip.label, stem), f"{stem}.*" if copies[stem] > 1 else clip.group)

    return [replace(clip, group=group(clip)) if _is_open(clip) else clip for clip in clips]


def _is_open(clip: Clip) -> bool:
    """Stretches that were picked from long files are no pieces, even if a recorder wrote those files back to back."""
    return clip.group_is_path and clip.start is None and clip.end is None


def _stem(clip: Clip) -> str:
    return posixpath.splitext(clip.group)[0]


def _series(stems: Iterable[str]) -> Series:
    """Each stem joins those that differ from it in the fewest of its last numbers. All is in ascending order."""
    readings = {stem: _readings(stem) for stem in stems}
    shared = Counter(pattern for pattern, _ in {reading for own in readings.values() for reading in own.items()})
    series: Series = defaultdict(list)
    for stem, own in readings.items():
        if pattern := next((pattern for pattern in own if shared[pattern] > 1), None):
            series[pattern].append((own[pattern], stem))
    return {pattern: sorted(series[pattern]) for pattern in sorted(series) if len(series[pattern]) > 1}


def _readings(stem: str) -> dict[str, Numbers]:
    """a/b3_07 may be the first of a/b3_07_*, number 7 of a/b3_*, or 3 and 7 of a/b*_*."""
    *folders, name = stem.split("/")
    folders = [folder for folder in folders if folder.lower() not in SPLITS]  # pieces may lie in both train and test
    parts = re.split(r"(\d+(?:\.\d+)?)", name)  # the odd ones are numbers
    readings: dict[str, Numbers] = {f"{name}{separator}*": (0,) for separator in "_- "}
    for first in range(len(parts) - 2, 0, -2):
        readings["".join(parts[: first - 1]) + "*".join(parts[first - 1 :: 2])] = tuple(map(float, parts[first::2]))
    return {"/".join([*folders, pattern]): numbers for pattern, numbers in readings.items()}


def _neighbours(
    series: Series, tracks: Mapping[str, Track], entries: Mapping[Track, Entry]
) -> list[tuple[Entry, Entry]]:
    return [pair for files in series.values() for pair in pairwise(entries[tracks[stem]] for _, stem in files)]


def _counted(series: Series) -> Series:
    """Those whose names end in a count from 0 or 1. None if one is half of them all: it would count recordings."""
    counted = {pattern: files for pattern, files in series.items() if pattern.endswith("*") and files[0][0][0] <= 1}
    sizes = [len(files) for files in counted.values()]
    return counted if 2 * max(sizes, default=0) < sum(sizes) else {}
