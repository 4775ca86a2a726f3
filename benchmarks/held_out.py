"""The default networks beside the papers' and the spectrum baseline, on held-out data.

    python -m benchmarks.held_out DATA OUT [--models MODEL...] [--sets SET...] [--seeds N]

DATA holds drone_tags, ipix, deepship and shipsear_clips. OUT gets the simulated recordings, a manifest for each split
and the runs; finished runs are not repeated, so use a new OUT for new code. A set of several splits is scored over all
their test frames.
"""

import argparse
import csv
import json
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

import seaops
from seaops.training.simulate import simulate

Rows = list[tuple[Path, str, bool]]  # each file, its class, and whether it is for testing

# The papers' networks are cut down to what a CPU affords, with a higher learning rate to make up for it.
MODELS = {
    "radar": {"cv_lagnet": {}, "cv_im_resnet50": {"width": 4, "epochs": 8, "learning_rate": 3e-3}},
    "sonar": {"ssa_bandnet": {}, "ssa_cacnn": {"width": 8, "epochs": 15, "learning_rate": 2e-3, "batch_size": 16}},
}
FOLDS = 3
SIMULATED, SIMULATED_FOR_TRAINING = 100, 40  # recordings of each class


def listed(folder: Path) -> list[tuple[Path, str, str]]:
    with (folder / "manifest.csv").open() as file:
        return [(folder / row["path"], row["label"], row["group"]) for row in csv.DictReader(file)]


def by_group(folder: Path, held_out: str) -> Rows:
    return [(path, label, group == held_out) for path, label, group in listed(folder)]


def by_recording(folder: Path, fold: int) -> Rows:
    files = sorted(folder.glob("*/*.flac"))
    return [(path, path.parent.name, index % FOLDS == fold) for index, path in enumerate(files)]


def last_fifth(folder: Path) -> Rows:
    """The clips of a recording are numbered in order."""
    clips = Counter(group for _, _, group in listed(folder))
    return [(path, label, int(path.stem.split("_")[-1]) > 0.8 * clips[group]) for path, label, group in listed(folder)]


def simulated(field: str, folder: Path, seconds: float) -> Rows:
    if not folder.exists():
        simulate(field, folder, SIMULATED, seconds, seed=0)
    return [
        (path, path.parent.name, int(path.stem[-3:]) > SIMULATED_FOR_TRAINING) for path in sorted(folder.glob("*/*"))
    ]


def sets(data: Path, out: Path) -> Iterator[tuple[str, str, list[Rows]]]:
    """Each set's field, name and splits."""
    yield "radar", "drone_tags", [by_group(data / "drone_tags", f"carrier{mhz}") for mhz in (3300, 3350, 3400)]
    for name in "file30", "file40":
        yield "radar", f"ipix-{name}", [by_group(data / "ipix", name)]
    yield "sonar", "deepship", [by_recording(data / "deepship", fold) for fold in range(FOLDS)]
    yield "sonar", "shipsear_clips", [last_fifth(data / "shipsear_clips")]
    for field in MODELS:
        for seconds in 2.8, 0.3:
            name = f"simulated-{field}-{seconds}s"
            yield field, name, [simulated(field, out / name, seconds)]
    with patch("seaops.radar.simulate.PRF", 20_000.0):
        rows = simulated("radar", out / "simulated-radar-20kHz", 0.3)
    yield "radar", "simulated-radar-20kHz", [rows]


def run(field: str, model: str, rows: Rows, seed: int, folder: Path) -> dict:
    if not (folder / "metrics.json").exists():
        manifest = folder.with_name(folder.name + ".csv")
        with manifest.open("w", newline="") as file:
            lines = [(path.resolve(), label, "test" if is_test else "train") for path, label, is_test in rows]
            csv.writer(file).writerows([("path", "label", "split"), *lines])
        seaops.train(field, manifest, folder, model=model, seed=seed, resume=True, **MODELS[field][model])
    return json.loads((folder / "metrics.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--models", nargs="+", help="default: all")
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    print("| Set | Model | Seed | Test frames | Accuracy | Baseline on the same frames |\n|---|---|---|---|---|---|")
    for field, name, splits in sets(args.data, args.out):
        for model, seed in product(MODELS[field], range(args.seeds)):
            if name in (args.sets or [name]) and model in (args.models or [model]):
                stem = f"{name}-{model}-seed{seed}"
                runs = [run(field, model, rows, seed, args.out / f"{stem}-{i}") for i, rows in enumerate(splits, 1)]
                frames = [each["parts"]["test"]["frames"] for each in runs]
                scores = [(each["accuracy"], each["baseline"]["accuracy"]) for each in runs]
                accuracy, baseline = 100 * np.average(scores, 0, frames)
                print(f"| {name} | {model} | {seed} | {sum(frames)} | {accuracy:.1f} | {baseline:.1f} |", flush=True)


if __name__ == "__main__":
    main()
