"""Two CPU processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file

import seaops
from seaops.errors import InputError
from seaops.training.team import join_team
from tests.app.helpers import ROOT, TINY, flags, rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

# Batches are odd, so the shares differ. Adam at its usual rate would blow rounding up into differences of sign.
SONAR = {"batch_size": 31, "learning_rate": 1e-6, "split": "frame"}
RADAR = TINY["radar"] | {"batch_size": 7, "window": 64, "learning_rate": 1e-9}

# `python -m seaops` as torchrun would start it, then more jobs in the same two processes, which are slow to start.
PROGRAM = f"""
import os, runpy, sys, torch.distributed as dist, seaops
from seaops.errors import InputError
from tests.app.helpers import assert_same_weights
from pathlib import Path
echoes, folder = sys.argv.pop(), Path(sys.argv.pop())
try:
    runpy.run_module("seaops", run_name="__main__")
except SystemExit as stop:
    assert not stop.code

dist.init_process_group("gloo", f"file://{{folder}}/store", rank=int(os.environ["RANK"]), world_size=2)
own = folder / ("radar" if dist.get_rank() == 0 else "never-written")
seaops.train("radar", echoes, own, **{RADAR})
try:
    seaops.train("radar", echoes, own, **{RADAR})
    sys.exit("no error")
except InputError as error:
    assert "already holds" in str(error)
seaops.train("radar", echoes, own, resume=True, **{RADAR | {"epochs": 2}})
dist.destroy_process_group()
"""


@pytest.fixture(scope="module")
def shared(ships, echoes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", "--no-python", sys.executable, "-c", PROGRAM]
    command += ["train", "sonar", ships, "--out", folder / "sonar", *flags("sonar", **SONAR), folder, echoes]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_one_process_speaks_and_writes(shared):
    folder, done = shared
    assert done.stdout.count("Run folder") == done.stderr.count("Epoch 1/1") == 1
    assert "Warning" not in done.stderr
    assert "leaked" not in done.stderr
    assert not (folder / "never-written").exists()


def test_each_test_frame_counts_once(shared):
    tested = rows((shared[0] / "sonar/predictions.csv").read_text())
    assert len({(row["path"], row["start"]) for row in tested}) == len(tested) == 30


@pytest.mark.parametrize("field", ["sonar", "radar"])
def test_two_processes_train_as_one_does(shared, field, ships, echoes, tmp_path):
    data, settings = (ships, TINY["sonar"] | SONAR) if field == "sonar" else (echoes, RADAR | {"epochs": 2})
    alone = seaops.train(field, data, tmp_path, **settings)
    together = json.loads((shared[0] / field / "metrics.json").read_text())
    assert (together["settings"]["processes"], together["parts"]) == (2, alone["parts"])
    assert together["history"] == [pytest.approx(figures, rel=1e-2) for figures in alone["history"]]
    ours, theirs = (load_file(run / "checkpoint.safetensors") for run in (shared[0] / field, tmp_path))
    tolerance = 1e-3 if field == "sonar" else 2e-2  # on maps this small, one CReLU that rounding flips can show
    for kind in "running_mean", "exp_avg":  # the norms' statistics, and the averaged gradients
        a, b = (torch.cat([each[name].flatten() for name in theirs if name.endswith(kind)]) for each in (ours, theirs))
        assert (a - b).norm() < tolerance * b.norm()


@pytest.mark.parametrize(("error", "leaves"), [(None, True), (InputError, True), (torch.OutOfMemoryError, False)])
def test_a_process_that_fails_alone_does_not_wait_to_leave_the_group(error, leaves, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with mock.patch("seaops.training.team.dist") as dist:
        dist.is_initialized.return_value = False
        with suppress(InputError, torch.OutOfMemoryError), join_team(torch.device("cpu")):
            if error:
                raise error
    assert dist.destroy_process_group.called == leaves
