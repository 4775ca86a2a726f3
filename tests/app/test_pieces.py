import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.io import wavfile

import seaops
from seaops.radar.frontend import RadarFrontend
from seaops.sonar.frontend import SonarFrontend
from tests.app.helpers import TINY, flags, rows
from tests.app.recordings import CLASSES, RATE, groups, rumble, save

CLIP = 2400


def cut_up(folder, hop=CLIP, pieces=30):
    rng = np.random.default_rng(0)
    for label in CLASSES:
        whole = rumble(rng, pieces * hop + CLIP)
        save(folder, {f"{label}/clip{i}.wav": whole[i * hop :][:CLIP] for i in range(pieces)})
    return folder


def named(folder, names):
    rng = np.random.default_rng(0)
    return save(folder, {f"{label}/{name}.wav": rumble(rng, CLIP) for label in CLASSES for name in names})


@pytest.mark.parametrize(
    ("endings", "pattern"),
    [
        (["_1", "_2", "_10"], "_*"),
        (["", "-01", "-02"], "*"),
        (["_0.0", "_0.5", "_1.0"], "_*"),
        ([" 0.0-5.0", " 5.0-10.0"], " *-*"),
        (["/1", "/2"], "/*"),
        (["_a", "_b", "_aa"], "*"),
        ([".L", ".R"], "*"),
        ([" left", " Right"], "*"),
        (["", "_pitch_-2", " (copy)", "-noise0.1"], "*"),
        (["_orig", "_stretched"], "*"),
    ],
)
def test_names_mark_pieces_and_versions(tmp_path, endings, pattern):
    stems = "dawn", "dusk", "noon"
    named(tmp_path, ["alone", *(stem + ending for stem in stems for ending in endings)])
    expected = ["alone.wav", *(stem + pattern for stem in stems)]
    assert groups(tmp_path) == [f"{label}/{group}" for label in CLASSES for group in expected]


@pytest.mark.parametrize(
    "names",
    [
        [f"{i}_{site}" for i in range(4) for site in ("north", "south", "west")],
        [f"rec_{letter}" for letter in "abcdef"],
        ["rec", "rec_dawn", "rec_dusk", "rec_noon"],
        [*"789", "dawn_7", "dusk_8", "noon_9"],
        [f"{hour}-00-{second}" for hour in (10, 11, 12) for second in ("00", "30")],
        [*(f"rec{i}" for i in range(9)), "rec1 (1)", "rec1 (2)", "extra1", "extra2"],
        [f"{site}_2023050{day}" for site in ("north", "south", "west") for day in range(1, 4)],
        [f"{year}/rec{i}" for year in (2021, 2022) for i in range(4)],
        [f"{split}/{i}" for split in ("train", "val", "test") for i in range(4)],
    ],
)
def test_other_numbers_do_not(tmp_path, names):
    assert groups(named(tmp_path, names)) == sorted(f"{label}/{name}.wav" for label in CLASSES for name in names)


def test_versions_of_pieces_join_their_recording(tmp_path):
    stems = "dawn", "dusk", "noon"
    named(tmp_path, [f"{kind}{stem}_{i}" for kind in ("", "noisy_") for stem in stems for i in (1, 2)])
    assert groups(tmp_path) == [f"{label}/{stem}_*" for label in CLASSES for stem in stems]


@pytest.mark.parametrize("versions", [("rec_{}", "rec_{}_aug1", "rec_{}_aug2"), ("rec_{}", "a_rec_{}", "b_rec_{}")])
def test_a_count_of_recordings_in_each_of_their_versions_is_no_count_of_pieces(tmp_path, versions):
    assert len(groups(named(tmp_path, [name.format(i) for name in versions for i in range(1, 6)]))) == 10


def test_a_lossy_copy_stays_with_its_source(tmp_path):
    named(tmp_path, "ab")
    save(tmp_path, {"tug/a.flac": wavfile.read(tmp_path / "tug/a.wav")[1].round(2)})
    assert groups(tmp_path) == ["ferry/a.wav", "ferry/b.wav", "tug/a.*", "tug/b.wav"]


@pytest.mark.parametrize("rate", [None, 3000])
@pytest.mark.parametrize("hop", [CLIP, CLIP // 2, CLIP // 10])
def test_the_samples_show_pieces_that_abut_or_overlap(tmp_path, hop, rate):
    assert groups(cut_up(tmp_path, hop), SonarFrontend(length=512, rate=rate)) == ["ferry/clip*", "tug/clip*"]


@pytest.mark.parametrize("clock", ["%H-%M-%S", "%Y-%m-%dT%H.%M.%S", "%Y_%m_%d_%H_%M_%S", "%Hh%Mm%S"])
def test_pieces_named_by_the_clock_follow_on_across_minutes(tmp_path, clock):
    for path in sorted(cut_up(tmp_path).glob("*/*")):
        time = datetime(2024, 5, 3, 9, 59) + timedelta(seconds=5 * int(path.stem.removeprefix("clip")))
        path.rename(path.with_name(f"{time:{clock}}.wav"))
    assert len(groups(tmp_path)) == 2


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


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(("hertz", "radians"), [(10, 0), (1, 0), (0, 0.1), (0.37, 0), (3.3, 0.5)])
def test_a_sweep_of_tones_is_no_recording(tmp_path, hertz, radians, noise):
    rng, time = np.random.default_rng(0), np.arange(RATE) / RATE
    signals = {
        f"{label}/{i}.wav": np.sin(2 * np.pi * (first + hertz * i) * time + radians * i) + rng.normal(0, noise, RATE)
        for label, first in zip(CLASSES, (200, 900), strict=True)
        for i in range(20)
    }
    assert groups(save(tmp_path, signals)) == sorted(signals)


def test_a_class_of_whole_recordings_stays_apart_beside_cut_ones(tmp_path):
    rng = np.random.default_rng(1)
    calm = {f"calm/{i}.wav": rumble(rng, CLIP) for i in range(30)}
    assert groups(save(cut_up(tmp_path), calm)) == [*sorted(calm), "ferry/clip*", "tug/clip*"]


def test_pieces_in_train_and_test_folders_are_marked_as_a_leak(tmp_path):
    rng = np.random.default_rng(0)
    splits = ["train"] * 3 + ["test"]
    names = [(split, label, f"{day}_{i}.wav") for label in CLASSES for day in "abc" for i, split in enumerate(splits)]
    save(tmp_path, {"/".join(name): rumble(rng, CLIP) for name in names})
    lines = [f"{split}/{label}/{file},{label},{split}" for split, label, file in names]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,split", *lines]))
    metrics = seaops.train("sonar", tmp_path, tmp_path / "run", **TINY["sonar"])
    assert metrics["leak"] == "6 test groups were also trained on, such as ferry/a_*"
    again = seaops.evaluate(tmp_path / "run", tmp_path)
    assert again["leak"].startswith(f"{metrics['parts']['test']['frames']} of the")


def test_evaluate_keeps_the_groups_that_training_rows_revealed(tmp_path):
    named(tmp_path, [f"{day}_{i}" for day in "abc" for i in range(3)])
    files = [path.relative_to(tmp_path) for path in tmp_path.glob("*/*")]
    lines = [f"{file},{file.parent},{'test' if file.name[0] == 'c' else 'train'}" for file in files]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,split", *lines]))
    metrics = seaops.train("sonar", tmp_path, tmp_path / "run", **TINY["sonar"])
    again = seaops.evaluate(tmp_path / "run", tmp_path)
    assert again["accuracy_interval"] == metrics["accuracy_interval"]
    assert again["parts"]["test"]["groups"] == 2


def test_no_recording_is_on_both_sides_of_a_run(tmp_path):
    data = named(tmp_path / "data", [f"{day}_{i}" for day in ("mon", "tue", "wed") for i in range(4)])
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
