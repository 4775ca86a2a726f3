"""What files' names say about which are pieces or versions of one recording. A stem is a path without its suffix."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from seaops.training.manifest import SPLITS

Numbers = tuple[float, ...]
Series = dict[str, list[tuple[Numbers, str]]]  # for a pattern such as tug/dawn_*, its files' numbers and stems
Families = dict[str, list[str]]  # for a pattern, its stems

# A date or a time of day is one number.
_CLOCK = r"(?:[01]\d|2[0-3])[-:.h][0-5]\d[-:.m][0-5]\d(?!\d)"
_NUMBER = re.compile(rf"(\d{{4}}[-_.]\d\d[-_.]\d\d(?!\d)|{_CLOCK}|(?<=\d{{4}}_\d\d_\d\d_)\d\d_\d\d_\d\d|\d+(?:\.\d+)?)")
_SEPARATOR = re.compile(r"[-_ ]+|\.(?=[^\W\d])")
_TAG = re.compile(r"[-_. ](?:[a-z]{1,2}|left|right|orig|original|raw|clean)$", re.IGNORECASE)  # of a piece or a channel


def series(stems: Iterable[str]) -> Series:
    """Each stem joins those that differ from it in the fewest of its last numbers. All is in ascending order."""
    readings = {stem: _readings(stem) for stem in stems}
    shared = Counter(pattern for pattern, _ in {reading for own in readings.values() for reading in own.items()})
    found: Series = defaultdict(list)
    for stem, own in readings.items():
        if pattern := next((pattern for pattern in own if shared[pattern] > 1), None):
            found[pattern].append((own[pattern], stem))
    return {pattern: sorted(found[pattern]) for pattern in sorted(found) if len(found[pattern]) > 1}


def families(found: Series) -> Families:
    return {pattern: [stem for _, stem in files] for pattern, files in found.items()}


def counted(found: Series) -> Families:
    """The series whose names end in a count that starts anew, from 0 or 1."""
    return _several(families({name: run for name, run in found.items() if name.endswith("*") and run[0][0][0] <= 1}))


def versions(stems: Iterable[str]) -> Families:
    """A name with those that add to it, such as dawn_pitch2, noisy_dawn or dawn_L."""
    bare = {stem: (folder, _TAG.sub("", name)) for stem in stems for folder, name in [_parted(stem)]}
    known, found = set(bare.values()), defaultdict(list)
    for stem, (folder, name) in bare.items():
        cuts = list(_SEPARATOR.finditer(name))
        # dawn_7 has nothing to do with a file that is called 7.
        tails = [name[cut.end() :] for cut in cuts if any(map(str.isalpha, name[cut.end() :]))]
        sources = [part for part in (name, *tails, *(name[: cut.start()] for cut in cuts)) if (folder, part) in known]
        found[f"{folder}{min(sources, key=len)}*"].append(stem)
    return _several({pattern: files for pattern, files in found.items() if len(set(map(_parted, files))) > 1})


def _several(found: Families) -> Families:
    """None if one has half of their files: its names would tell recordings apart, and so may the others'."""
    sizes = [len(files) for files in found.values()]
    return found if 2 * max(sizes, default=0) < sum(sizes) else {}


def _parted(stem: str) -> tuple[str, str]:
    *folders, name = stem.split("/")
    return "".join(f"{folder}/" for folder in folders if folder.lower() not in SPLITS), name  # pieces may lie in both


def _readings(stem: str) -> dict[str, Numbers]:
    """a/b3_07 may be the first of a/b3_07_*, number 7 of a/b3_*, or 3 and 7 of a/b*_*."""
    folder, name = _parted(stem)
    parts = _NUMBER.split(name)  # the odd ones are numbers
    readings: dict[str, Numbers] = {f"{name}{separator}*": (0,) for separator in "_- "}
    for first in range(len(parts) - 2, 0, -2):
        readings["".join(parts[: first - 1]) + "*".join(parts[first - 1 :: 2])] = tuple(map(_value, parts[first::2]))
    return {folder + pattern: numbers for pattern, numbers in readings.items()}


def _value(number: str) -> float:
    digits = re.split(r"\D", number)
    return float(number if len(digits) < 3 else "1" + "".join(digits))  # midnight is no count from 0
