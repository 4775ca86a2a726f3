"""The papers' scores, overall and for each class."""

import warnings
from typing import Any

import numpy as np
from sklearn.metrics import cohen_kappa_score, confusion_matrix, precision_recall_fscore_support

from seaops.training.dataset import Dataset
from seaops.training.split import group_numbers

HEADLINE = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "kappa", "recording_accuracy")
RESAMPLES = 1000


def measure(dataset: Dataset, indices: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """Scores the probabilities (len(indices), classes) given to these frames.

    Precision, recall and F1 are unweighted means over the classes that the frames hold.
    """
    truth, predicted = dataset.labels[indices], scores.argmax(1)
    labels = range(len(dataset.classes))
    precision, recall, f1, frames = precision_recall_fscore_support(
        truth, predicted, labels=labels, average=None, zero_division=0
    )
    present = frames > 0
    with warnings.catch_warnings(action="ignore"):  # kappa is undefined where only one class occurs
        kappa = cohen_kappa_score(truth, predicted, labels=labels)
    votes = [scores[own].mean(0).argmax() == truth[own][0] for _, own in dataset.by_recording(indices)]
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "balanced_accuracy": float(recall[present].mean()),
        "precision": float(precision[present].mean()),
        "recall": float(recall[present].mean()),
        "f1": float(f1[present].mean()),
        "kappa": None if np.isnan(kappa) else float(kappa),
        "recording_accuracy": float(np.mean(votes)),
        "accuracy_interval": interval(dataset, indices, truth == predicted),
        "classes": dataset.classes,
        "per_class": {
            name: {
                "precision": float(precision[i]),
                "recall": float(recall[i]),
                "f1": float(f1[i]),
                "frames": int(frames[i]),
            }
            for i, name in enumerate(dataset.classes)
            if present[i]
        },
        "confusion": confusion_matrix(truth, predicted, labels=labels).tolist(),
    }


def interval(dataset: Dataset, indices: np.ndarray, values: np.ndarray) -> dict[str, Any] | None:
    """The 95% bootstrap interval of the mean of one value a frame, or None for a single recording.

    Frames of one recording are much alike, and so are recordings of one group. So whole groups are drawn, or
    recordings where there is only one group.
    """
    recordings, groups = dataset.recording[indices], group_numbers(dataset)[indices]
    name, units = ("groups", groups) if np.ptp(groups) else ("recordings", recordings)
    _, units, frames = np.unique(units, return_inverse=True, return_counts=True)
    if len(frames) < 2:
        return None
    sums, rng = np.bincount(units, values), np.random.default_rng(0)
    draws = (rng.integers(len(frames), size=len(frames)) for _ in range(RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / frames[draw].sum() for draw in draws], [0.025, 0.975])
    return {"low": float(low), "high": float(high), "resampled": name, "count": len(frames)}


def compare(dataset: Dataset, indices: np.ndarray, scores: np.ndarray, baseline: np.ndarray) -> dict[str, Any]:
    """The baseline's scores, with `lead_interval` for the model's accuracy less the baseline's."""
    right, baseline_right = (each.argmax(1) == dataset.labels[indices] for each in (scores, baseline))
    lead = interval(dataset, indices, right.astype(int) - baseline_right)
    return measure(dataset, indices, baseline) | {"lead_interval": lead}


def count(dataset: Dataset, indices: np.ndarray) -> dict[str, int]:
    """How many groups, recordings and frames these frames are."""
    groups, recordings = (len(np.unique(each[indices])) for each in (group_numbers(dataset), dataset.recording))
    return {"groups": groups, "recordings": recordings, "frames": len(indices)}
