"""What the autograd functions of all ops share."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd import forward_ad

from seaops.ops import backend


def _only_reverse_mode() -> bool:
    """False under forward-mode differentiation and `vmap`, for which the functions have no rules."""
    if forward_ad._current_level >= 0:
        return False
    if not torch._C._are_functorch_transforms_active():
        return True
    return all(level.key() == _functorch.TransformType.Grad for level in _functorch.get_interpreter_stack())


def runs_on_kernels(x: Tensor, dtype: torch.dtype = torch.complex64) -> bool:
    """Whether an op on `x` goes to the kernels, which take `dtype`, rather than the reference."""
    return x.dtype == dtype and x.numel() > 0 and backend.has_kernels(x.device) and _only_reverse_mode()


def has_inference_kernel(name: str, x: Tensor, dtype: torch.dtype = torch.complex64) -> bool:
    """For a kernel that has no derivatives, and that some back ends lack.

    Compiled, traced and exported programs keep PyTorch's ops, which run on every device. So does all inside
    `torch.func.grad`, where a tensor does not show whether an outer level differentiates it.
    """
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return False
    if (x.requires_grad and torch.is_grad_enabled()) or not runs_on_kernels(x, dtype):
        return False
    return hasattr(backend.backend_of(x.device).module, name)


class Function(torch.autograd.Function):
    """`forward` must not change its result in place: torch 2.11 would compile that to a gradient of zero."""

    def __init_subclass__(cls) -> None:
        # `apply` asks for this signature at every call, and deriving it costs more than the launches.
        cls.forward.__signature__ = inspect.signature(cls.forward)  # type: ignore[attr-defined]


def run(function: type[Function], *arguments: Any) -> Any:
    """`function.apply(*arguments)`, less its binding of the arguments, which costs as much as a launch."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return function.apply(*arguments)
    if not torch.is_grad_enabled():
        return function.forward(*arguments)
    return super(torch.autograd.Function, function).apply(*arguments)  # type: ignore[misc]


def exportable(schema: str) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Makes `torch.export` record the decorated function as the op `schema`.

    It would otherwise record the kernels' ops without the autograd function around them, and lose the gradients.
    """

    def register(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        name = backend.LIBRARY.define(schema)
        backend.LIBRARY.impl(name, function, "CompositeImplicitAutograd")
        op = getattr(torch.ops.seaops, name).default
        return lambda *arguments: (op if torch.compiler.is_exporting() else function)(*arguments)

    return register


def backward_runs_on_kernels(grad: Tensor) -> bool:
    """False where the backward pass is itself differentiated, or is batched as for a Jacobian."""
    if torch.is_grad_enabled():
        return False
    return torch.compiler.is_compiling() or (_only_reverse_mode() and not _functorch.is_legacy_batchedtensor(grad))


def differentiable_backward(
    reference: Callable[..., Tensor], inputs: Sequence[Tensor | None], grad_output: Tensor
) -> list[Tensor | None]:
    """The gradients of `reference(*inputs)`, as tensors that can be differentiated again."""
    given = {index: tensor for index, tensor in enumerate(inputs) if tensor is not None}
    pull_back = torch.func.vjp(lambda tensors: reference(*map(tensors.get, range(len(inputs)))), given)[1]
    (gradients,) = pull_back(grad_output)
    return [gradients.get(index) for index in range(len(inputs))]
