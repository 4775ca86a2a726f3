"""Telling from their samples whether files follow one another in time.

Each sign compares one file's end with the next one's start. The same two files in the opposite order are the control:
separate recordings fit either way round equally well, whatever their spectra, levels or fades.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg, stats

from seaops.training.cache import Entry

CHANCE = 1e-4  # of each sign, that it takes separate recordings for pieces
FEWEST_PAIRS = 14  # fewer cannot reach that
END_SAMPLES = 1 << 17  # that are read of each end
JOIN_SAMPLES = 64  # on each side of a join
MODEL_SAMPLES = 1024  # on each side, which show what is predictable
SPECTRUM_SAMPLES = 128
FEWEST_SAMPLES = 4 * SPECTRUM_SAMPLES
FLOOR = 0.03  # of the power, added as white noise: a resampler's transients would swamp the faint bands

Sign = Callable[[np.ndarray, np.ndarray], float]  # of an end and a start: the smaller, the better they fit


def follow_on(pairs: Sequence[tuple[Entry, Entry]]) -> bool:
    """Whether the second track of each pair tends to go on where the first stops."""
    pairs = [pair for pair in pairs if min(entry.timeline.length for entry in pair) >= FEWEST_SAMPLES]
    if len(pairs) < FEWEST_PAIRS:
        return False
    # A repeat is slow to look for, but plain in every pair that has one.
    for sign, most_pairs in (_click, 256), (_spectral_change, 256), (_no_repeat, 32):
        chosen = pairs[:: math.ceil(len(pairs) / most_pairs)]
        leads = np.array([_lead(sign, first.samples, second.samples) for first, second in chosen])
        leads = leads[np.isfinite(leads) & (leads != 0)]
        if len(leads) >= FEWEST_PAIRS and stats.wilcoxon(leads, alternative="greater").pvalue < CHANCE:
            return True
    return False


def _lead(sign: Sign, first: np.ndarray, second: np.ndarray) -> float:
    """How much better the two fit in this order than in the other. Silence gives NaN."""
    count = min(len(first), len(second), END_SAMPLES)
    with np.errstate(all="ignore"):
        return np.log(sign(second[-count:], first[:count]) / sign(first[-count:], second[:count]))


def _click(end: np.ndarray, start: np.ndarray) -> float:
    """For pieces that abut: the unpredictable energy around the join, over that of its two sides taken apart."""
    sides = np.stack([end[-MODEL_SAMPLES:], start[:MODEL_SAMPLES]]).astype(np.result_type(end, float))
    lags = fft.ifft(_power(sides, 2 * MODEL_SAMPLES).sum(0))[: 2 * JOIN_SAMPLES]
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
    return 1 / np.abs(fft.ifft(cross)[1 : len(end)]).max()


def _spectral_change(end: np.ndarray, start: np.ndarray) -> float:
    """For pieces with gaps between them: how the spectra of the two nearest quarters differ, level apart."""
    quarter = len(end) // 4
    windows = sliding_window_view(np.stack([end[-quarter:], start[:quarter]]), SPECTRUM_SAMPLES, 1)
    spectra = np.log(_power(windows[:, :: SPECTRUM_SAMPLES // 2], SPECTRUM_SAMPLES).mean(1))
    return np.var(spectra[0] - spectra[1])


def _power(windows: np.ndarray, bins: int) -> np.ndarray:
    tapered = (windows - windows.mean(-1, keepdims=True)) * np.hanning(windows.shape[-1])
    return np.abs(fft.fft(tapered, bins)) ** 2
