"""Simulated ship noise for the five ShipsEar classes: machinery lines, and cavitation that the propeller
modulates, over the sea's own noise.

The models are plausible, not calibrated: they exist to exercise the classifiers.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.io import wavfile

RATE = 8000  # Hz
SUFFIX = ".wav"

Range = tuple[float, float]


@dataclass(frozen=True)
class Vessel:
    """The ranges that each recording draws its parameters from."""

    shaft_hz: Range
    firing_hz: Range  # the engine's fundamental
    cavitation_hz: Range  # where the broadband noise peaks
    modulation: Range  # depth, at the blade rate
    lines_db: Range  # power of the lines over that of the cavitation


VESSELS = {
    "workboat": Vessel((4, 8), (45, 85), (150, 320), (0.3, 0.7), (4, 11)),
    "motorboat": Vessel((12, 30), (80, 200), (500, 1000), (0.1, 0.4), (-6, 1)),
    "ferry": Vessel((3, 6), (25, 50), (250, 550), (0.5, 0.9), (-6, 0)),
    "liner": Vessel((1.2, 3.2), (7, 22), (40, 120), (0.4, 0.9), (-1, 5)),
}
CLASSES = (*VESSELS, "background")


def _shaped_noise(rng: Generator, length: int, peak_hz: float, slope: float) -> np.ndarray:
    """Noise of power 1 whose amplitude spectrum rises to about `peak_hz`, then falls as f^-slope."""
    f = np.fft.rfftfreq(length, 1 / RATE) / peak_hz
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * f / (1 + f**2) ** ((1 + slope) / 2), length)
    return noise / noise.std()


def _turns(rng: Generator, t: np.ndarray, hz: float) -> np.ndarray:
    """The angle of a machine whose speed wanders by a fraction of a percent."""
    wander = rng.uniform(0.001, 0.006) * np.sin(2 * np.pi * (t / rng.uniform(3, 12) + rng.random()))
    return 2 * np.pi * np.cumsum(hz * (1 + wander)) / RATE


def _lines(rng: Generator, angle: np.ndarray, count: int) -> np.ndarray:
    """Harmonics of uneven, falling strength, of power 1 in all."""
    orders = np.arange(1, count + 1)
    levels = rng.lognormal(0, 0.5, count) / orders ** rng.uniform(0.3, 0.8)
    levels *= np.sqrt(2 / np.sum(levels**2))
    amplitudes = levels * np.exp(2j * np.pi * rng.random(count))
    return np.polynomial.polynomial.polyval(np.exp(1j * angle), [0, *amplitudes]).imag


def _ship(rng: Generator, t: np.ndarray, vessel: Vessel) -> np.ndarray:
    shaft = _turns(rng, t, rng.uniform(*vessel.shaft_hz))
    blades = shaft * rng.integers(3, 6)
    envelope = 1 + rng.uniform(*vessel.modulation) * (0.8 * np.sin(blades) + 0.2 * np.sin(shaft))
    cavitation = envelope * _shaped_noise(rng, len(t), rng.uniform(*vessel.cavitation_hz), rng.uniform(1, 1.5))
    engine = _lines(rng, _turns(rng, t, rng.uniform(*vessel.firing_hz)), 10)
    generator = _lines(rng, _turns(rng, t, float(rng.choice([50, 60]))), 3)
    lines = engine + rng.uniform(0, 0.4) * generator + rng.uniform(0.1, 0.4) * _lines(rng, blades, 3)
    direct = cavitation + lines * 10 ** (rng.uniform(*vessel.lines_db) / 20)
    # The surface reflection arrives inverted and a little late, and puts notches in the spectrum.
    sound = direct - rng.uniform(0.1, 0.5) * np.roll(direct, round(rng.uniform(0.002, 0.02) * RATE))
    return sound / sound.std()


def recording(label: str, seconds: float, rng: Generator) -> np.ndarray:
    """Samples at `RATE` with peak 1. A vessel is 6 to 18 dB above the sea's noise."""
    t = np.arange(round(seconds * RATE)) / RATE
    swell = 1 + rng.uniform(0, 0.3) * np.sin(2 * np.pi * (t / rng.uniform(4, 10) + rng.random()))
    sound = swell * _shaped_noise(rng, len(t), rng.uniform(20, 200), rng.uniform(0.3, 0.7))
    if label != "background":
        sound += _ship(rng, t, VESSELS[label]) * 10 ** (rng.uniform(6, 18) / 20)
    return sound / np.abs(sound).max()


def save(path: Path, samples: np.ndarray) -> None:
    wavfile.write(path, RATE, np.rint(samples * 30000).astype(np.int16))
