"""Finding the tracks that hold the same samples under unrelated names: excerpts, lossy copies and overlapping clips.

Where two tracks overlap, one starts within the other. So the rhythm of the swells at each start is looked up all along
every track, in time linear in the data. Where it recurs, the two are compared.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from seaops.training.agreement import agreement, periodicity
from seaops.training.cache import Entry, unmap
from seaops.training.progress import progress

BLOCK = 1 << 18  # samples that are searched at once
BAND = np.diff(np.hanning(21)).astype(np.float32)  # near a twentieth of the rate: above hum, and kept well by codecs
SMOOTHING = np.hanning(16).astype(np.float32)  # of that band's power
STEP = 4  # samples, to which the gaps between swells are rounded: each of the two filters halves the rate
REACH = 8  # steps on each side, over which a swell is the loudest
GAPS = 6  # in a mark
START_SAMPLES = 1 << 14  # hold about 160 marks
LEAST_MARKS = 2  # at one delay, for two tracks to be compared
MOST_SHARERS = 64  # of a mark; one that is commoner comes of a hum or a beat
MOST_MISSES = 4  # of comparisons, for each block
LEAST_AGREEMENT = 0.5
_NO_MARKS = np.empty(0, np.int64), np.empty(0)


def repeats(entries: Sequence[Entry]) -> Iterator[tuple[int, int]]:
    """Pairs of indices: the second starts within the first, and they agree for as long as both last."""
    if not entries:
        return
    starts = [_marks(entry.samples, _first_sound(entry), START_SAMPLES) for entry in entries]
    owners = np.repeat(np.arange(len(entries)), [len(keys) for keys, _ in starts])
    keys, places = map(np.concatenate, zip(*starts, strict=True))
    order = np.argsort(keys)
    keys, places, owners = keys[order], places[order], owners[order]
    for index, entry in enumerate(progress(entries, "Comparing")):
        for first in range(0, entry.timeline.length, BLOCK):
            own_keys, own_places = _marks(entry.samples, first, BLOCK)
            own, found = _matches(own_keys, keys)
            own, found = (each[owners[found] != index] for each in (own, found))
            misses = 0
            for other, delay in _likeliest(owners[found], own_places[own] - places[found]):
                if _is_repeat(entry, entries[other], delay):
                    yield index, other
                elif (misses := misses + 1) == MOST_MISSES:
                    break
            unmap()


def _first_sound(entry: Entry) -> int:
    return int(np.argmax(np.append(entry.samples[:BLOCK] != 0, True)))


def _marks(samples: np.ndarray, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys and places of runs of swells. Gain, phase, faint noise and a fraction of a sample's delay keep most."""
    if len(samples := samples[first : first + count]) < STEP:
        return _NO_MARKS
    with np.errstate(all="ignore"):
        power = _halved(np.abs(_halved(samples, BAND)) ** 2, SMOOTHING)
        is_swell = (power == ndimage.maximum_filter1d(power, 2 * REACH + 1))[1:-1] & (power[1:-1] > power[:-2])
        steps = np.flatnonzero(is_swell & np.isfinite(power[:-2] + power[1:-1] + power[2:])) + 1
        rise, fall = power[steps] - power[steps - 1], power[steps] - power[steps + 1]
        places = steps + rise / (rise + fall)  # the top of a parabola
    if len(places) <= GAPS:
        return _NO_MARKS
    gaps = np.diff(places).round().astype(np.int64).clip(0, 255)
    keys, firsts, counts = np.unique(sliding_window_view(gaps, GAPS) @ 256 ** np.arange(GAPS), True, False, True)
    return keys[counts == 1], first + STEP * places[firsts[counts == 1]]  # one that recurs gives no delay


def _halved(series: NDArray[np.inexact], taps: NDArray[np.float32]) -> NDArray[np.inexact]:
    """Every other sample of the convolution with an even number of taps, in a third of scipy.signal.upfirdn's time."""
    return np.convolve(series[1::2], taps[::2]) + np.convolve(series[:-1:2], taps[1::2])


def _matches(wanted: np.ndarray, ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices into both of each pair of equal keys."""
    firsts = ascending.searchsorted(wanted)
    counts = ascending.searchsorted(wanted, "right") - firsts
    counts[counts > MOST_SHARERS] = 0
    own = np.repeat(np.arange(len(wanted)), counts)
    return own, firsts[own] + np.arange(len(own)) - own.searchsorted(own)


def _likeliest(tracks: np.ndarray, delays: np.ndarray) -> Iterator[tuple[int, int]]:
    order = np.lexsort((delays, tracks))
    tracks, delays = tracks[order], delays[order]
    firsts = np.flatnonzero(np.diff(tracks, prepend=-1) | (np.diff(delays, prepend=0) > STEP))
    votes = np.diff(firsts, append=len(tracks))
    for run in np.argsort(-votes, kind="stable")[: np.count_nonzero(votes >= LEAST_MARKS)]:
        yield int(tracks[firsts[run]]), round(delays[firsts[run] + votes[run] // 2])


def _is_repeat(entry: Entry, later: Entry, delay: int) -> bool:
    """Separate recordings of a periodic sound agree too, but no better than each does with itself a period on."""
    lead = agreement(entry.samples[max(delay, 0) :], later.samples[max(-delay, 0) :]) - LEAST_AGREEMENT
    return lead > 0 and lead > periodicity(later.samples[_first_sound(later) :][:START_SAMPLES])
