"""The walk over a model that swaps its layers."""

import warnings
from collections import defaultdict

import torch
from torch import Tensor, nn

from seaops.converting.layers import Unconvertible, builder_for
from seaops.nn.linear import ComplexLinear
from seaops.nn.stock import is_altered


def _in_torch_layout(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """As from torch's layers: contiguous, so that `.view` works, unless the input was channels-last."""
    x = inputs[0] if inputs else output.new_empty(0)
    keeps = x.dim() == 4 and not x.is_contiguous() and x.is_contiguous(memory_format=torch.channels_last)
    return output if keeps else output.contiguous()


def _check_replaceable(layer: nn.Module, owners: dict[Tensor, set[nn.Module]]) -> None:
    parts = set(layer.modules())
    if any(map(is_altered, parts)):
        raise Unconvertible("it has hooks, a parametrisation or a replaced forward")
    if any(nn.parameter.is_lazy(parameter) or owners[parameter] - parts for parameter in layer.parameters()):
        raise Unconvertible("a parameter is not initialised, or is shared with another layer")


def convert(model: nn.Module, *, channels_last: bool = False) -> nn.Module:
    """Swaps complex convolutions, linear layers and whitening norms for ours in place, and returns the model.

    It knows those of torch, complexPyTorch, complextorch and torchcvnn. The weights and eval outputs stay, but the
    parameters are new, so make the optimiser afterwards. A `model` that is such a layer gives its replacement.

    `channels_last=True` leaves each output in the kernels' layout. That is faster, but the model must not call `.view`
    on it.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert: expected a torch.nn.Module, got {type(model).__name__}")
    owners: dict[Tensor, set[nn.Module]] = defaultdict(set)
    for module in model.modules():
        for parameter in module.parameters(recurse=False):
            owners[parameter].add(module)

    # All replacements are built before any is put in, so that an error leaves the model whole.
    swaps: dict[nn.Module, nn.Module] = {}
    replaced: set[nn.Module] = set()
    left = []
    for name, module in model.named_modules():
        if module in replaced or not (build := builder_for(module)):
            continue
        try:
            _check_replaceable(module, owners)
            with torch.no_grad():
                swaps[module] = layer = build().train(module.training)
        except Unconvertible as reason:
            left.append(f"{name or type(module).__name__} ({reason})")
            continue
        replaced.update(module.modules())
        if not channels_last and not isinstance(layer, ComplexLinear):
            layer.register_forward_hook(_in_torch_layout)
    if left:
        warnings.warn(f"seaops.convert left these layers as they are: {'; '.join(left)}", stacklevel=2)

    if model in swaps:
        return swaps[model]
    # Each old object becomes the new layer, since a model may also reach it through a plain list or a closure.
    for module, layer in swaps.items():
        module.__class__, module.__dict__ = type(layer), vars(layer)
    return model
