"""The calls that only a CUDA card can take. All else in this back end also runs on a CPU."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor


class Runtime(Protocol):
    """Pinned memory, graph capture and events, which tests replace where there is no card."""

    def host_buffer(self, size: int, dtype: torch.dtype) -> Tensor:
        """Memory that the device can copy to and from without the host waiting."""

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        """The work must leave its results in tensors that were made before."""

    def mark(self) -> Callable[[], None]:
        """Gives a function that waits for all that has been launched so far."""


class CudaRuntime:
    """The runtime of a real card."""

    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()  # shared, since no two graphs run at once
        self._side = torch.cuda.Stream()

    def host_buffer(self, size: int, dtype: torch.dtype) -> Tensor:
        return torch.zeros(size, dtype=dtype, pin_memory=True)

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        self._side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side):
            work()  # loads the weights and compiles the kernels, which a capture cannot do
        torch.cuda.current_stream().wait_stream(self._side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._side, capture_error_mode="thread_local"):
            work()
        return graph.replay

    def mark(self) -> Callable[[], None]:
        event = torch.cuda.Event()
        event.record()
        return event.synchronize
