"""Singular spectrum analysis as a layer."""

from torch import Tensor, nn

from seaops.ops.hankel import ssa


class SSA(nn.Module):
    """Splits series (..., N) into their `rank` leading components (..., rank, N). It has no parameters.

    Half-precision series are split in float32, and their components rounded for the layers that follow.
    """

    def __init__(self, window: int, rank: int) -> None:
        super().__init__()
        self.window = window
        self.rank = rank

    def forward(self, x: Tensor) -> Tensor:
        components = ssa(x, self.window, self.rank)
        return components.to(x.dtype) if x.is_floating_point() else components

    def extra_repr(self) -> str:
        return f"window={self.window}, rank={self.rank}"
