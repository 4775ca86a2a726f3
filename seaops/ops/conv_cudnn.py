"""Complex convolution as one real convolution on a weight of 2x2 blocks, for what the CUDA kernel leaves."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.backend import channels_last
from seaops.ops.conv_geometry import Geometry
from seaops.ops.parts import from_parts, to_parts

Product = Literal["output", "input gradient", "weight gradient"]

_INDEX_LIMIT = 2**30  # the CUDA kernel adds two 32-bit offsets
# With at most this many channels to a group in its result, a product leaves most of a GEMM's tile empty.
_THIN_CHANNELS: dict[Product, int] = {"output": 16, "input gradient": 16, "weight gradient": 4}
_LEAST_THIN_WORK = 2**24  # under this, one launch still beats building the block weight
_STEPS_TO_START = 64  # the cost of starting a sum, in its steps


def is_preferred(product: Product, x: Tensor, weight: Tensor, out_shape: Sequence[int], geometry: Geometry) -> bool:
    """Whether the CUDA kernel cannot do this, or is slower at it. `benchmarks/gpu/passes.py` measures both."""
    architecture = backend.backend_of(x.device).architecture
    if architecture is None:
        return False
    batch, out_channels, out_height, out_width = out_shape
    padded_height, padded_width = (
        size + 2 * padding + stride
        for size, padding, stride in zip(x.shape[2:], geometry.padding, geometry.stride, strict=True)
    )
    pixels = batch * out_height * out_width
    largest = max(batch * x.shape[1] * padded_height * padded_width, pixels * out_channels, weight.numel())
    if architecture < 80 or largest >= _INDEX_LIMIT:
        return True
    channels = weight.shape[1] if product == "input gradient" else out_channels // geometry.groups
    work = pixels * (weight.numel() // channels + _STEPS_TO_START * geometry.groups)
    return channels <= _THIN_CHANNELS[product] and work >= _LEAST_THIN_WORK


def _block_weight(weight: Tensor) -> Tensor:
    """(O, I, kh, kw) complex -> (2O, 2I, kh, kw) real: the rows (re, -im) and (im, re)."""
    conjugate = weight.permute(0, 2, 3, 1).conj_physical()
    return to_parts(torch.stack([conjugate, conjugate * 1j], dim=1).flatten(0, 1).permute(0, 3, 1, 2))


def _arguments(geometry: Geometry) -> tuple[object, ...]:
    return geometry.stride, geometry.padding, geometry.dilation, False, (0, 0), geometry.groups


def _as_result(parts: Tensor) -> Tensor:
    """Detached, since autograd forbids changing a view in place once a function has returned it."""
    return from_parts(parts).detach()


def forward(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    real_bias = None if bias is None else torch.view_as_real(bias).flatten()
    with torch.autocast(x.device.type, enabled=False):
        return _as_result(
            torch.ops.aten.convolution(to_parts(x), _block_weight(weight), real_bias, *_arguments(geometry))
        )


def backward(
    grad: Tensor, x: Tensor, weight: Tensor, geometry: Geometry, needed: Sequence[bool]
) -> tuple[Tensor, Tensor]:
    grad_x, grad_block, _ = torch.ops.aten.convolution_backward(
        to_parts(grad), to_parts(x), _block_weight(weight), None, *_arguments(geometry), (*needed, False)
    )
    grad_weight = x.new_empty(0)
    if needed[1]:
        rows = from_parts(grad_block).conj_physical()  # within a compiled op, torch ignores a lazy conjugate
        grad_weight = channels_last(torch.add(rows[0::2], rows[1::2], alpha=1j))
    return _as_result(grad_x) if needed[0] else x.new_empty(0), grad_weight
