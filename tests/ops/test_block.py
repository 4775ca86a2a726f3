"""The fused block against torch's convolution followed by the reference norm, in complex128."""

import copy

import pytest
import torch
import torch.nn.functional as F

from seaops import ComplexConvBNReLU2d
from tests.ops.helpers import (
    NORM_TOLERANCE,
    assert_close,
    assert_same_gradients,
    assert_same_second_derivatives,
    conv_path,
    cpu_only,
    crelu,
    gradient_off_the_kink,
    leaves,
    noise,
    norm_state,
    precise_leaves,
    threads,
)

MODES = ["training", "eval", "inference", "training_without_gradients"]

# The input's shape, then the block's arguments after in_channels.
SMALL = {
    "pointwise": ((3, 8, 3, 4), 16, 1),
    "odd_channels": ((2, 3, 7, 5), 5, 3, 2, 1),
    "stem": ((2, 1, 9, 8), 6, 5, 2, 2),
    "groups": ((2, 4, 4, 3), 6, 3, 1, 1, 1, 2),
    "depthwise": ((2, 5, 4, 4), 5, 3, 1, 1, 1, 5),
    "many_pixels": ((3, 2, 11, 9), 3, 1),
    "many_channels": ((4, 4, 2, 2), 70, 1),
}
LARGE = {
    "pointwise": ((3, 300, 11, 9), 150, 1),
    "3x3": ((3, 35, 22, 17), 50, 3, 1, 1),
    "3x3_dilated": ((4, 32, 13, 14), 40, 3, 1, 3, 3),
    "3x3_groups": ((3, 64, 12, 12), 72, 3, 1, 1, 1, 2),
    "strided": ((3, 40, 15, 14), 50, 3, 2, 1),
    "strided_5x5": ((3, 16, 36, 28), 40, 5, 2, 2),
    "deep_and_mostly_padding": ((9, 150, 2, 1), 41, 3, 2, 2),
    "pointwise_groups": ((3, 60, 5, 4), 54, 1, 1, 0, 1, 2),
    "small_map": ((26, 70, 3, 2), 70, 3, 1, 1),
    "stem": ((3, 1, 60, 44), 24, 7, 2, 3),
    "few_outputs": ((2, 40, 30, 31), 2, 3, 1, 1),
    "depthwise": ((3, 43, 21, 18), 43, 3, 1, 1, 1, 43),
}


def make_block(shape, *arguments, **options):
    torch.manual_seed(0)
    block = ComplexConvBNReLU2d(shape[1], *arguments, **options)
    names = ("weight", "bias", "running_mean", "running_cov")
    block.norm.load_state_dict(dict(zip(names, norm_state(arguments[0]), strict=True)), strict=False)
    return block


def before_relu(block, x, residual):
    conv = block.conv
    out = block.norm(F.conv2d(x, conv.weight, conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups))
    return out if residual is None else out + residual


def check(case, device, mode, residual=True, relu=True, bias=False, layout="channels_last"):
    block = make_block(*case, relu=relu, bias=bias).train(mode.startswith("training"))
    oracle, x = copy.deepcopy(block).double(), noise(*case[0])
    tensors = [x, torch.randn_like(oracle.conv(x.cdouble()), dtype=x.dtype) if residual else None]
    inputs, oracle_inputs = leaves(tensors, device, layout), precise_leaves(tensors)
    block.to(device)

    with torch.set_grad_enabled(mode in ("training", "eval")):
        out = block(*inputs)
    linear = before_relu(oracle, *oracle_inputs)
    expected = crelu(linear) if relu else linear

    assert_close(out, expected, NORM_TOLERANCE)
    for (name, buffer), oracle_buffer in zip(block.named_buffers(), oracle.buffers(), strict=True):
        assert_close(buffer, oracle_buffer, NORM_TOLERANCE, name)
    assert out.requires_grad == (mode in ("training", "eval"))
    if out.requires_grad:
        if bias and block.training:  # its gradient is zero, to which no error is relative
            block.conv.bias_parts.requires_grad_(False)
        inputs, oracle_inputs = [*inputs, *block.parameters()], [*oracle_inputs, *oracle.parameters()]
        grad = gradient_off_the_kink(linear)
        assert_same_gradients(out, inputs, expected, oracle_inputs, grad, NORM_TOLERANCE, layout)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("relu", [False, True])
def test_modes(kernels, mode, residual, relu):
    check(((2, 4, 4, 3), 6, 3, 1, 1), kernels, mode, residual, relu)


@pytest.mark.parametrize("mode", ["training", "inference"])
@pytest.mark.parametrize("name", SMALL)
def test_awkward_shapes(kernels, name, mode):
    check(SMALL[name], kernels, mode, bias=True)


@cpu_only
@pytest.mark.parametrize("mode", ["training", "inference"])
@pytest.mark.parametrize("name", LARGE)
def test_large_shapes(kernels, name, mode):
    with threads(3):
        check(LARGE[name], kernels, mode, bias=True)


@cpu_only
@pytest.mark.parametrize("mode", ["training", "inference"])
@pytest.mark.parametrize(
    ("path", "name"), [("patch_gemm", "stem"), ("reversed", "few_outputs"), ("planar", "pointwise_groups")]
)
def test_paths_that_other_processors_may_prefer(kernels, path, name, mode):
    with threads(3), conv_path(path):
        check(LARGE[name], kernels, mode, bias=True)


@cpu_only
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("kernel", [1, 3])
def test_threads_that_help_each_other_give_the_same_bits(kernels, kernel, training):
    block, x, runs = ComplexConvBNReLU2d(32, 32, kernel), noise(6, 32, 40, 40).requires_grad_(), []
    with threads(5):
        for _ in range(3):
            out = block.train(training)(x)
            runs.append([out, *torch.autograd.grad(out, [x, *block.parameters()], out)])
    assert all(all(map(torch.equal, runs[0], run)) for run in runs[1:])


@pytest.mark.parametrize("mode", ["training", "inference"])
@pytest.mark.parametrize("layout", ["channels_first", "conjugated", "offset"])
def test_layouts(kernels, layout, mode):
    check(((2, 4, 3, 3), 4, 1), kernels, mode, layout=layout)


@pytest.mark.parametrize(
    ("slope", "deviation", "mean", "tolerance"), [(0.7, 100, 0, 2e-2), (None, 1, 1e4, 1e-3), (None, 1e10, 0, 1e-4)]
)
def test_statistics_of_hard_outputs(kernels, slope, deviation, mean, tolerance):
    """The convolution is the identity, so the statistics see exactly these values."""
    block = make_block((0, 1), 1, 1, relu=False)
    block.conv.weight_parts.data = torch.tensor([[[1.0, 0.0]]])
    real = deviation * torch.randn(6, 1, 9, 7)
    x = torch.complex(real, deviation * torch.randn_like(real) if slope is None else slope * real) + mean
    expected = copy.deepcopy(block).double()(x.cdouble())
    assert_close(block.to(kernels)(x.to(kernels)), expected, tolerance)


def test_nan_passes_the_inference_epilogue(kernels):
    block, x = make_block((0, 2), 3, 1).eval().to(kernels), noise(2, 2, 3, 3)
    x[1, 0, 2, 1] = torch.nan
    with torch.no_grad():
        spoilt = block(x.to(kernels)).isnan().cpu()
    assert torch.equal(spoilt, x[:, :1].isnan().expand_as(spoilt))


def test_second_derivatives(kernels):
    block = make_block((0, 2), 3, 2)
    oracle = copy.deepcopy(block).double()
    assert_same_second_derivatives(
        block.to(kernels),
        lambda *inputs: crelu(before_relu(oracle, *inputs)),
        [noise(3, 2, 4, 3), noise(3, 3, 3, 2)],
        kernels,
        NORM_TOLERANCE,
    )
