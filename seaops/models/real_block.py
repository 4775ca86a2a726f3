"""The sonar networks' unit: a real convolution, batch norm and ReLU."""

import torch
from torch import Tensor, nn

from seaops.ops.autograd import has_inference_kernel
from seaops.ops.backend import channels_last
from seaops.ops.real_block import real_block

Pair = tuple[int, int]


class RealBlock(nn.Module):
    """Padded by half the kernel. Its output is channels-last, where torch's convolutions are fastest."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: Pair,
        stride: Pair = (1, 1),
        relu: bool = True,
        conv: type[nn.Conv2d] = nn.Conv2d,
    ) -> None:
        super().__init__()
        self.conv = conv(in_channels, out_channels, kernel, stride, (kernel[0] // 2, kernel[1] // 2), bias=False)
        self.norm, self.relu = nn.BatchNorm2d(out_channels), relu

    def forward(self, x: Tensor) -> Tensor:
        is_inference = not (self.norm.training or torch.is_grad_enabled())
        if is_inference and has_inference_kernel("real_block", x, torch.float32):
            return real_block(x, self.conv, self.norm, self.relu)
        x = self.norm(self.conv(channels_last(x)))
        return x.relu_() if self.relu else x
