"""CUDA graphs. A small network's step is hundreds of kernels, each quicker than its launch."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

Outputs = TypeVar("Outputs")
_Shapes = tuple[torch.Size, ...]
LARGEST_SIDE = 64  # with larger images, the kernels take longer than launching them
WARM_UP = 12  # calls in which cuDNN chooses its kernels, and new batch norms settle


@dataclass(frozen=True)
class _Recording(Generic[Outputs]):
    """A graph, and the tensors that each of its replays reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Outputs


class Replayed(Generic[Outputs]):
    """Calls a function a few times for each shape of input, and then replays its kernels.

    The function must not wait for the GPU, or read Python values that change later. Each replay
    overwrites the tensors that the last one returned.
    """

    def __init__(self, function: Callable[..., Outputs]) -> None:
        self._function = function
        self._stream = torch.cuda.Stream()
        self._calls: Counter[_Shapes] = Counter()
        self._recordings: dict[_Shapes, _Recording[Outputs]] = {}

    def __call__(self, *inputs: Tensor) -> Outputs:
        shapes = tuple(tensor.shape for tensor in inputs)
        self._calls[shapes] += 1
        if self._calls[shapes] <= WARM_UP:
            return self._warm_up(inputs)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record(inputs)
        recording = self._recordings[shapes]
        for recorded, given in zip(recording.inputs, inputs, strict=True):
            recorded.copy_(given)
        recording.graph.replay()
        return recording.outputs

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> Outputs:
        """On the stream that will record, so that its workspaces exist by then."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outputs = self._function(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outputs

    def _record(self, inputs: tuple[Tensor, ...]) -> _Recording[Outputs]:
        graph = torch.cuda.CUDAGraph()
        copies = [tensor.clone() for tensor in inputs]
        # Errors are watched for in this thread alone: NCCL's own goes on polling the GPU meanwhile.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            outputs = self._function(*copies)
        return _Recording(graph, copies, outputs)
