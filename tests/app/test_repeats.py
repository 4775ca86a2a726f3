from itertools import product

import av
import numpy as np
import pytest
from scipy import signal

import seaops
from seaops.radar.frontend import RadarFrontend
from seaops.sonar.frontend import SonarFrontend
from seaops.training import repeats
from tests.app.helpers import TINY, read
from tests.app.recordings import CLASSES, RATE, groups, rumble, save

TIME = np.arange(RATE) / RATE
CHANGES = {
    "excerpt": lambda x, rng: x[5001:9000],
    "inverted and softer": lambda x, rng: -0.3 * x,
    "delayed by half a sample": lambda x, rng: signal.resample_poly(x, 2, 1)[1::2],
    "noisy": lambda x, rng: x + 0.1 * x.std() * rng.standard_normal(len(x)),
    "padded": lambda x, rng: np.pad(x, (20_000, 30_000)),
}
SHARED = {
    "chirp": signal.chirp(TIME, 100, 1, 3000),
    "chord": sum(np.sin(2 * np.pi * hertz * TIME) for hertz in (220, 277, 330, 440)),
    "square wave": signal.square(2 * np.pi * 97 * TIME),
    "sweeps": signal.chirp(TIME % 0.02, 200, 0.02, 3800),
    "sawtooth": signal.sawtooth(2 * np.pi * 110 * TIME),
    "clicks": 30.0 * (np.random.default_rng(1).random(RATE) < 0.001),
    "opening burst": np.random.default_rng(1).standard_normal(RATE) * (TIME < 0.3),
}


def recordings(rng, samples=2 * RATE):
    return {f"{label}/{name}.wav": rumble(rng, samples) for label in CLASSES for name in ("dawn", "dusk")}


def assert_only_the_copy_joins(found):
    assert len(found) == 4
    assert {"ferry/dawn.wav", "ferry/dusk.wav", "tug/dusk.wav"} < set(found)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_under_another_name_stays_with_its_source(tmp_path, change):
    rng = np.random.default_rng(0)
    signals = recordings(rng)
    signals["tug/other.wav"] = CHANGES[change](signals["tug/dawn.wav"], rng)
    assert_only_the_copy_joins(groups(save(tmp_path, signals)))


@pytest.mark.parametrize(("suffix", "codec"), [("mp3", "mp3"), ("m4a", "aac"), ("opus", "libopus")])
def test_so_does_a_lossy_one(tmp_path, suffix, codec):
    signals = recordings(np.random.default_rng(0))
    frame = av.AudioFrame.from_ndarray(signals["tug/dawn.wav"][None].astype(np.float32), "flt", "mono")
    frame.sample_rate = RATE
    with av.open(save(tmp_path, signals) / f"tug/other.{suffix}", "w") as file:
        stream = file.add_stream(codec, RATE, {"b": "32k"}, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert_only_the_copy_joins(groups(tmp_path))


def test_an_excerpt_is_found_across_the_blocks_of_a_long_recording(tmp_path):
    signals = recordings(np.random.default_rng(0), repeats.BLOCK + RATE)
    signals["tug/other.wav"] = signals["tug/dawn.wav"][repeats.BLOCK - 300 :][:4000]
    assert_only_the_copy_joins(groups(save(tmp_path, signals)))


def test_many_excerpts_of_one_recording(tmp_path):
    signals = recordings(np.random.default_rng(0), 12 * RATE)
    parts = np.split(signals["tug/dawn.wav"], 12)
    signals |= {f"tug/{name}.wav": part[:4000] for name, part in zip("abcdefghijkl", parts, strict=True)}
    assert_only_the_copy_joins(groups(save(tmp_path, signals)))


def test_folders_of_augmented_copies_keep_their_recordings_apart(tmp_path):
    rng = np.random.default_rng(0)
    for label, number in product(CLASSES, range(3)):
        samples = rumble(rng, 2 * RATE)
        save(
            tmp_path, {f"{label}/{i}x/{number}.wav": change(samples, rng) for i, change in enumerate(CHANGES.values())}
        )
    assert len(groups(tmp_path)) == 6


def test_evaluate_marks_an_excerpt_of_a_training_file(tmp_path):
    signals = recordings(np.random.default_rng(0))
    seaops.train("sonar", save(tmp_path / "data", signals), tmp_path / "run", **TINY["sonar"])
    assert seaops.evaluate(tmp_path / "run", tmp_path / "data")["leak"] is None
    save(tmp_path / "data", {name.replace("/d", "/"): samples[100:] for name, samples in signals.items()})
    assert "a group with training frames" in seaops.evaluate(tmp_path / "run", tmp_path / "data")["leak"]


def test_overlapping_echoes_under_shuffled_names_form_their_recordings(tmp_path):
    rng = np.random.default_rng(0)
    for label in CLASSES:
        (tmp_path / label).mkdir()
        for names in rng.permutation(18).reshape(3, 6):
            whole = rumble(rng, 14_000) + 1j * rumble(rng, 14_000)
            for i, name in enumerate(names):
                np.save(tmp_path / label / f"{name}.npy", whole[2000 * i :][:4000] * np.exp(1j * i))
    assert len(groups(tmp_path, RadarFrontend())) == 6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", [0.002, 0.1])
@pytest.mark.parametrize("sound", SHARED)
def test_a_shared_sound_over_separate_noise_joins_nothing(tmp_path, sound, noise):
    rng = np.random.default_rng(0)
    signals = {f"{label}/{i}.wav": SHARED[sound] + rng.normal(0, noise, RATE) for label in CLASSES for i in range(4)}
    assert groups(save(tmp_path, signals)) == sorted(signals)


def test_nor_do_separate_sounds_over_one_noise(tmp_path):
    noise, pitches = np.random.default_rng(0).normal(0, 0.1, RATE), product(CLASSES, range(200, 600, 100))
    signals = {
        f"{label}/{hertz}.wav": noise + np.sin(2 * np.pi * (hertz + 10 * len(label)) * TIME) for label, hertz in pitches
    }
    assert groups(save(tmp_path, signals)) == sorted(signals)


def test_real_excerpts_join_their_own_recordings(real_data, tmp_path):
    frontend, signals = SonarFrontend(), {}
    for number, path in enumerate(sorted(filter(frontend.is_recording, real_data.glob("deepship/*/*")))):
        samples = read(frontend, path)[0]
        signals[f"whole/{number}.wav"], signals[f"part/{number}.wav"] = samples, samples[RATE + number :][:RATE]
    assert len(groups(save(tmp_path, signals))) == 21
