"""The two ends of the network: from tokens to rows, and from logits to the likeliest tokens."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.cpu.attention import FIELDS
from dragoman.neural.cpu.compiler import advance, present, share
from dragoman.neural.cpu.quantize import OFFSET, STRIP, weight_index
from dragoman.neural.cpu.simd import (
    LANES,
    any_above,
    exp,
    lane,
    largest,
    load,
    maximum,
    splat,
    total,
)
from dragoman.neural.layers import Floats
from dragoman.neural.ops import MAX_CANDIDATES

# Logits this far below the best add less to the softmax's sum than float32 keeps.
_NEGLIGIBLE = 24.0


class EmbedArguments(NamedTuple):
    rows: NDArray[np.int64]
    tokens: NDArray[np.int32]  # these two are columns of the [rows, FIELDS] table
    positions: NDArray[np.int32]
    weights: NDArray[np.uint8]
    scales: Floats
    width: int
    packed_width: int
    position_table: Floats  # or null
    y: Floats
    stride: int


def embed_kernel(arguments: Any, part: int, parts: int) -> None:
    a: EmbedArguments = arguments[0]
    for row in share(a.rows[0], part, parts):
        token, y = a.tokens[row * FIELDS], advance(a.y, row * a.stride)
        for i in range(a.width):
            level = np.int32(a.weights[weight_index(token, i, a.packed_width)]) - OFFSET
            y[i] = np.float32(level) * a.scales[token]
        if present(a.position_table):
            for i in range(a.width):
                y[i] += a.position_table[a.positions[row * FIELDS] * a.width + i]


class TopArguments(NamedTuple):
    rows: NDArray[np.int64]
    wanted: NDArray[np.int64]
    logits: Floats
    stride: int
    vocabulary_size: int
    penalty: Floats
    tokens: NDArray[np.int32]  # [rows, MAX_CANDIDATES], as are the scores
    scores: Floats


@inline
def _strip_peak(logits: Floats, start: int) -> Any:
    peak = load(logits, start)
    for i in range(1, STRIP // LANES):
        peak = maximum(peak, load(logits, start + i * LANES))
    return peak


@inline
def _select(a: TopArguments, logits: Floats, tokens: NDArray[np.int32], scores: Floats) -> Any:
    """Keeps the best allowed tokens in order, the lower id first on a tie. Gives the top logit."""
    last = a.wanted[0] - 1
    for place in range(last + 1):
        tokens[place], scores[place] = 0, -np.inf
    peak = splat(-np.inf)
    for start in range(0, a.stride, STRIP):
        strip_peak = _strip_peak(logits, start)
        peak = maximum(peak, strip_peak)
        if not any_above(strip_peak, splat(scores[last])):
            continue
        for token in range(start, start + STRIP):
            if logits[token] > scores[last] and a.penalty[token] == 0:
                place = last
                while place > 0 and logits[token] > scores[place - 1]:
                    tokens[place], scores[place] = tokens[place - 1], scores[place - 1]
                    place -= 1
                tokens[place], scores[place] = token, logits[token]
    return largest(peak)


def top_kernel(arguments: Any, part: int, parts: int) -> None:
    a: TopArguments = arguments[0]
    for row in share(a.rows[0], part, parts):
        logits, scores = advance(a.logits, row * a.stride), advance(a.scores, row * MAX_CANDIDATES)
        for token in range(a.vocabulary_size, a.stride):
            logits[token] = -np.inf
        peak = _select(a, logits, advance(a.tokens, row * MAX_CANDIDATES), scores)
        mass, floor = splat(0.0), peak - splat(_NEGLIGIBLE)
        for start in range(0, a.stride, STRIP):
            if any_above(_strip_peak(logits, start), floor):
                for i in range(STRIP // LANES):
                    mass = mass + exp(load(logits, start + i * LANES) - peak)
        normalizer = lane(peak, 0) + np.log(lane(total(mass), 0))
        for place in range(a.wanted[0]):
            scores[place] -= normalizer
