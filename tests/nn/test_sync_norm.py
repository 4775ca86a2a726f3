"""Two gloo processes with unequal batches against one process on the whole batch."""

import copy
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn

import seaops
from seaops.ops.distributed import Shard, pool_moments
from tests.ops.helpers import NORM_TOLERANCE, assert_close, noise

convert = seaops.ComplexSyncBatchNorm.convert_sync_batchnorm


class Residual(seaops.ComplexConvBNReLU2d):
    def forward(self, x):
        return super().forward(x, x)


def norm():
    return seaops.ComplexBatchNorm2d(3, momentum=None)


def block():
    return Residual(3, 3, 3, padding=1)


# The layer, the input's shape, the first process's share of the batch, and what else is unusual.
CASES = {
    "norm": (norm, (7, 3, 4, 3), 5, {}),
    "block": (block, (7, 3, 4, 3), 2, {}),
    "no affine": (lambda: seaops.ComplexBatchNorm3d(3, affine=False), (4, 3, 2, 3, 2), 1, {}),
    "one value in a process": (lambda: seaops.ComplexBatchNorm1d(3), (7, 3), 1, {}),
    "one value in a block": (block, (7, 3, 1, 1), 6, {}),
    "an empty process": (norm, (4, 3, 2, 2), 0, {}),
    "an empty process in a block": (block, (4, 3, 2, 2), 4, {}),
    "large mean": (norm, (7, 3, 4, 3), 5, {"mean": 1e4}),
    "complex128": (block, (7, 3, 4, 3), 3, {"dtype": torch.complex128}),
    "second derivatives": (block, (7, 3, 4, 3), 3, {"penalty": True}),
}


def step(layer, x, upstream, penalty):
    x = x.clone().requires_grad_()
    out = layer(x)
    loss = (out * upstream).real.sum()
    if penalty:
        loss = torch.autograd.grad(loss, x, create_graph=True)[0].abs().square().sum()
    loss.backward()
    return out, x.grad


def compare(rank, make, shape, first, mean=0, dtype=torch.complex64, penalty=False):
    torch.manual_seed(0)
    layer = make().to(dtype.to_real())
    for parameter in layer.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    x, upstream = noise(*shape, dtype=dtype), noise(*shape, dtype=dtype)
    x = x + 0.8 * x.real + mean
    x[first:] += 1 - 2j  # the processes see different means
    own, whole = (slice(first), slice(first, None))[rank], copy.deepcopy(layer).double()
    layer = convert(layer)

    results = step(layer, x[own], upstream[own], penalty)
    expected = step(whole, x.cdouble(), upstream, penalty)

    tolerance = NORM_TOLERANCE if dtype == torch.complex64 else 1e-12
    for result, value in zip(results, expected, strict=True):
        assert result.shape == value[own].shape
        if len(result):
            assert_close(result, value[own], tolerance)
    for (name, parameter), value in zip(layer.named_parameters(), whole.parameters(), strict=True):
        total = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad.clone()
        dist.all_reduce(total)
        assert_close(total, torch.zeros_like(value) if value.grad is None else value.grad, tolerance, name)
    for (name, buffer), value in zip(layer.named_buffers(), whole.buffers(), strict=True):
        assert_close(buffer, value, tolerance, name)


def run_process(rank, rendezvous):
    dist.init_process_group("gloo", f"file://{rendezvous}", timedelta(seconds=120), world_size=2, rank=rank)
    for name, (*case, unusual) in CASES.items():
        print(name, flush=True)
        compare(rank, *case, **unusual)
    layer = seaops.ComplexSyncBatchNorm(3)
    with pytest.raises(ValueError, match="more than 1 value per channel over all processes"):
        layer(noise(rank, 3))
    assert layer(noise(0, 3)).shape == (0, 3)
    assert layer.num_batches_tracked == 0
    if rank == 0:  # eval mode waits for no other process
        assert layer.eval()(noise(2, 3)).shape == (2, 3)
    dist.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_equal_one_on_the_whole_batch(tmp_path):
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.nn.test_sync_norm", str(rank), tmp_path / "rendezvous"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        )
        for rank in range(2)
    ]
    assert [process.wait() for process in processes] == [0, 0]


def test_compiled_pooling_of_moments_keeps_their_gradient():
    moments, upstream = torch.rand(2, 3, 5, dtype=torch.float64)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        compiled = torch.compile(pool_moments, fullgraph=True, backend="aot_eager")
        compiled(moments.requires_grad_(), Shard(dist.group.WORLD, 4))[0].backward(upstream)
    finally:
        dist.destroy_process_group()
    torch.testing.assert_close(moments.grad, upstream)


def test_conversion_keeps_the_parameters_and_alone_changes_no_result():
    model, x = nn.Sequential(block(), norm().eval(), nn.Flatten()), noise(4, 3, 2, 2)
    plain, parameters = copy.deepcopy(model), list(model.parameters())
    assert convert(model) is model
    assert type(model[0].norm) is type(model[1]) is seaops.ComplexSyncBatchNorm
    assert all(new is old for new, old in zip(model.parameters(), parameters, strict=True))
    assert torch.equal(model(x), plain(x))
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)


if __name__ == "__main__":
    run_process(int(sys.argv[1]), sys.argv[2])
