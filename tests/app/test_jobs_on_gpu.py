"""Whole jobs give on a GPU, real or emulated, what they give on the CPU. They need no audio library."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.io import wavfile

import seaops
from seaops.audio import Audio
from seaops.training import loop
from seaops.training.step import TrainStep
from tests.app.helpers import TINY, write_split

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _plain_wav_reader(monkeypatch):
    def open_audio(path):
        rate, samples = wavfile.read(path)
        return Audio(iter([samples[:, None]]), rate, 1)

    monkeypatch.setattr("seaops.sonar.frontend.open_audio", open_audio)


@pytest.fixture(autouse=True)
def _short_epochs(monkeypatch):
    """Five steps: two eager ones, a capture, and replays."""
    monkeypatch.setattr(loop, "_batches", lambda *arguments, real=loop._batches: real(*arguments)[:5])


@pytest.fixture
def data(ships, echoes):
    return {"sonar": ships, "radar": echoes}


def settings(field, **changes):
    """At the rate of the files. Adam's steps are small, or they would blow rounding up."""
    own = {"rate": 8000, "batch_size": 8, "overlap": 0} if field == "sonar" else {"batch_size": 4}
    return TINY[field] | own | {"learning_rate": 1e-4} | changes


def assert_same_history(*metrics):
    losses = ([[epoch["loss"], epoch.get("val_loss", 0)] for epoch in each["history"]] for each in metrics)
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.mark.parametrize("field", ["radar", "sonar"])
def test_a_run_from_training_to_prediction(field, gpu, data, tmp_path):
    manifest = write_split(tmp_path / "split.csv", data[field], ["train", "val", "test"])
    runs, metrics = {device: tmp_path / device.type for device in (gpu, CPU)}, []
    for device, run in runs.items():
        seaops.train(field, manifest, run, **settings(field, device=device))
        metrics.append(seaops.train(field, manifest, run, resume=True, **settings(field, device=device, epochs=2)))
    assert metrics[0]["settings"]["device"] == "cuda:0"
    assert_same_history(*metrics)
    assert seaops.evaluate(runs[gpu], manifest, device=gpu)["accuracy"] == metrics[0]["accuracy"]

    on_gpu, on_cpu = (seaops.load(runs[gpu], device) for device in runs)
    frontend, rng = on_gpu.frontend, np.random.default_rng(0)
    samples = rng.standard_normal((2 * on_gpu.batch_size + 9) * frontend.stride * 2)  # enough for a second thread
    samples = samples.view(complex) if field == "radar" else samples[::2]
    scores = (each.predict(samples, rate=frontend.rate).scores for each in (on_gpu, on_cpu))
    np.testing.assert_allclose(*scores, atol=1e-4)


@pytest.mark.parametrize(
    ("field", "has_kernels", "changes", "captures"),
    [
        ("radar", True, {}, 1),
        ("radar", False, {}, 1),
        ("radar", True, {"window": 96, "steps": 7}, 1),
        ("sonar", True, {"length": 200}, 1),
        ("sonar", True, {"model": "ssa_cacnn"}, 1),
        ("sonar", True, {"model": "ssa_cacnn", "length": 200}, 1),
        ("sonar", False, {}, 0),
        ("sonar", False, {"rank": 0}, 1),
        ("sonar", True, {"model": "ssa_cacnn", "length": 4200, "window": 2100, "batch_size": 3}, 0),
    ],
)
def test_training_is_captured_unless_ssa_runs_in_pytorch(field, has_kernels, changes, captures, gpu, data, tmp_path):
    def train(device):
        with mock.patch("seaops.training.train.write_results"):
            return seaops.train(field, data[field], tmp_path / device.type, **settings(field, **changes, device=device))

    def capture(*arguments, real=TrainStep._capture):  # a mock would keep the graph, and free it during a later capture
        nonlocal count
        count += 1
        return real(*arguments)

    count = 0
    with nullcontext() if has_kernels else seaops.use_reference(), mock.patch.object(TrainStep, "_capture", capture):
        metrics = train(gpu)
    assert count == captures
    assert_same_history(metrics, train(CPU))
