import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.utils._python_dispatch import TorchDispatchMode

from seaops import ComplexConv2d, ComplexConvBNReLU2d, models
from seaops.models.cacnn import AttentionBlock, ChannelAttention, Pool
from seaops.models.chain import Chain
from seaops.models.real_block import RealBlock
from tests.ops.helpers import assert_close, noise, threads

pytestmark = pytest.mark.usefixtures("several_threads")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def trained(module):
    """In eval mode, with norms that are far from the identity."""
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.running_mean.normal_(0, 0.3), norm.running_var.uniform_(0.5, 2)
            norm.weight.data.normal_(), norm.bias.data.normal_(0, 0.3)
    return module.eval()


@torch.no_grad()
def check(module, device, *inputs):
    expected = copy.deepcopy(module).double()(*(x.double() for x in inputs))
    assert_close(module.to(device)(*(x.to(device) for x in inputs)).cpu(), expected, 1e-5)


@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "stride", "relu"),
    [
        ((3, 3, 1, 333), 16, (1, 45), (1, 1), True),
        ((2, 33, 1, 127), 70, (1, 3), (1, 1), False),
        ((2, 18, 1, 700), 21, (1, 96), (1, 1), False),
        ((1, 1, 1, 256), 1, (1, 32), (1, 1), False),
        ((2, 3, 1, 200), 16, (1, 45), (1, 1), True),
        ((2, 20, 1, 101), 9, (1, 5), (1, 1), True),
        ((2, 7, 1, 80), 33, (1, 2), (1, 1), False),
        ((1, 1, 1, 64), 1, (1, 8), (1, 1), False),
        ((2, 5, 1, 3), 17, (1, 9), (1, 4), True),
        ((3, 3, 9, 14), 37, (3, 3), (2, 1), True),
        ((2, 18, 5, 1), 4, (1, 1), (1, 2), False),
    ],
)
def test_block_is_torchs_in_double(kernels, shape, outputs, kernel, stride, relu):
    block, x = trained(RealBlock(shape[1], outputs, kernel, stride, relu)), torch.randn(shape)
    for layout in x, x.contiguous(memory_format=torch.channels_last), x.repeat(1, 1, 1, 2)[..., ::2]:
        check(block.cpu(), kernels, layout)


@pytest.mark.parametrize(
    ("channels", "length", "pool"), [(3, 1000, 1), (5, 33, 1), (16, 30, 4), (37, 1, 4), (70, 17, 2)]
)
def test_attention_is_torchs_in_double(kernels, channels, length, pool):
    x = torch.randn(3, channels, 1, length)
    for layer in ChannelAttention(channels, pool=pool), Pool(pool):
        check(layer, kernels, x - 4)
    check(trained(AttentionBlock(channels, 6, channels, 3, 1, pool)), kernels, x)


@pytest.mark.parametrize("count", [1, 3])
def test_chains_are_torchs_in_double(kernels, count):
    """Every kind of shortcut, and one that has to outlast another."""
    outer = AttentionBlock(18, 4, 20, 3, 2)
    outer.body.insert(0, AttentionBlock(18, 5, 18, 3, 1))
    chain = Chain(AttentionBlock(3, 7, 18, 5, 1, pool=2), outer, AttentionBlock(20, 40, 20, 5, 4))
    with threads(count):
        check(trained(chain), kernels, torch.randn(4, 3, 1, 203))


@pytest.mark.parametrize(
    "module",
    [RealBlock(4, 4, (1, 3)), RealBlock(4, 4, (3, 3)), ChannelAttention(4, pool=2), ChannelAttention(4), Pool(3)],
)
@torch.no_grad()
def test_nan_shows_and_stays_in_its_series(kernels, module):
    x = torch.randn(3, 4, 1, 64)
    x[0, 1, 0, 62] = torch.nan
    spoilt = module.eval().to(kernels)(x.to(kernels)).isnan().flatten(1).any(1)
    assert spoilt.tolist() == [True, False, False]


@pytest.mark.parametrize("name", ["ssa_bandnet", "ssa_cacnn"])
def test_networks_score_alike_on_the_kernels_and_with_gradients(name):
    class Calls(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            called.add(op.__name__.partition(".")[0])
            return op(*args, **kwargs or {})

    model, frames, called = trained(models.create(name, num_classes=3)), torch.randn(2, 4096), set()
    with torch.no_grad(), Calls():
        features = model.features(frames)
    assert "real_chain" in called
    assert "convolution" not in called
    differentiable = model.features(frames)
    assert differentiable.requires_grad
    assert_close(features, differentiable, 1e-5)


def stale_pruning(layer):
    prune.random_unstructured(layer, "weight", 0.5)
    layer.weight_orig.data.neg_()


class Negated(RealBlock):
    def separately(self, x):
        return -super().separately(x)


CHANGES = {
    "pruned convolution": lambda block, _: stale_pruning(block.conv),
    "hook": lambda block, _: block.norm.register_forward_hook(lambda _layer, _inputs, out: -out),
    "bias": lambda block, _: setattr(block.conv, "bias", nn.Parameter(torch.ones(4))),
    "padding mode": lambda block, _: setattr(block.conv, "padding_mode", "replicate"),
    "dilation": lambda block, _: setattr(
        block, "conv", nn.Conv2d(4, 4, (1, 3), padding=(0, 2), dilation=2, bias=False)
    ),
    "group norm": lambda block, _: setattr(block, "norm", nn.GroupNorm(2, 4)),
    "batch statistics": lambda block, _: setattr(block, "norm", nn.BatchNorm2d(4, track_running_stats=False)),
    "pruned gate": lambda _, attention: stale_pruning(attention.gate[0]),
    "hook on the block": lambda block, _: block.register_forward_hook(lambda _layer, _inputs, out: -out),
    "hook on attention": lambda _, attention: attention.register_forward_pre_hook(lambda _, x: (-x[0], *x[1:])),
    "subclass": lambda block, _: setattr(block, "__class__", Negated),
    "replaced method": lambda block, _: setattr(block, "separately", torch.neg),
    "one number for both axes": lambda block, _: setattr(block.conv, "stride", 1),
    "activation": lambda _, attention: attention.gate.__setitem__(1, nn.GELU()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_layer_holds_without_gradients_too(change):
    model, x = Chain(AttentionBlock(4, 4, 4, 3, 1), Pool(2)), torch.randn(2, 4, 1, 20)
    CHANGES[change](model[0].body[0], model[0].attention)
    with torch.no_grad():
        found = model.eval()(x)
    assert_close(found, model(x), 1e-5)


def test_hooks_for_all_modules_see_the_fused_layers():
    seen = set()
    with torch.no_grad(), nn.modules.module.register_module_forward_hook(lambda layer, *_: seen.add(type(layer))):
        Chain(RealBlock(4, 4, (1, 3))).eval()(torch.randn(2, 4, 1, 20))
        ComplexConvBNReLU2d(4, 4, 1).eval()(noise(2, 4, 3, 3))
    assert {RealBlock, nn.Conv2d, ComplexConv2d} <= seen


@torch.no_grad()
def test_attention_blocks_compile_as_one_graph():
    model, x = trained(Chain(AttentionBlock(3, 4, 5, 3, 2))), torch.randn(2, 3, 1, 20)
    assert_close(torch.compile(model, backend="eager", fullgraph=True)(x), model(x), 1e-5)


@pytest.mark.parametrize("name", ["ssa_bandnet", "ssa_cacnn"])
def test_networks_run_under_vmap(name):
    model, frames = models.create(name, num_classes=3, width=2).eval(), torch.randn(3, 256)
    assert_close(torch.vmap(model)(frames[:, None])[:, 0], model(frames), 1e-4)
