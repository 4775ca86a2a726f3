"""A whole experiment: every variant with every seed, then the table and the plot."""

import logging
import os
import shutil
from pathlib import Path
from typing import Any

import torch

from seaops.errors import InputError
from seaops.experiments.plans import PLANS, SOURCE_MODEL, Plan
from seaops.experiments.runs import Planner, Run
from seaops.experiments.summary import check_summary_files, summarise, write_summary
from seaops.training.classifier import choose_device, model_file
from seaops.training.files import PathLike
from seaops.training.simulate import simulate
from seaops.training.transfer import Source

log = logging.getLogger(__name__)

MAX_SEEDS = 100
SIMULATED = {"recordings": 40, "seconds": 6, "seed": 2**32}  # a seed that a user's own simulation is unlikely to have


def experiment(
    name: str,
    data: PathLike,
    out: PathLike,
    *,
    seeds: int = 3,
    split: str = "group",
    source: PathLike | None = None,
    overwrite: bool = False,
    device: str | torch.device | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Runs an experiment on `data`, writes NAME.csv and NAME.png to the folder `out`, and returns the table's rows.

    Runs that the folder already holds are used, and one that was stopped goes on. `options` are those of `train`, for
    every run. `source` is what "transfer" starts from: a run, or data to train one on; by default, simulated ships.
    """
    options = {option: value for option, value in options.items() if value is not None}
    plan, out = _checked_plan(name, seeds, source, options), Path(out)
    check_summary_files(out, name)
    planner = Planner(plan.field, Path(data), out, split, choose_device(device), options)
    if name == "transfer":
        runs = _transfer_runs(plan, planner, seeds, None if source is None else Path(source))
    else:
        runs = [[planner.run(each.folder, seed, each.options) for each in plan.variants] for seed in range(seeds)]
    for run in [each for of_seed in runs for scored in of_seed for each in scored.with_source()]:
        if overwrite:
            run.clear()
        run.check()

    results: list[list[dict[str, Any]]] = []
    for seed, of_seed in enumerate(runs):
        results.append([])
        for variant, run in zip(plan.variants, of_seed, strict=True):
            log.info("Seed %d (%d of %d), %s: %s", seed, seed + 1, seeds, plan.axis, variant.label)
            results[-1].append(run.finish())
        write_summary(out, name, plan, results)  # after each seed, so that a long experiment shows early results
    return summarise(plan, results)


def _checked_plan(name: str, seeds: int, source: PathLike | None, options: dict[str, Any]) -> Plan:
    if name not in PLANS:
        raise InputError(f"there is no experiment {name!r}: choose from {', '.join(PLANS)}")
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"the number of seeds must be from 1 to {MAX_SEEDS}, not {seeds}")
    if source is not None and name != "transfer":
        raise InputError(f"only the experiment transfer takes --from, and {name} does not")
    if fixed := options.keys() & {"model", "seed", *PLANS[name].variants[0].options}:
        raise InputError(f"the experiment {name} sets the {min(fixed)} itself")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("an experiment runs in one process: start it without torchrun")
    return PLANS[name]


def _transfer_runs(plan: Plan, planner: Planner, seeds: int, source: Path | None) -> list[list[Run]]:
    scratch, transferred = plan.variants
    starts: list[Source] | list[Run]
    if source and model_file(source).suffix == ".safetensors" and model_file(source).exists():
        if model_file(source).resolve().parent.parent in {
            (planner.out / each.folder).resolve() for each in plan.variants
        }:
            raise InputError(f"{source}: is a run that this experiment trains itself; choose another --out")
        starts = [given := Source(source, plan.field)] * seeds
        options = {"model": given.classifier.model} | given.settings(None, planner.options)
    else:
        options = {"model": SOURCE_MODEL}
        planner.run(scratch.folder, 0, options)  # a mistake in the data shows before anything is simulated
        of_source = planner.for_source(source or _simulated(planner.out))
        starts = [of_source.run("source", seed, options) for seed in range(seeds)]
    return [
        [planner.run(scratch.folder, seed, options), planner.run(transferred.folder, seed, options, starts[seed])]
        for seed in range(seeds)
    ]


def _simulated(out: Path) -> Path:
    """Hidden, so that it is not taken for a class where `out` lies within the data."""
    folder, partial = out / ".simulated-source", out / ".simulated-source.partial"
    if not folder.exists():
        log.info("No --from was given: the source is trained on simulated ships, in %s", folder)
        shutil.rmtree(partial, ignore_errors=True)
        simulate("sonar", partial, **SIMULATED)
        partial.rename(folder)
    return folder
