"""Average pools on a GPU keep clear of the gradients that torch gets wrong there."""

import pytest
import torch
from torch._prims_common import suggest_memory_format
from torch.utils._python_dispatch import TorchDispatchMode

import seaops
from tests.ops.helpers import noise


class Layouts(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if "avg_pool2d_backward" in op.name():
            self.seen.append(suggest_memory_format(args[1]))
        return op(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("layer", "sizes", "layout"),
    [
        (seaops.ComplexAvgPool1d(3, 2, 1), (9,), torch.contiguous_format),
        (seaops.ComplexAvgPool2d(3, 2, (0, 1)), (9, 8), torch.contiguous_format),
        (seaops.ComplexAvgPool2d(3, 1, 1), (1, 1), torch.contiguous_format),
        (seaops.ComplexAdaptiveAvgPool1d(7), (8000,), torch.contiguous_format),
        (seaops.ComplexAvgPool2d(2), (9, 8), torch.channels_last),
    ],
)
def test_gradients_equal_those_of_the_cpu(layer, sizes, layout, gpu):
    def gradient(x):
        return torch.autograd.grad(layer(x.requires_grad_()).abs().sum(), x)[0]

    x = noise(2, 3, *sizes)
    with Layouts() as layouts:
        actual = gradient(x.to(gpu))
    assert layouts.seen == [layout]
    torch.testing.assert_close(actual.cpu(), gradient(x))
