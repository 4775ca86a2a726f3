"""Arrays of other libraries as tensors and back, without a copy where their layout allows it."""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # a tensor, a NumPy array, or an array of CuPy or another library that speaks DLPack


def _library_of(x: Array) -> Any:
    """The module whose `from_dlpack` makes arrays like `x`, or None."""
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__()
    packages = (sys.modules.get(base.__module__.partition(".")[0]) for base in type(x).__mro__)
    return next((package for package in packages if hasattr(package, "from_dlpack")), None)


def as_tensor(op: str, x: Array) -> Tensor:
    """`x` on its own device, as floating point in single precision at least."""
    if isinstance(x, np.ndarray):
        if x.dtype.kind not in "biufc":
            raise TypeError(f"{op}: expected an array of numbers, got dtype {x.dtype}")
        if np.ma.is_masked(x):  # what lies under a mask is no sample
            raise ValueError(f"{op}: expected series without gaps, got {np.ma.count_masked(x)} masked samples")
        x = torch.from_numpy(np.require(x, x.dtype.newbyteorder("="), ["C", "A", "W"]))
    elif not isinstance(x, Tensor):
        if not hasattr(x, "__dlpack__") or _library_of(x) is None:
            raise TypeError(f"{op}: expected a tensor, or an array of NumPy or CuPy, got {type(x).__name__}")
        is_reversed = any(stride < 0 for stride in getattr(x, "strides", ()))  # torch has no negative strides
        x = torch.from_dlpack(x.copy() if is_reversed else x)
    return x if x.dtype == torch.float32 else x.to(torch.promote_types(x.dtype, torch.float32))


def like(x: Array, result: Tensor) -> Array:
    """`result` as the same kind of array as `x`."""
    if isinstance(x, Tensor):
        return result
    result = result.resolve_conj()
    return result.numpy() if isinstance(x, np.ndarray) else _library_of(x).from_dlpack(result)
