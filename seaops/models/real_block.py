"""The sonar networks' unit: a real convolution, batch norm and ReLU."""

from torch import Tensor, nn

from seaops.models.chain import Link, channels_last_maps
from seaops.nn.stock import is_stock
from seaops.ops.conv_geometry import per_axis
from seaops.ops.real_chain import NORM_STATE, OP, Step

Pair = tuple[int, int]


class RealBlock(Link):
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

    def steps(self) -> list[Step] | None:
        conv, norm = self.conv, self.norm
        if norm.training or not self._has_plain_layers():
            return None
        state = [conv.weight, *(getattr(norm, name) for name in NORM_STATE)]
        stride, padding = (per_axis(OP, name, getattr(conv, name), 2) for name in ("stride", "padding"))
        return [Step(state, stride, padding, self.relu, norm.eps)]

    def separately(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(channels_last_maps(x)))
        return x.relu_() if self.relu else x
