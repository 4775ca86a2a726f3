"""The spectrum baseline, and the intervals from resampling."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import wavfile

import seaops
from seaops.training import baseline
from seaops.training.dataset import Dataset
from seaops.training.metrics import HEADLINE, interval
from tests.app.helpers import TINY


def write_tones(folder, frequencies, recordings=2):
    rng, time = np.random.default_rng(0), np.arange(3000) / 3000
    for name, frequency in frequencies.items():
        (folder / name).mkdir(parents=True)
        for number in range(recordings):
            samples = 100 * np.sin(2 * np.pi * frequency * time) + rng.normal(size=len(time))
            wavfile.write(folder / name / f"{number}.wav", 3000, samples * 10.0 ** rng.integers(-3, 3))
    return folder


def test_every_run_scores_the_baseline_on_its_own_test_frames(sonar_run, radar_run):
    for run in sonar_run, radar_run:
        metrics = json.loads((run / "metrics.json").read_text())
        assert set(HEADLINE) <= set(metrics["baseline"])
        np.testing.assert_array_equal(np.sum(metrics["baseline"]["confusion"], 1), np.sum(metrics["confusion"], 1))


def test_it_tells_tones_apart_in_every_fold_from_a_bounded_number_of_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "MAX_TRAINING_FRAMES", 15)
    monkeypatch.setattr(baseline, "BLOCK_SAMPLES", 4 * 512)
    data = write_tones(tmp_path / "data", {"low": 200, "middle": 700, "high": 1100})
    sizes, spectra = [], baseline.mean_log_spectra
    monkeypatch.setattr(baseline, "mean_log_spectra", lambda x, window: sizes.append(len(x)) or spectra(x, window))
    metrics = seaops.train("sonar", data, tmp_path / "run", folds=2, **TINY["sonar"])
    assert metrics["baseline"]["accuracy"] > 0.9
    assert (max(sizes), sum(sizes)) == (4, 2 * (15 + 30))


def test_spectra_ignore_level_offset_and_phase_and_keep_the_sign_of_doppler():
    echo = np.exp(-2j * np.pi * np.arange(256) / 8) + 0.1 * np.random.default_rng(0).normal(size=256)
    frames = np.stack([echo, 1e-20j * echo, 1e20 * (echo + 3), 0 * echo]).astype(np.complex64)
    spectra = baseline.mean_log_spectra(frames, 32)
    assert spectra[0].argmax() == 32 - 4
    np.testing.assert_allclose(spectra[1:3], spectra[[0, 0]], atol=1e-3)
    assert np.isfinite(spectra).all()


def test_a_spread_keeps_a_rare_class():
    dataset = SimpleNamespace(labels=np.array([0] * 500 + [1] + [0] * 499))
    kept = Dataset.spread(dataset, np.arange(1000), 10)
    assert np.bincount(dataset.labels[kept]).tolist() == [10, 1]
    assert Dataset.spread(dataset, np.arange(490, 510), 20).tolist() == list(range(490, 510))


@pytest.mark.parametrize(
    ("groups", "expected"),
    [(100, (0.4, 0.6, "groups", 100)), (2, (0, 1, "groups", 2)), (1, (0.4, 0.6, "recordings", 100))],
)
def test_the_interval_is_as_wide_as_the_groups_make_it_however_many_frames(groups, expected):
    framed = SimpleNamespace(spans=np.array([[0, 1]]))
    recordings = [
        SimpleNamespace(clip=SimpleNamespace(group=str(index % groups)), framed=framed, fingerprint=index)
        for index in range(100)
    ]
    dataset = SimpleNamespace(recordings=recordings, recording=np.arange(100).repeat(50))
    right = dataset.recording % 2 == 0
    assert tuple(interval(dataset, np.arange(5000), right).values()) == pytest.approx(expected, abs=0.015)
    assert interval(dataset, np.arange(50), right[:50]) is None
