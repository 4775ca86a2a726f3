"""Channel attention on real series. Only the CPU has this kernel, and it has no derivatives."""

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.checks import check_input, check_tensor

OP = "channel_attention"


def _new_output(x: Tensor, gate: list[Tensor], shortcut: Tensor | None, pool: int) -> Tensor:
    check_input(OP, x, (torch.float32,), (4,))
    (batch, channels, rows, length), hidden = x.shape, len(gate[0])
    if rows != 1 or pool < 1:
        raise ValueError(f"{OP}: expected series (N, C, 1, T) and a pool of 1 or more, got {tuple(x.shape)} and {pool}")
    for tensor, shape in zip(gate, [(hidden, channels), (hidden,), (channels, hidden), (channels,)], strict=True):
        check_tensor(OP, "a parameter of the gate", tensor, shape, x.dtype, x.device)
    check_tensor(OP, "a shortcut", shortcut, x.shape, x.dtype, x.device)
    return backend.new_channels_last(x, (batch, channels, 1, -(-length // pool)))


@backend.define(f"{OP}(Tensor x, Tensor[] gate, Tensor? shortcut, int pool) -> Tensor", _new_output)
def channel_attention(x: Tensor, gate: list[Tensor], shortcut: Tensor | None, pool: int) -> Tensor:
    """As `seaops.models.cacnn.ChannelAttention`. `gate` is the weight and the bias of each of its two layers."""
    out, (batch, channels, _, length) = _new_output(x, gate, shortcut, pool), x.shape
    tensors = map(backend.dense, (*gate, x, shortcut))
    backend.call(OP, x.device, batch, length, channels, len(gate[0]), pool, *tensors, out)
    return out
