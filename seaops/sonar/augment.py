"""Random changes to training frames, (N, length), that leave their class alone."""

import numpy as np
import scipy
from numpy.random import Generator

SHORTEST_STRETCH = 0.3  # of a frame
CHANNEL_KNOTS = 16
SPEED_CHANGE = 0.02  # at most
SNR_DB = 10, 40
LOW_RATE_SHARE = 0.15  # of the frames lose their high frequencies, as if recorded at a lower rate


def _looped_stretches(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """A random stretch of each frame, with a random sign, repeated from a random sample on until the frame is full."""
    length, looped = frames.shape[1], np.empty_like(frames)
    for frame, out in zip(frames, looped, strict=True):
        size = round(length * rng.uniform(SHORTEST_STRETCH, 1))
        stretch = frame[rng.integers(length - size + 1) :][:size]
        out[:] = np.resize(np.roll(stretch, rng.integers(size)), length) * rng.choice([-1, 1])
    return looped


def _channel(spectra: np.ndarray, decibels: float, rng: Generator) -> np.ndarray:
    """Smooth gains for spectra (N, bins), which deviate by about `decibels`, and change fastest at low frequencies."""
    count, bins = spectra.shape
    knots = np.linspace(0, 1, CHANNEL_KNOTS) ** 2 * bins
    gains = 10 ** (rng.normal(0, decibels, (count, CHANNEL_KNOTS)) / 20)
    return np.array([np.interp(np.arange(bins), knots, own) for own in gains], np.float32)


def reshuffle(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Other waveforms with nearly the same spectra, so that a network cannot learn the samples by heart."""
    spectra = scipy.fft.rfft(_looped_stretches(frames, rng))
    spectra *= _channel(spectra, 2, rng)
    scrambled = spectra[::2]  # the rest keep their modulation
    scrambled *= np.exp(2j * np.pi * rng.random(scrambled.shape, np.float32))
    return scipy.fft.irfft(spectra, frames.shape[1])


def _spectra_at_other_speeds(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Loops or cuts each frame to another length, and reads its spectrum as one of the first length."""
    count, length = frames.shape
    spectra = np.zeros((count, length // 2 + 1), np.complex64)
    for frame, spectrum in zip(frames, spectra, strict=True):
        size = scipy.fft.next_fast_len(round(length * (1 + rng.uniform(-SPEED_CHANGE, SPEED_CHANGE))))
        own = scipy.fft.rfft(np.resize(np.roll(frame, rng.integers(length)), size))[: len(spectrum)]
        spectrum[: len(own)] = own
    return spectra


def _sea_noise(spectra: np.ndarray, rng: Generator) -> np.ndarray:
    """Spectra of noise, from white to brown, that are SNR_DB below these."""
    count, bins = spectra.shape
    shapes = (np.arange(bins, dtype=np.float32) + bins / 200) ** -rng.random((count, 1), np.float32)
    noise = (rng.random((count, 2 * bins), np.float32) - 0.5).view(np.complex64) * shapes
    levels = abs(spectra).astype(float), abs(noise)
    gains = np.divide(*(np.linalg.norm(each, axis=1) for each in levels)) * 10 ** (-rng.uniform(*SNR_DB, count) / 20)
    return noise * gains[:, None].astype(np.float32)


def vary_recording(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """The same sources at slightly other speeds, in other noise, through other channels and recorders."""
    spectra = _spectra_at_other_speeds(frames - frames.mean(1, keepdims=True), rng)
    spectra += _sea_noise(spectra, rng)
    spectra *= _channel(spectra, 3, rng)
    for index in np.flatnonzero(rng.random(len(spectra)) < LOW_RATE_SHARE):
        spectra[index, round(spectra.shape[1] * rng.uniform(0.25, 1)) :] = 0
    return scipy.fft.irfft(spectra, frames.shape[1])
