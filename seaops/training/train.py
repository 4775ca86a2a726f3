"""A whole run: read, split, train, test, and fill the run folder."""

import logging
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seaops.errors import InputError
from seaops.frontend import Frontend
from seaops.tracks import take_selection
from seaops.training.baseline import baseline_scores
from seaops.training.catalogue import find_clips
from seaops.training.checkpoint import Checkpoint
from seaops.training.classifier import MODEL_FILE, REMEMBERED, Classifier, check_size, choose_device, model_file
from seaops.training.dataset import Dataset, load_for_training
from seaops.training.files import PathLike
from seaops.training.folder import CHECKPOINT_FILE, EXPORT_FILE, FOLD_CHECKPOINT_FILE, check_folder, claim_folder
from seaops.training.ledger import LEDGER_FILE, write_ledger
from seaops.training.loop import fit, kept_epoch
from seaops.training.metrics import compare, count, measure
from seaops.training.noise import NoisyDataset, check_snr
from seaops.training.recipes import Recipe, check_fit, configure
from seaops.training.results import write_results
from seaops.training.split import NONE, Partition, check_split, partition
from seaops.training.team import join_team, own_device
from seaops.training.transfer import Source

log = logging.getLogger(__name__)

FRAME_LEAK = "training and test frames overlap, and come from the same recordings"


def train(
    field: str,
    data: PathLike,
    out: PathLike,
    *,
    model: str | None = None,
    source: PathLike | None = None,
    split: str = "group",
    folds: int | None = None,
    seed: int = 0,
    snr: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | torch.device | None = None,
    label_column: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Trains a "radar" or "sonar" classifier on `data`, fills the folder `out`, and returns metrics.json's content.

    `options` replace the model's recipe (`epochs`, `width`, `batch_size`, `learning_rate`, `gamma`, ...) and its
    preprocessing (`rate`, `overlap`, ...), and choose a series within each file (`channel`, `cell`, `variable`,
    `polarisation`, `layout`, `iq_order`, `file_rate`). With `folds`, the scores are pooled over that many models, and
    the model that is saved is one more, trained on all the data. `source` is a run whose body is kept, frozen, under a
    new head. `snr` adds white noise to every recording, in dB. Under torchrun, every process makes the same call.
    """
    data, out, selection = Path(data), Path(out), take_selection(options)
    start = None if source is None else Source(Path(source), field)
    if start:
        if model_file(start.path).resolve() == (out / MODEL_FILE).resolve():
            raise InputError(f"{out}: is the run that --from names; choose another folder")
        model, options = start.classifier.model, start.settings(model, options)
    recipe, frontend = configure(field, model, options)
    check_size(recipe.model_options, frontend)
    device = choose_device(own_device(device))
    check_split(split, folds, seed)
    check_snr(snr)

    with join_team(device) as team, ExitStack() as stack:
        team.lead(lambda: check_folder(out, resume, overwrite))
        dataset = team.in_turn(lambda: load_dataset(data, frontend, label_column, selection))
        dataset = dataset if snr is None else NoisyDataset(dataset, snr, seed)
        if len(set(fingerprints := team.gather(dataset.fingerprint()))) > 1:
            raise InputError(f"{data}: is not the same on every machine")
        for name in REMEMBERED:  # even if it is a manifest that names it, prediction should read the same
            value, *others = {getattr(recording.clip.track, name) for recording in dataset.recordings}
            if value and not others:
                selection[name] = value
        check_fit(recipe, dataset.frontend)
        split, partitions = partition(dataset, split, folds, seed)
        final = Partition(np.arange(len(dataset)), NONE, NONE) if folds else partitions[0]
        if (batch := min(recipe.batch_size, *(len(parts.train) for parts in partitions))) < team.size:
            raise InputError(f"a batch of {batch} frames cannot be shared among {team.size} processes")
        settings = _settings(recipe, dataset) | {"split": split, "folds": folds, "seed": seed, "data": fingerprints[0]}
        settings |= {"snr": snr, "source": start and start.checksum}
        team.lead(lambda: claim_folder(out, resume, overwrite, stack))
        scores = np.zeros((len(dataset), len(dataset.classes)), np.float32)

        def run(parts: Partition, checkpoint_file: str) -> tuple[Classifier, list[dict[str, float]]]:
            classifier = Classifier(
                recipe.model, recipe.model_options, dataset.classes, dataset.frontend, device, seed, selection
            )
            if start:
                start.lend_body(classifier)
            log.info(
                "Training %s on %s: %d frames to train, %d to validate, %d to test",
                *(recipe.model, device if team.size == 1 else f"{team.size} x {device.type}"),
                *(len(parts.train), len(parts.val), len(parts.test)),
            )
            checkpoint = Checkpoint(out / checkpoint_file, settings)
            history = fit(classifier, dataset, parts.train, parts.val, recipe, seed, checkpoint, team)
            scores[parts.test] = classifier.logits(dataset.frames, parts.test, team).softmax(1)
            return classifier, history

        fold_metrics = []
        for number, parts in enumerate(partitions if folds else [], 1):
            log.info("Fold %d of %d", number, folds)
            run(parts, FOLD_CHECKPOINT_FILE.format(number))
            accuracy = measure(dataset, parts.test, scores[parts.test])["accuracy"]
            fold_metrics.append({"accuracy": accuracy, **count(dataset, parts.test)})
        classifier, history = run(final, CHECKPOINT_FILE)

        baseline = np.zeros_like(scores)
        for parts in partitions:
            baseline[parts.test] = team.lead(partial(baseline_scores, dataset, parts.train, parts.test))

        tested = np.sort(np.concatenate([parts.test for parts in partitions]))
        leak = FRAME_LEAK if split == "frame" else _shared_groups(dataset, final)
        if split == "group" and len({each.clip.group for each in dataset.recordings}) == len(dataset.recordings):
            log.info("Each file counts as a recording. Clips cut from one leak, unless a manifest gives them one group")
        metrics = {
            "split": split,
            **measure(dataset, tested, scores[tested]),
            "baseline": compare(dataset, tested, scores[tested], baseline[tested]),
            "leak": leak or (start and start.leak(dataset, tested)),
            "model": recipe.model,
            "parameters": sum(parameter.numel() for parameter in classifier.network.parameters()),
            "source": start and str(start.path),
            "data": str(data),
            "parts": {name: count(dataset, part) for name, part in (vars(final) | {"test": tested}).items()},
            "folds": fold_metrics,
            "settings": settings | {"epochs": recipe.epochs, "device": str(device), "processes": team.size},
            "kept_epoch": kept_epoch(history),
            "history": history,
        }

        def write() -> None:
            # The ledger first: a model without one would be evaluated on its own training frames.
            write_ledger(out / LEDGER_FILE, dataset, final, partitions if folds else [], start.learned if start else [])
            (out / EXPORT_FILE).unlink(missing_ok=True)  # of the weights before a resumed run went on
            classifier.save(out / MODEL_FILE)
            write_results(out, metrics, classifier, dataset, tested, scores[tested])
            for path in out.glob(FOLD_CHECKPOINT_FILE.format("*")):
                path.unlink()

        team.lead(write)
    return metrics


def load_dataset(data: Path, frontend: Frontend, label_column: str | None, selection: dict[str, Any]) -> Dataset:
    clips = find_clips(data, frontend, label_column)
    return load_for_training([replace(clip, track=clip.track.filled(selection)) for clip in clips], frontend)


def _settings(recipe: Recipe, dataset: Dataset) -> dict[str, Any]:
    """All but the number of epochs, which a resumed run may raise."""
    settings = asdict(recipe) | recipe.model_options | asdict(dataset.frontend)
    return {name: value for name, value in settings.items() if name not in ("epochs", "model_options")}


def _shared_groups(dataset: Dataset, parts: Partition) -> str | None:
    """Why a manifest's own split leaks, if it does."""
    trained, tested = (
        {recording.clip.group for recording, _ in dataset.by_recording(part)}
        for part in (np.union1d(parts.train, parts.val), parts.test)
    )
    shared = sorted(trained & tested)
    return f"{len(shared)} test groups were also trained on, such as {shared[0]}" if shared else None
