import shutil

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter

import seaops
from seaops.radar.frontend import RadarFrontend
from seaops.sonar.frontend import SonarFrontend
from seaops.training.catalogue import find_clips
from seaops.training.dataset import load_for_training
from tests.app.helpers import TINY, flags, rows

RATE, CLIP, CLASSES = 8000, 2400, ("ferry", "tug")


def rumble(rng, samples):
    """Low-pitched noise, like the sea's."""
    return lfilter([0.01], [1, -1.6, 0.65], rng.standard_normal(samples))


def drifting(rng, samples):
    """Noise whose colour wanders, over about one clip."""
    share = np.interp(np.arange(samples) / CLIP, np.arange(samples // CLIP + 2), rng.random(samples // CLIP + 2)) ** 3
    return share * rumble(rng, samples) + (1 - share) * 0.02 * rng.standard_normal(samples)


def save(folder, signals):
    for name, samples in signals.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(folder / name, RATE, samples.astype(np.float32))
    return folder


def groups(data, frontend=SonarFrontend(length=512)):  # noqa: B008
    dataset = load_for_training(find_clips(data, frontend), frontend)
    return sorted({each.clip.group for each in dataset.recordings})


def cut_up(folder, source=rumble, hop=CLIP, pieces=30):
    rng = np.random.default_rng(0)
    for label in CLASSES:
        whole = source(rng, pieces * hop + CLIP)
        save(folder, {f"{label}/clip{i}.wav": whole[i * hop :][:CLIP] for i in range(pieces)})
    return folder


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["dawn_1", "dawn_2", "dusk_1", "dusk_2", "noon"], ["dawn_*", "dusk_*", "noon.wav"]),
        (["7_1", "7_2", "7_10", "8_01", "8_05", "9_1"], ["7_*", "8_*", "9_1.wav"]),
        (["a 0.0-5.0", "a 5.0-10.0", "b 0.0-5.0", "b 5.0-10.0"], ["a *.*-*.*", "b *.*-*.*"]),
        (["a_1_16k", "a_2_16k", "b_1_16k", "b_2_16k"], ["a_*_*k", "b_*_*k"]),
        (["dawn/1", "dawn/2", "dusk/1", "dusk/2"], ["dawn/*", "dusk/*"]),
        (["1", "2", "3"], ["1.wav", "2.wav", "3.wav"]),
        (["a_1", "a_2", "b_3", "b_4"], ["a_1.wav", "a_2.wav", "b_3.wav", "b_4.wav"]),
    ],
)
def test_numbering_that_starts_anew_marks_pieces(tmp_path, names, expected):
    rng = np.random.default_rng(0)
    save(tmp_path, {f"{label}/{name}.wav": rumble(rng, CLIP) for label in CLASSES for name in names})
    assert groups(tmp_path) == [f"{label}/{group}" for label in CLASSES for group in expected]


def test_a_lossy_copy_stays_with_its_source(tmp_path):
    rng = np.random.default_rng(0)
    save(tmp_path, {f"{label}/{name}.wav": rumble(rng, CLIP) for label in CLASSES for name in "ab"})
    save(tmp_path, {"tug/a.flac": wavfile.read(tmp_path / "tug/a.wav")[1].round(2)})
    assert groups(tmp_path) == ["ferry/a.wav", "ferry/b.wav", "tug/a.*", "tug/b.wav"]


@pytest.mark.parametrize("rate", [None, 3000])
@pytest.mark.parametrize(("source", "hop"), [(rumble, CLIP), (rumble, CLIP // 2), (drifting, CLIP * 9 // 8)])
def test_the_samples_show_pieces_that_abut_overlap_or_leave_gaps(tmp_path, source, hop, rate):
    assert groups(cut_up(tmp_path, source, hop), SonarFrontend(length=512, rate=rate)) == ["ferry/clip*", "tug/clip*"]


def test_pieces_of_echoes(tmp_path):
    rng = np.random.default_rng(0)
    for label in CLASSES:
        (tmp_path / label).mkdir()
        whole = (rumble(rng, 20 * CLIP) + 1j * rumble(rng, 20 * CLIP)) * np.exp(0.9j * np.arange(20 * CLIP))
        for number, piece in enumerate(np.split(whole, 20)):
            np.save(tmp_path / label / f"{number}.npy", piece)
    assert groups(tmp_path, RadarFrontend()) == ["ferry/*", "tug/*"]


SEPARATE = {
    "noise": lambda rng: rumble(rng, CLIP),
    "faded": lambda rng: rumble(rng, CLIP) * np.hanning(CLIP),
    "padded": lambda rng: np.pad(rumble(rng, CLIP), (0, 2000)),
    "dying away": lambda rng: rumble(rng, CLIP) * np.geomspace(1, 1e-3, CLIP) + 1e-3 * rng.standard_normal(CLIP),
    "whole cycles of one tone": lambda rng: np.sin(np.arange(CLIP) * np.pi / 20) + 0.01 * rng.standard_normal(CLIP),
    "of any length": lambda rng: rumble(rng, int(rng.choice([0, 100, CLIP, CLIP + 7, 3 * CLIP, 4 * CLIP]))),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SEPARATE)
def test_numbered_recordings_stay_apart(tmp_path, kind):
    rng = np.random.default_rng(0)
    signals = {f"{label}/clip{i}.wav": SEPARATE[kind](rng) for label in CLASSES for i in range(30)}
    assert groups(save(tmp_path, signals)) == sorted(name for name, samples in signals.items() if len(samples) >= CLIP)


def test_no_recording_is_on_both_sides_of_a_run(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"{label}/{day}_{i}.wav" for label in CLASSES for day in ("mon", "tue", "wed") for i in range(4)]
    data = save(tmp_path / "data", {name: rumble(rng, CLIP) for name in names})
    metrics = seaops.train("sonar", data, tmp_path / "run", **TINY["sonar"])
    parts = {(row["path"].rpartition("_")[0], row["split"]) for row in rows((tmp_path / "run/split.csv").read_text())}
    assert len(parts) == 6
    assert seaops.evaluate(tmp_path / "run", data)["parts"]["test"] == metrics["parts"]["test"]


def test_one_recording_a_class_is_refused_with_the_cause(tmp_path, cli):
    status, _, errors = cli("train", "sonar", cut_up(tmp_path / "data"), "--out", tmp_path / "run", *flags("sonar"))
    assert status
    assert "pieces of one recording" in " ".join(errors.split())
    assert "has only one group ('ferry/clip*')" in " ".join(errors.split())


def test_a_manifest_has_the_last_word(tmp_path):
    files = [path.relative_to(tmp_path) for path in sorted(cut_up(tmp_path).glob("*/*"))]

    def manifest(column, values):
        lines = [f"{file},{file.parent},{value}" for file, value in zip(files, values, strict=True)]
        (tmp_path / "list.csv").write_text("\n".join([f"path,label,{column}", *lines]))
        return tmp_path / "list.csv"

    assert groups(manifest("group", files)) == groups(manifest("start", [0] * 60)) == sorted(map(str, files))
    metrics = seaops.train("sonar", manifest("split", ["train", "test"] * 30), tmp_path / "run", **TINY["sonar"])
    assert metrics["leak"] == "2 test groups were also trained on, such as ferry/clip*"


def test_real_clips_need_no_manifest(real_data, tmp_path):
    source = real_data / "shipsear_clips"
    clips = shutil.copytree(source, tmp_path / "clips", ignore=shutil.ignore_patterns("*.csv"))
    listed = {f"{row['label']}/{row['group']}_*" for row in rows((source / "manifest.csv").read_text())}
    assert groups(clips) == sorted(listed)
    assert len(groups(real_data / "deepship")) == 21
