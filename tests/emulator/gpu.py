"""A GPU as PyTorch shows it to Python, so that whole jobs can run on the emulator.

Its tensors are the CPU's, but say that they are on cuda:0, and do not mix with the others. That is checked in the calls
that Python makes, and not within a backward pass or an op.
"""

import threading
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from unittest import mock

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from seaops.ops import backend

from . import CPU, emulated_backend, graphs

GPU = torch.device("cuda", 0)
_ANSWERS = {Tensor.device.__get__: GPU, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}
_MAY_MIX = Tensor.copy_, Tensor.__setitem__, Tensor.data.__set__, torch._has_compatible_shallow_copy_type
_TRANSFER = "a copy between the host and the device"

_is_within_call = ContextVar("is_within_call", default=False)  # on GPU tensors, which there show their true device


def _is_on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "is_on_gpu")


def _is_device(value):
    return isinstance(value, str | torch.device)


def _is_gpu(device):
    return str(device).startswith("cuda")


def _tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, Tensor)]


def _placed(results):
    for tensor in _tensors(results):
        tensor.untyped_storage().is_on_gpu = True
    return results


def _on_gpu(function, *args, **kwargs):
    token = _is_within_call.set(True)
    try:
        return function(*args, **kwargs)
    finally:
        _is_within_call.reset(token)


def _to(tensor, *arguments, device=None, **options):
    device = device or next(filter(_is_device, arguments), None)
    to_gpu = _is_gpu(device) if device else _is_on_gpu([*_tensors(arguments), tensor][0])
    if to_gpu != _is_on_gpu(tensor):
        graphs.refuse(_TRANSFER)
        options["copy"] = True
    result = tensor.to(*(CPU if _is_device(each) else each for each in arguments), **options)
    return _placed(result) if to_gpu else result


_MOVES = {
    Tensor.to: _to,
    Tensor.cpu: partial(_to, device=CPU),
    Tensor.cuda: partial(_to, device=GPU),
    Tensor.pin_memory: Tensor.clone,
}


class _Placement(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in _MOVES:
            return _MOVES[function](*args, **kwargs)
        tensors, device = _tensors((args, kwargs)), kwargs.get("device")
        if not (_is_gpu(device) or any(map(_is_on_gpu, tensors))):
            return function(*args, **kwargs)
        if function in _ANSWERS:
            return _ANSWERS[function]
        if function in (Tensor.numpy, Tensor.__array__) and not kwargs.get("force"):
            raise TypeError("can't convert a cuda:0 tensor to numpy")
        if function in (Tensor.numpy, Tensor.tolist, Tensor.new_tensor, torch.tensor):
            graphs.refuse(_TRANSFER)
        if any(each.dim() and not _is_on_gpu(each) for each in tensors):  # a scalar is an argument of the launch
            if function not in _MAY_MIX and not (function is Tensor.__getitem__ and _is_on_gpu(args[0])):
                raise RuntimeError(f"{function.__name__}: expected all tensors to be on the same device")
            graphs.refuse(_TRANSFER)
        results = _on_gpu(function, *args, **kwargs | ({"device": CPU} if device else {}))
        return results if function is Tensor.copy_ or not _is_gpu(device or GPU) else _placed(results)


class _Graph(graphs.Graph):
    def replay(self):
        _on_gpu(super().replay)


@contextmanager
def emulate_gpu(**options):
    """Within this block there is a cuda:0, also in threads that it starts. Takes the options of `emulated_backend`."""
    emulated = emulated_backend(**options)

    def backend_of(device, real=backend.backend_of):
        return emulated if _is_gpu(device) or _is_within_call.get() else real(device)

    def run(thread, real=threading.Thread.run):
        with _Placement():
            real(thread)

    def group(lists, *options, real=Optimizer._group_tensors_by_device_and_dtype):  # its C++ sees the true device
        return {(each[0][0][0].device, dtype): each for (_, dtype), each in real(lists, *options).items()}

    streams = {"Stream": mock.Mock(), "current_stream": mock.Mock(), "stream": nullcontext, "device": nullcontext}
    with (
        mock.patch.object(backend, "backend_of", backend_of),
        mock.patch.object(threading.Thread, "run", run),
        mock.patch.object(Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(group)),
        mock.patch.object(torch._C, "_cuda_getCurrentRawStream", return_value=0, create=True),
        mock.patch.multiple(torch.cuda, CUDAGraph=_Graph, graph=graphs.capture, **streams),
        _Placement(),
    ):
        yield GPU
