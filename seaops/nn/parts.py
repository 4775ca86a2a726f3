"""Real views of complex tensors, for layers that treat the real and imaginary parts alike."""

from collections.abc import Callable

from torch import Tensor

from seaops.ops.parts import from_parts, to_parts


def require_complex(op: str, x: Tensor) -> None:
    if not x.is_complex():
        raise TypeError(f"{op}: expected a complex input, got {x.dtype}")


def require_maps(op: str, x: Tensor, dims: int) -> None:
    require_complex(op, x)
    if x.dim() not in (dims + 1, dims + 2):
        axes = ("L", "H, W", "D, H, W")[dims - 1]
        raise ValueError(f"{op}: expected an input of shape (C, {axes}) or (N, C, {axes}), got {tuple(x.shape)}")


def map_parts(op: str, function: Callable[[Tensor], Tensor], x: Tensor, dims: int = 2) -> Tensor:
    """Apply a real, per-channel `function` of feature maps with `dims` spatial axes to both parts of `x`.

    The function sees one real (N, 2C, ...) tensor. A channels-last input is viewed and never copied.
    """
    require_maps(op, x, dims)
    return from_parts(function(to_parts(x, -1 - dims)), -1 - dims)
