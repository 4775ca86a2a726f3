"""The choice between compiled kernels and the reference, and the call into the kernels."""

import functools
import importlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

LIBRARY = torch.library.Library("seaops", "DEF")

_REBUILD = {
    "cpu": "install a C++17 compiler with OpenMP, then run `pip install -v .` again",
    "cuda": "put on the PATH an nvcc that your driver supports, then run `pip install -v .` again",
}


@dataclass(frozen=True)
class Backend:
    """The compiled module for a device, or the reason why there is none."""

    module: ModuleType | None
    problem: str = ""
    architecture: int | None = None  # of the CUDA code in use, such as 80


@functools.cache
def backend_of(device: torch.device) -> Backend:
    if device.type not in _REBUILD:
        return Backend(None)
    try:
        module = importlib.import_module(f"seaops._{device.type}")
        if device.type == "cuda":
            return Backend(module, architecture=module.architecture(device.index))
    except (ImportError, RuntimeError) as error:
        checkout = Path(__file__).parents[2]
        if isinstance(error, ModuleNotFoundError) and (checkout / "csrc").is_dir():
            return Backend(
                None,
                f"seaops was imported from its source folder, {checkout}, where they are not built; start "
                "Python in another folder, or build them in place with `pip install -e .`",
            )
        return Backend(None, f"{error}; to build them, {_REBUILD[device.type]}")
    if instruction_set := os.environ.get("SEAOPS_ISA"):
        module.set_instruction_set(instruction_set)
    return Backend(module)


class _ThreadState(threading.local):
    reference = False


_state = _ThreadState()
_warned: set[str] = set()


@contextmanager
def use_reference() -> Iterator[None]:
    """Within this block, the calling thread runs every op in pure PyTorch."""
    previous, _state.reference = _state.reference, True
    try:
        yield
    finally:
        _state.reference = previous


def _is_built(device: torch.device) -> bool:
    backend = backend_of(device)
    if backend.problem and device.type not in _warned:
        _warned.add(device.type)
        warnings.warn(
            f"seaops has no {device.type.upper()} kernels and uses its slower PyTorch path: {backend.problem}",
            RuntimeWarning,
            stacklevel=2,
        )
    return backend.module is not None


# The mark of torch.compiler.assume_constant_result, which itself takes a second to import.
_is_built._dynamo_marked_constant = True  # type: ignore[attr-defined]


def has_kernels(device: torch.device) -> bool:
    """Whether ops on `device` go to compiled kernels. Warns, once, where those should exist and do not."""
    return not _state.reference and _is_built(device)


@functools.cache
def _facts(device: torch.device) -> tuple[bool, int, Callable[[int], Tensor]]:
    """Whether it is a GPU, its index, and what allocates scratch on it. Each `device.type` formats a new string."""
    return device.type == "cuda", device.index or 0, functools.partial(torch.empty, dtype=torch.uint8, device=device)


def call(kernel: str, device: torch.device, *arguments: Any) -> Any:
    """Runs a compiled kernel on dense tensors that were checked to be on `device`."""
    backend = backend_of(device)
    if backend.module is None:
        raise RuntimeError(f"{kernel}: no compiled kernel for {device}: {backend.problem}")
    is_cuda, index, allocate = _facts(device)
    # torch.cuda.current_stream would cost as much as the launch itself.
    stream = torch._C._cuda_getCurrentRawStream(index) if is_cuda else 0
    return getattr(backend.module, kernel)((torch.get_num_threads(), index, stream, allocate), *arguments)


def define(schema: str, fake: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes the decorated function the torch op `schema`, and returns that op. `fake` allocates its results."""

    def register(implementation: Callable[..., Any]) -> Callable[..., Any]:
        name = LIBRARY.define(schema)
        LIBRARY.impl(name, implementation, "CPU")
        LIBRARY.impl(name, implementation, "CUDA")
        LIBRARY.impl(name, fake, "Meta")
        return getattr(torch.ops.seaops, name).default

    return register


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def dense(x: Tensor | None) -> Tensor | None:
    """`x` as the kernels read it: channels-last if it has four dimensions, otherwise contiguous."""
    if x is None:
        return None
    return channels_last(x) if x.dim() == 4 else x.contiguous()


def new_channels_last(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=torch.channels_last)
