import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from seaops.resample import resample
from seaops.tracks import Clip, Stream, Track

ROOT = Path(__file__).parents[2]
TINY = {
    "sonar": {"width": 2, "rate": 3000, "length": 512, "epochs": 1, "batch_size": 32, "device": "cpu"},
    "radar": {"width": 1, "window": 32, "steps": 16, "epochs": 1, "batch_size": 8, "device": "cpu"},
}


def flags(field, **changes):
    return [f"--{name.replace('_', '-')}={value}" for name, value in (TINY[field] | changes).items()]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_split(path, folder, splits):
    files = sorted(folder.glob("*/*"))
    lines = [f"{file},{file.parent.name},{splits[index % 3]}" for index, file in enumerate(files)]
    path.write_text("\n".join(["path,label,split", *lines]))
    return path


def assert_same_weights(*runs):
    torch.testing.assert_close(*(load_file(run / "model.safetensors") for run in runs), rtol=0, atol=0)


def read(frontend, path, **selection):
    """A file's samples as stored, and its rate."""
    stream = frontend.open(Track(path, **selection))
    return np.concatenate([np.empty(0, np.int8), *stream.blocks]), stream.rate


def cut(frontend, samples, rate, start=None, end=None):
    """The samples at the model's rate, and their frames."""
    stream, clip = Stream([samples], rate), Clip(Track(Path("array")), start=start, end=end)
    timeline = frontend.timeline(stream, clip.track.path)
    return np.concatenate(list(resample(stream, timeline))), frontend.cut(timeline, clip)
