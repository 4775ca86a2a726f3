"""What a CUDA graph asks of a training step, checked on meta tensors, which like a GPU's are not the host's.

It does not see inside the kernels' own ops or the optimiser; test_on_gpu.py captures those.
"""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import seaops
from seaops.ops import backend
from seaops.training.recipes import configure

# Besides the ops that torch tags, these read a status or a size back from the device.
WAITING = ("linalg_eig", "linalg_svd", "linalg_check_errors", "linalg_lstsq", "linalg_pinv", "bincount", "histc")
TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Uncapturable(Exception):
    pass


class NoLiterals(TorchFunctionMode):
    """A tensor made of Python's numbers is a copy from the host, which the meta device leaves out."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        is_index = function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
        has_list = is_index and any(
            isinstance(each, list) for each in (args[1] if isinstance(args[1], tuple) else args[1:2])
        )
        if has_list or function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor):
            raise Uncapturable(f"{function.__name__} takes numbers from the host")
        return function(*args, **kwargs or {})


class NoHost(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        is_copy = op in (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)
        # A host scalar elsewhere becomes an argument of the launch.
        if any(each.is_cpu and (each.dim() or is_copy) for each in tensors):
            raise Uncapturable(f"{op} takes a tensor from the host")
        if op is torch.ops.aten.index.Tensor:  # its shape depends on values only for a mask
            waits = any(each.dtype == torch.bool for each in tensors[1:])
        else:
            waits = TAGS & set(op.tags) or any(name in op.name() for name in WAITING)
        if waits or (is_copy and (kwargs or {}).get("device") == torch.device("cpu")):
            raise Uncapturable(f"{op} waits for the device")
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("is_short", [False, True])
@pytest.mark.parametrize(("field", "model"), [("radar", None), ("sonar", None), ("sonar", "ssa_cacnn")])
def test_a_training_step_needs_nothing_from_the_host(field, model, is_short, monkeypatch):
    monkeypatch.setattr(backend, "has_kernels", lambda device: True)
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device: False)  # it does not know the meta device
    recipe, frontend = configure(field, model, {})
    frontend = frontend.shortened(200) if is_short else frontend
    network = seaops.models.create(recipe.model, 3, **recipe.model_options).to("meta")
    frames = torch.randn(2, frontend.frame_length, dtype=torch.complex64 if field == "radar" else torch.float32)
    inputs, targets = frontend.features(frames).to("meta"), torch.zeros(2, dtype=torch.int64, device="meta")
    network(inputs)  # as the eager steps before a capture do, this may fill caches
    with NoLiterals(), NoHost():
        seaops.FocalLoss(recipe.gamma)(network(inputs), targets).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x.sum().item(),
        lambda x: x.cpu(),
        lambda x: x[x > 0],
        lambda x: x[[0, 1]],
        lambda x: x * torch.hann_window(4).to(x.device),
        lambda x: x * torch.tensor([1.0, 2, 3, 4], device=x.device),
        lambda x: torch.linalg.eigh(x),
    ],
)
def test_the_check_notices(mistake):
    x = torch.ones(4, 4, device="meta")
    with pytest.raises(Uncapturable), NoLiterals(), NoHost():
        mistake(x)
