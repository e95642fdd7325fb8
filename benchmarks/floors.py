"""What this machine can do at best, and so the least time that a translation could take."""

import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from dragoman.neural.backends.cpu import gemm, tiles
from dragoman.neural.backends.cpu.compiler import scratch
from dragoman.neural.backends.cpu.quantize import BLOCK, STRIP, TILE_ROWS
from dragoman.neural.backends.cpu.scratch import Arena

_BLOCKS, _ROUNDS = 8, 200_000  # the operands stay in the first-level cache
_bytes, _ints = scratch(numba.int8), scratch(numba.int32)


def _best_rate(work, amount, cores):
    def rate():
        with ThreadPoolExecutor(cores) as threads:
            started = time.perf_counter()
            list(threads.map(work, range(cores)))
            return amount * cores / (time.perf_counter() - started)

    return max(rate() for _ in range(5))


def products_per_second(cores, kernel=None):
    """Of the int8 inner loop alone."""
    is_wide = (kernel or gemm.supported_kernels()[0]) == "avx512-vnni"
    tile = tiles.vnni_tile if is_wide else tiles.avx2_tile

    @numba.njit(nogil=True)
    def work(_):
        levels, weights, sums = _bytes(1 << 12), _bytes(1 << 15), _ints(TILE_ROWS * STRIP)
        for i in range(1 << 15):
            levels[i >> 3], weights[i] = i, i
        for turn in range(_ROUNDS):
            tile(TILE_ROWS, levels, weights, _BLOCKS, sums, weights)
            levels[0] = sums[turn % (TILE_ROWS * STRIP)]  # a sum that is never read is never made
        return sums[1]

    return _best_rate(work, _ROUNDS * TILE_ROWS * STRIP * BLOCK * _BLOCKS, cores)


def bytes_per_second(cores, size):
    """Reading that many bytes again and again, as each step reads the decoder's weights."""
    parts = [Arena().array((size // cores // 8,), np.int64) for _ in range(cores)]
    for part in parts:
        part[:] = 1

    @numba.njit(nogil=True)
    def read(words):
        return words.sum()

    return _best_rate(lambda n: [read(parts[n]) for _ in range(20)], 20 * size / cores, cores)


def weights_of(config):
    """For each source token and each target token, leaving out the output layer."""
    width, inner = config["d_model"], config.get("d_ff") or config["decoder_ffn_dim"]
    layers = config.get("num_layers") or config["decoder_layers"]
    each_side = layers * (6 * width * width + 2 * width * inner)  # cross-attention is half in each
    return each_side, each_side
