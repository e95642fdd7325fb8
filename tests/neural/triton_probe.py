"""Runs the CUDA back end with no card: interpreted by Triton, or only compiled."""

import sys
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from dragoman.neural.backends.cuda import kernels, ops

sys.path.insert(0, str(Path(__file__).parent.parent))


class HostRuntime:
    def host_buffer(self, size, dtype):
        return torch.zeros(size, dtype=dtype)

    def record(self, work):
        return work

    def mark(self):
        return lambda: None


def interpret(*folders):
    from support.log_probabilities import error_against_float32

    ops._KEYS_AT_ONCE, ops._TOKENS_AT_ONCE = 4, 32  # so that their loops turn
    for folder in folders:
        tried = ops.CudaOps("cpu", "float32", 1, HostRuntime())
        print(error_against_float32(Path(folder), ops=tried, length=6, wanted=3))


def interpret_focus(folder):
    from dragoman.neural.loading.families import load_family, open_checkpoint
    from support.focus_probe import focus_error

    ops._KEYS_AT_ONCE = 4
    architecture = load_family(open_checkpoint(Path(folder))).architecture
    print(focus_error(architecture, ops.CudaOps("cpu", "float32", 1, HostRuntime())))


def compile_for_hopper():
    def build(kernel, constants, **types):
        signature = {name: types.get(name, "constexpr") for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, constants)
        print(len(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]))

    sizes = {
        "FIELDS": 9,
        "WORDS": 7,
        "POSITION": 1,
        "START": 3,
        "HEADS": 8,
        "SIZE": 64,
        "SPAN": 64,
        "BLOCK": 32,
    }
    usual = {"x": "*fp32", "x_stride": "i32", "cache": "*bf16", "keys": "*i32", "table": "*i32"}
    usual |= {"window": "i32", "y": "*bf16", "scale": "fp32"}
    build(kernels.attend, sizes, **usual, bias="*fp32", focus="*fp32")
    build(kernels.attend, sizes | {"bias": None, "focus": None}, **usual)
    floats = dict.fromkeys(["bias", "penalty", "best"], "*fp32")
    build(
        kernels.top_k, {"VOCABULARY": 32128, "BLOCK": 4096}, logits="*bf16", wanted="*i32", **floats
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
