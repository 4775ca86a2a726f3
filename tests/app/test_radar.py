import numpy as np
import pytest
import scipy.signal
import torch

from seaops.radar import simulate
from seaops.radar.frontend import RadarFrontend
from tests.app.helpers import cut

ECHO = np.random.default_rng(0).integers(0, 256, (1500, 2)) @ [1, 1j]


@pytest.mark.parametrize("scaling", ["log", "plain"])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_features_are_the_normalised_stft_at_any_level(scaling, scale):
    frame = ECHO[:1104]
    _, _, spectra = scipy.signal.stft(
        frame - frame.mean(), nperseg=96, noverlap=80, return_onesided=False, boundary=None
    )
    spectra = np.fft.fftshift(spectra, 0)
    size = abs(spectra)
    expected = spectra / size * (np.log1p(size / np.median(size)) if scaling == "log" else size / size.max())
    features = RadarFrontend(scaling=scaling).features(torch.from_numpy(frame[None] * scale).cfloat())
    assert features.shape == (1, 1, 96, 64)
    np.testing.assert_allclose(features[0, 0], expected, atol=3e-4)


def test_resampling_keeps_the_doppler_and_the_times():
    frontend = RadarFrontend(rate=1000)
    samples, framed = cut(frontend, np.exp(-2j * np.pi * 250 * np.arange(20000) / 5000), 5000, start=1)
    np.testing.assert_allclose(framed.times[:2], [[1, 2.104], [1.552, 2.656]])
    features = frontend.features(torch.from_numpy(samples[None, 1000:2104]))
    assert features[0, 0].abs().sum(1).argmax() == 48 - 24


@pytest.mark.parametrize(
    ("pulses", "expected"),
    [(300, (96, 16, 13)), (144, (96, 16, 4)), (143, (48, 8, 12)), (64, (24, 4, 11)), (16, (8, 1, 9)), (3, (8, 1, 4))],
)
def test_frames_shrink_to_fit_short_clips(pulses, expected):
    frontend = RadarFrontend().shortened(pulses)
    assert (frontend.window, frontend.hop, frontend.steps) == expected
    assert RadarFrontend(steps=5).shortened(min(pulses, 159)).steps <= 5


@pytest.mark.parametrize("shape", [1, 4])
def test_clutter_has_the_moments_of_a_k_distribution(shape):
    rng, t = np.random.default_rng(0), np.arange(2**14) / simulate.PRF
    power = abs(np.concatenate([simulate.sea_clutter(rng, t, shape) for _ in range(40)])) ** 2
    assert power.mean() == pytest.approx(1, rel=0.1)
    assert np.mean(power**2) / power.mean() ** 2 == pytest.approx(2 * (1 + 1 / shape), rel=0.1)
