"""Telling from their samples whether files follow one another in time.

Each sign compares one file's end with the next one's start. There are two controls. Separate recordings fit as well in
the opposite order, whatever their spectra, levels or fades. A sweep of made-up tones may not, but each of those fits
its own start as well as the next one's.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import fft, linalg, stats

from seaops.training.cache import Entry

CHANCE = 1e-4  # that one test takes separate recordings for pieces; it takes 14 pairs to reach
CONFIRMING_CHANCE = 0.05  # for each class, once the data are known to hold pieces
END_SAMPLES = 1 << 17  # that are read of each end
JOIN_SAMPLES = 64  # on each side of a join
MODEL_SAMPLES = 1024  # on each side, which show what is predictable
FEWEST_SAMPLES = 4 * JOIN_SAMPLES
LEAST_PEAK = 8  # of a repeat, in standard deviations
FLOOR = 0.03  # of the power, added as white noise: a resampler's transients would swamp the faint bands

Sign = Callable[[np.ndarray, np.ndarray], float]  # of an end and a start: the smaller, the better they fit


def following_on(classes: Mapping[str, Sequence[tuple[Entry, Entry]]]) -> set[str]:
    """The classes in which the second track of a pair tends to go on where the first stops."""
    found = set()
    # A repeat is slow to look for, but plain in every pair that has one.
    for sign, in_all in (_click, 256), (_no_repeat, 32):
        leads = {label: _leads(sign, pairs, max(in_all // len(classes), 16)) for label, pairs in classes.items()}
        over_reversed = [own[:, 0] for own in leads.values()]
        pooled = _chance(np.concatenate([[], *over_reversed]))
        if pooled < CHANCE or any(_chance(own) < CHANCE / len(classes) for own in over_reversed):
            found |= {label for label, own in leads.items() if _chance(own[:, 1]) < CONFIRMING_CHANCE}
    return found


def _leads(sign: Sign, pairs: Sequence[tuple[Entry, Entry]], most: int) -> np.ndarray:
    """(pairs, 2) how much better a pair fits than reversed, and than its first with itself. Silence gives NaN."""
    pairs = [pair for pair in pairs if min(entry.timeline.length for entry in pair) >= FEWEST_SAMPLES]
    misfits = []
    with np.errstate(all="ignore"):
        for a, b in pairs[:: math.ceil(len(pairs) / most) or 1]:
            count = min(a.timeline.length, b.timeline.length, END_SAMPLES)
            misfits.append([sign(x.samples[-count:], y.samples[:count]) for x, y in ((a, b), (b, a), (a, a))])
        logs = np.log(misfits).reshape(-1, 3)
        return logs[:, 1:] - logs[:, :1]


def _chance(leads: np.ndarray) -> float:
    """Of leads as large as these, if each could as well have had the other sign."""
    leads = leads[np.isfinite(leads) & (leads != 0)]
    return stats.wilcoxon(leads, alternative="greater").pvalue if len(leads) else 1


def _click(end: np.ndarray, start: np.ndarray) -> float:
    """For pieces that abut: the unpredictable energy around the join, over that of its two sides taken apart."""
    sides = np.stack([end[-MODEL_SAMPLES:], start[:MODEL_SAMPLES]]).astype(np.result_type(end, float))
    tapered = (sides - sides.mean(1, keepdims=True)) * np.hanning(sides.shape[1])
    lags = fft.ifft(np.sum(np.abs(fft.fft(tapered, 2 * MODEL_SAMPLES)) ** 2, 0))[: 2 * JOIN_SAMPLES]
    if not lags[0]:
        return np.nan
    lags[0] *= 1 + FLOOR
    join = np.concatenate([sides[0, -JOIN_SAMPLES:], sides[1, :JOIN_SAMPLES]]) - sides.mean()
    whole, *halves = (np.vdot(x, linalg.solve_toeplitz(lags[: len(x)], x)).real for x in (join, *np.split(join, 2)))
    return whole / sum(halves)


def _no_repeat(end: np.ndarray, start: np.ndarray) -> float:
    """For pieces that overlap: one over the peak of the whitened correlation, where `start` is the later."""
    size = fft.next_fast_len(2 * len(end))
    cross = fft.fft(end, size) * fft.fft(start, size).conj()
    cross /= np.abs(cross) + np.finfo(np.float32).tiny
    delays = slice(JOIN_SAMPLES, len(end) - JOIN_SAMPLES)  # at the others, the files' edges match
    return 1 / max(np.abs(fft.ifft(cross, norm="ortho")[delays]).max(), LEAST_PEAK)
