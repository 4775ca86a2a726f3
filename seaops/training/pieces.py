"""Finding the files that come from one recording, so that a split keeps them together."""

import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from scipy.cluster.hierarchy import DisjointSet

from seaops.tracks import Clip, Track
from seaops.training import names
from seaops.training.cache import Entry
from seaops.training.continuity import following_on
from seaops.training.repeats import repeats

log = logging.getLogger(__name__)

Links = list[tuple[str, str]]  # a name for a group, and one of its files


def group_pieces(clips: Sequence[Clip], entries: Mapping[Track, Entry], known: Mapping[str, str]) -> list[Clip]:
    """The clips, with one group for the pieces and versions of each recording. Groups that the user gave stay.

    `known` has, by fingerprint, the groups that a run found with more files in view.
    """
    files = list(filter(_is_open, clips))
    links = _by_suffix(files)
    for sign, found in *_by_pattern(files, entries).items(), ("repeated samples", _by_repeats(files, entries)):
        if found:
            log.warning(
                "Files such as %s are taken for pieces of one recording (%s), going by their %s, and stay together; "
                "a manifest's group column can say otherwise",
                *(*min(found)[::-1], sign),
            )
        links += found
    joined = DisjointSet(name for link in links for name in link)
    for link in links:
        joined.merge(*link)
    # The shortest pattern is the widest. Repeats alone have none.
    widest_last = sorted({name for name, _ in links}, key=lambda name: ("*" in name, -len(name), name))
    titles = {joined[name]: name for name in widest_last}

    def group(clip: Clip) -> str:
        own = titles[joined[clip.group]] if clip.group in joined else clip.group
        return known.get(entries[clip.track].fingerprint, own)

    return [replace(clip, group=group(clip)) if _is_open(clip) else clip for clip in clips]


def _is_open(clip: Clip) -> bool:
    """Stretches that were picked from long files are no pieces, even if a recorder wrote those files back to back."""
    return clip.group_is_path and clip.start is None and clip.end is None


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _by_suffix(files: Sequence[Clip]) -> Links:
    paths = {clip.group for clip in files}
    copies = Counter(map(_stem, paths))
    return [(f"{_stem(path)}.*", path) for path in paths if copies[_stem(path)] > 1]


def _by_pattern(files: Sequence[Clip], entries: Mapping[Track, Entry]) -> dict[str, Links]:
    """Numbered files are pieces if their count starts anew, or if their samples show that neighbours follow on."""
    classes: dict[str, dict[str, Clip]] = defaultdict(dict)  # by label and stem
    for clip in files:
        classes[clip.label][_stem(clip.group)] = clip
    series = {label: names.series(stems) for label, stems in classes.items()}
    cut = following_on(
        {
            label: [pair for run in own.values() for pair in pairwise(entries[classes[label][s].track] for _, s in run)]
            for label, own in series.items()
        }
    )
    links: dict[str, Links] = {"samples": [], "names": []}
    for label, own in classes.items():
        for pattern, run in (series[label] if label in cut else names.counted(series[label])).items():
            links["samples" if label in cut else "names"] += [(pattern, own[stem].group) for _, stem in run]
        links["names"] += [(name, own[stem].group) for name, stems in names.versions(own).items() for stem in stems]
    return links


def _by_repeats(files: Sequence[Clip], entries: Mapping[Track, Entry]) -> Links:
    """Exact copies are left to the split, which knows them whatever their groups."""
    distinct = list({entries[clip.track].fingerprint: clip for clip in files}.values())
    pairs = [[distinct[i].group for i in pair] for pair in repeats([entries[clip.track] for clip in distinct])]
    return [(f"like {a}", path) for a, b in pairs if a != b for path in (b, a)]
