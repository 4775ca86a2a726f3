"""Pooling, where the CPU has a kernel for what PyTorch does slowly. The kernels have no derivatives."""

from collections.abc import Callable

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.autograd import has_inference_kernel
from seaops.ops.checks import KERNEL_DTYPES, check_input


def _new_pyramid(x: Tensor) -> Tensor:
    check_input("pyramid_pool", x, KERNEL_DTYPES, (4,))
    batch, channels, height, width = x.shape
    return backend.new_channels_last(x, (batch, channels, (height + 1) // 2, (width + 1) // 2))


@backend.define("pyramid_pool(Tensor x) -> Tensor", _new_pyramid)
def _pyramid_pool(x: Tensor) -> Tensor:
    out, (batch, channels, *sizes) = _new_pyramid(x), x.shape
    backend.call("pyramid_pool", x.device, batch, 2 * channels, *sizes, backend.channels_last(x), out)
    return out


def pyramid_pool(x: Tensor, fallback: Callable[[Tensor], Tensor]) -> Tensor:
    """For each part of complex maps, the sum of centred stride-2 max pools of size 1, 3, 5 and 7."""
    if x.dim() == 4 and has_inference_kernel("pyramid_pool", x):
        return _pyramid_pool(x)
    return fallback(x)


def _new_modulus(x: Tensor) -> Tensor:
    check_input("modulus", x, KERNEL_DTYPES, (x.dim(),))
    return torch.empty_like(x, dtype=torch.float32)


@backend.define("modulus(Tensor x) -> Tensor", _new_modulus)
def _modulus(x: Tensor) -> Tensor:
    out = _new_modulus(x)  # dense, and in the order of x
    x = x if x.stride() == out.stride() else torch.empty_like(x).copy_(x)
    backend.call("modulus", x.device, x.numel(), x, out)
    return out


def detached_modulus(x: Tensor) -> Tensor:
    x = x.detach()
    return _modulus(x) if has_inference_kernel("modulus", x) else x.abs()
