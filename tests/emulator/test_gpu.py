"""The emulated GPU refuses what a real one does, and its graphs behave like real ones."""

import pytest
import torch

from tests.emulator import build
from tests.emulator.gpu import emulate_gpu
from tests.emulator.graphs import CaptureBroken

pytestmark = pytest.mark.skipif(not build.SUPPORTED, reason="the CUDA emulator needs Linux on x86-64")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(4),
        lambda x: torch.nn.Linear(4, 4)(x),
        lambda x: torch.ones(4)[x.argmax(1)],
        lambda x: torch.cat([x.cpu(), x[1:]]),
        lambda x: (2 * x).numpy(),
    ],
)
def test_host_and_device_do_not_mix(mistake):
    mistake(torch.ones(4, 4))
    with emulate_gpu() as gpu, pytest.raises((RuntimeError, TypeError), match=r"same device|to numpy"):
        mistake(torch.ones(4, 4).to(gpu))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x.sum().item(),
        lambda x: x.cpu(),
        lambda x: x.tolist(),
        lambda x: x[x > 0],
        lambda x: x[[0, 1]],
        lambda x: x * torch.hann_window(4).to(x.device),
        lambda x: x * torch.tensor([1.0, 2, 3, 4], device=x.device),
        lambda x: x * torch.tensor(2.0, device=x.device),
        lambda x: torch.linalg.eigh(x),
    ],
)
def test_a_capture_needs_nothing_from_the_host(mistake):
    with emulate_gpu() as gpu:
        mistake(x := torch.ones(4, 4, device=gpu))
        with pytest.raises(CaptureBroken), torch.cuda.graph(torch.cuda.CUDAGraph()):
            mistake(x)


def test_only_a_replay_does_the_work_with_new_tensor_values_and_the_old_python_ones():
    with emulate_gpu() as gpu:
        x, total, factor = torch.ones(2, device=gpu), torch.zeros(2, device=gpu), 2
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            total += factor * x
        assert total.tolist() == [0, 0]
        x.fill_(factor := 5)
        graph.replay()
        assert total.tolist() == [10, 10]
