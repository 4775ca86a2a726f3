"""The fused convolution, norm, residual and CReLU layer."""

import torch
from torch import Tensor, nn

from seaops.nn.activation import crelu
from seaops.nn.batch_norm import ComplexBatchNorm2d
from seaops.nn.conv import ComplexConv2d
from seaops.nn.stock import must_be_called
from seaops.ops.block import conv_norm
from seaops.ops.conv_geometry import Size


class ComplexConvBNReLU2d(nn.Module):
    """`crelu(norm(conv(x)) + residual)` as one op, with the arguments of `nn.Conv2d`.

    The children `conv` and `norm` hold the state. Once one has hooks, as pruning adds, they run one by one. There is
    no bias by default, as the norm would remove it. `relu=False` leaves out the CReLU, as a projection shortcut needs.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = False,
        padding_mode: str = "zeros",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        relu: bool = True,
    ) -> None:
        super().__init__()
        self.conv = ComplexConv2d(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, padding_mode, device, dtype
        )
        self.norm = ComplexBatchNorm2d(out_channels, eps, momentum, device=device, dtype=dtype)
        self.relu = relu

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        conv, norm = self.conv, self.norm
        if must_be_called(conv) or must_be_called(norm):
            x = norm(conv(x)) if residual is None else norm(conv(x)) + residual
            return crelu(x) if self.relu else x
        return conv_norm(*conv.arguments(x), *norm.arguments(), residual, self.relu, norm.peers())

    def extra_repr(self) -> str:
        return f"relu={self.relu}"
