"""SSA-CACNN, the sonar paper's network: SSA components, then residual blocks with channel attention.

Series are held as (N, C, 1, T) in channels-last memory, where torch's convolutions are fastest.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seaops.models.chain import Chain, Link, channels_last_maps, steps_of
from seaops.models.real_block import RealBlock
from seaops.nn.ssa import SSA
from seaops.nn.stock import is_stock
from seaops.ops.real_chain import Step, beside

STEM_KERNEL = 45
ATTENTION_REDUCTION = 8


class StemConv(nn.Conv2d):
    """A long kernel on few channels. torch's CPU gradients are slow for that, so training folds time into channels."""

    FOLD = 4

    def forward(self, x: Tensor) -> Tensor:
        fold, half, (batch, _, _, length) = self.FOLD, self.kernel_size[1] // 2, x.shape
        if not (self.training and x.is_cpu and length % fold == 0):
            return super().forward(x)
        reach = -(-half // fold)
        lead = reach * fold - half
        # Each of the `fold` outputs of a step sees the taps one sample later: (fold * O, C, 1, steps * fold).
        taps = torch.cat([F.pad(self.weight, (lead + phase, lead + fold - 1 - phase)) for phase in range(fold)])
        weight = taps.permute(0, 2, 3, 1).reshape(len(taps), 1, 2 * reach + 1, -1).permute(0, 3, 1, 2)
        folded = x.permute(0, 2, 3, 1).reshape(batch, 1, length // fold, -1).permute(0, 3, 1, 2)
        out = F.conv2d(folded, weight, padding=(0, reach))
        return out.permute(0, 2, 3, 1).reshape(batch, 1, length, -1).permute(0, 3, 1, 2)


def filter_bank(filters: int, taps: int) -> Tensor:
    """(filters, taps) Hann-windowed cosines, crowded towards the low frequencies, where a ship's lines are."""
    cycles_per_sample = 0.5 * ((torch.arange(filters) + 0.5) / filters) ** 2
    waves = torch.cos(2 * torch.pi * cycles_per_sample[:, None] * (torch.arange(taps) - taps // 2))
    return waves * torch.hann_window(taps + 2, periodic=False)[1:-1] * (2 / taps)


def _pooled(x: Tensor, size: int) -> Tensor:
    return F.max_pool2d(x, (1, size), ceil_mode=True) if size > 1 else x


class Pool(Link):
    """A max pool along the series, whose last window may be short."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def steps(self) -> list[Step]:
        return [Step((), (1, self.size))]

    def separately(self, x: Tensor) -> Tensor:
        return _pooled(x, self.size)


class ChannelAttention(Link):
    """Weighs each channel by a gate computed from its mean and maximum, then max-pools by `pool`.

    A `shortcut` is added before the pooling, with ReLU.
    """

    def __init__(self, channels: int, hidden: int | None = None, pool: int = 1) -> None:
        super().__init__()
        hidden = hidden or max(channels // ATTENTION_REDUCTION, 4)
        self.pool = pool
        self.gate = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))

    def steps(self) -> list[Step] | None:
        layers, kinds = list(self.gate.modules()), (nn.Sequential, nn.Linear, nn.ReLU, nn.Linear)
        if len(layers) != len(kinds) or not all(map(is_stock, layers, kinds)):
            return None
        return [Step([getattr(layer, name) for layer in layers[1::2] for name in ("weight", "bias")], (1, self.pool))]

    def _weighed(self, x: Tensor, mean: Tensor) -> Tensor:
        peak = F.max_pool2d(x, (1, x.shape[-1])).flatten(1)
        return x * torch.sigmoid(self.gate(mean) + self.gate(peak))[:, :, None, None]

    def separately(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        x = channels_last_maps(x)
        mean = x.permute(0, 2, 3, 1).mean((1, 2))
        if shortcut is None:  # pooling first gives the same result from less memory, because the gate is positive
            return self._weighed(_pooled(x, self.pool), mean)
        return _pooled((self._weighed(x, mean) + shortcut).relu_(), self.pool)


class AttentionBlock(Link):
    """Two convolutions, the first strided, and channel attention, beside a max-pooled shortcut; then a max pool."""

    def __init__(
        self, in_channels: int, middle: int, out_channels: int, kernel: int, stride: int, pool: int = 1
    ) -> None:
        super().__init__()
        self.body = Chain(
            RealBlock(in_channels, middle, (1, kernel), (1, stride)),
            RealBlock(middle, out_channels, (1, 3), relu=False),
        )
        self.attention = ChannelAttention(out_channels, pool=pool)
        self.shortcut = Chain()
        if stride > 1:
            self.shortcut.append(Pool(stride))
        if in_channels != out_channels:
            self.shortcut.append(RealBlock(in_channels, out_channels, (1, 1), relu=False))

    def steps(self) -> list[Step] | None:
        shortcut, body, end = map(steps_of, (self.shortcut, self.body, self.attention))
        if shortcut is None or not body or not end or not isinstance(self.attention, ChannelAttention):
            return None
        return [*shortcut, *beside(shortcut, body), end[0]._replace(shortcut=len(body) + 1)]

    def separately(self, x: Tensor) -> Tensor:
        return self.attention(self.body(x), self.shortcut(x))


class SSACACNN(nn.Module):
    """Real frames (N, T) -> logits (N, num_classes). `width` is the first convolution's channel count.

    With `rank=0` there is no SSA, and the frame itself is the one input channel.
    """

    def __init__(self, num_classes: int, width: int = 16, window: int = 10, rank: int = 3) -> None:
        super().__init__()
        self.ssa = SSA(window, rank) if rank else nn.Unflatten(1, (1, -1))
        channels = max(rank, 1)
        stem = RealBlock(channels, width, (1, STEM_KERNEL), conv=StemConv)
        with torch.no_grad():  # random taps pass every frequency, and a short training does not narrow them
            stem.conv.weight.copy_(filter_bank(width, STEM_KERNEL)[:, None, None])
        self.body = Chain(  # shapes at the defaults, as (time, channels)
            ChannelAttention(channels, hidden=channels),  # 4096, 3
            stem,  # 4096, 16
            ChannelAttention(width, pool=4),  # 1024, 16
            AttentionBlock(width, 2 * width, 2 * width, kernel=5, stride=1, pool=4),  # 1024, 32, then 256, 32
            AttentionBlock(2 * width, 4 * width, 8 * width, kernel=5, stride=4),  # 64, 128
            AttentionBlock(8 * width, 8 * width, 8 * width, kernel=3, stride=2),  # 32, 128
            AttentionBlock(8 * width, 8 * width, 8 * width, kernel=3, stride=2),  # 16, 128
        )
        self.head = nn.Linear(8 * width, num_classes)

    def features(self, frames: Tensor) -> Tensor:
        """The globally pooled output of the last block, (N, 8 width)."""
        if frames.dim() != 2:
            raise ValueError(f"ssa_cacnn: expected frames of shape (N, T), got {tuple(frames.shape)}")
        return self.body(self.ssa(frames)[:, :, None]).permute(0, 2, 3, 1).mean((1, 2))

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.features(frames))
