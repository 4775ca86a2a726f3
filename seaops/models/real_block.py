"""The sonar networks' unit: a real convolution, batch norm and ReLU."""

from torch import Tensor, nn

from seaops.nn.stock import is_stock
from seaops.ops.autograd import has_layer_kernel
from seaops.ops.real_block import NORM_STATE, real_block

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
        self._conv_kind = conv

    def _has_plain_layers(self) -> bool:
        conv = self.conv
        if not (is_stock(conv, self._conv_kind) and is_stock(self.norm, nn.BatchNorm2d)):
            return False
        is_zero_padded = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
        return is_zero_padded and conv.bias is None and (conv.groups, *conv.dilation) == (1, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if not norm.training and self._has_plain_layers():
            state = [getattr(norm, name) for name in NORM_STATE]
            if has_layer_kernel("real_block", x, [conv.weight, *state]):
                return real_block(x, conv.weight, conv.stride, conv.padding, state, norm.eps, self.relu)
        x = norm(conv(x.movedim(1, 3).contiguous().movedim(3, 1)))  # vmap takes no memory format
        return x.relu_() if self.relu else x
