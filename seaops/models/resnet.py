"""ResNet50, with the three changes of the radar paper as options: SPP, MBRF and the 1x1 head."""

from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from seaops.models.kit import COMPLEX, Kit

BLOCKS_PER_STAGE = (3, 4, 6, 3)
EXPANSION = 4
MIN_HEAD_CHANNELS = 32


def stem_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, stride=2, padding=1)


def pyramid_pool(x: Tensor) -> Tensor:
    """SPP: the sum of centred stride-2 max pools of size 1, 3, 5 and 7.

    The wide windows are unions of 3x3 ones, so they are pooled from quarter-size maps: 32 comparisons an
    output in place of 84. Cropping and subsampling avoid slices, whose gradients are not channels-last.
    """
    size3 = stem_pool(x)
    size7 = F.max_pool2d(size3, 3, stride=1, padding=1)
    if min(x.shape[-2:]) > 1:
        corners = F.max_pool2d(x, 3, stride=2, ceil_mode=True)  # entry i covers 2i .. 2i + 2
        size5 = F.max_pool2d(corners, 2, stride=1, padding=1)
        size5 = F.pad(size5, (0, size3.shape[-1] - size5.shape[-1], 0, size3.shape[-2] - size5.shape[-2]))
    else:
        size5 = F.max_pool2d(x, 5, stride=2, padding=2)
    size1 = F.avg_pool2d(x, 1, stride=2)
    return (size1 + size3).add_(size5).add_(size7)


class Bottleneck(nn.Module):
    def __init__(self, kit: Kit, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.reduce = kit.conv_norm(in_channels, channels, 1)
        self.spatial = kit.conv_norm(channels, channels, 3, stride=stride, padding=1)
        self.expand = kit.conv_norm(channels, channels * EXPANSION, 1)

    def forward(self, x: Tensor, shortcut: Tensor) -> Tensor:
        return self.expand(self.spatial(self.reduce(x)), shortcut)


class Stage(nn.Module):
    """Bottlenecks in series. With `fuse` (MBRF), returns the projected input plus every block's output."""

    def __init__(self, kit: Kit, in_channels: int, channels: int, blocks: int, stride: int, fuse: bool) -> None:
        super().__init__()
        out_channels = channels * EXPANSION
        self.fuse = fuse
        self.projection = kit.conv_norm(in_channels, out_channels, 1, stride=stride, relu=False)
        self.blocks = nn.ModuleList(
            [Bottleneck(kit, in_channels, channels, stride)]
            + [Bottleneck(kit, out_channels, channels, 1) for _ in range(blocks - 1)]
        )

    def forward(self, x: Tensor) -> Tensor:
        first, *rest = self.blocks
        projected = self.projection(x)
        x = first(x, projected)
        total = projected + x if self.fuse else None
        for block in rest:
            x = block(x, x)
            if total is not None:
                total += x
        return x if total is None else total


class ResNet50(nn.Module):
    """(N, in_channels, H, W) -> real logits (N, num_classes). `width` is the stem's channel count."""

    def __init__(
        self,
        num_classes: int,
        width: int = 64,
        in_channels: int = 1,
        spp: bool = False,
        mbrf: bool = False,
        conv_head: bool = False,
        kit: Kit = COMPLEX,
    ) -> None:
        super().__init__()
        self.kit = kit
        self.spp = spp
        self.stem = kit.conv_norm(in_channels, width, 7, stride=2, padding=3)
        self.stages = nn.Sequential()
        channels = width
        for index, blocks in enumerate(BLOCKS_PER_STAGE):
            self.stages.append(Stage(kit, channels, width << index, blocks, 2 if index else 1, mbrf))
            channels = (width << index) * EXPANSION
        if conv_head:
            middle = max(width, MIN_HEAD_CHANNELS)
            head = [kit.conv(channels, middle, 1), kit.activation(), kit.conv(middle, num_classes, 1)]
        else:
            head = [kit.conv(channels, num_classes, 1)]
        self.head = nn.Sequential(*head)

    def features(self, x: Tensor) -> Tensor:
        """The globally pooled output of the last stage, (N, 32 width)."""
        x, kit = self.stem(x), self.kit
        x = kit.pyramid(x, partial(kit.pool, pyramid_pool)) if self.spp else kit.pool(stem_pool, x)
        # Averaging in channels-last order makes the gradient channels-last too.
        return self.stages(x).permute(0, 2, 3, 1).mean((1, 2))

    def forward(self, x: Tensor) -> Tensor:
        return self.kit.logits(self.head(self.features(x)[:, :, None, None]).flatten(1))
