"""Naming a series within a file, and a labelled stretch of it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from seaops.errors import InputError

CHOICES = {
    "polarisation": ("hh", "hv", "vh", "vv"),
    "layout": ("pulses-cells", "cells-pulses"),
    "iq_order": ("like-first", "cross-first"),
}


@dataclass(frozen=True)
class Track:
    """One series within a file. Channels and range cells count from 1."""

    path: Path
    channel: int | None = None
    cell: int | None = None
    variable: str | None = None
    rate: float | None = None
    polarisation: str | None = None
    layout: str | None = None
    iq_order: str | None = None

    def __post_init__(self) -> None:
        check_rate(self.rate)
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None:
                if value.lower() not in choices:
                    raise InputError(f"the {name} must be {' or '.join(choices)}, not {value!r}")
                object.__setattr__(self, name, value.lower())

    def filled(self, selection: Mapping[str, Any]) -> Self:
        """With `selection` in the fields that this track leaves open."""
        return replace(self, **{name: value for name, value in selection.items() if getattr(self, name) is None})


@dataclass(frozen=True)
class Clip:
    """A recording, or the stretch of it from `start` to `end`. Clips of one group stay together in a split."""

    track: Track
    label: str = ""
    group: str = ""
    split: str | None = None
    start: float | None = None
    end: float | None = None
    group_is_path: bool = False  # it was read with its file's path as the group, since none was given

    def __str__(self) -> str:
        if self.start is None and self.end is None:
            return str(self.track.path)
        return f"{self.track.path} from {self.start or 0:g} to {'its end' if self.end is None else f'{self.end:g}'}"


@dataclass(frozen=True)
class Stream:
    """A track's samples as they are read."""

    blocks: Iterable[np.ndarray]  # each (samples,), of one integer, real or complex type
    rate: float | None
    cell: int | None = None  # named or detected


def take_selection(options: dict[str, Any]) -> dict[str, Any]:
    """Removes the options that choose a series within each file, and returns those given as fields of `Track`."""
    selection = {name: options.pop(name, None) for name in ("channel", "cell", "variable", *CHOICES)}
    selection["rate"] = options.pop("file_rate", None)
    Track(Path(), **selection)
    return {name: value for name, value in selection.items() if value is not None}


def settle(option: str) -> str:
    """How an error ends where a file is ambiguous."""
    return f"--{option.replace('_', '-')} or a manifest's {option} column"


def check_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"a rate must be a positive number of Hz, not {rate}")


def same_rate(a: float, b: float) -> bool:
    """Allows for a PRF that was stored as a single-precision pulse interval."""
    return math.isclose(a, b, rel_tol=1e-6)


def shared_rate(rates: Mapping[tuple[str, Track], float]) -> float:
    """From the rate of each class's tracks, the highest that nine tenths of every class reach.

    A higher one would leave empty bands, by which a network could tell recorders apart. The very lowest would let one
    odd file take the high frequencies from all the others.
    """
    by_class = defaultdict(list)
    for (label, _), rate in rates.items():
        by_class[label].append(rate)
    return float(min(np.quantile(own, 0.1, method="lower") for own in by_class.values()))


def agreed_rate(track: Track, carried: float | None) -> float | None:
    """The rate that the file carries or that the user gave, which must not differ."""
    if carried and track.rate and not same_rate(carried, track.rate):
        raise InputError(f"{track.path}: its rate is {carried:g} Hz, but {track.rate:g} Hz was given")
    return carried or track.rate


def rechunk(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same rows in blocks of `size`; the last may be shorter."""
    waiting: list[np.ndarray] = []
    count = 0
    for block in blocks:
        while count + len(block) >= size:
            head, block = block[: size - count], block[size - count :]
            yield np.concatenate([*waiting, head]) if waiting else head
            waiting, count = [], 0
        if len(block):
            waiting.append(block)
            count += len(block)
    if waiting:
        yield np.concatenate(waiting)
