"""The training loop. It is never given the test frames."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from seaops.errors import InputError
from seaops.models.bandnet import SSABandNet
from seaops.nn.batch_norm import ComplexBatchNorm
from seaops.nn.loss import FocalLoss
from seaops.nn.ssa import SSA
from seaops.ops.hankel import has_ssa_kernel
from seaops.training.checkpoint import Checkpoint
from seaops.training.classifier import Classifier
from seaops.training.dataset import Dataset
from seaops.training.parallel import distribute
from seaops.training.progress import progress
from seaops.training.recipes import AUGMENTATIONS, Recipe
from seaops.training.split import group_numbers
from seaops.training.step import TrainStep
from seaops.training.team import ALONE, Team

log = logging.getLogger(__name__)

NORM_FRAMES = 512
DISCRIMINANT_FRAMES = 8192
STEPS_BETWEEN_CHECKS = 200  # for a loss that is NaN; each check waits for a GPU
CHECKPOINT_SHARE = 0.1  # of the time; where epochs are quicker than that allows, some write no checkpoint


def fit(
    classifier: Classifier,
    dataset: Dataset,
    train: np.ndarray,
    val: np.ndarray,
    recipe: Recipe,
    seed: int,
    checkpoint: Checkpoint,
    team: Team = ALONE,
) -> list[dict[str, float]]:
    """Trains on the frames `train`, going on from `checkpoint` if it exists, and returns each epoch's figures.

    The classifier is left with the epoch of least loss on the frames `val`, or with the last if there are none.
    """
    network, loss_fn = classifier.network, FocalLoss(recipe.gamma)
    _fit_discriminant(classifier, dataset, train, recipe)
    step = _make_step(classifier, loss_fn, recipe, len(train), team)
    state = checkpoint.restore(network, step.optimizer, team)
    if len(state.history) > recipe.epochs:
        raise InputError(f"{checkpoint.path}: has already trained {len(state.history)} epochs; ask for no fewer")
    next_save = 0.0

    for epoch in range(len(state.history) + 1, recipe.epochs + 1):
        title = f"Epoch {epoch}/{recipe.epochs}"
        step.set_learning_rate(recipe.learning_rate * (1 + math.cos(math.pi * (epoch - 1) / recipe.epochs)) / 2)
        with _seeded(seed, epoch, team) as rng:
            batches = _batches(train, recipe, rng)
            figures = _train_epoch(classifier, step, dataset, recipe, batches, rng, team, title)
        if not math.isfinite(figures["loss"]):
            raise InputError(
                f"the loss turned NaN in epoch {epoch}; the last good checkpoint, if any, is kept. "
                "Try a lower --learning-rate"
            )
        if len(val):
            _recompute_norms(classifier, dataset, train, recipe, seed, team)
            logits, targets = classifier.logits(dataset.frames, val, team), torch.from_numpy(dataset.labels[val])
            figures["val_loss"] = loss_fn(logits, targets).item()
            figures["val_accuracy"] = (logits.argmax(1) == targets).double().mean().item()
        state.history.append(figures)
        if len(val) and kept_epoch(state.history) == epoch:
            state.best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        log.info("%s: %s", title, ", ".join(f"{name} {value:.4f}" for name, value in figures.items()))

        now = time.monotonic()
        if team.gather(now >= next_save)[0] or epoch == recipe.epochs:
            team.lead(lambda: checkpoint.save(network, step.optimizer, state))
            next_save = now + (time.monotonic() - now) / CHECKPOINT_SHARE

    if state.best:
        network.load_state_dict(state.best)
    else:
        _recompute_norms(classifier, dataset, train, recipe, seed, team)
    return state.history


def kept_epoch(history: list[dict[str, float]]) -> int:
    """Counted from 1."""
    if "val_loss" not in history[0]:
        return len(history)
    return 1 + int(np.argmin(np.nan_to_num([figures["val_loss"] for figures in history], nan=np.inf)))


@contextmanager
def _seeded(seed: int, epoch: int, team: Team) -> Iterator[np.random.Generator]:
    """The epoch's generator, with torch's on the CPU seeded too, so that a checkpoint needs no random state."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(np.random.default_rng([seed, epoch, 1 + team.rank]).integers(2**63)))
        yield np.random.default_rng([seed, epoch])


def _batches(indices: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffled batches of one size, which is what a CUDA graph needs. The remainder sits each pass out."""
    size = min(recipe.batch_size, len(indices))
    batches: list[np.ndarray] = []
    while len(batches) < recipe.epoch_batches:
        batches += list(rng.permutation(indices)[: len(indices) // size * size].reshape(-1, size))
    return batches[: max(recipe.epoch_batches, len(indices) // size)]


def _fit_discriminant(classifier: Classifier, dataset: Dataset, train: np.ndarray, recipe: Recipe) -> None:
    if not isinstance(classifier.network, SSABandNet):
        return
    chosen = dataset.spread(train, DISCRIMINANT_FRAMES)
    batches = np.array_split(chosen, math.ceil(len(chosen) / recipe.batch_size))
    classifier.network.fit_discriminant(
        (classifier.inputs(dataset.frames(batch)) for batch in batches),
        *(torch.from_numpy(each[chosen]) for each in (dataset.labels, group_numbers(dataset))),
    )


def _make_step(classifier: Classifier, loss_fn: FocalLoss, recipe: Recipe, frames: int, team: Team) -> TrainStep:
    """A CUDA graph can hold neither SSA's reference nor the exchanges between processes."""
    network = classifier.network
    if team.size == 1:
        length, layers = classifier.frontend.frame_length, (each for each in network.modules() if isinstance(each, SSA))
        capture = all(has_ssa_kernel(length, layer.window, layer.rank, classifier.device) for layer in layers)
        return TrainStep(network, loss_fn, recipe.learning_rate, capture)
    # The processes' gradients are averaged, and their shares of a batch can differ by a frame.
    batch = np.arange(min(recipe.batch_size, frames))
    weight = team.size * len(team.share(batch)) / len(batch)
    return TrainStep(distribute(network), lambda *pair: weight * loss_fn(*pair), recipe.learning_rate, capture=False)


def _own_inputs(
    classifier: Classifier,
    dataset: Dataset,
    recipe: Recipe,
    batches: list[np.ndarray],
    rng: np.random.Generator,
    team: Team,
    title: str,
) -> Iterator[tuple[Tensor, Tensor]]:
    """This process's inputs and targets. Batches are augmented whole, so that a team draws what a lone process does."""
    for batch in progress(batches, title):
        frames = team.share(AUGMENTATIONS[recipe.augmentation](dataset.frames(batch), rng))
        yield classifier.inputs(frames), classifier.to_device(dataset.labels[team.share(batch)])


def _train_epoch(
    classifier: Classifier,
    step: TrainStep,
    dataset: Dataset,
    recipe: Recipe,
    batches: list[np.ndarray],
    rng: np.random.Generator,
    team: Team,
    title: str,
) -> dict[str, float]:
    classifier.set_training()
    # The loss and the correct frames, summed on the device so that no step waits for a GPU.
    totals = torch.zeros(2, device=classifier.device)
    for count, (inputs, targets) in enumerate(_own_inputs(classifier, dataset, recipe, batches, rng, team, title), 1):
        loss, logits = step(inputs, targets)
        totals[0] += loss
        totals[1] += (logits.argmax(1) == targets).sum()
        if count % STEPS_BETWEEN_CHECKS == 0 and not team.sum(totals.clone())[0].isfinite():
            break
    total_loss, correct = team.sum(totals).tolist()
    # The last update can spoil the weights after the last loss was taken.
    healthy = nn.utils.get_total_norm(classifier.network.parameters()).isfinite()
    mean_loss = total_loss / (len(batches) * team.size) if healthy else math.nan
    return {"loss": mean_loss, "accuracy": correct / sum(map(len, batches))}


@torch.no_grad()
def _recompute_norms(
    classifier: Classifier, dataset: Dataset, train: np.ndarray, recipe: Recipe, seed: int, team: Team
) -> None:
    """Sets the norms' statistics to their means under the present weights; running averages lag on small sets."""
    classifier.set_training()
    network = classifier.network
    norms = {
        module: module.momentum
        for module in network.modules()
        if isinstance(module, ComplexBatchNorm | nn.modules.batchnorm._BatchNorm) and module.training
    }
    if not norms:
        return
    with _seeded(seed, 0, team) as rng:
        batches = _batches(train, recipe, rng)[: math.ceil(NORM_FRAMES / recipe.batch_size)]
        own = _own_inputs(classifier, dataset, recipe, batches, rng, team, "Norm statistics")
        for count, (inputs, _) in enumerate(own, 1):
            for norm in norms:
                norm.momentum = 1 / count
            network(inputs)
    for norm, momentum in norms.items():
        norm.momentum = momentum
