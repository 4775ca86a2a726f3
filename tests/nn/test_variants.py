"""Each convolution, and the linear layer, against torch's complex layer whose state it loads."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import seaops
from tests.ops.helpers import CONV_TOLERANCE, LAYOUTS, assert_close, assert_same_second_derivatives, noise, precise

SIZES = {"1d": (9,), "2d": (6, 5), "3d": (5, 4, 6)}
KINDS = [f"{kind}{rank}" for kind in ("Conv", "ConvTranspose") for rank in SIZES]
CASES = [
    ("Conv1d", {"kernel_size": 3, "stride": 2, "padding": 2, "groups": 2}),
    ("Conv1d", {"kernel_size": 4, "padding": "same", "bias": False}),
    ("Conv1d", {"kernel_size": [3], "dilation": 2, "padding": 2, "padding_mode": "reflect"}),
    ("Conv3d", {"kernel_size": 3, "padding": 1}),
    (
        "Conv3d",
        {"kernel_size": (2, 3, 1), "stride": (2, 1, 3), "padding": (2, 0, 1), "dilation": (3, 1, 1), "groups": 2},
    ),
    ("Conv3d", {"kernel_size": (2, 1, 3), "padding": "same", "padding_mode": "circular", "bias": False}),
    ("Conv3d", {"kernel_size": (1, 2, 2), "padding": 1, "padding_mode": "replicate"}),
    ("ConvTranspose1d", {"kernel_size": 4, "stride": 3, "padding": 1, "output_padding": 2, "groups": 2}),
    ("ConvTranspose1d", {"kernel_size": 1, "stride": 2, "padding": 3, "bias": False}),
    ("ConvTranspose2d", {"kernel_size": 3, "padding": 1}),
    ("ConvTranspose2d", {"kernel_size": 2, "stride": 2, "groups": 2}),
    ("ConvTranspose2d", {"kernel_size": (3, 2), "stride": (2, 3), "padding": (1, 0), "output_padding": (1, 2)}),
    ("ConvTranspose2d", {"kernel_size": 2, "stride": (1, 2), "dilation": (3, 4), "output_padding": (2, 3)}),
    (
        "ConvTranspose3d",
        {"kernel_size": (2, 3, 1), "stride": 2, "padding": (0, 1, 0), "output_padding": 1, "groups": 2},
    ),
    ("ConvTranspose3d", {"kernel_size": 3, "padding": (2, 1, 0), "dilation": (3, 1, 2), "output_padding": (2, 0, 1)}),
    ("ConvTranspose3d", {"kernel_size": (4, 1, 2), "stride": (3, 1, 1), "padding": (1, 0, 0), "bias": False}),
]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def twins(kind, **options):
    """Ours, and torch's with the same state in complex128."""
    layer = getattr(seaops, f"Complex{kind}")(4, 6, **options)
    native = getattr(nn, kind)(4, 6, **options, dtype=torch.complex128)
    layer.load_state_dict(native.state_dict())
    return layer, native


def compare(layer, native, x):
    x, exact = x.requires_grad_(), precise(x).requires_grad_()
    out, expected = layer(x), native(exact)
    assert_close(out, expected, CONV_TOLERANCE)
    upstream = noise(*out.shape)
    out.backward(upstream.to(out))
    expected.backward(precise(upstream))
    assert_close(x.grad, exact.grad, CONV_TOLERANCE, "input gradient")
    for name, parameter in native.named_parameters():
        assert_close(getattr(layer, name).grad, parameter.grad, CONV_TOLERANCE, f"{name} gradient")


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("kind", "options"), CASES)
def test_settings(kernels, kind, options):
    layer, native = twins(kind, **options)
    compare(layer.to(kernels), native, noise(2, 4, *SIZES[kind[-2:]]).to(kernels))


@pytest.mark.parametrize("form", [*LAYOUTS, "unbatched", "complex128", "empty"])
@pytest.mark.parametrize("kind", [*KINDS, "Linear"])
def test_inputs(kind, form):
    layer, native = twins(kind) if kind == "Linear" else twins(kind, kernel_size=2, stride=2, padding=1)
    x = noise(2, 3, 4) if kind == "Linear" else noise(2, 4, *SIZES[kind[-2:]])
    if form == "empty":
        out = layer(x[:0])
        out.real.sum().backward()
        assert out.shape == native(precise(x[:0])).shape
        assert not layer.weight.grad.any()
    elif form == "complex128":
        compare(layer.double(), native, precise(x))
    else:
        compare(layer, native, x[0] if form == "unbatched" else LAYOUTS[form](x))


@pytest.mark.parametrize("layout", ["channels_first", "strided", "conjugated"])
@pytest.mark.parametrize("rows", [(3, 25), (2,)], ids=["enough for the kernel", "few"])
def test_large_linear_layer(rows, layout):
    layer, native = seaops.ComplexLinear(300, 220), nn.Linear(300, 220, dtype=torch.complex128)
    layer.load_state_dict(native.state_dict())
    compare(layer, native, LAYOUTS[layout](noise(*rows, 300)))


def test_the_input_of_a_frozen_linear_layer_on_few_rows_may_change_in_place():
    weight, x = noise(256, 256), noise(2, 256).requires_grad_()

    def gradient(linear):
        hidden = x.clone()
        hidden += linear(hidden, weight)
        return torch.autograd.grad(hidden.abs().sum(), x)[0]

    assert_close(gradient(seaops.functional.complex_linear), gradient(F.linear), CONV_TOLERANCE)


def test_second_derivatives_of_a_large_linear_layer_on_few_rows():
    tensors = [noise(2, 300), 0.05 * noise(220, 300), noise(220)]
    assert_same_second_derivatives(seaops.functional.complex_linear, F.linear, tensors, "cpu", 1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_zero_input_gives_the_bias(kind):
    layer = twins(kind, kernel_size=3)[0]
    out = layer(0 * noise(2, 4, *SIZES[kind[-2:]])).movedim(1, -1)
    assert_close(out, layer.bias.expand_as(out), 1e-6)


@pytest.mark.parametrize("rank", SIZES)
@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_functions_and_their_second_derivatives(name, rank):
    ours, native = getattr(seaops.functional, f"complex_{name}{rank}"), getattr(F, f"{name}{rank}")
    tensors = [noise(2, 2, *SIZES[rank]), 0.3 * noise(2, 2, *[2] * int(rank[0])), noise(2)]
    assert_close(ours(*tensors, 2, 1), native(*tensors, 2, 1), CONV_TOLERANCE)
    assert_same_second_derivatives(lambda *t: ours(*t, 2, 1), lambda *t: native(*t, 2, 1), tensors, "cpu", 1e-4)


@pytest.mark.parametrize("size", [(12, 9), (2, 6, 11, 10)])
def test_output_size(size):
    (layer, native), x = twins("ConvTranspose2d", kernel_size=3, stride=2, padding=1), noise(2, 4, 6, 5)
    assert_close(layer(x, output_size=size), native(precise(x), output_size=size), CONV_TOLERANCE)
    with pytest.raises(ValueError, match=r"output_size from \[11, 9\].*got \[13, 9\]"):
        layer(x, output_size=(13, 9))


@pytest.mark.parametrize(
    ("kind", "options", "shape", "message"),
    [
        ("Conv1d", {}, (2, 3, 9), r"complex_conv1d: expected 4 input channels.*\(2, 3, 9\)"),
        ("Conv1d", {}, (2, 4, 9, 9), "complex_conv1d: .*2 or 3 dimensions"),
        ("Conv3d", {}, (2, 4, 2, 5, 5), r"complex_conv3d: .*holds the kernel \(3, 3, 3\).*got \(2, 5, 5\)"),
        ("Conv3d", {"stride": (0, 1, 1)}, (2, 4, 5, 5, 5), r"complex_conv3d: expected stride.*got \(0, 1, 1\)"),
        ("ConvTranspose2d", {}, (2, 6, 5, 5), "complex_conv_transpose2d: expected 4 input channels, got 6"),
        ("ConvTranspose2d", {"output_padding": 1}, (2, 4, 5, 5), "output_padding from 0 to below the stride"),
        ("ConvTranspose1d", {"padding": 3}, (2, 4, 2), "padding that leaves an output"),
        ("ConvTranspose1d", {"padding": "same"}, (2, 4, 5), "padding as integers"),
        ("ConvTranspose1d", {"padding_mode": "reflect"}, (2, 4, 5), "got 'reflect'"),
    ],
)
def test_bad_arguments(kind, options, shape, message):
    with pytest.raises(ValueError, match=message):
        getattr(seaops, f"Complex{kind}")(4, 6, 3, **options)(noise(*shape))
