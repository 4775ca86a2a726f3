"""The CPU's pooling kernels against PyTorch, and the cases that they leave to it."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from seaops import models, use_reference
from seaops.nn.parts import map_parts
from seaops.ops.pool import detached_modulus, pyramid_pool
from tests.ops.helpers import LAYOUTS, assert_close, cpu_only, noise, threads

four_pools = partial(map_parts, "pool", lambda x: sum(F.max_pool2d(x, k, 2, k // 2) for k in (1, 3, 5, 7)))
assert_equal = partial(torch.testing.assert_close, rtol=0, atol=0, equal_nan=True)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def no_fallback(_):
    raise AssertionError("the kernel was not used")


@cpu_only
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 3, 1, 6), (2, 8, 7, 10), (1, 13, 4, 5), (5, 21, 31, 24)])
def test_pyramid_pool(kernels, shape):
    x = noise(*shape) - (3 + 3j)  # padding with zeros would win
    with threads(3):
        for layout in LAYOUTS.values():
            assert_equal(pyramid_pool(layout(x), no_fallback), four_pools(x))


@cpu_only
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_pyramid_pool_of_values_that_are_not_finite(kernels, value):
    x = noise(2, 9, 12, 11)
    x.real[0, 8, 5, 4] = x.imag[1, 0, 11, 10] = value
    assert_equal(*map(torch.view_as_real, (pyramid_pool(x, no_fallback), four_pools(x))))


def test_pyramid_pool_keeps_gradients_and_precision(kernels):
    x = noise(2, 3, 6, 5).to(kernels)
    assert_equal(pyramid_pool(x, four_pools), four_pools(x))
    assert_equal(pyramid_pool(x.cdouble(), four_pools), four_pools(x.cdouble()))
    assert pyramid_pool(x.requires_grad_(), four_pools).requires_grad


def test_pyramid_pool_keeps_gradients_that_only_an_outer_level_takes():
    def outer_gradient(pool):
        def inner_gradient(x):
            return torch.func.grad(lambda gain: gain * pool(2 * x).abs().sum())(torch.ones(()))

        return torch.func.grad(inner_gradient)(x)

    x = noise(1, 2, 6, 5)
    assert_equal(outer_gradient(partial(pyramid_pool, fallback=four_pools)), outer_gradient(four_pools))


@torch.no_grad()
def test_inference_with_the_pyramid_is_that_of_the_reference():
    model, x = models.create("cv_im_resnet50", num_classes=3, width=2).eval(), noise(2, 1, 45, 34)
    with use_reference():
        expected = model.features(x)
    assert_close(model.features(x), expected, 1e-4)


@cpu_only
@pytest.mark.parametrize("scale", [1, 1e-42, 1e-25, 1e25, 5e37])
def test_modulus_over_the_range_of_a_float(kernels, scale):
    x = scale * noise(3, 5, 47, 49)
    x[0, 0, 0, :3] = torch.tensor([complex(torch.nan, 1), complex(torch.inf, torch.nan), complex(1, -torch.inf)])
    expected = torch.hypot(x.real.double(), x.imag.double()).float()
    with threads(3):
        for layout in [*LAYOUTS.values(), lambda x: x.mT.contiguous().mT]:
            assert_equal(detached_modulus(layout(x)), expected)
    assert_equal(detached_modulus(x[1, :, :1].expand(5, 4, 49)), expected[1, :, :1].expand(5, 4, 49))


@pytest.mark.parametrize("op", ["pyramid_pool", "modulus"])
def test_raw_ops(op):
    function, x = getattr(torch.ops.seaops, op).default, noise(2, 3, 5, 4)
    torch.library.opcheck(function, (x,), test_utils=["test_schema", "test_faketensor"])
    with pytest.raises(TypeError, match=r"expected an input of dtype torch\.complex64"):
        function(torch.view_as_real(x).view(torch.float64)[..., 0])
