"""Picks the back end, and the size of batch that suits it."""

import ctypes
from typing import Any

from dragoman.native.cores import usable_cores
from dragoman.neural.ops import Capacity, Ops
from dragoman.neural.settings import DeviceSettings
from dragoman.pool.errors import SetupError

# One batch has too little work for more threads than this; further cores want further workers.
_MOST_THREADS = 8
_CUDA_CAPACITY = Capacity(source_rows=4096, target_rows=512, slots=49152)


def open_device(settings: DeviceSettings, model_digest: str) -> tuple[Ops[Any], Capacity]:
    device, precision = settings.device, settings.precision
    if device == "auto":
        device = "cuda" if precision != "int8" and _has_cuda() else "cpu"
    elif device == "cuda" and not _has_cuda():
        raise SetupError("torch finds no CUDA card; install its CUDA build, or use --device cpu.")
    threads = settings.threads or min(usable_cores(), _MOST_THREADS)
    if device == "cpu" and precision in ("auto", "int8"):
        from dragoman.neural.cpu.ops import CpuOps

        return CpuOps(model_digest, threads, settings.kernel), Capacity()
    if precision == "int8":
        raise SetupError("int8 runs on CPUs only; on CUDA use --precision bfloat16 or float32.")
    from dragoman.neural.torch_ops import TorchOps

    # Not float16, in which T5 overflows.
    ops = TorchOps(device, "bfloat16" if precision == "auto" else precision, threads)
    return ops, _CUDA_CAPACITY if device == "cuda" else Capacity()


def _has_cuda() -> bool:
    """Asks for the driver first, which spares a CPU worker the time and memory of torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
