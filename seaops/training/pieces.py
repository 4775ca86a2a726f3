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
from seaops.training.continuity import follow_on

log = logging.getLogger(__name__)

Series = dict[str, list[tuple[tuple[int, ...], str]]]  # for a pattern such as tug/dawn_*, its files' numbers and stems


def group_pieces(clips: Sequence[Clip], entries: Mapping[Track, Entry]) -> list[Clip]:
    """The clips, with one group for the pieces of each recording. Groups that the user gave stay as they are.

    Files that differ only in their last numbers are pieces if the numbering starts anew within their class, or if the
    samples show that neighbours follow on. Files that differ only in their suffix are copies.
    """
    tracks: dict[str, dict[str, Track]] = defaultdict(dict)  # by label and stem
    for clip in filter(_is_open, clips):
        tracks[clip.label][_stem(clip)] = clip.track
    series = {label: _series(stems) for label, stems in tracks.items()}
    pairs = [
        (entries[tracks[label][first]], entries[tracks[label][second]])
        for label in sorted(series)
        for files in series[label].values()
        for (_, first), (_, second) in pairwise(files)
    ]
    are_cut = follow_on(pairs)
    patterns = {
        (label, stem): pattern
        for label, own in series.items()
        if are_cut or _starts_anew(own)
        for pattern, files in own.items()
        for _, stem in files
    }
    if patterns:
        log.warning(
            "Files such as %s are pieces of one recording, going by their %s, and stay together; "
            "a manifest's group column can say otherwise",
            *(min(patterns.values()), "samples" if are_cut else "names"),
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
    shared = Counter(pattern for own in readings.values() for pattern in own)
    series: Series = defaultdict(list)
    for stem, own in readings.items():
        if pattern := next((pattern for pattern in own if shared[pattern] > 1), None):
            series[pattern].append((own[pattern], stem))
    return {pattern: sorted(series[pattern]) for pattern in sorted(series) if len(series[pattern]) > 1}


def _readings(stem: str) -> dict[str, tuple[int, ...]]:
    """a/b3_07 is a/b3_* with the number 7, or a/b*_* with 3 and 7."""
    folder, name = posixpath.split(stem)
    parts = re.split(r"(\d+)", name)  # the odd ones are numbers
    readings = {}
    for first in range(len(parts) - 2, 0, -2):
        pattern = "".join(parts[: first - 1]) + "*".join(parts[first - 1 :: 2])
        readings[posixpath.join(folder, pattern)] = tuple(map(int, parts[first::2]))
    return readings


def _starts_anew(series: Series) -> bool:
    numbers = [number for files in series.values() for number in dict(files)]
    return len(set(numbers)) < len(numbers)
