"""The statistics of a batch that is spread over several processes."""

from typing import Any, NamedTuple

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from seaops.ops.autograd import Function


class Shard(NamedTuple):
    """This process's part of a batch."""

    group: "dist.ProcessGroup"
    rows: int  # its count of values per channel


class _SumOverProcesses(Function):
    @staticmethod
    def forward(x: Tensor, group: "dist.ProcessGroup") -> Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total.clone()  # see Function

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.group = inputs[1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _SumOverProcesses.apply(grad, ctx.group), None


def pool_moments(moments: Tensor, shard: Shard) -> tuple[Tensor, Tensor]:
    """From the shard's moments (C, 5) to the whole batch's, and its count of values per channel. Differentiable.

    The count stays a tensor, so that a GPU never waits for the host. Covariances are pooled about the common mean,
    because sums of raw squares would cancel.
    """
    rank, size = shard.group.rank(), shard.group.size()
    # A gather, written as a sum: that is its own adjoint, and every back end has it for every device.
    own_row = F.pad(F.pad(moments, (0, 1), value=shard.rows)[None], (0, 0, 0, 0, rank, size - 1 - rank))
    means, covariances, counts = _SumOverProcesses.apply(own_row, shard.group).split((2, 3, 1), dim=2)
    counts = counts[:, :1].detach()  # (size, 1, 1)
    total = counts.sum()
    shares = counts / total.clamp(min=1)
    mean = (shares * means).sum(0)
    offsets = means - mean
    between = torch.cat([offsets[..., :1] * offsets, offsets[..., 1:].square()], dim=2)
    return torch.cat([mean, (shares * (covariances + between)).sum(0)], dim=1), total
