"""Stand-ins, in ops that ONNX has, for what a trained classifier does with complex numbers and eigenvectors.

Complex feature maps (N, C, H, W) become real ones (N, 2C, H, W), with each channel's two parts side by side.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seaops.models.bandnet import Loudness
from seaops.models.comparisons import Magnitude
from seaops.models.kit import REAL, Kit
from seaops.models.lagnet import FromParts, ToParts
from seaops.nn.activation import CReLU
from seaops.nn.block import ComplexConvBNReLU2d
from seaops.nn.conv import ComplexConv2d
from seaops.nn.ssa import SSA
from seaops.reference.hankel import NEGLIGIBLE
from seaops.reference.hankel_products import antidiagonal_lengths
from seaops.reference.ssa_loudness import loudness


@dataclass
class Parts:
    """A complex tensor as two real ones, with the operations that preprocessing applies to it."""

    real: Tensor
    imag: Tensor

    def _each(self, function: Callable[[Tensor], Tensor]) -> "Parts":
        return Parts(function(self.real), function(self.imag))

    def __getattr__(self, name: str) -> Any:
        if name not in ("mean", "unfold", "unsqueeze", "contiguous"):
            raise AttributeError(f"a complex tensor's `{name}` cannot be exported")
        return lambda *args, **kwargs: self._each(lambda part: getattr(part, name)(*args, **kwargs))

    @property
    def device(self) -> torch.device:
        return self.real.device

    @property
    def mT(self) -> "Parts":
        return self._each(lambda part: part.transpose(-1, -2))

    def __sub__(self, other: "Parts") -> "Parts":
        return Parts(self.real - other.real, self.imag - other.imag)

    def __mul__(self, real: Tensor) -> "Parts":
        return self._each(lambda part: part * real)

    def __truediv__(self, real: Tensor) -> "Parts":
        return self._each(lambda part: part / real)

    def abs(self) -> Tensor:
        larger = torch.maximum(self.real.abs(), self.imag.abs()).clamp_min(1e-37)  # keeps the squares in range
        unit = self / larger
        return larger * (unit.real.square() + unit.imag.square()).sqrt()

    def _dft(self) -> "Parts":
        """As a matrix product, which every runtime has."""
        size = self.real.shape[-1]
        angles = np.outer(np.arange(size), np.arange(size)) * (2 * math.pi / size)
        cos, sin = (torch.from_numpy(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin))
        return Parts(self.real @ cos + self.imag @ sin, self.imag @ cos - self.real @ sin)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: tuple[Any, ...], kwargs: Any = None) -> Any:
        x, *rest = args
        if function is torch.fft.fft and not rest and not kwargs:
            return x._dft()
        if function is torch.fft.fftshift:
            return x._each(lambda part: function(part, *rest, **kwargs or {}))
        return NotImplemented

    def interleaved(self) -> Tensor:
        return torch.stack([self.real, self.imag], 2).flatten(1, 2)


def _real_convolution(conv: ComplexConv2d, norm: nn.Module | None = None) -> nn.Conv2d:
    """Each complex weight as a real 2x2 block. A trained norm is an affine map of each channel, and joins them."""
    weight = conv.weight.detach().to(torch.complex128)
    bias = weight.new_zeros(len(weight)) if conv.bias is None else conv.bias.detach().to(weight.dtype)
    images = torch.stack([weight, 1j * weight], 2)  # (O, I, 2, kh, kw): the outputs for inputs of 1 and i
    if norm is not None:
        probes = torch.stack([bias, bias + 1, bias + 1j])
        bias, of_one, of_i = deepcopy(norm).double()(probes[..., None, None])[..., 0, 0]
        of_one, of_i = ((probed - bias).view(-1, 1, 1, 1, 1) for probed in (of_one, of_i))
        images = of_one * images.real + of_i * images.imag

    settings = ("kernel_size", "stride", "padding", "dilation", "groups", "padding_mode")
    real = nn.Conv2d(
        2 * conv.in_channels, 2 * conv.out_channels, device="meta", **{name: getattr(conv, name) for name in settings}
    )
    real.weight = nn.Parameter(torch.stack([images.real.float(), images.imag.float()], 1).flatten(2, 3).flatten(0, 1))
    real.bias = nn.Parameter(torch.view_as_real(bias).flatten().float())
    return real


class FoldedBlock(nn.Module):
    def __init__(self, block: ComplexConvBNReLU2d) -> None:
        super().__init__()
        self.conv = _real_convolution(block.conv, block.norm)
        self.relu = block.relu

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = self.conv(x) if residual is None else self.conv(x) + residual
        return x.relu() if self.relu else x


class SquaringSSA(nn.Module):
    """SSA of series (B, N) by matrix products alone, in a fixed number of steps.

    A high power of the Gram matrix is a multiple of u u^T, with u its leading eigenvector, which is then projected out.
    The power 2^30 parts eigenvalues that differ by 2e-8 of themselves.
    """

    ROUNDS, POWER = 5, 64  # a round starts with eigenvalues up to `rows`, and rows^64 fits a double

    def __init__(self, layer: SSA) -> None:
        super().__init__()
        self.window, self.rank = layer.window, layer.rank

    def _leading_vector(self, power: Tensor) -> Tensor:
        """(B, rows, rows) -> (B, 1, rows), of length 1, or 0 for a matrix of zeros."""
        for _ in range(self.ROUNDS):
            power = torch.linalg.matrix_power(_with_peak_one(power), self.POWER)
        power = _with_peak_one(power)
        longest = power.square().sum(2, keepdim=True).argmax(1, keepdim=True)
        row = power.gather(1, longest.expand(-1, 1, power.shape[2]))
        return row / (row @ row.mT).sqrt().clamp_min(1)

    def forward(self, x: Tensor) -> Tensor:
        length = x.shape[-1]
        rows = min(self.window, length - self.window + 1)
        matrix = x.double().unfold(1, length - rows + 1, 1)
        gram = matrix @ matrix.mT
        sums, values = [], []
        for _ in range(self.rank):
            u = self._leading_vector(gram)
            values.append(u @ gram @ u.mT)
            gram = gram - u.mT @ (u @ gram)
            gram = gram - gram @ u.mT @ u
            v = F.pad((u @ matrix).float()[:, 0], (rows - 1, rows - 1))
            sums.append(u.float().flip(2) @ v.unfold(1, length, 1))  # over the antidiagonals of u v^T
        kept = torch.cat(values, 1) > NEGLIGIBLE**2 * values[0]
        return torch.cat(sums, 1) * kept / antidiagonal_lengths(length, rows, x.device)


class SquaringLoudness(SquaringSSA):
    def forward(self, x: Tensor) -> Tensor:
        return loudness(x, super().forward(x))


def _with_peak_one(matrices: Tensor) -> Tensor:
    return matrices / matrices.abs().amax((1, 2), keepdim=True).clamp_min(1e-37)


class InterleavedMagnitude(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return Parts(x[:, ::2], x[:, 1::2]).abs()


_STAND_INS: dict[type, Callable[[Any], nn.Module]] = {
    ComplexConvBNReLU2d: FoldedBlock,
    ComplexConv2d: _real_convolution,
    CReLU: lambda _: nn.ReLU(),
    Magnitude: lambda _: InterleavedMagnitude(),
    ToParts: nn.Identity,
    FromParts: nn.Identity,
    SSA: SquaringSSA,
    Loudness: SquaringLoudness,
}
_INTERLEAVED = replace(REAL, logits=InterleavedMagnitude())


def swapped_bytes(network: nn.Module) -> int:
    """About what the weights will take after `swap_layers`: a complex one becomes four real ones."""
    return sum(
        weight.nbytes * (2 if isinstance(module, ComplexConv2d) else 1)
        for module in network.modules()
        for weight in module.parameters(recurse=False)
    )


@torch.no_grad()
def swap_layers(module: nn.Module) -> nn.Module:
    """Puts the stand-ins into a network that is in eval mode, in place."""
    if type(module) in _STAND_INS:
        return _STAND_INS[type(module)](module)
    if isinstance(kit := getattr(module, "kit", None), Kit) and kit.conv is ComplexConv2d:
        module.kit = _INTERLEAVED  # type: ignore[assignment]
    for name, child in module.named_children():
        setattr(module, name, swap_layers(child))
    return module
