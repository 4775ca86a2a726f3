"""Complex layers keep their state in real tensors: complex ones break fused optimisers, GradScaler and `.double()`."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from torch.utils.hooks import RemovableHandle


class RealStateModule(nn.Module):
    """`.to(torch.complex128)`, the usual way to set a complex model's dtype, sets the precision of the real state."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def keeping_real(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            return converted.real.contiguous() if converted.is_complex() and not tensor.is_complex() else converted

        return super()._apply(keeping_real, recurse)


class ComplexView(Tensor):
    """A complex view of a real parameter, whose `.data`, `.grad`, `.requires_grad` and hooks are the parameter's.

    On a plain view, assigning `.data` would be lost without a word. Operations on this one return plain tensors.
    """

    _parts: Tensor
    _view_of: Callable[[Tensor], Tensor]

    @classmethod
    def of(cls, parts: Tensor, view_of: Callable[[Tensor], Tensor]) -> Tensor:
        if torch.compiler.is_compiling():
            return view_of(parts)
        view = view_of(parts).as_subclass(cls)
        view._parts, view._view_of = parts, view_of
        return view

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """A layer's graph holds its parameter and not this view, so gradients are asked of that."""
        kwargs = kwargs or {}
        if function is torch.autograd.grad and any(isinstance(x, cls) for x in args[1]):
            return _gradients(*args, **kwargs)
        if function is torch.autograd.backward and kwargs.get("inputs"):
            kwargs = kwargs | {"inputs": _parameters(kwargs["inputs"])}
        if any(each is not cls for each in types):  # another subclass, or a tracer's proxy, must have its turn
            args, kwargs = tree_map_only(cls, lambda view: view.as_subclass(Tensor), (args, kwargs))
            return function(*args, **kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs)

    @property
    def data(self) -> Tensor:
        return self._view_of(self._parts.data)

    @data.setter
    def data(self, value: Tensor) -> None:
        if value.shape != self.shape:
            raise ValueError(f"expected data of shape {tuple(self.shape)}, got {tuple(value.shape)}")
        self.data.copy_(value.detach())

    @property
    def grad(self) -> Tensor | None:
        return None if self._parts.grad is None else self._view_of(self._parts.grad)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        self._parts.grad = None if value is None else self._parts_of(value)

    def _parts_of(self, value: Tensor) -> Tensor:
        parts = torch.empty_like(self._parts)
        self._view_of(parts).copy_(value)
        return parts

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        def on_parts(grad: Tensor) -> Tensor | None:
            changed = hook(self._view_of(grad.contiguous()))
            return None if changed is None else self._parts_of(changed)

        return self._parts.register_hook(on_parts)

    @property
    def requires_grad(self) -> bool:
        return self._parts.requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self._parts.requires_grad = value

    def requires_grad_(self, mode: bool = True) -> Self:
        self.requires_grad = mode
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.data.__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.data.clone().requires_grad_(self.requires_grad)


def _parameters(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [x._parts if isinstance(x, ComplexView) else x for x in tensors]


def _gradients(outputs: Sequence[Tensor], inputs: Sequence[Tensor], **options: Any) -> tuple[Tensor | None, ...]:
    def as_input(x: Tensor, grad: Tensor | None) -> Tensor | None:
        if grad is None or not isinstance(x, ComplexView):
            return grad
        return (torch.vmap(x._view_of) if options["is_grads_batched"] else x._view_of)(grad.contiguous())

    return tuple(map(as_input, inputs, torch.autograd.grad(outputs, _parameters(inputs), **options)))
