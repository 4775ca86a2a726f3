"""One network over a team of processes. Each takes a share of every batch, so the result is that of a lone process."""

import warnings

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from seaops.nn.sync_batch_norm import ComplexSyncBatchNorm
from seaops.ops.distributed import Shard, pool_moments


def distribute(network: nn.Module) -> nn.Module:
    """Synchronises the norms of `network` in place, and returns it wrapped so as to average its gradients."""
    ComplexSyncBatchNorm.convert_sync_batchnorm(network)
    if next(network.parameters()).is_cuda:
        nn.SyncBatchNorm.convert_sync_batchnorm(network)
    else:
        for parent in list(network.modules()):
            for name, child in parent.named_children():
                if isinstance(child, _BatchNorm):
                    setattr(parent, name, CpuSyncBatchNorm(child))
    # DDP compares the strides of axes of length 1 too, which say nothing of a 1x1 convolution's layout.
    warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
    return DistributedDataParallel(network, gradient_as_bucket_view=True)


class CpuSyncBatchNorm(_BatchNorm):
    """A real norm with the state of `norm`, over the batches of all processes. Torch's own refuses CPU tensors."""

    def __init__(self, norm: _BatchNorm) -> None:
        super().__init__(norm.num_features, norm.eps, norm.momentum, norm.affine, norm.track_running_stats)
        for name, tensor in *norm.named_parameters(), *norm.named_buffers():
            setattr(self, name, tensor)
        self.train(norm.training)

    def _check_input_dim(self, x: Tensor) -> None:
        """Any (N, C, ...) will do."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        others, shape = [0, *range(2, x.dim())], [-1] + [1] * (x.dim() - 2)
        own_mean = x.mean(others)
        own_variance, zero = (x - own_mean.view(shape)).square().mean(others), torch.zeros_like(own_mean)
        as_complex = torch.stack([own_mean, zero, own_variance, zero, zero], 1).double()
        assert dist.group.WORLD is not None
        moments, count = pool_moments(as_complex, Shard(dist.group.WORLD, x.numel() // x.shape[1]))
        mean, variance = moments[:, 0], moments[:, 2]
        self._track(mean.detach().to(x.dtype), (variance * count / (count - 1).clamp_min(1)).detach().to(x.dtype))
        scale = (variance + self.eps).rsqrt().to(x.dtype)
        centred = x - mean.to(x.dtype).view(shape)
        if not self.affine:
            return centred * scale.view(shape)
        return torch.addcmul(self.bias.view(shape), centred, (scale * self.weight).view(shape))

    def _track(self, mean: Tensor, variance: Tensor) -> None:
        if self.running_mean is None or self.running_var is None or self.num_batches_tracked is None:
            return
        self.num_batches_tracked += 1
        weight = 1 / float(self.num_batches_tracked) if self.momentum is None else self.momentum
        self.running_mean.lerp_(mean, weight)
        self.running_var.lerp_(variance, weight)
