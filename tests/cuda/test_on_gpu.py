"""What only a real GPU can show: streams, graphs, no synchronisation, and sizes that fill it."""

import copy

import pytest
import torch
import torch.nn.functional as F

import seaops
from seaops.functional import complex_conv2d
from seaops.ops import backend
from seaops.training.step import TrainStep
from tests.nn.test_torch_tools import Network, assert_same_step
from tests.ops.helpers import assert_close, noise

pytestmark = [
    pytest.mark.parametrize("cuda_kernels", ["cuda"], indirect=True),
    pytest.mark.usefixtures("cuda_kernels"),
]


def _block_pass(layer, x):
    x = x.detach().requires_grad_()
    out = layer(x, x)
    return out.detach(), *torch.autograd.grad(out, [x, *layer.parameters()], out.detach())


def test_hopper_runs_the_wgmma_code():
    assert backend.backend_of(torch.device("cuda", 0)).module.has_wgmma(0) == (
        torch.cuda.get_device_capability() == (9, 0)
    )


def test_a_pass_runs_on_the_current_stream_without_synchronising_and_replays_as_a_graph():
    layer, x = seaops.ComplexConvBNReLU2d(64, 64, 3, padding=1).cuda(), noise(8, 64, 12, 8).cuda()
    fresh = noise(*x.shape).cuda()
    expected = _block_pass(copy.deepcopy(layer), fresh)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):  # fails on any synchronisation, and misses work on other streams
        results = _block_pass(layer, x)
    x.copy_(fresh)
    graph.replay()
    assert all(map(torch.equal, results, expected))
    assert layer.norm.num_batches_tracked == 1


@pytest.mark.parametrize(("tf32", "tolerance"), [("ieee", 1e-5), ("tf32", 2e-3)])
@pytest.mark.parametrize(
    ("channels", "size", "stride", "maps"),
    [
        ((1, 64), 7, 2, (96, 64)),
        ((64, 64), 3, 1, (24, 16)),
        ((64, 256), 1, 1, (24, 16)),
        ((256, 256), 3, 2, (12, 8)),
        ((512, 512), 3, 1, (3, 2)),
        ((1024, 2048), 1, 2, (6, 4)),
        ((96, 160), 3, 1, (61, 47)),
    ],
)
def test_full_size_convolutions(channels, size, stride, maps, tf32, tolerance):
    torch.backends.cudnn.conv.fp32_precision = tf32
    x, weight = noise(32, channels[0], *maps).cuda(), noise(channels[1], channels[0], size, size).cuda()
    results = []
    for convolve, dtype in (complex_conv2d, torch.complex64), (F.conv2d, torch.complex128):
        inputs = [tensor.to(dtype).requires_grad_() for tensor in (x.detach(), weight.detach())]
        out = convolve(*inputs, None, stride, size // 2)
        torch.manual_seed(0)
        results.append(
            (out, *torch.autograd.grad(out, inputs, torch.randn(out.shape, dtype=x.dtype, device="cuda").to(dtype)))
        )
    for actual, expected in zip(*results, strict=True):
        assert (actual - expected).norm() < tolerance * expected.norm()


def test_the_norm_past_two_to_the_31_elements():
    if torch.cuda.mem_get_info()[0] < 40e9:
        pytest.skip("needs 40 GB of GPU memory")
    tile = noise(1, 64, 128, 64).cuda().contiguous(memory_format=torch.channels_last)
    x = tile.expand(4100, -1, -1, -1).contiguous(memory_format=torch.channels_last)
    norm = seaops.ComplexBatchNorm2d(64).cuda()
    with torch.no_grad():
        assert_close(norm(x)[-1:], norm(tile), 1e-4)


def test_captured_training_steps_equal_eager_ones():
    torch.manual_seed(0)
    model = seaops.models.create("cv_im_resnet50", num_classes=3, width=16).cuda()
    captured, eager = (TrainStep(copy.deepcopy(model), seaops.FocalLoss(), 2**-12) for _ in range(2))
    for index, batch in enumerate([8, 8, 8, 5, 8, 5, 5, 8, 5]):
        inputs, targets = noise(batch, 1, 96, 64).cuda(), torch.randint(3, (batch,)).cuda()
        if index == 6:
            captured.set_learning_rate(2**-14)
            eager.set_learning_rate(2**-14)
        assert_close(captured(inputs, targets)[1], eager.eager(inputs, targets)[1], 1e-4)
    assert len(captured._graphs) == 2
    torch.testing.assert_close(captured.model.state_dict(), eager.model.state_dict())
    assert captured.optimizer.state_dict()["param_groups"] == eager.optimizer.state_dict()["param_groups"]


@pytest.mark.parametrize("name", seaops.models.names())
def test_every_network_gives_the_logits_of_the_cpu_and_trains(name):
    torch.manual_seed(0)
    model = seaops.models.create(name, num_classes=3, width=2).eval()
    x = torch.randn(4, 700) if name.startswith("ssa_") else noise(4, 1, 45, 34)
    with torch.no_grad():
        expected = model(x)
        assert_close(model.cuda()(x.cuda()), expected, 1e-3)
    F.cross_entropy(model.train()(x.cuda()), torch.tensor([0, 1, 2, 0]).cuda()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.skipif(torch.__version__ < "2.13", reason="older torch takes compiling for exporting")
def test_the_layers_compile_with_inductor():
    torch.manual_seed(0)
    assert_same_step(Network().cuda(), noise(4, 2, 6, 6).cuda(), lambda model: torch.compile(model, fullgraph=True))
