"""The radar networks in plain PyTorch, with the weights of ours.

`python -m benchmarks.networks NAME` prints the resident bytes that building that contender and two steps add at most.
"""

import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import nn

import seaops
from benchmarks.peers import NativeBlock, NativeConv, PlanarNorm
from seaops.models.kit import COMPLEX, without_kernel
from seaops.training.step import TrainStep
from tests.ops.helpers import noise

CLASSES = 4


class Norm(PlanarNorm):
    """With an eval mode, where the running statistics and gamma make one 2x2 map for each channel."""

    def forward(self, re, im):
        if self.training:
            return super().forward(re, im)
        mean_re, mean_im, rr, ri, ii = self.running[..., None, None]
        root = (rr * ii - ri * ri).sqrt()
        scale = 1 / (root * (rr + ii + 2 * root).sqrt())
        rr, ri, ii = (ii + root) * scale, -ri * scale, (rr + root) * scale
        (g_rr, g_ri, g_ii), (beta_re, beta_im) = self.gamma[..., None, None], self.beta[..., None, None]
        a, b, c, d = g_rr * rr + g_ri * ri, g_rr * ri + g_ri * ii, g_ri * rr + g_ii * ri, g_ri * ri + g_ii * ii
        return (
            torch.addcmul(beta_re - a * mean_re - b * mean_im, a, re).addcmul_(b, im),
            torch.addcmul(beta_im - c * mean_re - d * mean_im, c, re).addcmul_(d, im),
        )


class Block(NativeBlock):
    def __init__(self, inputs, outputs, *arguments, **options):
        super().__init__(inputs, outputs, *arguments, **options)
        self.norm = Norm(outputs)


class BiasedConv(NativeConv):
    def __init__(self, inputs, outputs, size):
        super().__init__(inputs, outputs, size)
        self.bias = nn.Parameter(torch.zeros(outputs, 2))

    def forward(self, x):
        return super().forward(x) + torch.view_as_complex(self.bias)[:, None, None]


PLAIN = replace(COMPLEX, conv=BiasedConv, conv_norm=Block, pyramid=without_kernel)


@torch.no_grad()
def plain_twin(name, ours):
    twin = seaops.models.create(name, CLASSES, kit=PLAIN).train(ours.training)
    for path, module in twin.named_modules():
        source = ours.get_submodule(path)
        if isinstance(module, NativeConv):
            module.parts.copy_(source.weight_parts.view_as(module.parts))
        if isinstance(module, BiasedConv):
            module.bias.copy_(source.bias_parts)
        if isinstance(module, Norm):
            module.gamma.copy_(source.weight.T)
            module.beta.copy_(source.bias.T)
            covariance = source.running_cov + torch.tensor([source.eps, 0, source.eps])
            module.running.copy_(torch.cat([source.running_mean, covariance], 1).T)
    return twin


class CompiledNorm(nn.Module):
    """On dense copies of the planes: on views of a complex tensor, compiling gains nothing."""

    def __init__(self, norm):
        super().__init__()
        self.norm = torch.compile(norm, dynamic=False, fullgraph=True)

    def forward(self, *planes):
        return self.norm(*(plane.contiguous(memory_format=torch.channels_last) for plane in planes))


def with_compiled_norms(network):
    for block in [module for module in network.modules() if isinstance(module, Block)]:
        block.norm = CompiledNorm(block.norm)
    return network


def spectra(batch):
    return noise(batch, 1, 96, 64)


def training_step(network, inputs):
    """Forward, backward and Adam, as `seaops train` takes them."""
    step = TrainStep(network, seaops.FocalLoss(), 1e-4)
    return partial(step, inputs, torch.arange(len(inputs)) % CLASSES)


def _peak_bytes():
    """getrusage would start from the peak of the parent process."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    torch.optim.Adam([torch.zeros(1)])  # its imports are no part of a step
    before = _peak_bytes()
    kit = {"seaops": COMPLEX, "plain": PLAIN}[sys.argv[1]]
    step = training_step(seaops.models.create("cv_resnet50", CLASSES, kit=kit), spectra(32))
    step(), step()
    print(_peak_bytes() - before)
