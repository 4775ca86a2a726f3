"""A light sonar network that joins the SSA components with the whole spectrum, most of which SSA discards."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seaops.models.chain import Chain
from seaops.models.discriminant import Discriminant
from seaops.models.readout import classify, mean_and_peak, standardise
from seaops.models.real_block import Pair, RealBlock
from seaops.nn.ssa import SSA
from seaops.ops.checks import check_input
from seaops.ops.spectrogram import spectrogram
from seaops.ops.ssa_loudness import ssa_loudness
from seaops.reference.ssa_loudness import BLOCK, block_norms

BANDS, BAND_LOG_FFT = 96, 10
BAND_BINS = 480  # of 513: in the rest a resampler rolls off, so that a score would depend on the rate of the file
BAND_KNEE = 24  # the bin above which the bands widen in step with their frequency
LINE_BINS, LINE_LOG_FFT = 512, 12
LINE_SURROUND = 17  # bins, against whose mean a line stands out
BRANCHES_SHARE = 0.5  # of their logits, beside the discriminant's: only it is calibrated on held-out frames
FLOOR = 1e-6  # of the mean power, so that an empty band looks the same whatever rounding has left in it


class Triangles(nn.Module):
    """Weighted means of neighbouring bins: (..., BAND_BINS) -> (..., BANDS)."""

    TOGETHER = 16  # bands, which are multiplied only by the bins that they cover
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        edges = BAND_KNEE * np.expm1(np.linspace(0, np.log1p(BAND_BINS / BAND_KNEE), BANDS + 2))
        corners = np.lib.stride_tricks.sliding_window_view(edges, 3) + np.array([-0.5, 0, 0.5])  # so that none is empty
        weights = np.stack([np.interp(np.arange(BAND_BINS), own, [0, 1, 0]) for own in corners], 1)
        self.register_buffer("weights", torch.tensor(weights / weights.sum(0), dtype=torch.float32), persistent=False)
        self.blocks = []
        for first in range(0, BANDS, self.TOGETHER):
            covered = np.flatnonzero(weights[:, (bands := slice(first, first + self.TOGETHER))].any(1)).tolist()
            self.blocks.append((slice(covered[0], covered[-1] + 1), bands))

    def forward(self, power: Tensor) -> Tensor:
        return torch.cat([power[..., bins] @ self.weights[bins, bands] for bins, bands in self.blocks], -1)


def _power(frames: Tensor, log_size: int, bins: int, parts: int) -> Tensor:
    """(N, windows, bins), of mean 1. Windows take at most 1 / `parts` of a frame, padded so that the bins stay put."""
    window = min(2**log_size, frames.shape[1] // parts)
    return spectrogram(frames, window, 3 * window // 4, log_size, bins)


def _band_power(frames: Tensor) -> Tensor:
    return _power(frames, BAND_LOG_FFT, BAND_BINS, parts=4)


def _mean_log(power: Tensor) -> Tensor:
    """A click hardly moves this, where it would rule the log of the mean."""
    return (power + FLOOR).log_().mean(1)


def _centred_log(power: Tensor) -> Tensor:
    level = (power + FLOOR).log()
    return (level - level.mean((1, 2), keepdim=True)) / 2


def _maps(*channels: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*channels), 1)


def _convolutions(channels: int, *layers: tuple[int, Pair, Pair]) -> Chain:
    """Convolution, norm and ReLU for each (channels, kernel, stride)."""
    stack = Chain()
    for out_channels, kernel, stride in layers:
        stack.append(RealBlock(channels, out_channels, kernel, stride))
        channels = out_channels
    return stack


class Loudness(SSA):
    def forward(self, x: Tensor) -> Tensor:
        return ssa_loudness(x, self.window, self.rank)


class Envelopes(nn.Module):
    """How the loudness of each SSA component, and of what they leave, beats in time: (N, T) -> (N, 2 width)."""

    def __init__(self, width: int, window: int, rank: int) -> None:
        super().__init__()
        self.ssa = Loudness(window, rank) if rank else None
        self.norm = nn.BatchNorm2d(rank + 1)
        layers = (width, (1, 9), (1, 4)), (2 * width, (1, 9), (1, 4)), (2 * width, (1, 9), (1, 2))
        self.body = _convolutions(rank + 1, *layers)

    def forward(self, frames: Tensor) -> Tensor:
        loudness = self.ssa(frames) if self.ssa else block_norms(frames[:, None])
        # The floor is the frame's, or a series that holds only rounding would count as much as the others.
        floor = FLOOR**0.5 * loudness.mean((1, 2), keepdim=True) + 1e-30
        envelopes = (loudness / (loudness.mean(2, keepdim=True) + floor) + 0.1).log()
        return self.body(self.norm(envelopes[:, :, None])).mean((2, 3))


class Bands(nn.Module):
    """The whole band in time, and its mean: a spectrogram (N, windows, BAND_BINS) -> (N, 8 width + BANDS)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.triangles = Triangles()
        layers = [(width * times, (3, 3), (2, 2)) for times in (1, 2, 4)]
        self.body = _convolutions(3, *layers, (4 * width, (3, 3), (2, 1)))

    def forward(self, power: Tensor) -> Tensor:
        level = _centred_log(self.triangles(power))
        mean, frequency = level.mean(1, keepdim=True), torch.linspace(-2, 2, BANDS, device=power.device)
        maps = self.body(_maps(level, 2 * (level - mean), frequency))
        return torch.cat([mean_and_peak(maps.movedim(1, 3).mean(1)), mean[:, 0]], 1)


class Lines(nn.Module):
    """A fine spectrum of the lowest quarter of the band, where machinery has its lines: (N, T) -> (N, 8 width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers = (1, 9, 4), (2, 5, 2), (4, 5, 2), (4, 3, 1)
        self.body = _convolutions(3, *((width * times, (1, taps), (1, stride)) for times, taps, stride in layers))

    def forward(self, frames: Tensor) -> Tensor:
        level = _centred_log(_power(frames, LINE_LOG_FFT, LINE_BINS, parts=2).mean(1, keepdim=True))
        surround = F.avg_pool1d(level, LINE_SURROUND, 1, LINE_SURROUND // 2, count_include_pad=False)
        frequency = 4 * torch.linspace(0, 1, LINE_BINS, device=frames.device).sqrt() - 2
        return mean_and_peak(self.body(_maps(level, 2 * (level - surround), frequency))[:, :, 0].mT)


class Head(nn.Module):
    """All that depends on the classes. The discriminant sits out training, or it would leave nothing to learn."""

    share: Tensor

    def __init__(self, features: int, num_classes: int) -> None:
        super().__init__()
        self.linear, self.discriminant = classify(features, num_classes), Discriminant(BAND_BINS, num_classes)
        self.register_buffer("share", torch.ones(()))

    def forward(self, features: Tensor, power: Tensor) -> Tensor:
        logits = self.linear(features)
        return logits if self.training else self.share * logits + self.discriminant(_mean_log(power))


class SSABandNet(nn.Module):
    """Real frames (N, T) -> logits (N, num_classes). `width` is the channel count of each branch's first layer."""

    def __init__(self, num_classes: int, width: int = 16, window: int = 10, rank: int = 3) -> None:
        super().__init__()
        self.envelopes, self.bands, self.lines = Envelopes(width, window, rank), Bands(width), Lines(width)
        self.norm = standardise(18 * width + BANDS)
        self.head = Head(self.norm.num_features, num_classes)

    def fit_discriminant(self, batches: Iterable[Tensor], labels: Tensor, groups: Tensor) -> None:
        """From batches of training frames, not augmented, and each frame's class and group, such as its recording."""
        self.head.discriminant.fit(torch.cat([_mean_log(_band_power(frames)) for frames in batches]), labels, groups)
        self.head.share.fill_(BRANCHES_SHARE)

    def _features_and_power(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        if frames.dim() != 2 or frames.shape[1] < BLOCK:
            shape = tuple(frames.shape)
            raise ValueError(f"ssa_bandnet: expected frames of shape (N, T) with T >= {BLOCK}, got {shape}")
        check_input("ssa_bandnet", frames, (torch.float32, torch.float64), (2,))
        power = _band_power(frames)
        return self.norm(torch.cat([self.envelopes(frames), self.bands(power), self.lines(frames)], 1)), power

    def features(self, frames: Tensor) -> Tensor:
        """The branches' pooled outputs, (N, 18 width + 96)."""
        return self._features_and_power(frames)[0]

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(*self._features_and_power(frames))
