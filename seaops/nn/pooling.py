"""Pooling of complex feature maps. Max pooling goes by part, as in the radar paper, or by modulus."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seaops.nn.parts import map_parts, require_maps
from seaops.ops.conv_geometry import Size
from seaops.ops.pool import detached_modulus

By = Literal["part", "modulus"]
_MAX = {1: F.max_pool1d, 2: F.max_pool2d, 3: F.max_pool3d}
_AVERAGE: dict[int, Callable[..., Tensor]] = {1: F.avg_pool1d, 2: F.avg_pool2d, 3: F.avg_pool3d}
_ADAPTIVE = {1: F.adaptive_avg_pool1d, 2: F.adaptive_avg_pool2d, 3: F.adaptive_avg_pool3d}
_MAX_WITH_INDICES = {1: F.max_pool1d_with_indices, 2: F.max_pool2d_with_indices, 3: F.max_pool3d_with_indices}


def _max_pool(dims: int, x: Tensor, window: tuple[Any, ...], return_indices: bool, by: By) -> Any:
    op, pool = f"complex_max_pool{dims}d", _MAX[dims]
    if by == "part":
        if return_indices:
            raise ValueError(f"{op}: expected by='modulus' with return_indices, as each part has its own indices")
        return map_parts(op, lambda parts: pool(parts, *window), x, dims)
    if by != "modulus":
        raise ValueError(f"{op}: expected by='part' or by='modulus', got {by!r}")
    require_maps(op, x, dims)
    indices = _MAX_WITH_INDICES[dims](detached_modulus(x), *window)[1]
    out = x.flatten(-dims).gather(-1, indices.flatten(-dims)).view_as(indices)
    return (out, indices) if return_indices else out


def complex_max_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    by: By = "part",
) -> Any:
    """`F.max_pool1d` of each part on its own, or each window's value of the largest modulus."""
    return _max_pool(1, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices, by)


def complex_max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    by: By = "part",
) -> Any:
    """`F.max_pool2d` of each part on its own, or each window's value of the largest modulus."""
    return _max_pool(2, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices, by)


def complex_max_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    by: By = "part",
) -> Any:
    """`F.max_pool3d` of each part on its own, or each window's value of the largest modulus."""
    return _max_pool(3, input, (kernel_size, stride, padding, dilation, ceil_mode), return_indices, by)


def _safe_to_average(parts: Tensor) -> Tensor:
    """Channels-first on a GPU, where torch's channels-last gradients are faulty.

    That of a padded pool is wrong (pytorch#188344), and that of an adaptive one fails on long rows (pytorch#70701).
    """
    return parts.clone(memory_format=torch.contiguous_format) if parts.is_cuda and parts.requires_grad else parts


def _avg_pool(
    dims: int,
    x: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    window = (kernel_size, () if stride is None else stride, padding, ceil_mode)
    divisor = () if divisor_override is None else (divisor_override,)

    def pool(parts: Tensor) -> Tensor:
        parts = parts if padding in (0, (0,) * dims, [0] * dims) else _safe_to_average(parts)
        if ceil_mode and count_include_pad and not divisor and torch.compiler.is_compiling():
            # Inductor's gradient would count what a window overhangs (pytorch#198119), so a factor counts the padding.
            return _AVERAGE[dims](parts, *window, False) * _AVERAGE[dims](parts.new_ones(1, *x.shape[-dims:]), *window)
        return _AVERAGE[dims](parts, *window, count_include_pad, *divisor)

    return map_parts(f"complex_avg_pool{dims}d", pool, x, dims)


def complex_avg_pool1d(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`F.avg_pool1d` of a complex input, with its arguments."""
    return _avg_pool(1, input, *args, **kwargs)


def complex_avg_pool2d(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`F.avg_pool2d` of a complex input, with its arguments."""
    return _avg_pool(2, input, *args, **kwargs)


def complex_avg_pool3d(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """`F.avg_pool3d` of a complex input, with its arguments."""
    return _avg_pool(3, input, *args, **kwargs)


def _adaptive_avg_pool(dims: int, x: Tensor, output_size: Any) -> Tensor:
    op = f"complex_adaptive_avg_pool{dims}d"
    require_maps(op, x, dims)
    # A sum in half precision would overflow.
    if output_size not in (1, (1,) * dims, [1] * dims) or x.numel() == 0 or x.dtype == torch.complex32:
        return map_parts(op, lambda parts: _ADAPTIVE[dims](_safe_to_average(parts), output_size), x, dims)
    # The mean of a whole map needs no change of layout. A complex quotient would mix an infinite part into the other.
    sums = x.sum(tuple(range(-dims, 0)), keepdim=True)
    return torch.view_as_complex(torch.view_as_real(sums) / math.prod(x.shape[-dims:]))


def complex_adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    """`F.adaptive_avg_pool1d` of a complex input."""
    return _adaptive_avg_pool(1, input, output_size)


def complex_adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """`F.adaptive_avg_pool2d` of a complex input."""
    return _adaptive_avg_pool(2, input, output_size)


def complex_adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    """`F.adaptive_avg_pool3d` of a complex input."""
    return _adaptive_avg_pool(3, input, output_size)


class _MaxPool(nn.modules.pooling._MaxPoolNd):
    dims: ClassVar[int]

    def __init__(self, *args: Any, by: By = "part", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.by = by

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)
        return _max_pool(self.dims, input, window, self.return_indices, self.by)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, by={self.by!r}"


class _AvgPool(nn.modules.pooling._AvgPoolNd):
    dims: ClassVar[int]

    def forward(self, input: Tensor) -> Tensor:
        return _avg_pool(self.dims, input, **{name: getattr(self, name) for name in self.__constants__})


class _AdaptiveAvgPool(nn.modules.pooling._AdaptiveAvgPoolNd):
    dims: ClassVar[int]

    def forward(self, input: Tensor) -> Tensor:
        return _adaptive_avg_pool(self.dims, input, self.output_size)


class ComplexMaxPool1d(_MaxPool, nn.MaxPool1d):
    """`nn.MaxPool1d` of each part on its own, or with `by="modulus"` each window's value of the largest modulus."""

    dims = 1


class ComplexMaxPool2d(_MaxPool, nn.MaxPool2d):
    """`nn.MaxPool2d` of each part on its own, or with `by="modulus"` each window's value of the largest modulus."""

    dims = 2


class ComplexMaxPool3d(_MaxPool, nn.MaxPool3d):
    """`nn.MaxPool3d` of each part on its own, or with `by="modulus"` each window's value of the largest modulus."""

    dims = 3


class ComplexAvgPool1d(_AvgPool, nn.AvgPool1d):
    """`nn.AvgPool1d` of a complex input."""

    dims = 1


class ComplexAvgPool2d(_AvgPool, nn.AvgPool2d):
    """`nn.AvgPool2d` of a complex input."""

    dims = 2


class ComplexAvgPool3d(_AvgPool, nn.AvgPool3d):
    """`nn.AvgPool3d` of a complex input."""

    dims = 3


class ComplexAdaptiveAvgPool1d(_AdaptiveAvgPool, nn.AdaptiveAvgPool1d):
    """`nn.AdaptiveAvgPool1d` of a complex input."""

    dims = 1


class ComplexAdaptiveAvgPool2d(_AdaptiveAvgPool, nn.AdaptiveAvgPool2d):
    """`nn.AdaptiveAvgPool2d` of a complex input."""

    dims = 2


class ComplexAdaptiveAvgPool3d(_AdaptiveAvgPool, nn.AdaptiveAvgPool3d):
    """`nn.AdaptiveAvgPool3d` of a complex input."""

    dims = 3
