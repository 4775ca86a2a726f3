"""Power spectrograms of real series. The CPU has a kernel for them, without derivatives."""

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.autograd import has_inference_kernel
from seaops.ops.checks import check_input
from seaops.reference import spectrogram as reference


def _new_power(series: Tensor, taper: Tensor, hop: int, log_size: int, bins: int) -> Tensor:
    check_input("spectrogram", series, (torch.float32,), (2,))
    check_input("spectrogram", taper, (torch.float32,), (1,))
    return series.new_empty(len(series), (series.shape[1] - len(taper)) // hop + 1, bins)


@backend.define("spectrogram(Tensor series, Tensor taper, int hop, int log_size, int bins) -> Tensor", _new_power)
def _spectrogram(series: Tensor, taper: Tensor, hop: int, log_size: int, bins: int) -> Tensor:
    power, sizes = _new_power(series, taper, hop, log_size, bins), (*series.shape, len(taper), hop, log_size, bins)
    backend.call("spectrogram", series.device, *sizes, series.contiguous(), taper.contiguous(), power)
    return power


def spectrogram(series: Tensor, window: int, hop: int, log_size: int, bins: int) -> Tensor:
    """Series (N, T) -> the power in the lowest `bins` frequencies, (N, windows, bins), of mean 1 for each series.

    Hann windows of `window` samples are padded to 2^`log_size`.
    """
    taper = torch.hann_window(window, dtype=series.dtype, device=series.device)
    if series.shape[0] == 0:  # which torch's FFT refuses
        return series.unfold(1, window, hop)[:, :, :1].expand(-1, -1, bins)
    compute = _spectrogram if has_inference_kernel("spectrogram", series, torch.float32) else reference.spectrogram
    return compute(series, taper, hop, log_size, bins)
