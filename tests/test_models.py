import copy

import pytest
import torch
import torch.nn.functional as F

from seaops import models
from seaops.models.bandnet import Triangles
from seaops.models.cacnn import ChannelAttention, StemConv
from seaops.models.kit import COMPLEX
from seaops.models.lagnet import LAG, lag_products
from seaops.models.resnet import Stage, pyramid_pool

pytestmark = pytest.mark.usefixtures("several_threads")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def output_shapes(model, modules, x):
    shapes = []
    for module in modules:
        module.register_forward_hook(lambda _module, _inputs, output: shapes.append(tuple(output.shape[1:])))
    with torch.no_grad():
        model.eval()(x)
    return shapes


def test_improved_resnet_has_the_shapes_of_table_1():
    model = models.create("cv_im_resnet50", num_classes=4)
    modules = [model.stem, model.stages[0].blocks[0].reduce, *model.stages, model.head]
    assert output_shapes(model, modules, torch.randn(1, 1, 96, 64, dtype=torch.complex64)) == [
        (64, 48, 32),
        (64, 24, 16),
        (256, 24, 16),
        (512, 12, 8),
        (1024, 6, 4),
        (2048, 3, 2),
        (4, 1, 1),
    ]
    assert [len(stage.blocks) for stage in model.stages] == [3, 4, 6, 3]


def test_cacnn_has_the_shapes_and_size_of_its_paper():
    model = models.create("ssa_cacnn", num_classes=5)
    modules = [*model.body, model.body[3].body]
    shapes = [(time, channels) for channels, _, time in output_shapes(model, modules, torch.randn(1, 4096))]
    assert list(dict.fromkeys(shapes)) == [
        (4096, 3),
        (4096, 16),
        (1024, 16),
        (1024, 32),
        (256, 32),
        (64, 128),
        (32, 128),
        (16, 128),
    ]
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(258_680, rel=0.05)


@pytest.mark.parametrize("name", models.names())
def test_logits_are_real_and_every_parameter_gets_a_gradient(name):
    model = models.create(name, num_classes=3, width=2)
    x = torch.randn(4, 700) if name.startswith("ssa_") else torch.randn(4, 1, 45, 34, dtype=torch.complex64)
    logits = model(x)
    assert (logits.shape, logits.dtype) == ((4, 3), torch.float32)
    F.cross_entropy(logits, torch.tensor([0, 1, 2, 0])).backward()
    assert all(not p.is_complex() and p.grad.isfinite().all() for p in model.parameters())
    torch.testing.assert_close(copy.deepcopy(model)(x), logits)


@pytest.mark.parametrize("rank", [0, 1, 10])
def test_cacnn_takes_the_plain_frame_or_up_to_ten_components(rank):
    model, x = models.create("ssa_cacnn", num_classes=3, width=2, rank=rank), torch.randn(2, 200)
    assert model(x).shape == (2, 3)
    assert model.ssa(x).shape == (2, max(rank, 1), 200)
    if rank != 1:
        torch.testing.assert_close(model.ssa(x).sum(1), x, atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [(48, 32), (7, 10), (2, 3), (4, 5), (1, 6)])
def test_pyramid_pool_is_the_sum_of_four_max_pools(size):
    x = torch.randn(2, 4, *size, dtype=torch.float64, requires_grad=True)
    result, expected = pyramid_pool(x), sum(F.max_pool2d(x, k, 2, k // 2) for k in (1, 3, 5, 7))
    torch.testing.assert_close(result, expected)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(torch.autograd.grad(result, x, upstream), torch.autograd.grad(expected, x, upstream))


def test_fused_stage_sums_the_projection_and_every_block():
    stage = Stage(COMPLEX, in_channels=3, channels=2, blocks=3, stride=2, fuse=True)
    branches = []
    for module in stage.projection, *stage.blocks:
        module.register_forward_hook(lambda _module, _inputs, output: branches.append(output.clone()))
    result = stage(torch.randn(4, 3, 6, 6, dtype=torch.complex64))
    assert len(branches) == 4
    torch.testing.assert_close(result, sum(branches))


def test_attention_that_pools_equals_attention_then_pooling():
    attention, x = ChannelAttention(6, pool=4), torch.randn(2, 6, 1, 30)
    result = attention(x)
    attention.pool = 1
    torch.testing.assert_close(result, F.max_pool2d(attention(x), (1, 4), ceil_mode=True))


def test_bands_in_blocks_are_the_whole_product():
    triangles, power = Triangles(), torch.rand(2, 3, 480)
    torch.testing.assert_close(triangles(power), power @ triangles.weights)
    torch.testing.assert_close(triangles(torch.ones(480)), torch.ones(96))


def test_the_light_networks_are_light():
    with torch.device("meta"):
        paper = models.create("cv_im_resnet50", num_classes=4)
    light = (models.create(name, num_classes=4) for name in ("cv_lagnet", "ssa_bandnet"))
    radar, sonar, paper = (sum(p.numel() for p in model.parameters()) for model in (*light, paper))
    assert radar < paper / 10
    assert sonar < 500_000


@pytest.mark.parametrize("size", [(96, 64), (8, 4)])
def test_lagnet_ignores_the_absolute_phase_but_not_its_changes(size):
    model, x = models.create("cv_lagnet", num_classes=3, width=2), torch.randn(6, 1, *size, dtype=torch.complex64)
    features = model.features(x)
    torch.testing.assert_close(
        model.features(x * torch.randn(6, 1, 1, 1, dtype=x.dtype).sgn()), features, atol=1e-3, rtol=0
    )
    assert (model.features(x * torch.randn_like(x).sgn()) - features).abs().max() > 0.1


def test_lagnet_sees_a_line_in_any_bin_of_a_wide_window():
    model, lines = models.create("cv_lagnet", num_classes=3, width=1).eval(), torch.eye(384)[:8, None, :, None]
    peaks = model.features(lines.expand(-1, -1, -1, 8).cfloat())[:, -96:].amax(1)
    torch.testing.assert_close(peaks, torch.full((8,), 0.25), atol=1e-3, rtol=0)


def test_lag_products_hold_the_chirp_and_the_delay():
    bins, steps = torch.arange(5.0)[:, None], torch.arange(12.0)
    z = torch.polar(torch.tensor(2.0), 1 + 0.3 * bins + 0.7 * steps + 0.02 * steps**2)[None]
    magnitude, _, *parts = lag_products(z.real, z.imag)[0, :, :-1, LAG:-LAG]
    found = magnitude, torch.atan2(parts[1], parts[0]), torch.atan2(parts[3], parts[2])
    for values, expected in zip(found, (2, 0.04 * LAG**2, 0.3), strict=True):
        torch.testing.assert_close(values, torch.full_like(values, expected))


@pytest.mark.parametrize(("length", "rank"), [(128, 3), (1001, 0), (9000, 10)])
def test_bandnet_ignores_the_level_and_hears_what_ssa_discards(length, rank):
    model = models.create("ssa_bandnet", num_classes=3, width=2, rank=rank)
    time = torch.arange(length)
    x = torch.sin(0.05 * time) + torch.sin(0.6 * time) + 0.01 * torch.randn(4, length)
    features = model.eval().features(x)
    torch.testing.assert_close(model.features(x * 1000), features, atol=1e-2, rtol=0)
    assert (model.features(x + 0.03 * torch.sin(2.8 * time)) - features).abs().max() > 0.5


@pytest.mark.parametrize("name", ["cv_lagnet", "ssa_bandnet"])
def test_the_light_networks_need_no_value_on_the_host(name):
    """Tensors without values pass only through a network that a CUDA graph could hold."""
    model = models.create(name, num_classes=3, width=2).to("meta")
    x = torch.empty(4, 700) if name == "ssa_bandnet" else torch.empty(4, 1, 45, 34, dtype=torch.complex64)
    model(x.to("meta")).sum().backward()
    assert all(p.grad.shape == p.shape for p in model.parameters())


@pytest.mark.parametrize(("kernel", "length"), [(45, 64), (45, 8), (9, 32), (45, 30)])
def test_folded_stem_is_the_plain_convolution(kernel, length):
    stem = StemConv(3, 5, (1, kernel), padding=(0, kernel // 2), bias=False).double()
    x = torch.randn(2, 3, 1, length, dtype=torch.float64, requires_grad=True)
    upstream = torch.randn(2, 5, 1, length, dtype=torch.float64)
    outputs = stem(x), F.conv2d(x, stem.weight, padding=(0, kernel // 2))
    torch.testing.assert_close(*((out, *torch.autograd.grad(out, (x, stem.weight), upstream)) for out in outputs))


def test_unknown_name_lists_the_models():
    with pytest.raises(ValueError, match="cv_im_resnet50, cv_resnet50, ssa_cacnn"):
        models.create("resnet", num_classes=2)


@pytest.mark.parametrize("name", ["cv_lagnet", "ssa_bandnet", "ssa_cacnn"])
def test_an_empty_batch_gives_no_logits(name):
    x = torch.empty(0, 1, 32, 16, dtype=torch.complex64) if name == "cv_lagnet" else torch.empty(0, 700)
    assert models.create(name, num_classes=3, width=2).eval()(x).shape == (0, 3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sonar_networks_in_half_precision(dtype):
    torch.manual_seed(0)
    network, frames = models.create("ssa_cacnn", num_classes=3, width=2).eval(), torch.randn(2, 700)
    expected = network(frames).to(dtype)
    torch.testing.assert_close(network.to(dtype)(frames.to(dtype)), expected, rtol=0, atol=4 * torch.finfo(dtype).eps)
    with pytest.raises(TypeError, match=f"ssa_bandnet: .*float32.*{dtype}"):
        models.create("ssa_bandnet", num_classes=3, width=2).to(dtype)(frames.to(dtype))
