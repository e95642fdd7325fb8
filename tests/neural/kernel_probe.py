"""Runs kernels in a process of their own, where the target CPU or an instruction can be swapped."""

import itertools
import sys
import typing
from pathlib import Path
from unittest import mock

import numba
import numpy as np
from llvmlite import ir

from dragoman.neural.backends.cpu import compiler, gemm, quantize, tiles
from dragoman.neural.backends.cpu.ops import CpuOps
from dragoman.neural.backends.cpu.scratch import Scratch
from dragoman.neural.model.layers import Linear, Matrix
from dragoman.neural.model.ops import Inputs, Row

sys.path.insert(0, str(Path(__file__).parent.parent))

PATTERNS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "outliers": lambda rng, shape: rng.standard_cauchy(shape),
    "constant": lambda rng, shape: np.ones(shape) * rng.choice([-3, 3], (shape[0], 1)),
    "signs": lambda rng, shape: np.resize([1, -1], shape) * rng.choice([-1, 1], (shape[0], 1)),
    "pairs": lambda rng, shape: np.broadcast_to(np.arange(shape[1]) % 32 < 2, shape),
    "sparse": lambda rng, shape: np.maximum(rng.normal(size=shape) - 1.9, 0),
    "zero": lambda rng, shape: np.zeros(shape),
}


def check_product(ops, x, weights):
    """The result is the product of the rounded operands, and these are near the true ones."""
    rows, width = x.shape
    with mock.patch.object(ops, "_record_norm", wraps=ops._record_norm) as spy:
        buffers = []

        def forward():
            buffers.append(ops._floats(width))
            buffers[0].is_sparse = True  # the kernel then looks, and takes either way
            buffers.append(ops.linear(buffers[0], Linear(Matrix("probe", lambda: weights))))

        run = ops.capture(forward, rows, 1)
    buffers[0].array[:rows, :width] = x
    run(Inputs([Row(0, 0, 0, 0, 0)] * rows, []))
    row_scales = spy.call_args.kwargs["scales"][:rows]
    column_scales = quantize.pack(weights).scales
    x_levels = np.rint(x * (1 / row_scales.astype(float)).astype(np.float32)).astype(np.int64)
    packed = quantize.pack(weights).weights.transpose(0, 2, 1, 3).astype(np.int64) - quantize.OFFSET
    weight_levels = packed.reshape(-1, packed.shape[2] * 4)[: len(weights), :width]
    error = np.abs(weight_levels * column_scales[:, None] - weights)
    assert (error <= 0.501 * column_scales[:, None]).all()
    assert (row_scales[:, 0] <= np.abs(x).max(axis=1) / 44 + 1e-12).all()
    sums = buffers[1].array[:rows, : len(weights)]
    expected = (x_levels @ weight_levels.T).astype(np.float32) * (row_scales * column_scales)
    np.testing.assert_array_equal(sums, expected)


def check_products(kernel):
    ops, rng = (
        CpuOps(lambda prepare, matrix: prepare(matrix.read()), Scratch(2), kernel),
        np.random.default_rng(0),
    )
    every = list(itertools.product(PATTERNS.values(), repeat=2))
    usual = [(PATTERNS[name], PATTERNS["outliers"]) for name in ("normal", "sparse")]
    cases = [((rows, 72, 70), usual) for rows in range(1, 7)]
    for (rows, width, count), patterns in [*cases, ((13, 200, 70), every), ((2, 8256, 3), every)]:
        for left, right in patterns:
            x, weights = left(rng, (rows, width)), right(rng, (count, width))
            check_product(ops, x.astype(np.float32), weights.astype(np.float32))
    print("exact")


def spelled_out_vpdpbusd(builder, sums, unsigned, signed):
    """As Intel's manual defines it: bytes widened, multiplied, and added in fours."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 64) for bits in (8, 32))
    products = builder.mul(
        builder.zext(builder.bitcast(unsigned, narrow), wide),
        builder.sext(builder.bitcast(signed, narrow), wide),
    )
    for first in range(4):
        lanes = sums.type(list(range(first, 64, 4)))
        sums = builder.add(sums, builder.shuffle_vector(products, products, lanes))
    return sums


def main(task, argument=None):
    if task == "products":
        check_products(argument)
    elif task == "emulated-vnni":
        called = mock.patch.object(tiles, "emit_vpdpbusd", side_effect=spelled_out_vpdpbusd)
        with called as spy, mock.patch.dict(gemm.KERNELS, vnni=(gemm.vnni_kernel, frozenset())):
            check_products("vnni")
        assert spy.called
    elif task == "vnni-assembly":
        hints = typing.get_type_hints(gemm.LinearArguments).values()
        arguments = numba.types.NamedTuple(
            list(map(compiler._field_type, hints)), gemm.LinearArguments
        )
        takes = numba.void(numba.types.CPointer(arguments), numba.int64, numba.int64)
        print(numba.cfunc(takes, error_model="numpy")(gemm.vnni_kernel)._library.get_asm_str())
    else:
        from support.engines import neural_engine, translations

        with neural_engine(argument) as engine:
            print(gemm.supported_kernels()[0], *translations(engine, ["The house is small."]))


if __name__ == "__main__":
    main(*sys.argv[1:])
