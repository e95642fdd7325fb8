"""Picks the back end, and the sizes of batch that suit it."""

import ctypes
import importlib.util
import logging
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.base.extras import how_to_install
from dragoman.base.parallel import usable_cores
from dragoman.neural.model.ops import Capacity, Ops
from dragoman.worker.settings import DeviceSettings

# One batch has too little work for more threads than this; further cores want further workers.
_MOST_THREADS = 8
# Each is tried in turn, until one fits the card.
_CUDA_CAPACITIES = [Capacity(4096 >> n, 512 >> n, 65536 >> n) for n in range(4)]
_log = logging.getLogger(__name__)


def thread_count(settings: DeviceSettings) -> int:
    return settings.threads or min(usable_cores(), _MOST_THREADS)


def open_device(
    settings: DeviceSettings, model_digest: str, graphs: bool = True
) -> tuple[Ops[Any], list[Capacity]]:
    """Without `graphs`, a card runs torch's plain operations, which any model's layers have."""
    asked, precision = settings.device, settings.precision
    device = "cpu" if (asked, precision) == ("auto", "int8") else find_device(asked)
    threads = thread_count(settings)
    if device == "cpu" and precision in ("auto", "int8"):
        from dragoman.neural.backends.cpu.ops import CpuOps

        return CpuOps(model_digest, threads, settings.kernel), [Capacity()]
    if precision == "int8":
        raise SetupError("int8 runs on CPUs only; on CUDA use --precision bfloat16 or float32.")
    name = "bfloat16" if precision == "auto" else precision  # not float16, in which T5 overflows
    if device == "cpu" or not graphs:
        from dragoman.neural.backends.torch_ops import TorchOps

        return TorchOps(device, name, threads), [Capacity()]
    from dragoman.neural.backends.cuda.graphs import CudaRuntime
    from dragoman.neural.backends.cuda.ops import CudaOps

    return CudaOps(device, name, threads, CudaRuntime()), _CUDA_CAPACITIES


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
