import numpy as np
import pytest
import torch
from scipy import signal

from seaops.ops.backend import use_reference
from seaops.ops.spectrogram import spectrogram


@pytest.mark.parametrize(
    ("length", "window", "hop", "log_size", "bins"),
    [
        (3400, 1024, 768, 10, 513),
        (9000, 4096, 1500, 12, 500),
        (301, 77, 50, 7, 65),
        (8, 8, 1, 6, 1),
        (99, 9, 30, 11, 7),
    ],
)
def test_spectrogram_is_scipys(kernels, length, window, hop, log_size, bins):
    series = torch.randn(length, 3).T * torch.tensor([[1e-6], [1], [1e6]])
    starts = range(0, length - window + 1, hop)
    windows = np.stack([series[:, start : start + window].double().numpy() for start in starts], 1)
    power = abs(np.fft.rfft(windows * signal.get_window("hann", window), 2**log_size)[..., :bins]) ** 2
    expected = torch.from_numpy(power / power.mean((1, 2), keepdims=True)).float()
    found = spectrogram(series.to(kernels), window, hop, log_size, bins)
    torch.testing.assert_close(found.cpu(), expected, atol=2e-5, rtol=2e-5)
    with use_reference():
        torch.testing.assert_close(spectrogram(series, window, hop, log_size, bins), expected, atol=2e-5, rtol=2e-5)


def test_silence_is_zero_and_nan_stays_in_its_series(kernels):
    series = torch.randn(3, 200)
    series[0], series[1, 5] = 0, torch.nan
    silent, spoilt, sound = spectrogram(series.to(kernels), 64, 48, 6, 33)
    assert not silent.any()
    assert spoilt.isnan().all()
    assert sound.isfinite().all()


def test_a_series_that_needs_gradients_gets_them():
    series = torch.randn(2, 200, requires_grad=True)
    spectrogram(series, 64, 48, 6, 33).log().sum().backward()
    assert series.grad[:, 1:160].abs().min() > 0
