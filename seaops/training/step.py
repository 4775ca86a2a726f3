"""One optimiser step. On a GPU it is replayed as a CUDA graph, since at small batches launches dominate."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

_EAGER_STEPS = 2  # before a capture, so that Adam's state and the libraries' handles exist
_MOST_GRAPHS = 4


@dataclass
class _Captured:
    graph: torch.cuda.CUDAGraph
    batch: tuple[Tensor, Tensor]
    results: tuple[Tensor, Tensor]


class TrainStep:
    """Forward, backward and an Adam update. Load any optimiser state before the first call.

    A graph fixes all but the batch's values, the weights and the learning rate: make a new step after changing the
    model's layers, the precision or a norm's momentum, which must not be None. A model that waits for the GPU needs
    `capture=False`.
    """

    def __init__(
        self, model: nn.Module, loss_fn: Callable[[Tensor, Tensor], Tensor], learning_rate: float, capture: bool = True
    ) -> None:
        self.model, self.loss_fn = model, loss_fn
        self._device = next(model.parameters()).device
        self.optimizer = torch.optim.Adam(model.parameters(), learning_rate, fused=True)
        self._seen: Counter[tuple[torch.Size, ...]] = Counter()
        self._graphs: dict[tuple[torch.Size, ...], _Captured] = {}
        # A graph reads the rate from memory, so that changing it needs no new capture.
        self._device_rate = torch.zeros((), device=self._device)
        self._stream = torch.cuda.Stream(self._device) if capture and self._device.type == "cuda" else None

    def set_learning_rate(self, learning_rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self._device_rate.fill_(learning_rate)

    def __call__(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the loss and the logits, detached."""
        if self._stream is None:
            return self.eager(inputs, targets)
        shapes = (inputs.shape, targets.shape)
        self._seen[shapes] += 1
        with torch.cuda.device(self._device):
            if shapes not in self._graphs:
                if self._seen[shapes] <= _EAGER_STEPS or len(self._graphs) == _MOST_GRAPHS:
                    return self._step_on(self._stream, inputs, targets)
                self._graphs[shapes] = self._capture(inputs.clone(), targets.clone())
            captured = self._graphs[shapes]
            captured.batch[0].copy_(inputs)
            captured.batch[1].copy_(targets)
            captured.graph.replay()
        return captured.results[0].clone(), captured.results[1].clone()

    def eager(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The step without a graph."""
        self.optimizer.zero_grad()
        logits = self.model(inputs)
        loss = self.loss_fn(logits, targets)
        loss.backward()
        self.optimizer.step()
        return loss.detach(), logits.detach()

    def _step_on(self, stream: torch.cuda.Stream, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Warms up on the stream that will capture: cuBLAS and autograd keep state for each stream."""
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            results = self.eager(inputs, targets)
        torch.cuda.current_stream().wait_stream(stream)
        return results

    def _capture(self, inputs: Tensor, targets: Tensor) -> _Captured:
        group, graph = self.optimizer.param_groups[0], torch.cuda.CUDAGraph()
        learning_rate = group["lr"]
        self._device_rate.fill_(learning_rate)
        # Only while capturing, so that a saved optimiser state loads on any device.
        group.update(lr=self._device_rate, capturable=True)
        try:
            with torch.cuda.graph(graph, stream=self._stream):
                results = self.eager(inputs, targets)
        finally:
            group.update(lr=learning_rate, capturable=False)
        return _Captured(graph, (inputs, targets), results)
