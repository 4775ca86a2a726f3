"""Real views of complex tensors, for layers that treat the real and imaginary parts alike."""

from collections.abc import Callable

import torch
from torch import Tensor


def require_complex(op: str, x: Tensor) -> None:
    if not x.is_complex():
        raise TypeError(f"{op}: expected a complex input, got {x.dtype}")


def require_maps(op: str, x: Tensor, dims: int) -> None:
    require_complex(op, x)
    if x.dim() not in (dims + 1, dims + 2):
        axes = ("L", "H, W", "D, H, W")[dims - 1]
        raise ValueError(f"{op}: expected an input of shape (C, {axes}) or (N, C, {axes}), got {tuple(x.shape)}")


def to_parts(x: Tensor, channels: int = 1) -> Tensor:
    """Complex (N, C, ...) -> real (N, 2C, ...), with each channel's two parts side by side."""
    return torch.view_as_real(x.resolve_conj().movedim(channels, -1)).flatten(-2).movedim(-1, channels)


def from_parts(parts: Tensor, channels: int = 1) -> Tensor:
    """Undoes `to_parts`. Neither copies a channels-last tensor."""
    pairs = parts.movedim(channels, -1).contiguous().unflatten(-1, (parts.shape[channels] // 2, 2))
    return torch.view_as_complex(pairs).movedim(-1, channels)


def map_parts(op: str, function: Callable[[Tensor], Tensor], x: Tensor, dims: int = 2) -> Tensor:
    """Apply a real, per-channel `function` of feature maps with `dims` spatial axes to both parts of `x`.

    The function sees one real (N, 2C, ...) tensor. A channels-last input is viewed and never copied.
    """
    require_maps(op, x, dims)
    return from_parts(function(to_parts(x, -1 - dims)), -1 - dims)
