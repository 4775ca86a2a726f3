"""Trained real layers as one op, which takes each image through them all while it is in the cache.

Only the CPU has this kernel, and it has no derivatives.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seaops.ops import backend
from seaops.ops.checks import check_input, check_tensor
from seaops.ops.conv_geometry import Geometry, check_conv, kernel_shape

OP = "real_chain"
NORM_STATE = "running_mean", "running_var", "weight", "bias"
_BLOCK_TENSORS = 1 + len(NORM_STATE)
_INTEGERS = 8  # that the op takes for each step

Shape = tuple[int, ...]


class Step(NamedTuple):
    """One layer, which its `state` tells from the others:

    - a weight and the tensors of NORM_STATE: a convolution, a norm and perhaps ReLU;
    - the weight and the bias of each of two linear layers: `seaops.models.cacnn.ChannelAttention`;
    - nothing: just the max pool that attention ends with, whose size is the stride along the series.
    """

    state: Sequence[Tensor]
    stride: Sequence[int]
    padding: Sequence[int] = (0, 0)
    relu: bool = False
    eps: float = 0.0
    source: int = 1  # how many steps back its input was made
    shortcut: int = 0  # the same for attention's shortcut, if it has one


def beside(earlier: Sequence[Step], steps: Sequence[Step]) -> Iterator[Step]:
    """`steps`, changed to follow the `earlier` ones and yet to start from the same input as they do."""
    for index, step in enumerate(steps):
        source, shortcut = (back + len(earlier) * (back > index) for back in (step.source, step.shortcut))
        yield step._replace(source=source, shortcut=shortcut)


def _block(step: Step, x: Tensor) -> tuple[Shape, tuple[Any, ...]]:
    (weight, *norm), geometry = step.state, Geometry(step.stride, step.padding, (1, 1), 1)
    shape = check_conv(x, weight, None, geometry, (torch.float32,))
    for name, tensor in zip(NORM_STATE, norm, strict=True):
        check_tensor(OP, f"the norm's {name}", tensor, shape[1:2], x.dtype, x.device)
    return shape, (kernel_shape(x, weight, shape, geometry), step.relu, step.eps)


def _attention(step: Step, x: Tensor) -> tuple[Shape, tuple[Any, ...]]:
    (_, channels, rows, length), pool, hidden = x.shape, step.stride[1], len(step.state[0]) if step.state else 0
    if rows != 1 or pool < 1:
        raise ValueError(f"{OP}: expected series of one row and a pool of 1 or more, got {rows} rows and {pool}")
    shapes = [(hidden, channels), (hidden,), (channels, hidden), (channels,)] if step.state else []
    for tensor, shape in zip(step.state, shapes, strict=True):
        check_tensor(OP, "a parameter of the gate", tensor, shape, x.dtype, x.device)
    return (1, channels, 1, -(-length // pool)), (length, channels, pool, hidden)


def _plan(x: Tensor, state: list[Tensor], integers: list[int], eps: list[float]) -> tuple[Tensor, list[Any]]:
    """The output, not yet filled, and the kernel's steps."""
    check_input(OP, x, (torch.float32,), (4,))
    tensors, shapes, plan, point = iter(state), [(1, *x.shape[1:])], [], x.new_empty(())
    for index, own_eps in enumerate(eps):
        count, source, shortcut, relu, *sizes = integers[index * _INTEGERS : (index + 1) * _INTEGERS]
        step = Step([tensor.contiguous() for tensor in islice(tensors, count)], sizes[:2], sizes[2:], relu > 0, own_eps)
        image = point.expand(shapes[-source])
        if shortcut and shapes[-shortcut] != image.shape:
            raise ValueError(
                f"{OP}: expected a shortcut of shape {tuple(image.shape[1:])}, got {shapes[-shortcut][1:]}"
            )
        shape, settings = (_block if count == _BLOCK_TENSORS else _attention)(step, image)
        plan.append((len(shapes) - source, len(shapes) - shortcut if shortcut else -1, step.state, settings))
        shapes.append(shape)
    return backend.new_channels_last(x, (len(x), *shapes[-1][1:])), plan


@backend.define(
    f"{OP}(Tensor x, Tensor[] state, int[] integers, float[] eps) -> Tensor", lambda *arguments: _plan(*arguments)[0]
)
def _real_chain(x: Tensor, *steps: Any) -> Tensor:
    (out, plan), (batch, channels, rows, columns) = _plan(x, *steps), x.shape
    planar = x.is_contiguous()
    backend.call(OP, x.device, batch, rows * columns, channels, planar, plan, x if planar else backend.dense(x), out)
    return out


def real_chain(x: Tensor, steps: Sequence[Step]) -> Tensor:
    """The last step's result, channels-last, from maps (N, C, H, W) in either layout."""
    integers = [(len(step.state), step.source, step.shortcut, step.relu, *step.stride, *step.padding) for step in steps]
    state = [tensor for step in steps for tensor in step.state]
    return _real_chain(x, state, [int(value) for own in integers for value in own], [step.eps for step in steps])
