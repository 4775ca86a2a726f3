"""Seeded tensors, memory layouts and comparisons for the op tests. Oracles run on the CPU in double precision."""

from contextlib import contextmanager

import pytest
import torch

from seaops.ops import backend

CONV_TOLERANCE = 1e-5
NORM_TOLERANCE = 1e-4

# For shapes that cross the CPU kernels' cache blocks and thread splits, and that an emulated GPU would crawl through.
_module = backend.backend_of(torch.device("cpu")).module
cpu_only = pytest.mark.parametrize("kernels", _module.instruction_sets() if _module else ["cpu"], indirect=True)


def noise(*shape, dtype=torch.complex64):
    return torch.randn(shape, dtype=dtype)


def _channels_last(x):
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x.contiguous()


def _strided(x):
    return torch.stack([x, torch.full_like(x, torch.nan)], dim=-1)[..., 0]


def _offset(x):
    """Dense, but 8 bytes past a 16-byte boundary, and between NaNs."""
    x, skip = _channels_last(x), 8 // x.element_size()
    storage = x.new_full((x.numel() + 2 * skip,), torch.nan)
    return storage.as_strided(x.shape, x.stride(), skip).copy_(x)


LAYOUTS = {
    "channels_last": _channels_last,
    "channels_first": torch.Tensor.contiguous,
    "strided": _strided,
    "conjugated": lambda x: _channels_last(x.conj_physical()).conj(),
    "offset": _offset,
}


def leaves(tensors, device, layout="channels_last"):
    """Copies that require gradients. None stays None."""
    return [None if x is None else LAYOUTS[layout](x.detach().to(device, copy=True)).requires_grad_() for x in tensors]


def precise(x):
    return None if x is None else x.detach().to("cpu", torch.promote_types(x.dtype, torch.float64), copy=True)


def precise_leaves(tensors):
    return leaves(map(precise, tensors), "cpu", "channels_first")


def assert_close(actual, expected, tolerance, name="result"):
    """The largest error is within `tolerance` of the largest expected value."""
    assert actual.shape == expected.shape, name
    error, scale = (precise(actual) - precise(expected)).abs().max(), expected.detach().abs().max().cpu()
    assert error <= tolerance * scale, f"{name}: error {error:.3g} on values up to {scale:.3g}"


def assert_same_gradients(out, inputs, expected, oracle_inputs, grad, tolerance, layout="channels_last"):
    """Sends `grad` back through both results, and compares what reaches each input that requires it."""
    out.backward(LAYOUTS[layout](grad.to(out.device)))
    expected.backward(precise(grad))
    for index, (given, oracle) in enumerate(zip(inputs, oracle_inputs, strict=True)):
        if given is not None and given.requires_grad:
            assert_close(given.grad, oracle.grad, tolerance, f"gradient {index}")


def assert_same_second_derivatives(function, oracle, tensors, device, tolerance):
    """Differentiates a gradient penalty on both."""
    results = []
    for forward, inputs in ((function, leaves(tensors, device)), (oracle, precise_leaves(tensors))):
        out = torch.view_as_real(forward(*inputs))
        loss = (out.flatten() * torch.arange(out.numel(), device=out.device).cos()).sin().sum()
        gradients = torch.autograd.grad(loss, inputs, create_graph=True)
        results.append(torch.autograd.grad(sum(gradient.abs().square().sum() for gradient in gradients), inputs))
    for index, (actual, expected) in enumerate(zip(*results, strict=True)):
        assert_close(actual, expected, tolerance, f"second derivative {index}")


def crelu(x):
    return torch.complex(x.real.relu(), x.imag.relu())


def gradient_off_the_kink(before_relu):
    """Noise, but zero where rounding could open or shut the CReLU's gate."""
    clear = torch.view_as_real(before_relu.detach()).abs() > 1e-3
    return torch.view_as_complex(torch.view_as_real(noise(*before_relu.shape)) * clear)


def norm_state(channels):
    """gamma, beta, running mean and running covariance, none of them near its initial value."""
    diagonal = torch.tensor([1.0, 0.0, 1.0])
    gamma, covariance = (diagonal + torch.rand(channels, 3) - 0.5 * (1 - diagonal) for _ in range(2))
    return gamma, torch.randn(channels, 2), torch.randn(channels, 2), covariance


@contextmanager
def conv_path(name):
    """Sends down this path of the CPU each pass that it can do."""
    _module.force_conv_path(_module.conv_paths().index(name))
    try:
        yield
    finally:
        _module.force_conv_path(-1)


@contextmanager
def threads(count):
    previous = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
