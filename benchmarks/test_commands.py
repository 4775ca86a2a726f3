"""The sonar job from generated audio files, and how long the commands take to start."""

import subprocess
import sys
from copy import deepcopy
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.io import wavfile

import seaops
from benchmarks.layouts import AGREEMENT
from benchmarks.long_recordings import DECODE_ALONE, RATE, write
from seaops.models import cacnn, real_block
from seaops.training import loop
from seaops.training.catalogue import find_clips
from seaops.training.classifier import MODEL_FILE, Classifier
from seaops.training.dataset import load_for_training
from seaops.training.recipes import configure
from seaops.training.step import TrainStep
from seaops.training.team import ALONE
from tests.ops.helpers import assert_close

MODEL = "ssa_cacnn"
RECIPE, FRONTEND = configure("sonar", MODEL, {"rate": 3000.0})


def untrained(model, rate):
    recipe, frontend = configure("sonar", model, {"rate": rate})
    return Classifier(model, recipe.model_options, ["0", "1"], frontend.sized(), torch.device("cpu"))


@pytest.fixture
def classifier():
    return untrained(MODEL, FRONTEND.rate)


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def test_epoch(race, classifier, tmp_path):
    rng = np.random.default_rng(0)
    for label in range(2):
        write(tmp_path / f"data/{label}/a.wav", 3, 50 + 70 * label, rng)
    dataset = load_for_training(find_clips(tmp_path / "data", FRONTEND), FRONTEND)
    batches = loop._batches(np.arange(len(dataset)), RECIPE, rng)
    step = TrainStep(classifier.network, seaops.FocalLoss(RECIPE.gamma), RECIPE.learning_rate)

    def load():
        for inputs, _ in loop._own_inputs(classifier, dataset, RECIPE, batches, rng, ALONE, ""):
            classifier.network.ssa(inputs)

    epoch = partial(loop._train_epoch, classifier, step, dataset, RECIPE, batches, rng, ALONE, "")
    load(), epoch()
    race("Loading and SSA", f"{MODEL}, {len(dataset)} frames", load, {"whole epoch": {"whole epoch": epoch}}, rounds=3)


def test_sonar_network_layout(race, classifier):
    def passes(body, x):
        def run():
            out = body(x)
            return out, torch.autograd.grad(out.square().sum(), list(body.parameters()))

        return run

    x, body = torch.randn(RECIPE.batch_size, 3, 1, FRONTEND.frame_length), classifier.network.body
    ours = passes(body, x.contiguous(memory_format=torch.channels_last))
    first = passes(deepcopy(body).to(memory_format=torch.contiguous_format), x)
    for module in cacnn, real_block:  # or they would change the layout
        first = mock.patch.object(module, "channels_last_maps", torch.Tensor.contiguous)(first)
    assert_close(ours()[0], first()[0], 10 * AGREEMENT)
    race("Layout", f"{MODEL}, forward and backward", ours, {"channels-first": {"channels-first": first}}, rounds=5)


@pytest.mark.parametrize(("model", "rate"), [("ssa_bandnet", 16000), ("ssa_bandnet", 3000), ("ssa_cacnn", 3000)])
def test_predict_an_hour(race, model, rate, tmp_path):
    untrained(model, rate).save(tmp_path / MODEL_FILE)
    write(hour := tmp_path / "hour.wav", 60, 50, np.random.default_rng(0))
    wavfile.write(short := tmp_path / "short.wav", RATE, wavfile.read(hour, mmap=True)[1][: 2 * RATE])
    predict = partial(python, "-m", "seaops", "predict", "--device=cpu", tmp_path)
    peers = {"decode and resample": python("-c", DECODE_ALONE, hour, rate), "start-up": predict(short)}
    peers = {kind: {kind: run} for kind, run in peers.items()}
    race("`seaops predict`", f"{model} at {rate // 1000} kHz", predict(hour), peers, rounds=5)


def test_import(record):
    """Timed inside a process that has imported torch."""
    code = "import time, torch; t = time.perf_counter(); import seaops; {}; print(time.perf_counter() - t)"
    use = "seaops.ComplexConvBNReLU2d(1, 1, 1)(torch.ones(2, 1, 1, 1) * 1j); seaops.ssa(torch.ones(9), 2, 1)"
    for case, more in ("`import seaops`, after torch", "pass"), ("and a first layer and SSA", use):
        seconds = float(subprocess.check_output([sys.executable, "-c", code.format(more)]))
        record("Start", case, seaops=round(seconds, 4), peers={})


def test_help(race):
    race("Start", "`seaops --help`", python("-m", "seaops", "--help"), {}, rounds=5)
