"""What the default recipes add to their networks: augmentation, the rate of the files, and epochs on small sets."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy.io import wavfile

import seaops
from seaops.tracks import Clip, Track
from seaops.training.loop import _batches
from seaops.training.recipes import AUGMENTATIONS, configure

pytestmark = pytest.mark.usefixtures("several_threads")


@pytest.mark.parametrize("length", [131, 2048])
@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_augmentation_keeps_a_tone_and_depends_on_its_generator_alone(name, length):
    frequency, is_radar = 0.1, name in ("rotate", "vary_motion")
    tone = np.exp(2j * np.pi * frequency * np.arange(length)).astype(np.complex64)
    frames = np.tile(tone if is_radar else tone.real, (16, 1))
    before = frames.copy()
    changed, again, other = (AUGMENTATIONS[name](frames, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (changed.shape, changed.dtype) == (frames.shape, frames.dtype)
    np.testing.assert_array_equal(frames, before)
    np.testing.assert_array_equal(changed, again)
    assert len(np.unique(np.concatenate([changed, other]), axis=0)) == 32
    peaks = abs((np.fft.fft if is_radar else np.fft.rfft)(changed)).argmax(1) / length
    np.testing.assert_allclose(peaks, frequency, atol=0.04 if is_radar else 0.003 + 2 / length)


@pytest.mark.parametrize(
    ("rates", "options", "expected"),
    [
        ([[2000], [2000]], {}, (2000, 2880)),
        ([[44100], [96000]], {}, (16000, 21870)),
        ([[16000] * 20, [8000]], {}, (8000, 10935)),  # or one class alone would have an empty band
        ([[8000] * 11 + [600], [8000]], {}, (8000, 10935)),
        ([[8000], [8000]], {"rate": 3000}, (3000, 4096)),
        ([[8000], [8000]], {"length": 500}, (8000, 500)),
    ],
)
def test_sonar_works_at_the_rate_of_its_files(rates, options, expected, tmp_path):
    clips = []
    for label, of_class in enumerate(rates):
        for index, rate in enumerate(of_class):
            wavfile.write(path := tmp_path / f"{label}-{index}.wav", rate, np.arange(100, dtype=np.int16))
            clips.append(Clip(Track(path), str(label)))
    frontend = configure("sonar", None, options)[1].settled(clips).sized()
    assert (frontend.rate, frontend.length) == expected
    assert configure("sonar", "ssa_cacnn", {})[1].settled(clips).rate == 3000


@pytest.mark.parametrize(("frames", "batches", "uses"), [(3, 16, {16}), (16, 16, {4}), (20, 16, {3, 4}), (80, 20, {1})])
def test_an_epoch_repeats_a_small_set_evenly(frames, batches, uses):
    recipe = replace(configure("radar", None, {})[0], batch_size=4)
    epoch = _batches(np.arange(frames), recipe, np.random.default_rng(0))
    assert len(epoch) == batches
    assert set(np.bincount(np.concatenate(epoch))) == uses


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        (None, {}, (96, 16)),
        (None, {"rate": 5000}, (96, 16)),
        (None, {"rate": 5000.0001}, (96, 16)),  # from a PRI in float32
        (None, {"rate": 20_000}, (384, 64)),
        (None, {"rate": 1e6}, (768, 128)),
        (None, {"rate": 20_000, "window": 96, "hop": 16}, (96, 16)),
        ("cv_im_resnet50", {"rate": 20_000}, (96, 16)),
    ],
)
def test_the_default_radar_window_grows_with_a_high_prf(model, options, expected):
    frontend = configure("radar", model, options)[1].sized()
    assert (frontend.window, frontend.hop) == expected


@pytest.mark.parametrize(("pulses", "expected"), [(6000, (768, 128, 41)), (1300, (192, 32, 35)), (300, (96, 16, 13))])
def test_short_clips_give_up_the_wide_window_before_their_steps(pulses, expected):
    frontend = configure("radar", None, {"rate": 40_000})[1].shortened(pulses)
    assert (frontend.window, frontend.hop, frontend.steps) == expected


def test_the_default_sonar_model_hears_fine_detail_before_its_branches_have_learned(tmp_path):
    rng, time = np.random.default_rng(0), np.arange(6000)
    for index in range(12):
        tone = 0.4 * np.sin(time * (2 + 0.02 * (index % 2)))  # too close for the bands, too high for the lines
        (folder := tmp_path / "data" / str(index % 2)).mkdir(parents=True, exist_ok=True)
        wavfile.write(folder / f"{index}.wav", 2000, (rng.standard_normal(len(time)) + tone).astype(np.float32))
    metrics = seaops.train("sonar", tmp_path / "data", tmp_path / "run", epochs=1, width=1, learning_rate=1e-9)
    assert metrics["accuracy"] == 1
    model = seaops.load(tmp_path / "run")
    assert model.predict(folder / "11.wav").scores[:, 1].min() > 0.8
    # The same sound from a file at another rate.
    samples = wavfile.read(folder / "11.wav")[1]
    scores = (model.predict(soxr.resample(samples, 2000, rate), rate=rate).scores for rate in (2000, 44100))
    np.testing.assert_allclose(*scores, atol=0.01)
