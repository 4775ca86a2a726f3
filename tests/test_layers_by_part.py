"""CReLU, pooling, dropout and focal loss against real PyTorch on each part."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import seaops
from seaops.nn.parts import map_parts

PAIRS = [
    (seaops.CReLU(), nn.ReLU()),
    (seaops.ComplexMaxPool2d(3, 2, 1), nn.MaxPool2d(3, 2, 1)),
    (seaops.ComplexMaxPool2d(2, dilation=2, ceil_mode=True), nn.MaxPool2d(2, dilation=2, ceil_mode=True)),
    (seaops.ComplexAvgPool2d(3, 2, 1, count_include_pad=False), nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
    (seaops.ComplexAdaptiveAvgPool2d((2, None)), nn.AdaptiveAvgPool2d((2, None))),
    (seaops.ComplexAdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d(1)),
]
LAYOUTS = {
    "contiguous": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "conjugated": lambda x: x.conj(),
    "strided": lambda x: x[:, ::2, 1:].transpose(2, 3),
    "one_channel": lambda x: x[:, :1],
    "unbatched": lambda x: x[0],
    "empty": lambda x: x[:0],
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("layer", "real_layer"), PAIRS)
def test_layer_acts_on_each_part(layer, real_layer, layout):
    leaf = torch.randn(2, 5, 9, 8, dtype=torch.complex128, requires_grad=True)
    x = LAYOUTS[layout](leaf)
    result, expected = layer(x), torch.complex(real_layer(x.real), real_layer(x.imag))
    torch.testing.assert_close(result, expected)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(result, leaf, upstream, retain_graph=True),
        torch.autograd.grad(expected, leaf, upstream),
    )


@pytest.mark.parametrize("layer", [pair[0] for pair in PAIRS] + [seaops.ComplexDropout()])
def test_channels_last_is_kept_and_real_input_refused(layer):
    x = torch.randn(2, 5, 9, 8, dtype=torch.complex64).contiguous(memory_format=torch.channels_last)
    assert layer(x).is_contiguous(memory_format=torch.channels_last)
    with pytest.raises(TypeError, match=r"expected a complex input, got torch\.float32"):
        layer(x.real)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "function", "arguments"),
    [
        ("MaxPool", "max_pool", (3, 2, 1)),
        ("AvgPool", "avg_pool", (3, 2, 1)),
        ("AdaptiveAvgPool", "adaptive_avg_pool", (2,)),
    ],
)
def test_pools_of_every_rank(kind, function, arguments, dims, batch):
    x, real = (
        torch.randn(*batch, 3, *(5, 4, 6)[:dims], dtype=torch.complex64),
        getattr(nn, f"{kind}{dims}d")(*arguments),
    )
    expected = torch.complex(real(x.real), real(x.imag))
    torch.testing.assert_close(getattr(seaops, f"Complex{kind}{dims}d")(*arguments)(x), expected)
    torch.testing.assert_close(getattr(seaops.functional, f"complex_{function}{dims}d")(x, *arguments), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_max_pool_by_modulus_picks_whole_values(layout):
    leaf = torch.randn(2, 5, 9, 8, dtype=torch.complex128, requires_grad=True)
    x = LAYOUTS[layout](leaf)
    windows = x.unfold(-2, 3, 2).unfold(-2, 3, 2).flatten(-2)
    expected = windows.gather(-1, windows.abs().argmax(-1, keepdim=True))[..., 0]
    result, indices = seaops.ComplexMaxPool2d(3, 2, return_indices=True, by="modulus")(x)
    torch.testing.assert_close(result, expected)
    assert torch.equal(indices, F.max_pool2d(x.abs(), 3, 2, return_indices=True)[1])
    torch.testing.assert_close(
        *(torch.autograd.grad(y.imag.sum(), leaf, retain_graph=True) for y in (result, expected))
    )


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_mean_of_a_whole_map_keeps_its_parts_apart(dims):
    x = torch.randn(2, 3, *(5, 4, 6)[:dims], dtype=torch.complex64)
    x.real.view(2, 3, -1)[0, 1, 2] = torch.inf
    real = getattr(nn, f"AdaptiveAvgPool{dims}d")(1)
    result = getattr(seaops, f"ComplexAdaptiveAvgPool{dims}d")((1,) * dims)(x)
    torch.testing.assert_close((result.real, result.imag), (real(x.real), real(x.imag)))


@pytest.mark.filterwarnings("ignore:ComplexHalf support")
def test_mean_of_a_whole_map_in_half_precision():
    x = torch.view_as_complex(torch.full((1, 2, 16, 16, 2), 512, dtype=torch.float16))
    assert torch.view_as_real(seaops.ComplexAdaptiveAvgPool2d(1)(x)).flatten().tolist() == [512] * 4


def test_max_pool_options():
    x = torch.tensor([[3 + 0j, -4j, 1 + 1j, 0]])
    assert seaops.functional.complex_max_pool1d(x, 2, by="modulus").tolist() == [[-4j, 1 + 1j]]
    assert seaops.ComplexMaxPool3d((1, 1, 2), by="modulus")(x[None, None]).flatten().tolist() == [-4j, 1 + 1j]
    with pytest.raises(ValueError, match="got 'abs'"):
        seaops.ComplexMaxPool1d(2, by="abs")(x)
    with pytest.raises(ValueError, match="by='modulus' with return_indices"):
        seaops.ComplexMaxPool1d(2, return_indices=True)(x)


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_channel_dropout_drops_whole_channels(dims):
    result = getattr(seaops, f"ComplexDropout{dims}d")(0.5)(torch.full((20, 30, *[2] * dims), 1 + 2j)).flatten(2)
    assert torch.equal(result, result[..., :1].expand_as(result))
    assert set(result.flatten().tolist()) == {0, 2 + 4j}
    assert result.abs().amax((0, 2)).all()
    assert result.abs().amax((1, 2)).all()


def test_parts_of_a_channels_last_map_are_not_copied():
    x = torch.randn(2, 5, 9, 8, dtype=torch.complex64).contiguous(memory_format=torch.channels_last)
    assert map_parts("identity", lambda parts: parts, x).data_ptr() == x.data_ptr()


def test_dropout_keeps_the_mean_and_the_phase():
    x = torch.full((20000,), 1 + 2j)
    layer = seaops.ComplexDropout(0.5)
    result = layer(x)
    assert set(result.tolist()) == {0, 2 + 4j}
    assert abs(result.mean() - (1 + 2j)) < 0.06
    assert torch.equal(layer.eval()(x), x)


@pytest.mark.parametrize("gamma", [0, 0.5, 1, 2])
@pytest.mark.parametrize(("reduction", "reduce"), [("mean", torch.mean), ("sum", torch.sum), ("none", abs)])
def test_focal_loss_follows_its_formula(gamma, reduction, reduce):
    logits, targets = torch.randn(7, 4, dtype=torch.float64), torch.randint(4, (7,))
    p = F.softmax(logits, 1)[range(7), targets]
    expected = reduce(-((1 - p) ** gamma) * p.log())
    torch.testing.assert_close(seaops.FocalLoss(gamma, reduction)(logits, targets), expected)


@pytest.mark.parametrize("gamma", [0.1, 0.5, 1, 3])
def test_focal_loss_has_finite_gradients_when_certain(gamma):
    logits = torch.tensor([[200.0, 0.0], [0.0, 200.0]], requires_grad=True)
    seaops.functional.focal_loss(logits, torch.tensor([0, 0]), gamma, "sum").backward()
    torch.testing.assert_close(logits.grad, torch.tensor([[0.0, 0.0], [-1.0, 1.0]]))
