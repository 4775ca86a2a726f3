"""PyTorch's tools on a network that has every kind of layer."""

import copy
import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import seaops
from tests.ops.helpers import assert_close, noise, threads
from tests.ops.test_argument_errors import RAW_CONV_OPS, RAW_NORM_OPS, raw_arguments


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = seaops.ComplexConv2d(2, 3, 3, padding=1)
        self.block = seaops.ComplexConvBNReLU2d(3, 3, 3, padding=1)
        self.maps = nn.Sequential(
            seaops.ComplexMaxPool2d(2),
            seaops.ComplexConvTranspose2d(3, 2, 2, stride=2),
            seaops.Cardioid(),
            seaops.ComplexAvgPool2d(3, 1, 1),
            nn.Unflatten(1, (1, 2)),
            seaops.ComplexConv3d(1, 2, 2),
            nn.Flatten(2),
            seaops.ComplexConv1d(2, 3, 2, bias=False),
            seaops.ComplexBatchNorm1d(3, symmetric=False),
            seaops.ModReLU(3, -0.1),
            seaops.ComplexMaxPool1d(2, by="modulus"),
            seaops.ComplexAdaptiveAvgPool1d(2),
            nn.Flatten(),
            seaops.ComplexLinear(6, 2),
        )

    def forward(self, x):
        x = seaops.functional.crelu(self.stem(x))
        return self.maps(self.block(x, x))


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Network()


@pytest.fixture
def x(model):
    return noise(5, 2, 4, 6)


def loss_of(out):
    return (out - 1).abs().square().mean()


def gradient_of(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def assert_same_step(model, x, wrap, tolerance=1e-5):
    """A training step through `wrap(model)` gives the plain one's output and gradients. Returns both models."""
    plain = copy.deepcopy(model)
    out, expected = wrap(model)(x), plain(x)
    loss_of(out).backward()
    loss_of(expected).backward()
    assert_close(out, expected, tolerance)
    assert_close(gradient_of(model), gradient_of(plain), tolerance)
    return model, plain


@pytest.mark.parametrize("op", RAW_CONV_OPS + RAW_NORM_OPS)
def test_opcheck(op):
    """The ops have no derivatives of their own: the autograd functions around them do."""
    torch.manual_seed(0)
    torch.library.opcheck(getattr(torch.ops.seaops, op).default, raw_arguments(op, "cpu"))


def test_gradcheck_and_double_backward(model, x):
    model, x = model.double(), x.cdouble().requires_grad_()
    names = [name for name, _ in model.named_parameters()]

    def function(x, *parameters):
        return torch.func.functional_call(model, dict(zip(names, parameters, strict=True)), x)

    assert torch.autograd.gradcheck(function, (x, *model.parameters()), fast_mode=True)
    assert torch.autograd.gradgradcheck(function, (x, *model.parameters()), fast_mode=True)


def test_kernels_have_the_derivatives_of_the_checked_reference(model, x):
    exact = copy.deepcopy(model).double()
    for network, batch in ((model, x), (exact, x.cdouble())):
        (slope,) = torch.autograd.grad(loss_of(network(batch.requires_grad_())), batch, create_graph=True)
        (loss_of(network(batch)) + slope.abs().square().sum()).backward()
        batch.requires_grad_(False)
    assert_close(gradient_of(model), gradient_of(exact), 1e-4)


def test_compile_into_one_graph(model, x):
    compiled, plain = assert_same_step(model, x, lambda m: torch.compile(m, fullgraph=True, backend="aot_eager"))
    torch.testing.assert_close(compiled.state_dict(), plain.state_dict())


@pytest.mark.filterwarnings("ignore:Torchinductor does not support code generation for complex")
def test_compile_with_inductor(x):
    block = nn.Sequential(seaops.ComplexConvBNReLU2d(2, 3, 3), seaops.ComplexAvgPool2d(3, 2, 1, ceil_mode=True))
    options = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False}  # each saves seconds of g++
    compiled, plain = assert_same_step(block, x, lambda m: torch.compile(m, fullgraph=True, options=options))
    torch.testing.assert_close(compiled.state_dict(), plain.state_dict())


@pytest.mark.parametrize("training", [False, True])
def test_export_with_any_batch_size_and_gradients(model, x, training):
    model(x)
    plain, file = copy.deepcopy(model.train(training)), io.BytesIO()
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]), file)
    exported = torch.export.load(io.BytesIO(file.getvalue())).module()
    out, expected = exported(x[:3]), plain(x[:3])
    (loss_of(out) + loss_of(expected)).backward()
    assert_close(out, expected, 1e-5)
    torch.testing.assert_close(dict(exported.state_dict()), dict(plain.state_dict()))
    torch.testing.assert_close(*({name: p.grad for name, p in m.named_parameters()} for m in (exported, plain)))


def test_autocast_and_grad_scaler(model, x):
    plain, scaler = copy.deepcopy(model), torch.amp.GradScaler("cpu")
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    with torch.autocast("cpu", torch.bfloat16):
        out = model(x)
    scaler.scale(loss_of(out)).backward()
    scaler.unscale_(optimiser)
    loss_of(plain(x)).backward()
    assert out.dtype == torch.complex64
    assert_close(gradient_of(model), gradient_of(plain), 1e-5)  # on the CPU, autocast costs no precision

    scaler.update()
    scaler.scale(loss_of(model(x)) * torch.inf).backward()
    scaler.step(optimiser)
    torch.testing.assert_close(list(model.parameters()), list(plain.parameters()), rtol=0, atol=0)


def test_fused_adam_and_clipping(model, x):
    optimiser, start = torch.optim.Adam(model.parameters(), 0.02, fused=True), loss_of(model(x))
    for _ in range(30):
        optimiser.zero_grad()
        loss_of(model(x)).backward()
        nn.utils.clip_grad_value_(model.parameters(), 0.05)
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        assert gradient_of(model).norm() <= 0.1 + 1e-6
        optimiser.step()
    assert loss_of(model(x)) < start / 10


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(model, x, reentrant):
    assert_same_step(model, x.requires_grad_(), lambda m: lambda x: checkpoint(m, x, use_reentrant=reentrant))


@pytest.mark.parametrize("training", [True, False])
def test_func_grad(model, x, training):
    def loss(parameters, buffers):
        return loss_of(torch.func.functional_call(model, (parameters, buffers), x))

    buffers = {name: buffer.clone() for name, buffer in model.train(training).named_buffers()}
    gradients = torch.func.grad(loss)(dict(model.named_parameters()), buffers)
    loss_of(model(x)).backward()
    assert_close(torch.cat([gradient.flatten() for gradient in gradients.values()]), gradient_of(model), 1e-4)
    torch.testing.assert_close(buffers, dict(model.named_buffers()))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_gives_gradients_for_each_sample(model, x):
    def loss(parameters, sample):
        return loss_of(torch.func.functional_call(model, parameters, sample[None]))

    gradients = torch.vmap(torch.func.grad(loss), (None, 0))(dict(model.eval().named_parameters()), x)
    loss_of(model(x[2:3])).backward()
    assert_close(torch.cat([gradient[2].flatten() for gradient in gradients.values()]), gradient_of(model), 1e-4)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_over_an_ensemble(model, x):
    members = [model, Network()]
    state = torch.func.stack_module_state(members)
    outputs = torch.vmap(lambda *state: torch.func.functional_call(model, state, x))(*state)
    assert_close(outputs, torch.stack([member(x) for member in members]), 1e-4)


def test_jacobian(model, x):
    def function(network, parts):
        return torch.view_as_real(network(torch.view_as_complex(parts)))

    parts = torch.view_as_real(x[:1])
    exact = torch.autograd.functional.jacobian(lambda parts: function(model.eval(), parts), parts)
    assert_close(torch.func.jacrev(function, 1)(model, parts), exact, 1e-4)
    assert_close(torch.autograd.functional.jacobian(lambda p: function(model, p), parts, vectorize=True), exact, 1e-4)


def test_casts_and_memory_formats(model, x):
    expected = model(x)
    assert_close(model.double()(x.cdouble()), expected, 1e-4)
    assert torch.equal(model.to(torch.float32)(x), expected)
    for memory_format in (torch.channels_last, torch.channels_last_3d):
        assert torch.equal(model.to(memory_format=memory_format)(x), expected)


def test_meta_tensors(model, x):
    with torch.device("meta"):
        shell = Network()
    out = shell(x.to("meta"))
    assert (out.shape, out.dtype, out.device.type) == ((5, 2), torch.complex64, "meta")
    shell.to_empty(device="cpu").load_state_dict(model.state_dict())
    assert torch.equal(shell(x), model(x))


def through_safetensors(model):
    restored = Network()
    restored.load_state_dict(safetensors.torch.load(safetensors.torch.save(model.state_dict())))
    return restored


@pytest.mark.parametrize("restore", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), through_safetensors])
def test_copies(model, x, restore):
    loss_of(model(x)).backward()
    restored, expected = restore(model).eval(), model.eval()(x)
    model.stem.weight.data.zero_()
    assert torch.equal(restored(x), expected)


def test_several_threads(model, x):
    def work(scale):
        return torch.autograd.grad(loss_of(model(scale * x)), model.stem.weight_parts)[0]

    model.eval()
    with threads(2), ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(work, range(1, 13))), list(map(work, range(1, 13))))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_data_loader_workers():
    block, batches = seaops.ComplexConvBNReLU2d(16, 16, 3).eval().requires_grad_(False), list(noise(2, 4, 16, 32, 32))
    with threads(2):  # the parent's thread pool exists by the fork, and is gone in the child
        expected = list(map(block, batches))
        loader = DataLoader(batches, None, num_workers=1, collate_fn=block, multiprocessing_context="fork", timeout=120)
        torch.testing.assert_close(list(loader), expected)
