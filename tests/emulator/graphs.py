"""CUDA graphs for the emulated GPU: a capture changes nothing, and a replay repeats its ops on the same memory."""

from contextlib import contextmanager

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# Besides the ops that torch tags, these read a status or a size back from the device, or send it Python's numbers.
_WAITING = ("linalg_eig", "linalg_svd", "linalg_check_errors", "linalg_lstsq", "linalg_pinv", "bincount", "histc")
_WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_capturing = []


class CaptureBroken(Exception):
    """On a real GPU, this is a CUDA error."""


def refuse(what):
    if _capturing:
        raise CaptureBroken(f"{what} is not permitted in a capture")


class _NoWaiting(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "seaops":  # so as to see what its Python does
            with _NoWaiting():
                return op.redispatch(_CPU_KERNEL, *args, **kwargs or {})
        if op is torch.ops.aten.index.Tensor:  # its shape depends on values only for a mask
            waits = any(each is not None and each.dtype == torch.bool for each in args[1])
        elif op is torch.ops.aten.lift_fresh.default:
            waits = args[0].dim() > 0
        else:
            waits = _WAITING_TAGS & set(op.tags) or any(name in op.name() for name in _WAITING)
        if waits:
            refuse(op)
        return op(*args, **kwargs or {})


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._calls, self._overwritten = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        # Batch norm's schema hides that it writes, so all arguments are saved.
        self._overwritten += [(each, each.clone()) for each in _writable(args, kwargs)]
        results = op(*args, **kwargs)
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self._calls.append((op, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, results))))
        return results

    @torch.no_grad()
    def undo(self):
        while self._overwritten:
            Tensor.copy_(*self._overwritten.pop())

    @torch.no_grad()
    def replay(self):
        with torch._C.DisableTorchFunction():
            for op, args, kwargs, results in self._calls:
                for kept, fresh in zip(*map(tree_leaves, (results, op(*args, **kwargs))), strict=True):
                    if isinstance(kept, Tensor):
                        kept.copy_(fresh)


def _writable(*arguments):
    tensors = (each for each in tree_leaves(arguments) if isinstance(each, Tensor))
    return [each.detach() for each in tensors if 0 not in each.stride()]


@contextmanager
def capture(graph, stream=None):
    _capturing.append(graph)
    try:
        with _NoWaiting(), graph:
            yield
    finally:
        _capturing.pop()
        with torch._C.DisableTorchFunction():
            graph.undo()
