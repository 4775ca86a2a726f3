"""A real convolution, a trained norm and ReLU in one pass. Only the CPU has this kernel, and it has no derivatives."""

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.checks import check_tensor
from seaops.ops.conv_geometry import Geometry, check_conv, kernel_shape

_SCHEMA = "real_block(Tensor x, Tensor weight, int[2] stride, int[2] padding, Tensor[] norm, float eps, bool relu)"
NORM_STATE = "running_mean", "running_var", "weight", "bias"


def _geometry(stride: list[int], padding: list[int]) -> Geometry:
    return Geometry(stride, padding, (1, 1), 1)


def _new_output(
    x: Tensor, weight: Tensor, stride: list[int], padding: list[int], norm: list[Tensor], *_: float
) -> Tensor:
    for name, tensor in zip(NORM_STATE, norm, strict=True):
        check_tensor("real_block", f"the norm's {name}", tensor, weight.shape[:1], x.dtype, x.device)
    return backend.new_channels_last(x, check_conv(x, weight, None, _geometry(stride, padding), (torch.float32,)))


@backend.define(f"{_SCHEMA} -> Tensor", _new_output)
def real_block(
    x: Tensor, weight: Tensor, stride: list[int], padding: list[int], norm: list[Tensor], eps: float, relu: bool
) -> Tensor:
    """Channels-last, from an input in either layout. `norm` holds the tensors of NORM_STATE."""
    out, planar = _new_output(x, weight, stride, padding, norm), x.is_contiguous()
    shape = kernel_shape(x, weight, out.shape, _geometry(stride, padding))
    operands = x if planar else backend.channels_last(x), *(tensor.contiguous() for tensor in (weight, *norm))
    backend.call("real_block", x.device, shape, planar, relu, eps, *operands, out)
    return out
