"""The convolution, forward and backward. torchcvnn, and complextorch by default, use torch's native one."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import seaops
from benchmarks.layouts import (
    AGREEMENT,
    Contender,
    channels_first,
    channels_last,
    interleaved,
    planes_first,
    planes_last,
)
from benchmarks.libraries import installed, on_planes
from benchmarks.shapes import FEW_CHANNELS, RADAR, STRIDED, UNSEEN, VARIED
from tests.ops.helpers import assert_close, noise

SETS = {
    "Convolution, radar network": RADAR,
    "Convolution, wide set": [conv._replace(batch=max(1, conv.batch // 8)) for conv in UNSEEN] + VARIED,
    "Convolution, long strided filters": STRIDED,
    "Convolution, few channels": FEW_CHANNELS,
}


def libraries(weight, arguments):
    for order, layout, planes in ("last", channels_last, planes_last), ("first", channels_first, planes_first):
        native = nn.Conv2d(*arguments, bias=False, dtype=weight.dtype)
        (native.weight.data,) = layout(weight)
        yield f"native, channels-{order}", Contender.of(native, layout)
        for name, module, kind in (
            ("complextorch gauss", "complextorch.nn.gauss", "Conv2d"),
            ("complexPyTorch", "complexPyTorch.complexLayers", "ComplexConv2d"),
        ):
            if library := installed(module):
                layer = getattr(library, kind)(*arguments, bias=False)
                layer.conv_r.weight.data, layer.conv_i.weight.data = planes(weight)
                yield f"{name}, channels-{order}", Contender.of(layer, layout)
        if library := installed("cplxmodule.nn"):
            layer = library.CplxConv2d(*arguments, bias=False)
            layer.weight.real.data, layer.weight.imag.data = planes(weight)
            yield f"cplxmodule, channels-{order}", Contender(on_planes(layer), list(layer.parameters()), planes)


def hand_written(weight, conv, arguments):
    rows = weight.permute(0, 2, 3, 1).contiguous().requires_grad_()
    settings = arguments[3:]

    def block_weight(x):
        re, im = torch.view_as_real(rows).unbind(-1)
        block = torch.stack([torch.stack([re, -im], -1), torch.stack([im, re], -1)], 1)
        return F.conv2d(x, block.flatten(4).flatten(0, 1).permute(0, 3, 1, 2), None, *settings)

    def matmul(x):
        (down, across), x = settings[1], x.permute(0, 2, 3, 1)
        if conv.size > 1:
            x = F.pad(x, (0, 0, across, across, down, down))
            x = x.unfold(1, conv.kernel[0], conv.stride).unfold(2, conv.size, conv.stride).movedim(3, -1).flatten(3)
        return F.linear(x, rows.flatten(1)).permute(0, 3, 1, 2)

    yield "block weight", Contender(block_weight, [rows], interleaved)
    # On large maps the patches' copy loses by far.
    if conv.groups == conv.dilation == 1 and (conv.size == conv.stride == 1 or conv.height * conv.width < 200):
        yield "matmul", Contender(matmul, [rows], channels_last)


@pytest.mark.parametrize(("work", "conv"), [(work, conv) for work in SETS for conv in SETS[work]], ids=str)
def test_conv(race, work, conv):
    padding = tuple(size // 2 * conv.dilation for size in conv.kernel)
    arguments = conv.inputs, conv.outputs, conv.kernel, conv.stride, padding, conv.dilation, conv.groups
    layer = seaops.ComplexConv2d(*arguments, bias=False)
    x, grad = noise(conv.batch, conv.inputs, conv.height, conv.width), noise(*conv.output_shape)
    ours = Contender.of(layer).passes(x, grad)
    *expected, grad_parts = ours()

    weight = layer.weight.detach()
    peers = {
        kind: {name: peer.passes(x, grad, expected) for name, peer in contenders}
        for kind, contenders in {
            "best library": libraries(weight, arguments),
            "best hand-written": hand_written(weight, conv, arguments),
        }.items()
    }
    grad_weight = peers["best library"]["native, channels-last"]()[2]
    assert_close(grad_parts, torch.view_as_real(grad_weight.movedim(1, -1)).reshape(grad_parts.shape), AGREEMENT)
    # Three passes, at three real products for each complex one.
    race(work, str(conv), ours, peers, flops=conv.flops * 9 // 4, averaged=True)
