"""Fixtures that run a test once for each compiled back end that this machine can run."""

import sys
import zlib
from contextlib import contextmanager
from functools import partial

import pytest
import torch

from seaops.ops import backend
from tests.ops.helpers import threads

CPU = torch.device("cpu")
# Only on sm_90 do kernels overlap, and only there does TF32 use wgmma.
EMULATED = {"emulator": {}, "emulator_sm90": {"architecture": 90, "shared_bytes": 227 * 1024}}
EMULATED_GPU = "emulator_as_gpu"
CUDA_KERNELS = ["emulator", "cuda"]


def _instruction_sets():
    module = backend.backend_of(CPU).module
    return module.instruction_sets() if module else ["cpu"]


def _module_of(device):
    built = backend.backend_of(device)
    if not built.module and sys.platform != "linux":
        pytest.skip("the kernels are built on Linux")
    assert built.module, built.problem
    return built.module


@contextmanager
def _device_for(name, test):
    if name in EMULATED or name == EMULATED_GPU:
        from tests.emulator import build, emulate, gpu

        if not build.SUPPORTED:
            pytest.skip("the CUDA emulator needs Linux on x86-64")
        start = gpu.emulate_gpu if name == EMULATED_GPU else partial(emulate, **EMULATED[name])
        with start(seed=zlib.crc32(test.encode())) as device:
            yield device
    elif name == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
        device = torch.device("cuda", 0)
        _module_of(device)
        yield device
    else:
        module = _module_of(CPU)
        previous = module.instruction_set()
        module.set_instruction_set(name)
        yield CPU
        module.set_instruction_set(previous)


@pytest.fixture
def several_threads():
    """CI gives each test process one thread, which is faster. Code that shares out its work must get more."""
    with threads(max(2, torch.get_num_threads())):
        yield


def _kernels(request, several_threads):
    """The device on which ops reach this back end. TF32 is off unless the test turns it on."""
    convolutions = torch.backends.cudnn.conv  # monkeypatch cannot undo a change to this object
    with _device_for(request.param, request.node.nodeid) as device:
        previous, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
        yield device
        convolutions.fp32_precision = previous


kernels = pytest.fixture(_kernels, name="kernels", params=[*_instruction_sets(), *CUDA_KERNELS])
cuda_kernels = pytest.fixture(_kernels, name="cuda_kernels", params=[*EMULATED, "cuda"])
gpu = pytest.fixture(_kernels, name="gpu", params=[EMULATED_GPU, "cuda"])
