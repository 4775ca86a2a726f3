"""Whether a layer still does just what its class does, so that something faster may stand in for it."""

from torch import nn


def is_altered(layer: nn.Module) -> bool:
    """By hooks, which pruning uses too, by a parametrisation or by a replaced `forward`."""
    hooks = layer._forward_pre_hooks, layer._forward_hooks, layer._backward_pre_hooks, layer._backward_hooks
    return any(hooks) or "forward" in vars(layer) or nn.utils.parametrize.is_parametrized(layer)


def must_be_called(layer: nn.Module) -> bool:
    """It is altered, or there are hooks for all modules, which would miss it."""
    return is_altered(layer) or bool(nn.modules.module._has_any_global_hook())


def is_stock(layer: nn.Module, kind: type[nn.Module]) -> bool:
    return type(layer) is kind and not must_be_called(layer)
