"""Scoring a trained classifier on labelled data."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seaops.errors import InputError
from seaops.tracks import take_selection
from seaops.training.catalogue import find_clips
from seaops.training.classifier import load, model_file
from seaops.training.dataset import load_for_scoring
from seaops.training.files import PathLike
from seaops.training.ledger import LEDGER_FILE, familiar_rows, known_groups, learned_rows, overlap
from seaops.training.metrics import count, measure
from seaops.training.results import RESULT_FILES, write_results
from seaops.training.split import group_numbers

log = logging.getLogger(__name__)


def evaluate(
    run: PathLike,
    data: PathLike,
    out: PathLike | None = None,
    *,
    all_frames: bool = False,
    overwrite: bool = False,
    device: str | torch.device | None = None,
    label_column: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores the run's model on `data`, writes the results to the folder `out` if given, and returns the metrics.

    Frames that the run learned from are left out, and so are a manifest's train and val rows, unless
    `all_frames` is set. On the run's own data, the result is therefore its test score. `options` choose a series
    within each file, as in `train`; those that the run was given are the defaults.
    """
    selection = take_selection(options)
    if options:
        raise InputError(f"evaluation has no setting {', '.join(options)}")
    existing = [name for name in RESULT_FILES if out is not None and Path(out, name).exists()]
    if existing and not overwrite:
        raise InputError(f"{out}: already holds {existing[0]}; choose another folder or --overwrite")
    classifier = load(run, device)
    # Another channel or polarisation of a training file would pass for new data.
    if inherited := {name: value for name, value in classifier.selection.items() if name not in {*selection, "rate"}}:
        log.info("As in training: %s", ", ".join(f"{name} {value}" for name, value in inherited.items()))
    spelled = {name.casefold(): name for name in classifier.classes} | {name: name for name in classifier.classes}
    clips = [
        replace(
            clip,
            track=clip.track.filled(inherited | selection),
            label=spelled.get(clip.label) or spelled.get(clip.label.casefold(), clip.label),
        )
        for clip in find_clips(Path(data), classifier.frontend, label_column)
    ]
    if not all_frames and not (clips := [clip for clip in clips if clip.split in (None, "test")]):
        raise InputError(f"{data}: has no test rows; use --all-frames to score the others")
    if unknown := sorted({clip.label for clip in clips} - set(classifier.classes)):
        raise InputError(f"{data}: the model has no class {unknown[0]!r}, only {', '.join(classifier.classes)}")

    ledger = model_file(run).with_name(LEDGER_FILE)
    known = known_groups(ledger) if ledger.is_file() else {}
    dataset = load_for_scoring(clips, classifier.frontend, classifier.classes, known)
    if ledger.is_file():
        learned = overlap(learned_rows(ledger), dataset, wholly=True)
        groups = group_numbers(dataset)
        familiar = np.isin(groups, groups[overlap(familiar_rows(ledger), dataset)])
    else:
        log.warning("%s is missing, so frames that the model was trained on cannot be left out", ledger)
        learned = familiar = np.zeros(len(dataset), bool)
    indices = np.flatnonzero(~learned | all_frames)
    if not len(indices):
        raise InputError(f"{data}: the model was trained on all of it; use --all-frames to score it anyway")
    if len(indices) < len(dataset):
        log.info("Left out %d frames that the model learned from; --all-frames keeps them", learned.sum())

    scores = classifier.logits(dataset.frames, indices).softmax(1).numpy()
    leaking = int(familiar[indices].sum())
    metrics = {
        "split": "all" if all_frames or (len(indices) == len(dataset) and not clips[0].split) else "test",
        **measure(dataset, indices, scores),
        "leak": f"{leaking} of the frames share samples or a group with training frames" if leaking else None,
        "model": classifier.model,
        "data": str(data),
        "parts": {"test": count(dataset, indices)},
    }
    if out is not None:
        write_results(Path(out), metrics, classifier, dataset, indices, scores)
    return metrics
