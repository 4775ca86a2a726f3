"""How loud the SSA components of a series are in time. The CPU has a kernel for it, without derivatives."""

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.autograd import has_inference_kernel
from seaops.ops.checks import check_input
from seaops.ops.hankel import ssa, trajectory_rows
from seaops.reference.ssa_loudness import BLOCK, loudness


def _new_loudness(series: Tensor, rows: int, rank: int) -> Tensor:
    check_input("ssa_loudness", series, (torch.float32,), (2,))
    return series.new_empty(len(series), rank + 1, series.shape[1] // BLOCK)


@backend.define("ssa_loudness(Tensor series, int rows, int rank) -> Tensor", _new_loudness)
def _ssa_loudness(series: Tensor, rows: int, rank: int) -> Tensor:
    out = _new_loudness(series, rows, rank)
    taken = backend.call("ssa_loudness", series.device, *series.shape, rows, rank, series.contiguous(), out)
    return out if taken else loudness(series, ssa(series, rows, rank))


def ssa_loudness(series: Tensor, window: int, rank: int) -> Tensor:
    """Series (N, T) -> the norms of blocks of their SSA components, and of the rest: (N, rank + 1, T // BLOCK)."""
    if has_inference_kernel("ssa_loudness", series, torch.float32):
        return _ssa_loudness(series, trajectory_rows("ssa_loudness", series.shape[1], window, rank), rank)
    return loudness(series, ssa(series, window, rank))
