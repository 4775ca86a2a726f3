"""Transposed convolution: the input gradient of the convolution with the conjugate weight."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from seaops.ops.autograd import (
    Function,
    backward_runs_on_kernels,
    differentiable_backward,
    exportable,
    run,
    runs_on_kernels,
)
from seaops.ops.backend import channels_last, new_channels_last
from seaops.ops.checks import check_tensor
from seaops.ops.conv import CONV_SCHEMA, conv2d_backward, conv2d_forward, settings_of
from seaops.ops.conv_geometry import Geometry, Size, check_operands, check_ranks, per_axis
from seaops.ops.parts import from_parts, to_parts
from seaops.reference import conv as reference

OPS = {dims: f"complex_conv_transpose{dims}d" for dims in (1, 2, 3)}


def smallest_output(sizes: Sequence[int], kernel: Sequence[int], geometry: Geometry) -> list[int]:
    """The output's spatial sizes without output padding."""
    return [
        (size - 1) * stride - 2 * padding + dilation * (taps - 1) + 1
        for size, taps, stride, padding, dilation in zip(sizes, kernel, *geometry[:3], strict=True)
    ]


def _check(
    op: str, x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, output_padding: Sequence[int]
) -> tuple[int, ...]:
    """Checks the arguments, and returns the shape of the output."""
    check_operands(op, x, weight, geometry, len(output_padding))
    (batch, channels, *sizes), (in_channels, out_channels, *kernel) = x.shape, weight.shape
    stride, padding, dilation, groups = geometry
    if groups < 1 or in_channels % groups:
        raise ValueError(f"{op}: expected groups that divide the {in_channels} input channels, got {groups}")
    if channels != in_channels:
        raise ValueError(f"{op}: expected {in_channels} input channels, got {channels} in shape {tuple(x.shape)}")
    check_tensor(op, "bias", bias, (out_channels * groups,), x.dtype, x.device)
    if not all(0 <= extra < max(steps) for extra, *steps in zip(output_padding, stride, dilation, strict=True)):
        raise ValueError(f"{op}: expected output_padding from 0 to below the stride or dilation, got {output_padding}")
    out = [size + extra for size, extra in zip(smallest_output(sizes, kernel, geometry), output_padding, strict=True)]
    if any(size < 1 for size in out):
        raise ValueError(f"{op}: expected padding that leaves an output, got {padding} for an input of {tuple(sizes)}")
    return batch, out_channels * groups, *out


class ConvolveAdjoint(Function):
    """The adjoint of the 2-D convolution with `weight` of an input of `shape`."""

    @staticmethod
    def forward(x: Tensor, weight: Tensor, settings: tuple[Any, ...], shape: tuple[int, ...]) -> Tensor:
        unread = new_channels_last(x, shape)  # only the weight's gradient needs the convolution's input
        return conv2d_backward(x, unread, weight, (True, False), *settings)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.settings = inputs[2]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), settings = ctx.saved_tensors, ctx.settings
        need_x, need_weight = ctx.needs_input_grad[:2]
        grad_x: Tensor | None
        if not backward_runs_on_kernels(grad):
            grad_x = reference.conv2d(grad, weight, None, *settings[:4])
            (grad_weight,) = differentiable_backward(
                lambda w: reference.conv2d(grad, w, None, *settings[:4]), [weight], x
            )
        else:
            grad = channels_last(grad)
            grad_x = conv2d_forward(grad, weight, None, *settings) if need_x else None
            grad_weight = conv2d_backward(x, grad, weight, (False, True), *settings)[1] if need_weight else None
        return grad_x, grad_weight, None, None


@exportable(f"convolve_transposed({CONV_SCHEMA}, SymInt[] shape) -> Tensor")
def _convolve_transposed(x: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    out = run(ConvolveAdjoint, channels_last(x), channels_last(weight).conj_physical(), rest[:5], rest[5])
    return out if bias is None else out.add_(bias[:, None, None])


def _on_kernels(
    x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, output_padding: Sequence[int], shape: Any
) -> Tensor:
    # Each whole stride of output padding stands for one more input row or column, of zeros.
    rows, columns = (extra // stride for extra, stride in zip(output_padding, geometry.stride, strict=True))
    x = F.pad(x, (0, columns, 0, rows)) if rows or columns else x
    return _convolve_transposed(x, weight, bias, *settings_of(geometry, x.device), shape)


def _is_faster_as_real(x: Tensor, weight: Tensor, groups: int) -> bool:
    """So few outputs leave half of a CPU's vector idle in each of torch's three real convolutions."""
    narrow = groups == 1 and weight.shape[1] <= 8
    return narrow and x.is_cpu and runs_on_kernels(x) and not torch.is_autocast_enabled("cpu")


def _as_real_volumes(x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    """One real transposed convolution of the interleaved parts, with a 2x2 block for each weight."""
    images = torch.stack([weight, 1j * weight], 1).flatten(0, 1)  # (2C, O, ...): the outputs for inputs of 1 and i
    shift = None if bias is None else torch.view_as_real(bias.resolve_conj()).flatten()
    return from_parts(F.conv_transpose3d(to_parts(x), to_parts(images), shift, *settings))


def conv_transpose(
    dims: int,
    x: Tensor,  # (N, C, ...), or without N
    weight: Tensor,  # (C, O / groups, ...)
    bias: Tensor | None,  # (O,)
    stride: Size,
    padding: Size,
    output_padding: Size,
    groups: int,
    dilation: Size,
) -> Tensor:
    op = OPS[dims]
    check_ranks(op, x, weight, dims)
    if x.dim() == dims + 1:
        return conv_transpose(dims, x[None], weight, bias, stride, padding, output_padding, groups, dilation).squeeze(0)
    stride, padding = per_axis(op, "stride", stride, dims), per_axis(op, "padding", padding, dims)
    dilation, extra = per_axis(op, "dilation", dilation, dims), per_axis(op, "output_padding", output_padding, dims)
    geometry = Geometry(stride, padding, dilation, groups)
    shape = _check(op, x, weight, bias, geometry, extra)
    if dims == 3 and _is_faster_as_real(x, weight, groups):
        return _as_real_volumes(x, weight, bias, stride, padding, extra, groups, dilation)
    if dims == 3 or not runs_on_kernels(x):
        native = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[dims - 1]
        return native(x, weight, bias, stride, padding, extra, groups, dilation)
    if dims == 2:
        return _on_kernels(x, weight, bias, geometry, extra, shape)
    row = (*shape[:2], 1, shape[2])
    return _on_kernels(x.unsqueeze(2), weight.unsqueeze(2), bias, geometry.as_one_row(), (0, *extra), row).squeeze(2)


def complex_conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """`F.conv_transpose1d` for a complex input, weight and bias."""
    return conv_transpose(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


def complex_conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """`F.conv_transpose2d` for a complex input, weight and bias."""
    return conv_transpose(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


def complex_conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """`F.conv_transpose3d` for a complex input, weight and bias."""
    return conv_transpose(3, input, weight, bias, stride, padding, output_padding, groups, dilation)
