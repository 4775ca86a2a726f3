"""A light complex network for radar spectra, which sees differences of phase and never the phase itself."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seaops.models.readout import classify, mean_and_peak, standardise
from seaops.nn.block import ComplexConvBNReLU2d
from seaops.nn.parts import require_complex
from seaops.ops.parts import from_parts, to_parts

LAG = 3  # STFT steps; nearer windows share so many pulses that even noise looks coherent
PROFILE_BINS = 96

Pair = tuple[Tensor, Tensor]  # real and imaginary parts


class ToParts(nn.Module):
    """`to_parts` as a layer, which an export can swap."""

    def forward(self, x: Tensor) -> Tensor:
        require_complex("cv_lagnet", x)
        return to_parts(x)


class FromParts(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return from_parts(x)


def _times_conjugate(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]


def _shifted(pair: Pair, bins: int, steps: int) -> Pair:
    """Entry (f, t) becomes that at (f + bins, t + steps), or 0 past the edge."""
    real, imag = (F.pad(part, (max(-steps, 0), max(steps, 0), 0, bins)) for part in pair)
    kept = ..., slice(bins, None), slice(max(steps, 0), max(steps, 0) + pair[0].shape[-1])
    return real[kept], imag[kept]


def lag_products(real: Tensor, imag: Tensor) -> Tensor:
    """A spectrum's parts, each (N, bins, steps) -> the parts of three complex maps, (N, 6, bins, steps).

    The first map is the magnitude, with the Doppler frequency as its imaginary part. The others have as their phases
    the second difference of phase in time, which is the chirp, and the difference between neighbouring bins, which is
    when in the window the energy came.
    """
    magnitude = (real.square() + imag.square() + 1e-18).sqrt()
    unit, halved = (real / magnitude, imag / magnitude), (real / 2, imag / 2)
    later, earlier = _times_conjugate(_shifted(unit, 0, LAG), halved), _times_conjugate(unit, _shifted(unit, 0, -LAG))
    chirp, delay = _times_conjugate(later, earlier), _times_conjugate(_shifted(unit, 1, 0), halved)
    doppler = torch.linspace(-2, 2, real.shape[1], dtype=real.dtype, device=real.device)[:, None].expand_as(real)
    return torch.stack([magnitude, doppler, *chirp, *delay], 1)


class LagNet(nn.Module):
    """Complex (N, 1, bins, steps) -> real logits (N, num_classes). `width` is the first convolution's channel count."""

    def __init__(self, num_classes: int, width: int = 8) -> None:
        super().__init__()
        self.to_parts, self.from_parts = ToParts(), FromParts()
        self.body = nn.Sequential(  # shapes at the defaults, as (channels, bins, steps)
            ComplexConvBNReLU2d(3, width, 3, 2, 1),  # 8, 48, 32
            ComplexConvBNReLU2d(width, 2 * width, 3, 2, 1),  # 16, 24, 16
            ComplexConvBNReLU2d(2 * width, 2 * width, 3, (1, 2), 1),  # 16, 24, 8
            ComplexConvBNReLU2d(2 * width, 4 * width, 3, (2, 1), 1),  # 32, 12, 8
        )
        self.residual = ComplexConvBNReLU2d(4 * width, 4 * width, 3, 1, 1)
        self.norm = standardise(16 * width + PROFILE_BINS)
        self.head = classify(self.norm.num_features, num_classes)

    def features(self, spectra: Tensor) -> Tensor:
        """The pooled maps and the mean spectrum, (N, 16 width + 96)."""
        parts = self.to_parts(spectra)
        if parts.dim() != 4 or parts.shape[1] != 2:
            raise ValueError(f"cv_lagnet: expected spectra of shape (N, 1, bins, steps), got {tuple(spectra.shape)}")
        products = lag_products(*parts.contiguous().unbind(1))
        maps = self.body(self.from_parts(products))
        maps = self.to_parts(self.residual(maps, maps))
        profile = F.avg_pool1d(products[:, :1].mean(3), max(1, parts.shape[2] // PROFILE_BINS))  # or bins are skipped
        profile = F.interpolate(profile, PROFILE_BINS, mode="linear")[:, 0]
        return self.norm(torch.cat([mean_and_peak(maps.movedim(1, -1).mean(2)), profile], 1))

    def forward(self, spectra: Tensor) -> Tensor:
        return self.head(self.features(spectra))
