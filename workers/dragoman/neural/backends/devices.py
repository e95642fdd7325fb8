"""Picks the back end, and the sizes of batch that suit it."""

import ctypes
import importlib.util
import logging
from typing import TYPE_CHECKING, Any

from dragoman.base.errors import SetupError
from dragoman.base.extras import how_to_install
from dragoman.base.parallel import usable_cores
from dragoman.neural.model.layers import Architecture
from dragoman.neural.model.ops import Capacity, Ops
from dragoman.worker.settings import DeviceSettings

if TYPE_CHECKING:
    from dragoman.neural.backends.cpu.scratch import Scratch

# One batch has too little work for more threads than this; further cores want further workers.
_MOST_THREADS = 8
# Each is tried in turn, until one fits the card.
_CUDA_CAPACITIES = [Capacity(4096 >> n, 512 >> n, 65536 >> n) for n in range(4)]
_log = logging.getLogger(__name__)


class Device:
    """Where a worker's neural models run. It opens a back end for each of them."""

    def __init__(self, settings: DeviceSettings) -> None:
        asked, precision = settings.device, settings.precision
        self.name = "cpu" if (asked, precision) == ("auto", "int8") else find_device(asked)
        if self.name == "cuda" and precision == "int8":
            raise SetupError("int8 runs on CPUs only; on CUDA use --precision bfloat16 or float32.")
        usual = "int8" if self.name == "cpu" else "bfloat16"  # not float16, in which T5 overflows
        self.precision: str = usual if precision == "auto" else precision
        self.threads = settings.threads or min(usable_cores(), _MOST_THREADS)
        self._kernel = settings.kernel
        self._scratch: Scratch | None = None

    @property
    def shares_kv_cache(self) -> bool:
        """Whether all of its models keep their keys and values in the same slots."""
        return self.precision == "int8"

    def open(self, model: Architecture, digest: str) -> tuple[Ops[Any], list[Capacity]]:
        """Gives a back end, and the sizes of batch to try on it."""
        if self.precision == "int8":
            from dragoman.neural.backends.cpu.ops import CpuOps
            from dragoman.neural.backends.cpu.scratch import Scratch
            from dragoman.neural.backends.cpu.weights import mapped_weights

            self._scratch = self._scratch or Scratch(self.threads)
            return CpuOps(mapped_weights(model, digest), self._scratch, self._kernel), [Capacity()]
        if self.name == "cpu" or model.is_recurrent or model.takes_context:  # graphs lack these
            from dragoman.neural.backends.torch_ops import TorchOps

            return TorchOps(self.name, self.precision, self.threads), [Capacity()]
        from dragoman.neural.backends.cuda.graphs import CudaRuntime
        from dragoman.neural.backends.cuda.ops import CudaOps

        return CudaOps(self.name, self.precision, self.threads, CudaRuntime()), _CUDA_CAPACITIES

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()


def find_device(asked: str) -> str:
    if asked != "cpu" and _has_cuda_driver():
        if asked == "auto" and not importlib.util.find_spec("torch"):
            _log.warning("Using the CPU, though there is a card. %s", how_to_install("torch"))
            return "cpu"
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if asked == "cuda":
        raise SetupError(
            "There is no CUDA card that torch can use; install the driver and Dragoman's gpu "
            "extra, or use --device cpu."
        )
    return "cpu"


def _has_cuda_driver() -> bool:
    """Asking this first spares a CPU worker the time and memory of torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
