"""Complex feature maps as real ones of twice the channels, and back."""

import torch
from torch import Tensor


def to_parts(x: Tensor, channels: int = 1) -> Tensor:
    """Complex (N, C, ...) -> real, channels-last (N, 2C, ...), with each channel's two parts side by side."""
    pixels = x.resolve_conj().movedim(channels, -1).contiguous()  # whole numbers are quicker to move than their parts
    return torch.view_as_real(pixels).flatten(-2).movedim(-1, channels)


def from_parts(parts: Tensor, channels: int = 1) -> Tensor:
    """Undoes `to_parts`. Neither copies a channels-last tensor."""
    pairs = parts.movedim(channels, -1).contiguous().unflatten(-1, (parts.shape[channels] // 2, 2))
    return torch.view_as_complex(pairs).movedim(-1, channels)
