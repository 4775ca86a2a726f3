"""The complex linear layer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from seaops.nn.parts import require_complex
from seaops.nn.weighted import WeightedModule
from seaops.ops.autograd import Function, run, runs_on_kernels
from seaops.ops.conv import conv2d
from seaops.ops.conv_geometry import Geometry

_POINTWISE = Geometry((1, 1), (0, 0), (1, 1), 1)
_LEAST_ROWS, _LEAST_PRODUCTS = 16, 1 << 22  # that repay the packing of the weight, and the op's overhead
_LEAST_WEIGHTS = 1 << 16  # whose copy takes longer than a backward pass in Python


class _LinearOfFewRows(Function):
    """`F.linear`, whose backward pass conjugates the gradient. Torch's own makes a conjugated copy of the weight."""

    @staticmethod
    def forward(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return F.linear(x, weight, bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, weight, _ = inputs
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (_, need_weight, need_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            grad.conj_physical().mm(weight).conj_physical(),
            grad.t().mm(x.conj()) if need_weight else None,
            grad.sum(0) if need_bias else None,
        )


def _can_beat_torch(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Odd arguments are left to torch."""
    return (
        not torch.compiler.is_compiling()
        and x.is_cpu
        and weight.dim() == 2
        and x.shape[-1:] == weight.shape[1:]
        and (bias is None or bias.shape == weight.shape[:1])
        and runs_on_kernels(x)
    )


def complex_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for a complex input, weight and bias."""
    require_complex("complex_linear", input)
    if _can_beat_torch(input, weight, bias):
        outputs, inputs = weight.shape
        rows, size = input.numel() // inputs, outputs * inputs
        if rows >= _LEAST_ROWS and rows * size >= _LEAST_PRODUCTS:  # the kernel takes three real products for four
            pixels = input.reshape(-1, inputs, 1, 1)
            return conv2d(pixels, weight[:, :, None, None], bias, _POINTWISE).view(*input.shape[:-1], -1)
        if size >= _LEAST_WEIGHTS and input.dim() == 2 and input.requires_grad:
            return run(_LinearOfFewRows, input, weight, bias)
    return F.linear(input, weight, bias)


class ComplexLinear(WeightedModule):
    """`nn.Linear` for complex inputs, with its arguments and real parameters."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__((out_features, in_features), out_features if bias else None, device, dtype)
        self.in_features, self.out_features = in_features, out_features

    def _as_weight(self, parts: Tensor) -> Tensor:
        return torch.view_as_complex(parts.view(self._pairs_shape))

    def forward(self, input: Tensor) -> Tensor:
        return complex_linear(input, *self.operands())

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, bias={self.bias_parts is not None}"
