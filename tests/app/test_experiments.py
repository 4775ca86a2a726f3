"""seaops experiment, and the transfer and the noise that it rests on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import seaops
from seaops.cli_options import Experiment
from seaops.errors import InputError
from seaops.experiments import experiment as experimenting
from seaops.experiments import runs
from seaops.experiments.plans import PLANS, Plan, Variant
from seaops.experiments.summary import summarise
from seaops.training import results
from seaops.training.checkpoint import Checkpoint
from seaops.training.files import as_text
from seaops.training.noise import NoisyDataset
from seaops.training.recipes import configure
from seaops.training.simulate import simulate
from seaops.training.train import load_dataset
from tests.app.helpers import TINY, assert_same_weights, flags, rows


@pytest.fixture(autouse=True)
def _no_reports(monkeypatch):
    """They would take most of the time."""
    monkeypatch.setattr(results, "look", lambda *_: None)
    monkeypatch.setattr(results, "render_report", lambda *_: "")


@pytest.fixture(scope="module")
def boats(tmp_path_factory):
    """Two classes that `ships` does not have."""
    folder = tmp_path_factory.mktemp("boats")
    simulate("sonar", folder / "all", recordings=3, seconds=0.5, seed=1)
    for old, new in ("ferry", "barge"), ("liner", "tug"):
        shutil.copytree(folder / "all" / old, folder / "two" / new)
    return folder / "two"


@pytest.fixture
def trained(monkeypatch):
    """The folders that experiments train in, as they do."""
    folders = []
    monkeypatch.setattr(runs, "train", lambda out, **rest: (folders.append(out), seaops.train(out=out, **rest)))
    return folders


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_every_variant_can_be_trained_and_a_folder_means_one_thing(ships, echoes, tmp_path):
    assert list(PLANS) == list(Experiment)
    requests = {}
    for name, plan in PLANS.items():
        data, options = ships if plan.field == "sonar" else echoes, TINY[plan.field].copy()
        planner = runs.Planner(plan.field, data, tmp_path, "group", options.pop("device"), options)
        assert {variant.against for variant in plan.variants} <= {None, *(variant.label for variant in plan.variants)}
        assert all(as_text(variant.label) == variant.label for variant in plan.variants)
        for variant in plan.variants if name != "transfer" else []:
            request = planner.run(variant.folder, 0, variant.options).request
            assert request == request | variant.options == requests.setdefault(variant.folder, request)
    assert len({json.dumps(request) for request in requests.values()}) == len(requests) == 22 + 17


def test_the_table_has_means_and_paired_differences():
    plan = Plan("radar", "x", [Variant("a", "a", {}, 0.9, "a"), Variant("b", "b", {}, None, "a")])
    others = {"precision": 0.5, "recall": 0.5, "f1": 0.5, "kappa": 0.5, "parameters": 1, "split": "group", "leak": None}
    accuracies = [(0.5, 0.6), (0.7, 0.9), (0.3, 0.6)]
    scored = [[{"accuracy": each, "baseline": {"accuracy": 0.25}} | others for each in pair] for pair in accuracies]
    a, b = summarise(plan, scored)
    assert [a["accuracy"], a["accuracy_sd"], a["gain"], a["paper_accuracy"]] == pytest.approx([0.5, 0.2, None, 0.9])
    assert [b["gain"], b["gain_margin"], b["baseline_accuracy"]] == pytest.approx([0.2, 0.2484, 0.25], abs=1e-4)
    assert summarise(plan, scored[:1])[1]["gain_margin"] is None


def test_an_experiment_goes_on_where_it_stopped_and_mixes_no_settings(cli, boats, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(PLANS, "components", Plan("sonar", "rank", PLANS["components"].variants[:3:2]))
    monkeypatch.chdir(tmp_path)
    out, settings = Path("runs/components-two"), TINY["sonar"] | {"epochs": 2, "split": "frame"}
    command = ["experiment", "components", boats, *flags("sonar", **settings), "--seeds=2"]
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        if len(trained) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        assert "repeat the command" in cli(*command)[2]
    status, printed, log = cli(*command)
    assert status == 0
    assert [str(folder.relative_to(out)) for folder in trained[2:]] == [
        *("ssa_cacnn/seed-0", "ssa_cacnn-rank=0/seed-1", "ssa_cacnn/seed-1")
    ]
    assert log.count("Epoch") == 5
    seaops.train("sonar", boats, tmp_path / "alone", model="ssa_cacnn", **settings)
    assert_same_weights(tmp_path / "alone", out / "ssa_cacnn/seed-0")

    table = rows((out / "components.csv").read_text())
    assert [(row["variant"], row["seeds"], bool(row["leak"])) for row in table] == [("none", "2", 1), ("3", "2", 1)]
    mean = np.mean([metrics_of(folder)["accuracy"] for folder in (out / "ssa_cacnn").iterdir()])
    assert float(table[1]["accuracy"]) == pytest.approx(mean, abs=1e-5)
    assert "These scores leak" in printed
    assert (out / "components.png").read_bytes().startswith(b"\x89PNG")
    assert not list(out.rglob("checkpoint*"))

    Path("components.csv").write_text("path,label")
    before = {path: path.read_bytes() for path in Path().rglob("*.*") if path.is_file()}
    other = shutil.copytree(boats, tmp_path / "other" / "two", ignore=shutil.ignore_patterns("*003.wav"))
    for arguments, message in [
        ([*command, "--epochs=3"], "started with epochs 2, not 3"),
        ([*command[:2], other, *command[3:]], "started with other data"),
        ([*command, "--overwrite", "--hop=4"], "has no setting hop"),
        ([*command, "--overwrite", "--folds=99"], "too few frames"),
        ([*command, "--from", boats], "only the experiment transfer"),
        ([*command, "--seeds=1000"], "from 1 to 100"),
        ([*command, "--out", out / "components.csv"], "is a file"),
        ([*command, "--out=.", "--overwrite"], "components.csv: exists, and is not"),
    ]:
        status, printed, log = cli(*arguments)
        assert (status, printed, log.count("\n")) == (1, "", 1), log
        assert message in log
    with pytest.raises(InputError, match="sets the rank itself"):
        seaops.experiment("components", boats, out, rank=2)
    assert {path: path.read_bytes() for path in before} == before

    assert cli(*command, "--seeds=1", "--epochs=1", "--overwrite")[0] == 0
    assert metrics_of(out / "ssa_cacnn/seed-0")["settings"]["epochs"] == 1


@pytest.mark.parametrize("source", ["run", "simulated"])
def test_the_transfer_experiment(source, boats, sonar_run, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(experimenting, "SIMULATED", {"recordings": 1, "seconds": 0.5, "seed": 2})
    monkeypatch.setattr(experimenting, "write_summary", lambda *_: None)
    options = {"source": sonar_run, "epochs": 1} if source == "run" else TINY["sonar"]
    for _ in range(2):
        scratch, frozen = seaops.experiment("transfer", boats, tmp_path, seeds=1, **options)
    expected = ["scratch", "transferred"] if source == "run" else ["scratch", "source", "transferred"]
    assert [folder.parent.name for folder in trained] == expected
    assert (scratch["parameters"], frozen["leak"]) == (frozen["parameters"], None)
    assert [metrics_of(trained[i])["source"] for i in (0, -1)] == [None, str(options.get("source", trained[1]))]
    with pytest.raises(InputError, match="trains itself"):
        seaops.experiment("transfer", boats, tmp_path, source=trained[0], overwrite=True)
    assert (trained[0] / "model.safetensors").exists()


@pytest.mark.parametrize("field", ["sonar", "radar"])
def test_from_trains_a_new_head_and_changes_nothing_else(field, cli, boats, echoes, sonar_run, radar_run, tmp_path):
    source, data = (sonar_run, boats) if field == "sonar" else (radar_run, echoes)
    for epochs, resume in (1, []), (2, ["--resume"]):
        arguments = "--out", tmp_path / "run", f"--epochs={epochs}", "--device=cpu", *resume
        assert cli("train", field, data, "--from", source, *arguments)[0] == 0
        shutil.copy(tmp_path / "run/model.safetensors", tmp_path / str(epochs))
    before, first, second = map(load_file, (source / "model.safetensors", tmp_path / "1", tmp_path / "2"))
    head = {name for name in before if name.startswith("head.")} - {"head.share"}  # the same in every run
    learned = {name for name in head if "discriminant" not in name}  # that is fitted once
    assert any("running" in name for name in before)
    assert {name for name in before if not torch.equal(before[name], second[name])} == head
    assert {name for name in before if not torch.equal(first[name], second[name])} == learned
    classifier = seaops.load(tmp_path / "run")
    assert classifier.classes == sorted(folder.name for folder in data.iterdir())
    assert classifier.frontend == seaops.load(source).frontend


def test_what_the_source_learned_from_is_not_taken_for_new(ships, boats, sonar_run, tmp_path):
    leak = seaops.train("sonar", ships, tmp_path / "same", source=sonar_run, epochs=1, seed=1)["leak"]
    assert "that the source run learned from" in leak
    shutil.copytree(ships / "ferry", tmp_path / "ferries" / "barge")
    seaops.train("sonar", boats, tmp_path / "new", source=sonar_run, epochs=1)
    assert seaops.evaluate(tmp_path / "new", tmp_path / "ferries")["parts"]["test"]["recordings"] == 1


def test_mistakes_with_from(cli, boats, sonar_run, radar_run, tmp_path):
    run = shutil.copytree(sonar_run, tmp_path / "run")
    for arguments, message in [
        (["--from", radar_run], "holds a radar model"),
        (["--from", boats], "no such file"),
        (["--from", run, "--width=3"], "has width 2"),
        (["--from", run, "--model=vgg16"], "cannot change to vgg16"),
        (["--from", run / "model.safetensors", "--out", run, "--overwrite"], "is the run that --from names"),
        (["--snr=nan"], "the SNR must be"),
    ]:
        status, _, log = cli("train", "sonar", boats, "--out", tmp_path / "new", *arguments)
        assert (status, log.count("\n")) == (1, 1)
        assert message in log
    assert_same_weights(run, sonar_run)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("field", "snr"), [("sonar", -10), ("radar", 6)])
def test_noise_is_white_has_its_level_and_belongs_to_the_recording(field, snr, ships, echoes):
    options = {"length": 512} if field == "sonar" else {"window": 32, "steps": 7}
    frontend = configure(field, "ssa_cacnn" if field == "sonar" else "cv_resnet50", options)[1]
    clean = load_dataset(ships if field == "sonar" else echoes, frontend, None, {})
    everything = np.arange(len(clean))
    frames = clean.frames(everything)
    noise, other = (NoisyDataset(clean, snr, seed).frames(everything) - frames for seed in (0, 1))
    levels = [frames[own].var(1).mean() / noise[own].var(1).mean() for _, own in clean.by_recording(everything)]
    np.testing.assert_allclose(10 * np.log10(levels), snr, atol=0.8)
    half, unit = frontend.stride, noise / noise.std(1, keepdims=True)
    np.testing.assert_array_equal(noise[0, half:], noise[1, :half])
    for unlike in np.roll(unit, 1, 1), np.roll(unit, 2, 0), other / other.std(1, keepdims=True):
        assert abs(np.mean(unit * unlike.conj())) < 0.05
    np.testing.assert_array_equal(clean.frames(everything), frames)
