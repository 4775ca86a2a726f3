"""The convolution and its gradients against torch's own, in complex128."""

import random
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F

import seaops
from seaops.functional import complex_conv2d
from seaops.ops import backend
from tests.ops.helpers import (
    CONV_TOLERANCE,
    LAYOUTS,
    assert_close,
    assert_same_gradients,
    assert_same_second_derivatives,
    conv_path,
    cpu_only,
    leaves,
    noise,
    precise,
    precise_leaves,
    threads,
)


class Case(NamedTuple):
    input: tuple[int, int, int, int]
    out_channels: int
    kernel: tuple[int, int]
    stride: int | tuple[int, int] = 1
    padding: int | tuple[int, int] | str = 0
    dilation: int | tuple[int, int] = 1
    groups: int = 1
    bias: bool = True

    def tensors(self, seed=0):
        torch.manual_seed(seed)
        weight = noise(self.out_channels, self.input[1] // self.groups, *self.kernel)
        return noise(*self.input), weight, noise(self.out_channels) if self.bias else None

    @property
    def settings(self):
        return self.stride, self.padding, self.dilation, self.groups


def check(case, device, layout="channels_last", tolerance=CONV_TOLERANCE, frozen=()):
    tensors = case.tensors()
    inputs, oracle_inputs = leaves(tensors, device, layout), precise_leaves(tensors)
    for index in frozen:
        inputs[index].requires_grad_(False)
    out, expected = complex_conv2d(*inputs, *case.settings), F.conv2d(*oracle_inputs, *case.settings)
    assert out.dtype == torch.complex64
    assert_close(out, expected, tolerance)
    assert_same_gradients(out, inputs, expected, oracle_inputs, noise(*out.shape), tolerance, layout)


def random_case(rng, channels, extent):
    groups = rng.choice([1, 1, 1, 2, 3])
    in_channels, out_channels = (groups * rng.choice(channels) for _ in range(2))
    if rng.random() < 0.15:
        in_channels = out_channels = groups = rng.choice(channels)
    kernel, stride, padding, dilation = (
        (rng.choice(options), rng.choice(options))
        for options in ([1, 2, 3, 3, 4], [1, 1, 1, 2, 3], [0, 0, 1, 2, 4], [1, 1, 1, 2, 3])
    )
    least = [max(1, d * (k - 1) + 1 - 2 * p) for k, p, d in zip(kernel, padding, dilation, strict=True)]
    shape = (rng.randint(1, 3), in_channels, *(size + rng.randrange(extent) for size in least))
    return Case(shape, out_channels, kernel, stride, padding, dilation, groups, bias=rng.random() < 0.5)


SMALL = {
    "pointwise": Case((2, 8, 3, 5), 16, (1, 1)),
    "pointwise_strided": Case((2, 6, 5, 4), 10, (1, 1), stride=2),
    "3x3": Case((2, 8, 5, 4), 8, (3, 3), padding=1),
    "3x3_strided": Case((2, 5, 7, 6), 7, (3, 3), stride=2, padding=1),
    "stem": Case((1, 1, 12, 10), 8, (7, 7), stride=2, padding=3),
    "one_output_channel": Case((2, 9, 5, 4), 1, (3, 3), padding=1),
    "one_pixel": Case((1, 3, 1, 1), 2, (3, 3), padding=1),
    "kernel_covers_the_map": Case((3, 4, 3, 2), 5, (3, 2)),
    "stride_above_kernel": Case((2, 3, 9, 8), 4, (2, 1), stride=(4, 3)),
    "padding_beyond_kernel": Case((1, 2, 2, 3), 3, (2, 1), padding=(4, 3)),
    "only_padding": Case((2, 2, 1, 1), 3, (1, 1), stride=2, padding=1),
    "dilated_and_strided": Case((1, 4, 9, 9), 3, (3, 3), stride=(2, 3), padding=2, dilation=2),
    "huge_steps": Case((2, 3, 4, 3), 2, (1, 2), stride=(2**24 - 1, 1), dilation=(2**24 - 1, 1)),
    "groups": Case((2, 6, 4, 5), 9, (3, 2), padding=1, groups=3),
    "depthwise": Case((2, 11, 5, 6), 11, (3, 3), padding=1, groups=11),
    "depthwise_multiplied": Case((1, 3, 6, 5), 6, (3, 3), stride=2, padding=1, groups=3),
    "one_dimensional": Case((2, 3, 1, 37), 5, (1, 5), padding=(0, 2)),
    "one_column": Case((2, 3, 37, 1), 5, (5, 1), stride=2, padding=(2, 0)),
    "many_channels": Case((1, 67, 2, 3), 70, (1, 1)),
    "many_pixels": Case((3, 2, 11, 9), 3, (3, 3), padding=1),
    "same_padding": Case((1, 2, 5, 6), 3, (3, 5), padding="same", dilation=(2, 1)),
    "valid_padding": Case((1, 2, 5, 6), 3, (3, 2), padding="valid"),
}

LARGE = {
    "deep_pointwise": Case((5, 1100, 3, 2), 150, (1, 1)),
    "wide_pointwise": Case((3, 40, 13, 11), 530, (1, 1)),
    "strided_pointwise": Case((4, 70, 13, 12), 50, (1, 1), stride=2),
    "3x3": Case((3, 35, 22, 17), 50, (3, 3), padding=1),
    "3x3_unpadded": Case((2, 32, 19, 30), 32, (3, 3)),
    "3x3_overpadded": Case((6, 24, 9, 10), 40, (3, 3), padding=(2, 3)),
    "3x3_small_map": Case((26, 140, 3, 2), 70, (3, 3), padding=1),
    "3x3_deep": Case((20, 150, 6, 4), 70, (3, 3), padding=1),
    "whole_map": Case((14, 48, 7, 7), 48, (3, 3), padding=1),
    "whole_map_unpadded": Case((24, 48, 7, 6), 48, (3, 4)),
    "whole_map_overpadded": Case((24, 48, 3, 4), 48, (3, 3), padding=(3, 2)),
    "whole_columns": Case((6, 40, 5, 30), 40, (5, 3), padding=(2, 1)),
    "3x3_groups": Case((4, 48, 12, 12), 64, (3, 3), padding=1, groups=2),
    "3x3_dilated": Case((3, 32, 17, 16), 32, (3, 3), padding=2, dilation=2),
    "3x3_strided": Case((5, 33, 15, 14), 47, (3, 3), stride=2, padding=1),
    "5x5": Case((1, 20, 25, 30), 19, (5, 5), padding=2),
    "7x7": Case((2, 16, 20, 21), 17, (7, 7), padding=3),
    "8x4": Case((2, 16, 20, 21), 32, (8, 4), padding=(1, 5)),
    "3x1": Case((2, 64, 40, 9), 64, (3, 1), padding=1),
    "1x5_dilated": Case((2, 48, 1, 300), 64, (1, 5), padding=(0, 6), dilation=3),
    "1x13": Case((2, 33, 2, 301), 40, (1, 13), padding=(1, 6)),
    "1x16": Case((2, 48, 1, 200), 48, (1, 16), padding=(0, 17)),
    "2x2": Case((4, 40, 27, 28), 48, (2, 2)),
    "2x3_dilated": Case((4, 32, 36, 17), 48, (2, 3), padding=(2, 1), dilation=(2, 1)),
    "4x4_strided": Case((4, 16, 36, 37), 64, (4, 4), stride=2, padding=1),
    "7x5_strided_groups": Case((3, 22, 38, 33), 66, (7, 5), stride=2, padding=(0, 4), groups=2),
    "strided_down_dilated_across": Case((2, 16, 41, 30), 40, (5, 3), stride=(2, 1), padding=2, dilation=(1, 2)),
    "strided_past_one_tap": Case((3, 16, 8, 300), 40, (1, 15), stride=(3, 2), padding=(0, 7)),
    "deep_strided": Case((2, 300, 9, 8), 270, (3, 3), stride=2, padding=1),
    "one_image_strided": Case((1, 16, 150, 40), 48, (3, 3), stride=2, padding=1),
    "stem": Case((3, 1, 60, 44), 40, (7, 7), stride=2, padding=3),
    "long_reduction": Case((4, 3, 150, 130), 4, (3, 3), padding=1),
    "few_outputs": Case((2, 40, 30, 31), 2, (3, 3), padding=1),
    "few_outputs_grouped": Case((3, 70, 15, 11), 2, (3, 4), padding=(0, 5), dilation=(1, 2), groups=2),
    "few_inputs": Case((2, 1, 30, 31), 70, (1, 2), padding=(0, 1)),
    "many_groups": Case((2, 64, 14, 15), 48, (3, 3), padding=1, groups=16),
    "depthwise": Case((3, 75, 21, 18), 75, (3, 3), padding=1, groups=75),
    "depthwise_strided": Case((2, 40, 23, 20), 40, (5, 5), stride=2, padding=2, groups=40),
    "depthwise_multiplied": Case((2, 13, 20, 19), 39, (3, 3), padding=1, groups=13),
    "depthwise_long_rows": Case((2, 3, 1, 3000), 3, (1, 7), stride=2, padding=(0, 3), groups=3),
    "one_dimensional": Case((2, 18, 1, 1500), 20, (1, 9), padding=(0, 4)),
    "long_kernel": Case((2, 2, 1, 900), 3, (1, 401), padding=(0, 200)),
}


@pytest.mark.parametrize("name", SMALL)
def test_awkward_shapes(kernels, name):
    check(SMALL[name], kernels)


@pytest.mark.parametrize("seed", range(30))
def test_random_shapes_and_layouts(kernels, seed):
    rng = random.Random(seed)
    check(random_case(rng, [1, 2, 3, 4, 5, 8, 9], extent=5), kernels, rng.choice(list(LAYOUTS)))


@cpu_only
@pytest.mark.parametrize("name", LARGE)
def test_large_shapes(kernels, name):
    with threads(3):
        check(LARGE[name], kernels)


@cpu_only
@pytest.mark.parametrize("seed", range(20))
def test_random_large_shapes(kernels, seed):
    rng = random.Random(seed)
    with threads(rng.choice([1, 2, 5])):
        check(random_case(rng, [1, 3, 7, 16, 17, 33, 50], extent=14), kernels)


@cpu_only
@pytest.mark.parametrize(
    ("path", "name"),
    [
        *(("patch_gemm", name) for name in ("stem", "long_kernel", "few_inputs")),
        *(("direct", name) for name in ("long_reduction", "few_outputs", "depthwise_multiplied", "many_groups")),
        *(("reversed", name) for name in ("few_outputs", "few_outputs_grouped", "long_kernel")),
        *(("planar", name) for name in ("depthwise_long_rows", "strided_down_dilated_across", "3x3_groups")),
    ],
)
def test_paths_that_other_processors_may_prefer(kernels, path, name):
    with threads(3), conv_path(path):
        check(LARGE[name], kernels)


@cpu_only
@pytest.mark.parametrize("path", ["patch_gemm", "direct", "planar"])
def test_paths_that_take_any_shape(kernels, path):
    rng = random.Random(0)
    with conv_path(path):
        for case in [*SMALL.values(), *(random_case(rng, [1, 1, 2, 3, 4, 9], extent=45) for _ in range(15))]:
            check(case, kernels)


@cpu_only
def test_a_forced_path_is_the_one_that_runs(kernels):
    """Each sums in an order of its own, and so rounds in its own way."""
    case, outputs = Case((2, 40, 12, 11), 2, (3, 3), padding=1), set()
    for path in "patch_gemm", "winograd", "direct", "reversed", "planar":
        with conv_path(path):
            outputs.add(complex_conv2d(*case.tensors(), *case.settings).numpy().tobytes())
    assert len(outputs) == 5


LONG_SUMS = {
    "one_channel": ("direct", Case((32, 1, 192, 192), 1, (3, 3))),
    "one_column": ("direct", Case((1, 1, 1_000_000, 1), 2, (1, 1))),
    "two_columns": ("direct", Case((1, 1, 200_000, 2), 2, (1, 1))),
    "narrow_groups": ("direct", Case((4, 8, 192, 192), 8, (2, 2), groups=2)),
    "pointwise": ("patch_gemm", Case((8, 16, 192, 192), 16, (1, 1))),
    "winograd": ("winograd", Case((12, 16, 1, 40_000), 16, (1, 3))),
    "planar": ("planar", Case((32, 1, 192, 192), 1, (3, 3))),
}


@cpu_only
@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_sums_of_equal_terms_do_not_drift(kernels, name):
    """One running float sum over these pixels would miss the halved tolerance."""
    path, case = LONG_SUMS[name]
    torch.manual_seed(0)
    values, grads = noise(case.input[1], 1, 1), noise(case.out_channels, 1, 1)
    weight = noise(case.out_channels, len(values) // case.groups, *case.kernel).requires_grad_()
    with threads(1), conv_path(path):
        out = complex_conv2d(values.expand(case.input), weight, None, *case.settings)
        out.backward(grads.expand_as(out))
    terms = precise(grads).view(case.groups, -1, 1) * precise(values).view(case.groups, 1, -1).conj()
    expected = out[:, 0].numel() * terms.flatten(0, 1)[..., None, None]
    assert_close(weight.grad, expected.expand_as(weight), CONV_TOLERANCE / 2)


@cpu_only
@pytest.mark.parametrize("path", ["patch_gemm", "direct", "planar"])
def test_a_long_filter_of_equal_taps_does_not_drift(kernels, path):
    torch.manual_seed(0)
    value, tap, taps = noise(1), noise(1), 20_000
    with conv_path(path):
        out = complex_conv2d(value.expand(1, 8, 1, taps + 3), tap.expand(8, 1, 1, taps), groups=8)
    assert_close(out, (taps * precise(value) * precise(tap)).expand_as(out), CONV_TOLERANCE)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(kernels, layout):
    check(Case((2, 4, 4, 3), 6, (3, 2), padding=1), kernels, layout)


@pytest.mark.parametrize("frozen", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("name", ["3x3_strided", "depthwise"])
def test_only_some_gradients(kernels, name, frozen):
    check(SMALL[name], kernels, frozen=frozen)


def test_expanded_gradient(kernels):
    case = SMALL["groups"]
    inputs, oracle_inputs = leaves(case.tensors(), kernels), precise_leaves(case.tensors())
    complex_conv2d(*inputs, *case.settings).sum().imag.backward()
    F.conv2d(*oracle_inputs, *case.settings).sum().imag.backward()
    for given, oracle in zip(inputs, oracle_inputs, strict=True):
        assert_close(given.grad, oracle.grad, CONV_TOLERANCE)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_uneven_same_padding(kernels):
    check(Case((1, 2, 5, 6), 3, (2, 4), padding="same"), kernels)


def test_unbatched_input(kernels):
    x, weight, bias = SMALL["3x3"].tensors()
    out = complex_conv2d(x[0].to(kernels), weight.to(kernels), bias.to(kernels))
    assert_close(out, F.conv2d(precise(x[0]), precise(weight), precise(bias)), CONV_TOLERANCE)


def test_empty_batch(kernels):
    x, weight = leaves([noise(0, 3, 5, 5), noise(4, 3, 3, 3)], kernels)
    out = complex_conv2d(x, weight)
    out.abs().sum().backward()
    assert out.shape == (0, 4, 3, 3)
    assert not weight.grad.any()


def test_zero_input_gives_the_bias(kernels):
    x, weight, bias = (tensor.to(kernels) for tensor in SMALL["3x3"].tensors())
    out = complex_conv2d(torch.zeros_like(x), weight, bias)
    assert torch.equal(out, bias[:, None, None].expand_as(out))


def test_nan_stays_in_its_sample_and_group(kernels):
    case = SMALL["groups"]
    x, weight, bias = (tensor.to(kernels) for tensor in case.tensors())
    x[1, 2, 1, 1] = torch.nan
    spoilt = complex_conv2d(x, weight, bias, *case.settings).isnan().flatten(2).any(2)
    assert spoilt.nonzero().tolist() == [[1, 3], [1, 4], [1, 5]]


@cpu_only
@pytest.mark.parametrize("channels", [(16, 64), (1, 2)])
def test_pixels_that_no_patch_reaches_play_no_part(kernels, channels):
    case = Case((3, channels[0], 40, 40), channels[1], (7, 7), stride=2)
    x, weight, _ = leaves(case.tensors(), kernels)
    x.data[:, :, -1], x.data[..., -1] = torch.nan, torch.nan
    out = complex_conv2d(x, weight, None, *case.settings)
    out.backward(torch.ones_like(out))
    assert all(tensor.isfinite().all() for tensor in (out, weight.grad))
    assert not x.grad[x.isnan()].any()


@cpu_only
@pytest.mark.parametrize("path", ["patch_gemm", "direct", "planar"])
@pytest.mark.parametrize(("dilation", "column", "reached"), [(1, 0, 3), (8, 5, 0)])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_bad_pixel_spoils_the_gradient_of_only_the_taps_that_meet_it(kernels, path, dilation, column, reached, value):
    case = Case((2, 1, 40, 20), 1, (3, 3), dilation=dilation)
    x, weight, _ = leaves(case.tensors(), kernels)
    x.data[0, 0, 20, column] = value
    with conv_path(path):
        out = complex_conv2d(x, weight, None, *case.settings)
        out.backward(torch.ones_like(out))
    assert (~weight.grad.isfinite()).sum() == reached


@pytest.mark.parametrize(
    "case",
    [
        Case((1, 64, 1, 300), 16, (8, 15), stride=(8, 2), padding=(120, 7)),
        Case((1, 512, 16, 16), 1, (16, 16), stride=16),
    ],
    ids=["padding", "stride"],
)
def test_scratch_does_not_grow_with_padding_or_stride(monkeypatch, case):
    *facts, allocate = backend._facts(torch.device("cpu"))
    sizes = []
    monkeypatch.setattr(backend, "_facts", lambda _: (*facts, lambda size: sizes.append(size) or allocate(size)))
    with threads(1):
        complex_conv2d(*case.tensors(), *case.settings)
    assert sum(sizes) < 2**22  # a padded copy of the first would take 38 MB, and planes of the second 50


def test_sees_a_weight_changed_in_place(kernels):
    x, weight, _ = leaves(SMALL["3x3"].tensors(), kernels)
    before = complex_conv2d(x, weight)
    weight.data.mul_(2)
    assert torch.equal(complex_conv2d(x, weight), 2 * before)


def test_same_bits_on_every_run(kernels):
    case, runs = SMALL["many_pixels"], []
    for _ in range(2):
        inputs = leaves(case.tensors(), kernels)
        out = complex_conv2d(*inputs, *case.settings)
        runs.append([out, *torch.autograd.grad(out, inputs, out)])
    assert all(map(torch.equal, *runs))


def test_second_derivatives(kernels):
    case = Case((2, 4, 4, 3), 2, (2, 2), padding=1, groups=2)
    assert_same_second_derivatives(
        lambda *inputs: complex_conv2d(*inputs, *case.settings),
        lambda *inputs: F.conv2d(*inputs, *case.settings),
        case.tensors(),
        kernels,
        CONV_TOLERANCE,
    )


@pytest.mark.parametrize("name", ["3x3_strided", "groups", "dilated_and_strided"])
def test_reference(name):
    with seaops.use_reference():
        check(SMALL[name], "cpu")


def test_double_precision():
    case = SMALL["groups"]
    inputs = [precise(tensor) for tensor in case.tensors()]
    assert_close(complex_conv2d(*inputs, *case.settings), F.conv2d(*inputs, *case.settings), 1e-13)
