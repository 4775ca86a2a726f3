"""Random changes to training frames, complex (N, length), that leave their class alone."""

import numpy as np
import scipy
from numpy.random import Generator

SPEED_CHANGE = 0.1  # at most
DOPPLER_SHIFT, MOST_SHIFT_BINS = 0.01, 12  # standard deviations: of the PRF, but about one bin of the STFT at most
MOST_NOISE = 2  # in each of I and Q, over the frame's median spectral magnitude
GAIN_DB, GAIN_KNOTS = 2, 12


def rotate(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """By a random phase, since an echo's absolute phase says nothing of its class."""
    return frames * np.exp(2j * np.pi * rng.random((len(frames), 1))).astype(np.complex64)


def _spectrum_at_another_speed(frame: np.ndarray, rng: Generator) -> np.ndarray:
    """Loops or cuts the frame to another length, and reads its spectrum as one of the first length."""
    length = len(frame)
    size = scipy.fft.next_fast_len(round(length * (1 + rng.uniform(-SPEED_CHANGE, SPEED_CHANGE))))
    start = rng.integers(length) * rng.integers(2)  # half of the frames are spared the step where the loop joins
    spectrum = scipy.fft.fft(np.resize(np.roll(frame, start), size))
    bins = np.arange(length)
    return spectrum[np.where(bins < length // 2, bins, bins - length)]


def vary_motion(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """The same targets at other speeds, in more noise. Nothing is mirrored: a class may be a direction."""
    count, length = frames.shape
    frames = frames - frames.mean(1, keepdims=True)
    spectra = np.empty_like(frames)
    for frame, spectrum in zip(frames, spectra, strict=True):
        shift = round(rng.normal(0, min(DOPPLER_SHIFT * length, MOST_SHIFT_BINS)))
        spectrum[:] = np.roll(_spectrum_at_another_speed(frame, rng), shift)
    # The noise follows each frame's own floor, so that it buries no line that stood well clear of it.
    levels = np.median(abs(spectra), 1, keepdims=True) * MOST_NOISE * rng.random((count, 1), np.float32) ** 2
    spectra += levels * rng.standard_normal((count, 2 * length), np.float32).view(np.complex64)
    knots = np.arange(GAIN_KNOTS) * length / GAIN_KNOTS
    gains = 10 ** (rng.normal(0, GAIN_DB, (count, GAIN_KNOTS)) / 20)
    spectra *= np.array([np.interp(np.arange(length), knots, own, period=length) for own in gains], np.float32)
    return scipy.fft.ifft(spectra)
