"""The loudness of a series' components, in PyTorch."""

import torch
from torch import Tensor

BLOCK = 32  # samples


def block_norms(series: Tensor) -> Tensor:
    """(..., T) -> (..., T // BLOCK)."""
    return torch.linalg.vector_norm(series.unfold(series.dim() - 1, BLOCK, BLOCK), dim=-1)


def loudness(series: Tensor, components: Tensor) -> Tensor:
    """Series (N, T) and components (N, rank, T) -> (N, rank + 1, T // BLOCK). The last row is of what they leave."""
    return torch.cat([block_norms(components), block_norms(series[:, None] - components.sum(1, keepdim=True))], 1)
