"""A linear discriminant with a shrunken covariance, fitted in closed form and trusted as far as it has earned.

Sea and distance change a spectrum in a few broad ways. Whitening by the covariance within classes discounts those, and
leaves the fine detail that a few hundred gradient steps do not find.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SHRINKAGES = 0.03, 0.1, 0.3, 0.5, 0.7, 0.9  # the identity's share in the correlation matrix
GAINS = tuple(0.02 * 1.17**step for step in range(64))  # up to 400
FOLDS = 4
IMAGINED_ERRORS = 0.01  # frames; folds without any error would call for an endless gain
LEAST_SPREAD = 1e-3
FAMILIAR = 1.5  # a mean squared distance from a class, in spreads, that costs no trust; it is 1 in training


class _Fit(NamedTuple):
    """For K classes and D features, with one row of `weights` for each shrinkage."""

    centre: Tensor  # (D,)
    spread: Tensor  # (D,) within classes
    means: Tensor  # (K, D), centred and in units of the spread
    weights: Tensor  # (shrinkages, K, D)


def _fit(x: Tensor, labels: Tensor) -> _Fit:
    members = F.one_hot(labels).to(x.dtype)
    means = members.T @ x / members.sum(0)[:, None]
    centre, residuals = means.mean(0), x - means[labels]
    spread = residuals.square().mean(0).sqrt() + LEAST_SPREAD
    means, residuals = (means - centre) / spread, residuals / spread
    values, vectors = torch.linalg.eigh(residuals.T @ residuals / len(x))
    shrinkages = x.new_tensor(SHRINKAGES)[:, None, None]
    weights = means @ vectors / ((1 - shrinkages) * values + shrinkages) @ vectors.T
    # Scaled so that the classes lie equally far apart in every fit, and a gain found in the folds carries over.
    separation = (weights * means).sum(2, keepdim=True).mean(1, keepdim=True)
    return _Fit(centre, spread, means, weights / separation.clamp_min(1e-12))


def _logits(x: Tensor, centre: Tensor, spread: Tensor, means: Tensor, weights: Tensor) -> Tensor:
    """(N, D) -> (..., N, K), for weights (..., K, D)."""
    return (x - centre) / spread @ weights.mT - (weights * means).sum(-1).unsqueeze(-2) / 2


def _folds(labels: Tensor, groups: Tensor) -> Tensor:
    """Each row's fold, or -1 if it is all that its class has. Only a class's sole group is divided, and in order."""
    folds = torch.full_like(labels, -1)
    for label in labels.unique():
        own = (labels == label).nonzero()[:, 0]
        _, units, sizes = groups[own].unique(return_inverse=True, return_counts=True)
        if len(sizes) == 1:
            units, sizes = torch.arange(len(own)), torch.ones_like(own)
        if len(sizes) > 1:
            folds[own] = ((2 * sizes.cumsum(0) - sizes) * FOLDS // (2 * len(own)))[units]
    return folds


def _best_setting(x: Tensor, labels: Tensor, folds: Tensor) -> tuple[int, float]:
    """The index of the shrinkage, and the gain, with the least loss on held-out folds. Classes count equally."""
    held_out = [folds == fold for fold in folds[folds >= 0].unique()]
    if not held_out:
        return 0, 0.0
    logits = torch.cat([_logits(x[held], *_fit(x[~held], labels[~held])) for held in held_out], 1)
    targets = torch.cat([labels[held] for held in held_out])
    doubt = IMAGINED_ERRORS / len(targets)
    aims = F.one_hot(targets, logits.shape[2]) * (1 - doubt) + doubt / logits.shape[2]
    aims = aims / targets.bincount()[targets, None]
    losses = torch.stack([-((gain * logits).log_softmax(2) * aims).sum((1, 2)) for gain in GAINS])
    gain, shrinkage = divmod(int(losses.argmin()), len(SHRINKAGES))
    return shrinkage, GAINS[gain]


class Discriminant(nn.Module):
    """(N, features) -> logits (N, num_classes), which are 0 until `fit` is called."""

    centre: Tensor
    spread: Tensor
    means: Tensor
    weights: Tensor

    def __init__(self, features: int, num_classes: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.register_buffer("means", torch.zeros(num_classes, features))
        self.register_buffer("weights", torch.zeros(num_classes, features))

    @torch.no_grad()
    def fit(self, x: Tensor, labels: Tensor, groups: Tensor) -> None:
        """`labels` must hold every class. A class's rows of one group, such as a recording, are held out together."""
        if labels.unique().tolist() != list(range(len(self.means))):
            raise ValueError(f"expected labels of each class from 0 to {len(self.means) - 1}, and no others")
        x, labels, groups = x.cpu().double(), labels.cpu().long(), groups.cpu()
        shrinkage, gain = _best_setting(x, labels, _folds(labels, groups))
        fit = _fit(x, labels)
        self.load_state_dict(fit._replace(weights=gain * fit.weights[shrinkage])._asdict())

    def forward(self, x: Tensor) -> Tensor:
        # A linear score grows without bound on what is unlike every class, such as a band that a lower rate left empty.
        # The distance from the nearest class silences it. The folds do without this, or the gain would undo it.
        scaled = (x - self.centre) / self.spread
        distances = scaled.square().sum(1, keepdim=True) - 2 * scaled @ self.means.T + self.means.square().sum(1)
        strangeness = distances.amin(1, keepdim=True) / (x.shape[1] * FAMILIAR)
        return _logits(x, self.centre, self.spread, self.means, self.weights) / strangeness.clamp_min(1).square()
