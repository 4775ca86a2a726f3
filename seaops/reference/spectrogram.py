"""Power spectrograms in PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor


def spectrogram(series: Tensor, taper: Tensor, hop: int, log_size: int, bins: int) -> Tensor:
    windows = F.pad(series.unfold(1, len(taper), hop) * taper, (0, 2**log_size - len(taper)))
    real, imag = torch.view_as_real(torch.fft.rfft(windows))[:, :, :bins].unbind(3)
    power = real.square() + imag.square()
    return power / power.mean((1, 2), keepdim=True).clamp_min(1e-30)
