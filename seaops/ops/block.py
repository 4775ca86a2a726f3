"""Convolution, whitening norm, residual and CReLU, composed so that each tensor is read as few times as can be."""

import torch
import torch.distributed as dist
from torch import Tensor

from seaops.ops import conv as conv_ops
from seaops.ops.autograd import run, runs_on_kernels
from seaops.ops.backend import channels_last
from seaops.ops.batch_norm import Norm, Normalise, batch_norm, check_norm, untracked
from seaops.ops.checks import COMPLEX_DTYPES, check_tensor
from seaops.ops.conv_geometry import Geometry, check_conv
from seaops.ops.sync_batch_norm import sync_batch_norm

_OP = "ComplexConvBNReLU2d"


def _can_fuse(training: bool, *inputs: Tensor | None) -> bool:
    """The fused op of eval mode has no gradient, and an exported program keeps only those of the separate layers."""
    if torch.compiler.is_exporting():
        return not (training or torch.is_grad_enabled())
    return training or not (torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs))


def conv_norm(
    x: Tensor,  # (N, C, H, W)
    weight: Tensor,  # (O, C / groups, kh, kw)
    bias: Tensor | None,  # (O,)
    geometry: Geometry,
    norm: Norm,
    training: bool,
    residual: Tensor | None,  # like the output
    relu: bool,
    peers: "dist.ProcessGroup | None" = None,  # the processes that share the batch
) -> Tensor:
    shape = check_conv(x, weight, bias, geometry, COMPLEX_DTYPES)
    check_tensor(_OP, "residual", residual, shape, x.dtype, x.device)  # before the running statistics move
    check_norm(_OP, norm, shape, x, training, is_shard=peers is not None)
    on_kernels = runs_on_kernels(x)
    if peers is not None and not (on_kernels and shape[0] * shape[2] * shape[3] > 1):
        return sync_batch_norm(conv_ops.conv2d(x, weight, bias, geometry), norm, peers, residual, relu)
    if not (on_kernels and _can_fuse(training, x, weight, bias, norm.gamma, norm.beta, residual)):
        return batch_norm(conv_ops.conv2d(x, weight, bias, geometry), norm, training, residual, relu)

    x, weight, settings = channels_last(x), channels_last(weight), conv_ops.settings_of(geometry, x.device)
    if not training:
        return conv_ops.conv2d_apply(x, weight, bias, *settings, *norm.running(), residual, relu)
    if peers is not None:
        y, moments, _ = conv_ops.convolve_with_statistics(x, weight, bias, settings, untracked())
        return sync_batch_norm(y, norm, peers, residual, relu, moments)
    y, moments, affine = conv_ops.convolve_with_statistics(x, weight, bias, settings, norm)
    return run(Normalise, y, norm.gamma, norm.beta, residual, moments, affine, norm.eps, True, relu, None, None)
