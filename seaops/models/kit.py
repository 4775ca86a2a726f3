"""The layers that an image architecture is built from, so that each architecture is written once."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from seaops.nn.activation import CReLU
from seaops.nn.block import ComplexConvBNReLU2d
from seaops.nn.conv import ComplexConv2d
from seaops.nn.parts import map_parts
from seaops.ops.parts import from_parts, to_parts
from seaops.ops.pool import pyramid_pool


@dataclass(frozen=True)
class Kit:
    """Use `dataclasses.replace(COMPLEX, conv=..., conv_norm=...)` to build a network from other layers."""

    conv: Callable[..., nn.Module]
    """Takes `nn.Conv2d`'s arguments."""

    conv_norm: Callable[..., nn.Module]
    """Takes `nn.Conv2d`'s arguments and `relu`; its module is called as `(x, residual=None)`."""

    activation: Callable[[], nn.Module]

    pool: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]
    """`pool(function, x)` applies a pooling function of real feature maps to this kit's maps."""

    pyramid: Callable[[Tensor, Callable[[Tensor], Tensor]], Tensor]
    """`pyramid(x, fallback)` is the pooling of SPP: by a kernel, or else `fallback(x)`."""

    logits: Callable[[Tensor], Tensor]
    """Turns the last layer's output into real logits."""

    split: Callable[[Tensor], Tensor]
    """This kit's maps as real ones. A complex channel becomes two, side by side."""

    join: Callable[[Tensor], Tensor]
    """Undoes `split`."""


class ConvBNReLU2d(nn.Module):
    """`relu(norm(conv(x)) + residual)`: the real counterpart of `ComplexConvBNReLU2d`."""

    def __init__(self, in_channels: int, out_channels: int, *arguments: Any, relu: bool = True, **options: Any) -> None:
        super().__init__()
        options.setdefault("bias", False)
        self.conv = nn.Conv2d(in_channels, out_channels, *arguments, **options)
        self.norm = nn.BatchNorm2d(out_channels)
        self.relu = relu

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = self.norm(self.conv(x).contiguous(memory_format=torch.channels_last))
        if residual is not None:
            x = x + residual
        return x.relu_() if self.relu else x


def _same(x: Tensor) -> Tensor:
    return x


def without_kernel(x: Tensor, fallback: Callable[[Tensor], Tensor]) -> Tensor:
    return fallback(x)


REAL = Kit(
    conv=nn.Conv2d,
    conv_norm=ConvBNReLU2d,
    activation=nn.ReLU,
    pool=operator.call,
    pyramid=without_kernel,
    logits=_same,
    split=_same,
    join=_same,
)


COMPLEX = Kit(
    conv=ComplexConv2d,
    conv_norm=ComplexConvBNReLU2d,
    activation=CReLU,
    pool=partial(map_parts, "pool"),
    pyramid=pyramid_pool,
    logits=torch.abs,
    split=to_parts,
    join=from_parts,
)
