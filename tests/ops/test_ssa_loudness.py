import pytest
import torch

import seaops
from seaops.ops.ssa_loudness import ssa_loudness


@pytest.mark.parametrize(("length", "window", "rank"), [(1001, 10, 3), (32, 30, 1), (200, 7, 7), (300, 64, 2)])
def test_loudness_is_that_of_the_components_and_of_the_rest(kernels, length, window, rank):
    series = torch.randn(length, 5).cumsum(0).T
    series[1] = 0
    components = seaops.ssa(series.double(), window, rank)
    parts = torch.cat([components, series[:, None] - components.sum(1, keepdim=True)], 1)
    expected = parts[..., : length // 32 * 32].reshape(5, rank + 1, -1, 32).norm(dim=3)
    found = ssa_loudness(series.to(kernels), window, rank).cpu().double()
    torch.testing.assert_close(found, expected, atol=1e-5 * expected.max(), rtol=0)


def test_nan_stays_in_its_series(kernels):
    series = torch.randn(3, 100)
    series[1, 5] = torch.nan
    assert ssa_loudness(series.to(kernels), 10, 3).isnan().flatten(1).sum(1).tolist() == [0, 12, 0]
