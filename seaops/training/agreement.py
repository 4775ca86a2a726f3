"""How far two series are the same samples, apart from a gain, a phase and a delay of a few samples."""

import numpy as np
from scipy import fft, signal

WINDOW, WINDOWS = 512, 32
FLOOR = 1e-4  # of a window's largest amplitude, and above the taper's side lobes
SLACK, LEAST_PERIOD = 3, 64  # samples


def agreement(a: np.ndarray, b: np.ndarray) -> float:
    """The share of time and frequency in which the phases agree, or the correlation if that is less.

    One tone or click over separate noise fills little of the first. Separate sounds over one noise have little of the
    second.
    """
    length = min(len(a), len(b))
    size = min(WINDOW, length // 4)
    places = np.linspace(0, length - size, WINDOWS).astype(int)[:, None] + np.arange(size)
    windows = np.stack([a[places], b[places]]).astype(np.result_type(a, float))
    windows[:, ~np.isfinite(windows).all((0, 2))] = 0
    spectra = fft.fft((windows - windows.mean(2, keepdims=True)) * signal.get_window("blackmanharris", size))
    amplitudes = np.abs(spectra)
    is_heard = amplitudes > FLOOR * amplitudes.max(2, keepdims=True)
    if not is_heard.any((1, 2)).all():
        return 0
    phases = np.divide(spectra, amplitudes, np.zeros_like(spectra), where=is_heard)
    share = _best_product(phases) / (size * np.count_nonzero(is_heard.any((0, 2))))
    return min(share, _best_product(spectra) / np.linalg.norm(amplitudes, axis=(1, 2)).prod())


def periodicity(series: np.ndarray) -> float:
    """Its agreement with itself, at the delay where its whitened autocorrelation peaks."""
    power = np.abs(fft.fft(np.nan_to_num(series, posinf=0, neginf=0) * np.hanning(len(series)), 2 * len(series))) ** 2
    whitened = power / (signal.convolve(power, np.ones(len(series) // 16), "same") + FLOOR**2 * power.max())
    period = LEAST_PERIOD + np.abs(fft.ifft(whitened))[LEAST_PERIOD : len(series) // 2].argmax()
    return agreement(series, series[period:])


def _best_product(spectra: np.ndarray) -> float:
    """(2, windows, bins): the modulus of their inner product at the best delay, to a quarter of a sample."""
    by_frequency = fft.fftshift((spectra[0] * spectra[1].conj()).sum(0))
    return np.abs(fft.fft(by_frequency, 4 * len(by_frequency))[np.r_[-4 * SLACK : 4 * SLACK + 1]]).max()
