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

Links = list[tuple[str, str]]  # a pattern or a file, and a file of the same recording
KnownGroups = Mapping[tuple[str, str], str]  # by fingerprint and file name: what a run found with more files in view
_ADVICE = "a manifest's group column can say otherwise"


def group_pieces(clips: Sequence[Clip], entries: Mapping[Track, Entry], known: KnownGroups) -> list[Clip]:
    """The clips, with one group for the pieces and versions of each recording. Groups that the user gave stay."""
    files = list(filter(_is_open, clips))
    classes: dict[str, dict[str, Clip]] = defaultdict(dict)  # by label and stem
    for clip in files:
        classes[clip.label][_stem(clip.group)] = clip
    series = {label: names.series(stems) for label, stems in classes.items()}
    cut = following_on({label: _neighbours(series[label], own, entries) for label, own in classes.items()})

    def links(label: str, families: names.Families) -> Links:
        return [(pattern, classes[label][stem].group) for pattern, stems in families.items() for stem in stems]

    joined = DisjointSet(clip.group for clip in files)
    by_samples = [link for label in cut for link in links(label, names.families(series[label]))]
    by_names = [link for label, stems in classes.items() for link in links(label, names.versions(stems))]
    _join(joined, _by_suffix(files) + _by_repeats(files, entries) + by_samples + by_names)
    for label in classes:
        if not _count_versions(by_count := links(label, names.counted(series[label])), joined):
            _join(joined, by_count)
            by_names += by_count
    if by_samples or by_names:
        pattern, _ = min(by_samples or by_names)
        log.warning(
            f"Files such as %s are taken for pieces of one recording, going by their %s; {_ADVICE}",
            pattern,
            "samples" if by_samples else "names",
        )

    # The shortest pattern is the widest.
    titles = {joined[name]: name for name in sorted(joined, key=lambda name: ("*" in name, -len(name), name))}
    for clip in files:
        if title := known.get((entries[clip.track].fingerprint, clip.track.path.name)):
            titles[joined[clip.group]] = title
    return [replace(clip, group=titles[joined[clip.group]]) if _is_open(clip) else clip for clip in clips]


def _join(joined: DisjointSet, links: Links) -> None:
    for link in links:
        for name in link:
            joined.add(name)
        joined.merge(*link)


def _count_versions(by_count: Links, joined: DisjointSet) -> bool:
    """Whether these counts run through the same recordings, as in original/1, original/2, noisy/1 and noisy/2."""
    counts = DisjointSet()
    _join(counts, [(pattern, joined[path]) for pattern, path in by_count])
    return counts.n_subsets == 1


def _is_open(clip: Clip) -> bool:
    """Stretches that were picked from long files are no pieces, even if a recorder wrote those files back to back."""
    return clip.group_is_path and clip.start is None and clip.end is None


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _by_suffix(files: Sequence[Clip]) -> Links:
    paths = {clip.group for clip in files}
    copies = Counter(map(_stem, paths))
    return [(f"{_stem(path)}.*", path) for path in paths if copies[_stem(path)] > 1]


def _neighbours(
    series: names.Series, files: Mapping[str, Clip], entries: Mapping[Track, Entry]
) -> list[tuple[Entry, Entry]]:
    return [pair for run in series.values() for pair in pairwise(entries[files[stem].track] for _, stem in run)]


def _by_repeats(files: Sequence[Clip], entries: Mapping[Track, Entry]) -> Links:
    """Exact copies are left to the split, which knows them whatever their groups."""
    distinct = list({entries[clip.track].fingerprint: clip for clip in files}.values())
    pairs = [(distinct[a].group, distinct[b].group) for a, b in repeats([entries[clip.track] for clip in distinct])]
    if pairs := [(a, b) for a, b in pairs if a != b]:
        log.warning(f"Files such as %s and %s repeat samples, and are taken for one recording; {_ADVICE}", *pairs[0])
    return pairs
