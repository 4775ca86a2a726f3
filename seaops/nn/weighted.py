"""What the convolutions and the linear layer share: a complex weight and bias, held in real parameters."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from seaops.nn.real_state import ComplexView, RealStateModule


def _aligned(parts: Tensor) -> Tensor:
    """A parameter that is part of a flat vector may start at an odd offset, where it has no complex view."""
    return parts if torch.compiler.is_compiling() or parts.storage_offset() % 2 == 0 else parts.clone()


class WeightedModule(RealStateModule):
    """`weight` and `bias` are complex views, in torch's shapes, of the parameters `weight_parts` and `bias_parts`.

    The state dict of torch's layer of the same kind, with a complex dtype, loads as it is.
    """

    bias_parts: nn.Parameter | None

    def __init__(
        self,
        weight_shape: tuple[int, ...],
        bias_size: int | None,
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()

        def parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape, device=device, dtype=dtype and dtype.to_real()))

        rows, columns, *kernel = self._weight_shape = weight_shape
        self._pairs_shape = (rows, *kernel, columns, 2)
        # The kernels' own order. Three dimensions, because `.to(memory_format=...)` reorders four and five.
        self.weight_parts = parameter(rows, math.prod(kernel), 2 * columns)
        self.register_parameter("bias_parts", None if bias_size is None else parameter(bias_size, 2))
        self.reset_parameters()

    def _as_weight(self, parts: Tensor) -> Tensor:
        return torch.view_as_complex(parts.view(self._pairs_shape)).movedim(-1, 1)

    @property
    def weight(self) -> Tensor:
        return ComplexView.of(self.weight_parts, self._as_weight)

    @property
    def bias(self) -> Tensor | None:
        return None if self.bias_parts is None else ComplexView.of(self.bias_parts, torch.view_as_complex)

    def operands(self) -> tuple[Tensor, Tensor | None]:
        """The weight and bias as plain tensors."""
        bias = None if self.bias_parts is None else torch.view_as_complex(_aligned(self.bias_parts))
        return self._as_weight(_aligned(self.weight_parts)), bias

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("weight", "bias"):
            raise AttributeError(
                f"{type(self).__name__}: `{name}` is a view. Set its values with `{name}.data = ...`, "
                f"or replace or share the parameter `{name}_parts`"
            )
        super().__setattr__(name, value)

    def reset_parameters(self) -> None:
        """Draws each part as torch's layer does."""
        bound = 1 / math.sqrt(max(math.prod(self._weight_shape[1:]), 1))
        for parameter in self.parameters(recurse=False):
            nn.init.uniform_(parameter, -bound, bound)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        weight, bias = state_dict.get(f"{prefix}weight"), state_dict.get(f"{prefix}bias")
        if weight is not None and weight.is_complex() and weight.shape[2:] == self._weight_shape[2:]:
            pairs = torch.view_as_real(state_dict.pop(f"{prefix}weight").resolve_conj().movedim(1, -1))
            state_dict[f"{prefix}weight_parts"] = pairs.reshape(len(weight), -1, 2 * weight.shape[1]).contiguous()
        if bias is not None and bias.is_complex():
            state_dict[f"{prefix}bias_parts"] = torch.view_as_real(state_dict.pop(f"{prefix}bias").resolve_conj())
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
