"""Replaying a whole step as one CUDA graph, which spares the launch of each of its kernels."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from fewlabel.data.batch import Batch

Step = Callable[..., dict[str, Tensor]]
EAGER_STEPS = 3  # They let the optimisers make their state, and cuDNN choose its kernels.


class Replayer:
    """Keeps one graph for steps without unlabelled images, and one for those with."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.calls: Counter[int] = Counter()
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, list[Batch], dict[str, Tensor]]] = {}

    def __call__(self, *batches: Batch) -> dict[str, Tensor]:
        kind = len(batches)
        self.calls[kind] += 1
        if self.calls[kind] <= EAGER_STEPS:
            return self._aside(batches)
        if kind not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            inputs = [Batch(*(part.clone() for part in batch)) for batch in batches]
            with torch.cuda.graph(graph):
                self.graphs[kind] = graph, inputs, self.step(*inputs)
        graph, inputs, losses = self.graphs[kind]
        for kept, batch in zip(inputs, batches, strict=True):
            torch._foreach_copy_(list(kept), list(batch))
        graph.replay()
        return losses

    def _aside(self, batches: tuple[Batch, ...]) -> dict[str, Tensor]:
        """Capture needs the steps before it to have run on another stream."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            losses = self.step(*batches)
        torch.cuda.current_stream().wait_stream(stream)
        return losses
