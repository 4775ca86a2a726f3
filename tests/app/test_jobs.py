"""Training, evaluation and prediction from start to finish, with tiny networks."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.io import wavfile

import seaops
from seaops.errors import InputError
from seaops.training import demo, loop
from seaops.training.checkpoint import Checkpoint
from seaops.training.metrics import HEADLINE
from seaops.training.simulate import simulate
from tests.app.helpers import ROOT, TINY, assert_same_weights, flags, python, rows, write_split


def test_help_imports_no_torch():
    code = "import sys, seaops.cli; seaops.cli.app(['train', '--help'], standalone_mode=False); print(*sys.modules)"
    words = python(code).split()
    assert "--resume" in words
    assert not {"torch", "numpy"} & set(words)


def test_the_model_file_alone_reproduces_the_test_predictions(ships, echoes, sonar_run, radar_run, tmp_path):
    """In one new process; the radar half runs without the audio libraries."""
    code = """
import sys
from seaops.cli import app
radar, echoes, sonar, ships = sys.argv[1:]
app(["predict", radar, echoes, "--out", radar + ".csv", "--device=cpu"], standalone_mode=False)
assert not {"av", "soxr", "h5py"} & set(sys.modules)
app(["predict", sonar, ships, "--out", sonar + ".csv", "--device=cpu"], standalone_mode=False)
"""
    for name, run in ("radar", radar_run), ("sonar", sonar_run):
        shutil.copy(run / "model.safetensors", tmp_path / name)
    python(code, tmp_path / "radar", echoes, tmp_path / "sonar", ships)
    for name, run in ("radar", radar_run), ("sonar", sonar_run):
        text = (tmp_path / f"{name}.csv").read_text()
        assert text.startswith("path,start,end,label,score,")
        predicted = {(row["path"], row["start"], row["end"]): row for row in rows(text)}
        tested = rows((run / "predictions.csv").read_text())
        assert tested
        for row in tested:
            again = predicted[row["path"], row["start"], row["end"]]
            assert (again["label"], float(again["score"])) == (
                row["label"],
                pytest.approx(float(row["score"]), abs=1e-4),
            )


@pytest.mark.parametrize("split", ["group", "frame"])
def test_evaluating_on_the_training_data_gives_the_test_score(cli, ships, split, tmp_path):
    run, scored = tmp_path / "run", tmp_path / "scored"
    status, out, _ = cli("train", "sonar", ships, "--out", run, *flags("sonar", split=split))
    moved = shutil.copytree(ships, tmp_path / "moved")
    assert status == cli("evaluate", run, moved, "--out", scored, "--device=cpu")[0] == 0
    trained, evaluated = (json.loads((folder / "metrics.json").read_text()) for folder in (run, scored))
    assert trained["split"] == split
    assert all(trained[name] == evaluated[name] for name in (*HEADLINE, "confusion"))
    for text in out, (run / "report.html").read_text(), (scored / "report.html").read_text():
        assert ("These scores leak" in text) == (split == "frame")
    everything = seaops.evaluate(run, ships, all_frames=True)
    assert everything["leak"]
    assert everything["parts"]["test"]["frames"] == 150


def test_folds_pool_every_frame_and_the_saved_model_has_seen_all(ships, tmp_path):
    metrics = seaops.train("sonar", ships, tmp_path, folds=3, **TINY["sonar"])
    assert [fold["recordings"] for fold in metrics["folds"]] == [5, 5, 5]
    assert np.sum(metrics["confusion"]) == 150
    assert metrics["accuracy"] == pytest.approx(np.mean([fold["accuracy"] for fold in metrics["folds"]]))
    with pytest.raises(InputError, match="trained on all of it"):
        seaops.evaluate(tmp_path, ships)


def test_test_frames_have_no_effect_and_validation_picks_the_epoch(ships, tmp_path):
    other = shutil.copytree(ships, tmp_path / "other")
    for index, file in enumerate(other.glob("*/*003.wav")):
        wavfile.write(file, 8000, np.random.default_rng(index).normal(size=9000))
    for name, folder in ("a", ships), ("b", other):
        manifest = write_split(tmp_path / f"{name}.csv", folder, ["train", "val", "test"])
        metrics = seaops.train(
            "sonar", manifest, tmp_path / name, **TINY["sonar"] | {"epochs": 4, "learning_rate": 0.1}
        )
    assert_same_weights(tmp_path / "a", tmp_path / "b")
    kept = min(metrics["history"], key=lambda figures: figures["val_loss"])
    assert metrics["history"][metrics["kept_epoch"] - 1] == kept
    classifier = seaops.load(tmp_path / "b", "cpu")
    scores = [
        classifier.predict(ships / name / "simulated-002.wav").scores[:, i] for i, name in enumerate(classifier.classes)
    ]
    assert -np.log(scores).mean() == pytest.approx(kept["val_loss"], rel=1e-4)


@pytest.mark.parametrize("field", ["radar", "sonar"])
def test_a_resumed_run_ends_as_an_unbroken_one(field, ships, echoes, tmp_path, monkeypatch):
    data = echoes if field == "radar" else write_split(tmp_path / "ships.csv", ships, ["train", "val", "test"])
    settings = TINY[field] | {"epochs": 3}
    unbroken = seaops.train(field, data, tmp_path / "unbroken", **settings)
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            seaops.train(field, data, tmp_path / "broken", **settings)
    with pytest.raises(InputError, match="started with seed 0, not 1"):
        seaops.train(field, data, tmp_path / "broken", resume=True, seed=1, **settings)
    assert seaops.train(field, data, tmp_path / "broken", resume=True, **settings) == unbroken
    assert_same_weights(tmp_path / "unbroken", tmp_path / "broken")


def test_a_nan_loss_stops_training_and_keeps_the_checkpoint(ships, sonar_run, tmp_path, monkeypatch):
    run = shutil.copytree(sonar_run, tmp_path / "run")
    monkeypatch.setattr(loop, "FocalLoss", lambda gamma: lambda logits, targets: logits.sum() * torch.nan)
    with pytest.raises(InputError, match="NaN in epoch 2"):
        seaops.train("sonar", ships, run, resume=True, **TINY["sonar"] | {"epochs": 2})
    assert all((run / path.name).read_bytes() == path.read_bytes() for path in sonar_run.iterdir())


def test_mistakes_give_one_line_and_lose_nothing(cli, ships, echoes, sonar_run, tmp_path):
    before = {path.name: path.read_bytes() for path in sonar_run.iterdir()}
    (tmp_path / "cut").write_bytes(before["model.safetensors"][:-10])
    save_file({}, tmp_path / "newer", {"seaops": '{"format": 2}'})
    (tmp_path / "other.csv").write_text(f"path,label\n{ships}/ferry/simulated-001.wav,whale\n")
    new = ["--out", tmp_path / "new"]
    for arguments, message in [
        (["train", "sonar", ships, "--out", sonar_run], "already holds"),
        (["train", "sonar", echoes, "--out", sonar_run, "--overwrite"], "no class folders with .wav"),
        (["train", "sonar", tmp_path / "absent", *new], "no such file or folder"),
        (["train", "sonar", tmp_path / "other.csv", *new], "at least two classes"),
        (["train", "sonar", ships, *new, "--model=cv_resnet50"], "not a sonar model"),
        (["train", "sonar", ships, *new, "--hop=4"], "has no setting hop"),
        (["train", "sonar", ships, *new, "--epochs=0"], "epochs must be at least 1"),
        (["train", "sonar", ships, *new, "--rate=3e9", "--length=512"], "8000 Hz, is too far from the model's"),
        (["train", "sonar", ships, *new, "--rate=nan"], "positive number of Hz"),
        (["train", "sonar", ships, *new, "--rank=11", "--length=512"], "SSA window must be"),
        (["train", "sonar", ships, *new, "--device=abacus"], "cannot use device"),
        (["evaluate", sonar_run, ships, "--out", sonar_run], "already holds"),
        (["evaluate", sonar_run, tmp_path / "other.csv"], "no class 'whale'"),
        (["predict", tmp_path / "cut", ships], "is damaged"),
        (["predict", tmp_path / "newer", ships], "has format 2"),
        (["predict", tmp_path, ships], "model.safetensors: no such file"),
        (["predict", sonar_run, ships, "--out", sonar_run / "split.csv"], "split.csv: exists"),
        (["predict", sonar_run, ships, "--out", sonar_run / "predictions.csv"], "predictions.csv: exists"),
        (["predict", sonar_run, ships, "--format=audacity"], "give a folder as --out"),
        (["predict", sonar_run, ships, "--plot", tmp_path / "new.png"], "give a folder as --plot"),
        (["predict", sonar_run, ships, "--smooth=4"], "odd number"),
        (["predict", sonar_run, ships, "--threshold=50"], "from 0 to 1"),
        (["predict", sonar_run, tmp_path / "absent.wav"], "absent.wav: no such file"),
        (["train", "sonar", ships, *new, "--width=100000"], "width may be at most"),
        (["train", "sonar", ships, *new, "--length=10000000000"], "a frame may have at most"),
        (["detect", ships / "ferry/simulated-001.wav"], "two channels"),
        (["simulate", "sonar", sonar_run], "is not empty"),
    ]:
        status, out, err = cli(*arguments)
        assert (status, out, err.count("\n")) == (1, "", 1), err
        assert message in err
    assert {path.name: path.read_bytes() for path in sonar_run.iterdir()} == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("again", [{"overwrite": True}, {"resume": True, "epochs": 2}])
def test_no_export_of_the_earlier_weights_stays_in_a_run(ships, sonar_run, tmp_path, again):
    run = shutil.copytree(sonar_run, tmp_path / "run")
    (run / "model.onnx").write_text("earlier weights")
    seaops.train("sonar", ships, run, **TINY["sonar"] | again)
    assert not (run / "model.onnx").exists()


def test_overwrite_replaces_the_run_and_nothing_else(ships, sonar_run, tmp_path):
    run = shutil.copytree(sonar_run, tmp_path / "run")
    (run / "notes.txt").write_text("mine")
    assert seaops.train("sonar", ships, run, overwrite=True, seed=1, **TINY["sonar"])["settings"]["seed"] == 1
    assert (run / "notes.txt").read_text() == "mine"


def test_prediction_names_bad_files_and_does_the_rest(cli, ships, sonar_run, tmp_path):
    shutil.copy(ships / "ferry/simulated-001.wav", tmp_path / "good.wav")
    wavfile.write(tmp_path / "short.wav", 8000, np.arange(100, dtype=np.int16))
    wavfile.write(tmp_path / "silent.wav", 8000, np.full(8000, 7, np.int16))
    (tmp_path / "damaged.wav").write_text("RIFF")
    status, out, err = cli("predict", sonar_run, tmp_path)
    assert status == 1
    assert all(text in err for text in ("short.wav: too short", "damaged.wav: is damaged", "silent.wav: 10 frames"))
    labelled = {(Path(row["path"]).name, bool(row["label"]), bool(row["score"])) for row in rows(out)}
    assert labelled == {("good.wav", True, True), ("silent.wav", False, False)}


def test_arrays_are_predicted_as_their_files(ships, echoes, sonar_run, radar_run):
    sonar, path = seaops.load(sonar_run), ships / "liner/simulated-001.wav"
    rate, samples = wavfile.read(path)
    for array in samples, torch.from_numpy(samples)[None] / 7:
        np.testing.assert_allclose(sonar.predict(array, rate=rate).scores, sonar.predict(path).scores, atol=1e-3)
    with pytest.raises(InputError, match="its rate is not known"):
        sonar.predict(samples)
    radar, path = seaops.load(radar_run), echoes / "drone/simulated-001.npz"
    np.testing.assert_array_equal(radar.predict(np.load(path)["echo"]).scores, radar.predict(path).scores)


def test_radar_files_at_several_rates_are_brought_to_the_lowest(echoes, tmp_path):
    data = shutil.copytree(echoes, tmp_path / "data")
    echo = np.load(data / "drone/simulated-001.npz")["echo"]
    np.savez(data / "drone/fast.npz", echo=echo.repeat(2), prf=2000)
    metrics = seaops.train("radar", data, tmp_path / "a", **TINY["radar"])
    assert (metrics["settings"]["rate"], sum(part["frames"] for part in metrics["parts"].values())) == (1000, 13)
    np.save(data / "drone/unknown.npy", echo)
    with pytest.raises(InputError, match=r"unknown\.npy: its rate is not known"):
        seaops.train("radar", data, tmp_path / "b", **TINY["radar"])


def test_one_odd_radar_file_does_not_set_the_rate_and_clips_of_100_pulses_train(tmp_path):
    simulate("radar", data := tmp_path / "data", recordings=10, seconds=0.1, seed=0)
    np.savez(data / "float/slow.npz", echo=np.load(data / "float/simulated-001.npz")["echo"][::5], prf=200)
    metrics = seaops.train("radar", data, tmp_path / "run", width=1, epochs=1, device="cpu")
    assert (metrics["settings"]["rate"], sum(part["frames"] for part in metrics["parts"].values())) == (1000, 41)


def test_short_clips_train_and_a_shorter_one_is_named(cli, tmp_path):
    simulate("sonar", tmp_path / "data", recordings=3, seconds=0.25, seed=0)
    wavfile.write(tmp_path / "data/ferry/click.wav", 8000, np.arange(50, dtype=np.int16))
    status, _, err = cli("train", "sonar", tmp_path / "data", "--out", tmp_path / "run", "--epochs=1", "--width=2")
    assert status == 0
    assert "click.wav: skipped: too short" in err
    assert 1000 <= seaops.load(tmp_path / "run").frontend.frame_length <= 2000


def test_class_names_stay_text(cli, ships, tmp_path):
    for old, new in ("ferry", "=1+1"), ("liner", "<img src=x> [red]"):
        shutil.copytree(ships / old, tmp_path / "data" / new)
    _, out, _ = cli("train", "sonar", tmp_path / "data", "--out", tmp_path / "run", *flags("sonar"))
    assert "<img src=x> [red]" in out
    assert "<img src=x>" not in (tmp_path / "run/report.html").read_text()
    assert "'=1+1" in {row["truth"] for row in rows((tmp_path / "run/predictions.csv").read_text())}


def test_simulation_repeats_for_a_seed_and_differs_between_recordings(cli, ships, tmp_path):
    assert cli("simulate", "sonar", tmp_path, "--recordings=1", "--seconds=1")[0] == 0
    assert all(path.read_bytes() == (ships / path.relative_to(tmp_path)).read_bytes() for path in tmp_path.glob("*/*"))
    assert len({path.read_bytes() for path in ships.glob("*/*")}) == 15


def test_demo_leaves_two_runs_and_keeps_an_earlier_one(cli, tmp_path, monkeypatch):
    settings = {field: {name: value for name, value in TINY[field].items() if name != "device"} for field in TINY}
    monkeypatch.setattr(demo, "JOBS", {field: (2, 0.4, settings[field]) for field in TINY})
    monkeypatch.chdir(tmp_path)
    Path("seaops-demo").mkdir()
    assert cli("demo")[0] == 0
    assert sorted(map(str, Path().glob("*/*/report.html"))) == [
        "seaops-demo-2/radar/report.html",
        "seaops-demo-2/sonar/report.html",
    ]


@pytest.mark.parametrize("field", ["radar", "sonar"])
def test_example(field, ships, echoes, tmp_path, monkeypatch, capsys):
    data, options = (echoes, ["--width=1"]) if field == "radar" else (ships, [])
    monkeypatch.setattr(sys, "argv", ["", *map(str, [data, tmp_path, next(data.glob("*/*"))]), "--epochs=1", *options])
    runpy.run_path(str(ROOT / "examples" / f"train_{field}.py"))
    assert capsys.readouterr().out.split()[-1] in {folder.name for folder in data.iterdir()}


def test_real_clips_of_one_recording_a_class_cannot_be_split_by_group(cli, real_data, tmp_path):
    status, _, err = cli("train", "sonar", real_data / "shipsear_clips", "--out", tmp_path)
    assert status == 1
    assert "only one group" in err


@pytest.mark.parametrize(
    ("header", "option", "message"),
    [
        ("path,rate,start", "--label-column=rate", "rate column cannot also hold the classes"),
        ("Channel,Begin Time (s),End Time (s)", "--label-column=Channel", "channel column cannot also hold"),
        ("path,label,start", "--device=meta", "cannot use device 'meta'"),
        ("path,label,start", "--learning-rate=1e39", "at most 1e38"),
    ],
)
def test_options_that_cannot_work_give_one_line(cli, tmp_path, header, option, message):
    (tmp_path / "labels.csv").write_text(f"{header}\n1,2,3\n")
    status, _, err = cli("train", "sonar", tmp_path / "labels.csv", "--out", tmp_path / "run", option)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
