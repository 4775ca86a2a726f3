"""The convolutions that the benchmarks run."""

from typing import NamedTuple

import torch
from torch import Tensor


class Conv(NamedTuple):
    inputs: int
    outputs: int
    size: int
    stride: int
    height: int
    width: int
    batch: int = 32
    groups: int = 1
    dilation: int = 1

    def __str__(self) -> str:
        notes = [f"{name} {value}" for name in ("stride", "groups", "dilation") if (value := getattr(self, name)) > 1]
        kernel, maps = "{}x{}".format(*self.kernel), f"{self.batch}x{self.height}x{self.width}"
        return ", ".join([f"{self.inputs}->{self.outputs}", kernel, *notes, maps])

    @property
    def kernel(self) -> tuple[int, int]:
        """On maps of one row, the convolution is 1-D."""
        return 1 if self.height == 1 else self.size, self.size

    @property
    def arguments(self) -> tuple[int, ...]:
        """Those of nn.Conv2d, for a square kernel."""
        padding = self.size // 2 * self.dilation
        return self.inputs, self.outputs, self.size, self.stride, padding, self.dilation, self.groups

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.batch, self.outputs, -(-self.height // self.stride), -(-self.width // self.stride)

    @property
    def flops(self) -> int:
        """Of one pass, at four real products for each complex one."""
        return 8 * torch.Size(self.output_shape).numel() * self.kernel[0] * self.size * self.inputs // self.groups

    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        """An input, a weight and an output gradient."""
        weight = random_maps(self.outputs, self.inputs // self.groups, self.size, self.size)
        return random_maps(self.batch, self.inputs, self.height, self.width), weight, random_maps(*self.output_shape)


def random_maps(batch: int, channels: int, height: int, width: int) -> Tensor:
    return torch.randn(batch, height, width, channels, dtype=torch.complex64, device="cuda").permute(0, 3, 1, 2)


# One of each kind in the radar network.
RADAR = [
    Conv(1, 64, 7, 2, 96, 64),
    Conv(64, 64, 3, 1, 24, 16),
    Conv(64, 256, 1, 1, 24, 16),
    Conv(256, 256, 3, 1, 6, 4),
    Conv(512, 512, 3, 1, 3, 2),
    Conv(2048, 512, 1, 1, 3, 2),
]

# Unlike those.
UNSEEN = [
    Conv(48, 96, 5, 1, 40, 40, batch=8),
    Conv(33, 65, 3, 1, 31, 29, batch=16),
    Conv(96, 160, 3, 2, 50, 38, batch=1),
    Conv(192, 192, 3, 1, 64, 64, batch=16),
]

# With UNSEEN at an eighth of its batches, the CPU's wide set.
VARIED = [
    Conv(7, 13, 3, 1, 57, 43, batch=8),
    Conv(128, 128, 3, 1, 14, 14, batch=1),
    Conv(16, 16, 3, 1, 384, 384, batch=1),
    Conv(64, 128, 3, 2, 56, 56, batch=4),
    Conv(100, 60, 1, 1, 35, 35, batch=8),
    Conv(64, 64, 3, 1, 48, 48, batch=4, dilation=4),
    Conv(96, 96, 3, 1, 56, 56, batch=8, groups=96),
    Conv(128, 128, 3, 1, 28, 28, batch=8, groups=16),
    Conv(32, 64, 9, 1, 1, 4096, batch=4),
    Conv(1, 16, 45, 1, 1, 4096, batch=16),
    Conv(64, 1, 3, 1, 128, 128, batch=2),
]

# Long filters with a stride, as encoders of spectrograms and waveforms have.
STRIDED = [
    Conv(2, 48, 7, 2, 200, 150, batch=4),
    Conv(32, 64, 5, 2, 128, 50, batch=4),
    Conv(48, 96, 11, 2, 1, 6000, batch=2),
]

# Filters, equalisers and the first and last layers of networks.
FEW_CHANNELS = [
    Conv(1, 1, 3, 1, 120, 90),
    Conv(1, 1, 63, 1, 1, 20000, batch=16),
    Conv(2, 4, 5, 1, 70, 130, batch=16),
    Conv(3, 8, 3, 2, 150, 110, batch=16),
    Conv(12, 2, 7, 1, 1, 9000, batch=8),
]

# Kinds that fill a GEMM's tiles poorly, where cuDNN is likeliest to win.
THIN = [
    Conv(128, 128, 3, 1, 28, 28, groups=128),
    Conv(128, 128, 3, 1, 28, 28, groups=16),
    Conv(64, 1, 3, 1, 128, 128, batch=8),
    Conv(3, 96, 7, 8, 224, 224),
]
