"""Real layers that, in inference on the CPU, run together as one kernel."""

import torch
from torch import Tensor, nn

from seaops.nn.stock import must_be_called
from seaops.ops.autograd import has_inference_kernel
from seaops.ops.real_chain import OP, Step, real_chain


def channels_last_maps(x: Tensor) -> Tensor:
    return x.movedim(1, 3).contiguous().movedim(3, 1)  # vmap takes no memory format


class Link(nn.Module):
    """A layer that says what it does twice: in PyTorch's ops, and as the kernel's steps."""

    def separately(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def steps(self) -> list[Step] | None:
        """None where they would not do the same, as after one of its own layers was changed."""
        raise NotImplementedError

    def own_steps(self) -> list[Step] | None:
        """Inherited ones would miss whatever a subclass has changed."""
        return self.steps() if "steps" in vars(type(self)) and "separately" not in vars(self) else None

    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        is_inference = len(others) == 0 and not torch.is_grad_enabled()
        if is_inference and has_inference_kernel(OP, x, torch.float32) and (steps := self.own_steps()):
            state = (tensor for step in steps for tensor in step.state)
            if all(tensor is not None and tensor.dtype == torch.float32 for tensor in state):
                return real_chain(x, steps)
        return self.separately(x, *others)


def steps_of(layer: nn.Module) -> list[Step] | None:
    """For a layer within another, which would then not call it."""
    return layer.own_steps() if isinstance(layer, Link) and not must_be_called(layer) else None


class Chain(Link, nn.Sequential):
    separately = nn.Sequential.forward

    def steps(self) -> list[Step] | None:
        steps = []
        for layer in self:
            if (own := steps_of(layer)) is None:
                return None
            steps += own
        return steps
