"""Made-up recordings, and the groups that training would give them."""

import numpy as np
from scipy.io import wavfile
from scipy.signal import lfilter

from seaops.sonar.frontend import SonarFrontend
from seaops.training.catalogue import find_clips
from seaops.training.dataset import load_for_training

RATE, CLASSES = 8000, ("ferry", "tug")


def rumble(rng, samples):
    """Low-pitched noise, like the sea's."""
    return lfilter([0.01], [1, -1.6, 0.65], rng.standard_normal(samples))


def save(folder, signals):
    for name, samples in signals.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(folder / name, RATE, samples.astype(np.float32))
    return folder


def groups(data, frontend=SonarFrontend(length=512, rate=RATE)):  # noqa: B008
    dataset = load_for_training(find_clips(data, frontend), frontend)
    return sorted({each.clip.group for each in dataset.recordings})
