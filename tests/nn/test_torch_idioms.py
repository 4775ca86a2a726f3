"""What users do to an `nn.Conv2d` or `nn.BatchNorm2d` must have its usual effect on ours, or fail aloud."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import seaops
from tests.ops.helpers import assert_close, noise


@pytest.fixture
def twins():
    torch.manual_seed(0)
    native, ours = nn.Conv2d(3, 5, (3, 2), dtype=torch.complex64), seaops.ComplexConv2d(3, 5, (3, 2))
    ours.weight.data, ours.bias.data = native.weight, native.bias
    return ours, native, noise(2, 3, 6, 5)


def test_data_and_grad_of_the_complex_views_reach_the_parameters(twins):
    ours, native, x = twins
    assert ours.weight.grad is None
    for layer in ours, native:
        layer(x).abs().sum().backward()
    assert_close(ours(x), native(x), 1e-5)
    assert_close(ours.weight.grad, native.weight.grad, 1e-5)
    assert_close(ours.bias.grad, native.bias.grad, 1e-5)
    with pytest.raises(ValueError, match=r"shape \(5, 3, 3, 2\), got \(2,\)"):
        ours.weight.data = noise(2)


def test_a_penalty_on_the_view_reaches_the_parameter(twins):
    ours = twins[0]
    penalty = ours.weight.abs().square().sum()
    penalty.backward()
    assert type(penalty) is torch.Tensor
    assert_close(ours.weight_parts.grad, 2 * ours.weight_parts, 1e-6)


def test_hooks_and_assigned_gradients_reach_the_parameter(twins):
    ours, native, x = twins
    for layer in ours, native:
        layer.weight.register_hook(lambda grad: 1j * grad.flip(1))
        layer.weight.grad = 2 * native.weight.detach()
        layer(x).abs().sum().backward()
    assert_close(ours.weight.grad, native.weight.grad, 1e-5)
    ours.weight.grad = None
    assert ours.weight_parts.grad is None


def test_gradients_with_respect_to_the_views(twins):
    *layers, x = twins

    def gradients(layer):
        weight, bias, out = layer.weight, layer.bias, layer(x.requires_grad_()).abs().sum((1, 2, 3))
        loss = out.sum() + layer.weight.abs().sum()
        first = torch.autograd.grad(loss, [weight, x, bias], create_graph=True, allow_unused=True)
        second = torch.autograd.grad(first[0].abs().square().sum(), weight, retain_graph=True)
        batched = torch.autograd.grad(out, weight, torch.eye(2), retain_graph=True, is_grads_batched=True)
        loss.backward(inputs=[weight])
        assert bias.grad is None
        return *first, *second, *batched, weight.grad

    for ours, native in zip(*map(gradients, layers), strict=True):
        assert_close(ours, native, 1e-4)


def test_a_view_lets_other_kinds_of_tensor_have_their_turn(twins):
    class Tagged(torch.Tensor):
        pass

    ours, _, x = twins
    weight = ours.weight
    out = torch.conv2d(x.as_subclass(Tagged), weight, bias=ours.bias)
    assert type(out) is Tagged
    out.abs().sum().backward()
    assert ours.weight.grad.any()
    assert torch.equal(torch.fx.symbolic_trace(lambda gain: torch.mul(weight, gain))(2), 2 * weight)


def test_a_copy_of_a_view_is_a_leaf_of_its_own(twins):
    ours, native, _ = twins
    copied = copy.deepcopy(ours.weight)
    ours.weight.data.zero_()
    assert (type(copied), copied.is_leaf, copied.requires_grad) == (torch.Tensor, True, True)
    assert torch.equal(copied, native.weight)


def test_freezing_and_saving_a_view(twins):
    ours, native, _ = twins
    ours.weight.requires_grad_(False)
    ours.bias.requires_grad = False
    assert not any(parameter.requires_grad for parameter in ours.parameters())
    file = io.BytesIO()
    torch.save(ours.weight, file)
    assert torch.equal(torch.load(io.BytesIO(file.getvalue())), native.weight)


def test_replacing_a_view_names_the_parameter(twins):
    ours, native, _ = twins
    with pytest.raises(AttributeError, match="weight_parts"):
        ours.weight = native.weight


@pytest.mark.filterwarnings("ignore:Complex modules")
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_to_a_complex_dtype_sets_the_precision(dtype):
    block, x = seaops.ComplexConvBNReLU2d(3, 5, 3, bias=True), noise(2, 3, 6, 5)
    expected = block(x)
    out = block.to(dtype)(x.to(dtype))
    assert {parameter.dtype for parameter in block.parameters()} == {dtype.to_real()}
    assert_close(out, expected, 1e-4)


def test_parameters_at_odd_offsets_of_a_flat_vector():
    model, x = nn.Sequential(seaops.ComplexBatchNorm2d(3), seaops.ComplexConv2d(3, 5, 3)), noise(2, 3, 6, 5)
    expected = model(x)
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(model.parameters()), model.parameters())
    assert model[1].weight_parts.storage_offset() % 2
    assert torch.equal(model(x), expected)


def test_vmap_and_forward_mode(twins):
    ours, native, x = twins
    assert_close(torch.vmap(ours)(x), native(x), 1e-5)
    tangent = noise(*x.shape)
    assert_close(torch.func.jvp(ours, (x,), (tangent,))[1], native(tangent) - native.bias[:, None, None], 1e-5)


@pytest.mark.parametrize("gamma", [0, 1])
def test_focal_loss_leaves_out_ignored_targets(gamma):
    logits, loss = torch.randn(4, 3), seaops.FocalLoss(gamma)
    torch.testing.assert_close(loss(logits, torch.tensor([2, 0, -100, -100])), loss(logits[:2], torch.tensor([2, 0])))


@pytest.mark.parametrize("training", [True, False])
def test_a_block_follows_its_pruned_convolution(training):
    block, x, residual = seaops.ComplexConvBNReLU2d(3, 5, 1).train(training), noise(2, 3, 6, 5), noise(2, 5, 6, 5)
    plain = copy.deepcopy(block)
    prune.random_unstructured(block.conv, "weight_parts", 0.5)
    block.conv.weight_parts_orig.data.neg_()
    plain.conv.weight_parts.data.mul_(-block.conv.weight_parts_mask)
    assert_close(block(x, residual), plain(x, residual), 1e-5)
