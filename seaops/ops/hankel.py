"""Singular spectrum analysis, and the truncated SVD of the trajectory matrix behind it.

A window and its complement N - window + 1 give transposed matrices, so the back ends only see the shorter, `rows`.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.arrays import Array, as_tensor, like
from seaops.ops.checks import check_input
from seaops.reference import hankel as reference

Solver = Callable[[Tensor, int, int], tuple[Tensor, ...]]  # of series (B, N), rows and rank


def _kernel_solves(name: str, x: Tensor, rows: int, rank: int, results: tuple[Tensor, ...]) -> bool:
    """Fills `results`, unless the problem is too large for the kernel."""
    return backend.call(name, x.device, *x.shape, rows, rank, x.contiguous(), *results)


def _solver(name: str, returns: str, allocate: Solver, fallback: Solver) -> Solver:
    """Defines the torch op `name`, and returns the function that chooses between it and `fallback`."""

    @backend.define(f"{name}(Tensor x, SymInt rows, SymInt rank) -> {returns}", allocate)
    def op(x: Tensor, rows: int, rank: int) -> tuple[Tensor, ...]:
        check_input(name, x, (torch.float32,), (2,))
        results = allocate(x, rows, rank)
        if _kernel_solves(name, x, rows, rank, results):
            return results
        return tuple(map(Tensor.copy_, results, fallback(x, rows, rank)))

    def solve(x: Tensor, rows: int, rank: int) -> tuple[Tensor, ...]:
        if x.shape[0] == 0:
            return allocate(x, rows, rank)
        if x.dtype == torch.float32 and not reference.needs_derivatives(x) and backend.has_kernels(x.device):
            return op(x, rows, rank)
        return fallback(x, rows, rank)

    return solve


def _new_factors(x: Tensor, rows: int, rank: int) -> tuple[Tensor, ...]:
    batch, length = x.shape
    left, right = x.new_empty(batch, rank, rows), x.new_empty(batch, rank, length - rows + 1)
    return left, x.real.new_empty(batch, rank), right, x.real.new_empty(batch)


def _new_components(x: Tensor, rows: int, rank: int) -> tuple[Tensor, ...]:
    batch, length = x.shape
    return x.new_empty(batch, rank, length), x.real.new_empty(batch)


_factors = _solver("hankel_svd", "(Tensor, Tensor, Tensor, Tensor)", _new_factors, reference.hankel_svd)
_components = _solver("ssa", "(Tensor, Tensor)", _new_components, reference.ssa)


def trajectory_rows(op: str, length: int, window: int, rank: int = 1) -> int:
    """The shorter side of the trajectory matrix, after checking that the window and rank fit the series."""
    for name, value in (("window", window), ("rank", rank)):
        if not isinstance(value, (int, Integral, torch.SymInt)):
            raise TypeError(f"{op}: expected an integer {name}, got {value!r}")
    if not 1 <= window <= length:
        raise ValueError(f"{op}: expected a window from 1 to {length}, the length of the series, got {window}")
    rows = min(int(window), length - int(window) + 1)
    if not 1 <= rank <= rows:
        raise ValueError(f"{op}: expected a rank from 1 to {rows} for window {window} and length {length}, got {rank}")
    return rows


def has_ssa_kernel(length: int, window: int, rank: int, device: torch.device) -> bool:
    """Whether a kernel takes float32 series of this length. The reference waits for a GPU, and a kernel does not."""
    silence, rows = torch.zeros(1, length, device=device), trajectory_rows("ssa", length, window, rank)
    return backend.has_kernels(device) and _kernel_solves(
        "ssa", silence, rows, rank, _new_components(silence, rows, rank)
    )


def _prepare(op: str, x: Array, window: int, rank: int) -> tuple[Tensor, int]:
    """The series as (B, N), and the rows of their trajectory matrices."""
    series = as_tensor(op, x)
    if series.dim() == 0 or series.shape[-1] == 0:
        raise ValueError(f"{op}: expected series along the last dimension, got shape {tuple(series.shape)}")
    length = series.shape[-1]
    return series if series.dim() == 2 else series.reshape(-1, length), trajectory_rows(op, length, window, rank)


def _like(x: Array, results: tuple[Tensor, ...]) -> tuple[Array, ...]:
    """`results` with the batch shape of `x`, and as its kind of array."""
    if len(x.shape) != 2:
        results = tuple(result.reshape((*x.shape[:-1], *result.shape[1:])) for result in results)
    return tuple(like(x, result) for result in results)


def hankel_svd(x: Array, window: int, rank: int, *, return_info: bool = False) -> tuple[Array, ...]:
    """The `rank` leading singular triplets of each trajectory matrix X[i, j] = x[..., i + j], with `window` rows.

    `x` is a tensor, or an array of NumPy or CuPy; the results are of its kind and on its device.
    Series (..., N) give U (..., window, rank), S (..., rank) in descending order, and Vh (..., rank, N - window + 1).
    All three are zero past a series' true rank, and NaN for a series that is not finite or did not converge.
    `return_info=True` adds each series' residual (...): the largest |X v - s u| / s at which its solver stopped.
    """
    series, rows = _prepare("hankel_svd", x, window, rank)
    left, values, right, residual = _factors(series, rows, int(rank))
    if rows != window:
        left, right = right, left
    return _like(x, (left.mT, values, right, residual))[: 4 if return_info else 3]


def ssa(x: Array, window: int, rank: int, *, return_info: bool = False) -> Any:
    """The `rank` leading SSA components (..., rank, N) of series (..., N), strongest first.

    Each is the average over the antidiagonals of one term of `hankel_svd`, which also describes `return_info`.
    """
    series, rows = _prepare("ssa", x, window, rank)
    results = _like(x, _components(series, rows, int(rank)))
    return results if return_info else results[0]
