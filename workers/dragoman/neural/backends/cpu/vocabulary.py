"""The two ends of the network: from tokens to rows, and from rows to the likeliest tokens.

Logits are computed only for the tokens with the best estimates, and for any other whose estimate
could be far enough off for it to win. The softmax is over those. The choice depends on the row
alone, and never on its batch.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.attention import FIELDS
from dragoman.neural.backends.cpu.compiler import advance, present, scratch, share
from dragoman.neural.backends.cpu.quantize import lossless_scales
from dragoman.neural.backends.cpu.simd import (
    LANES,
    count_bits,
    exp,
    lane,
    lanes_above,
    largest,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    prefetch,
    splat,
    store,
    total,
)
from dragoman.neural.backends.cpu.sketch import FACTS, NOISE, SHIFT, TOKENS
from dragoman.neural.model.layers import Floats
from dragoman.neural.model.ops import MAX_CANDIDATES

_SCORED = MAX_CANDIDATES  # at least
_DOUBT = 5.0  # standard errors
_GROUPS = 512  # of tokens. The _SCORED-th best of their peaks is a quick bar for the first choice.
_AHEAD = 6  # tokens whose weights are being fetched

_floats = scratch(numba.float32)


class TokenRows(NamedTuple):
    """A matrix in int8, with a row and a scale for each token."""

    levels: NDArray[np.int8]  # [tokens, width]
    scales: Floats


def quantize_rows(matrix: Floats) -> TokenRows:
    scales = np.maximum(np.maximum(matrix.max(1), -matrix.min(1)) / 127, 1e-30)
    levels = np.empty(matrix.shape, np.int8)
    for first in range(0, len(matrix), 1024):
        part = slice(first, first + 1024)
        scales[part] = lossless_scales(matrix[part], scales[part])
        levels[part] = np.rint(matrix[part] / scales[part, None])
    return TokenRows(levels, scales)


class EmbedArguments(NamedTuple):
    """The arguments of the embedding kernel."""

    rows: NDArray[np.int64]
    tokens: NDArray[np.int32]  # these two are columns of the [rows, FIELDS] table
    positions: NDArray[np.int32]
    levels: NDArray[np.int8]
    scales: Floats
    width: int
    position_table: Floats  # or null
    starts_blank: int
    y: Floats
    stride: int


def embed_kernel(arguments: Any, part: int, parts: int) -> None:
    a: EmbedArguments = arguments[0]
    for row in share(a.rows[0], part, parts):
        token = a.tokens[row * FIELDS]
        is_blank = a.starts_blank and a.positions[row * FIELDS] == 0
        scale = splat(0.0) if is_blank else splat(a.scales[token])
        for i in range(0, a.width, LANES):
            value = load(a.levels, token * a.width + i) * scale
            if present(a.position_table):
                value = value + load(a.position_table, a.positions[row * FIELDS] * a.width + i)
            store(a.y, row * a.stride + i, value)


class TopArguments(NamedTuple):
    """The arguments of the kernel that finds each row's likeliest tokens."""

    rows: NDArray[np.int64]
    wanted: NDArray[np.int64]
    x: Floats
    x_stride: int
    width: int
    estimates: NDArray[np.uint16]
    padded_tokens: int
    facts: Floats
    peaks: NDArray[np.uint16]
    errors: Floats
    peak_errors: Floats  # laid out like a row of peaks
    levels: NDArray[np.int8]
    scales: Floats
    bias: Floats
    penalty: Floats
    found: NDArray[np.int32]  # [rows, padded_tokens], of which little is ever touched
    logits: Floats  # of those found, with LANES to spare in each row
    tokens: NDArray[np.int32]  # [rows, MAX_CANDIDATES], as are the scores
    scores: Floats


@inline
def _bar(given: NDArray[np.uint16], size: int, peaks: Floats) -> Any:
    """At least _SCORED estimates are above it, if there are that many."""
    for i in range(0, _GROUPS, LANES):
        store(peaks, i, splat(-np.inf))
    for start in range(0, size, _GROUPS):
        for i in range(0, min(_GROUPS, size - start), LANES):
            store(peaks, i, maximum(load(peaks, i), load(given, start + i)))
    top = splat(-np.inf)
    for i in range(0, _GROUPS, LANES):
        top = maximum(top, load(peaks, i))
    low, high = lane(largest(top), 0) - 1024.0, lane(largest(top), 0) + 0.0
    for _ in range(18):
        middle, count = (low + high) / 2, 0
        for i in range(0, _GROUPS, LANES):
            count += count_bits(lanes_above(load(peaks, i), splat(middle)))
        low, high = (middle, high) if count >= _SCORED else (low, middle)
    return splat(low)


@inline
def _append(found: NDArray[np.int32], count: int, first: int, lanes: int) -> int:
    while lanes:
        found[count] = first + lowest_bit(lanes)
        count, lanes = count + 1, lanes & (lanes - 1)
    return count


@inline
def _score(a: TopArguments, x: Floats, found: Any, logits: Floats, start: int, end: int) -> Any:
    """Gives the best logit of an allowed token."""
    best = np.float32(-np.inf)
    for index in range(start - _AHEAD, end):
        if index + _AHEAD < end:
            for i in range(0, a.width, 64):
                prefetch(a.levels, found[index + _AHEAD] * a.width + i)
        if index >= start:
            token = found[index]
            levels, even, odd = advance(a.levels, token * a.width), splat(0.0), splat(0.0)
            for i in range(0, a.width - LANES, 2 * LANES):
                even = multiply_add(load(levels, i), load(x, i), even)
                odd = multiply_add(load(levels, i + LANES), load(x, i + LANES), odd)
            if a.width % (2 * LANES):
                even = multiply_add(load(levels, a.width - LANES), load(x, a.width - LANES), even)
            logits[index] = lane(total(even + odd), 0) * a.scales[token] + a.bias[token]
            best = max(best, logits[index] + a.penalty[token])
    return best


@inline
def _rank(a: TopArguments, row: int, found: Any, logits: Floats, count: int) -> None:
    """Keeps the best allowed tokens in order, with their log probabilities."""
    tokens, scores = (
        advance(a.tokens, row * MAX_CANDIDATES),
        advance(a.scores, row * MAX_CANDIDATES),
    )
    last = a.wanted[0] - 1
    for place in range(last + 1):
        tokens[place], scores[place] = 0, -np.inf
    for index in range(count):
        if logits[index] > scores[last] and a.penalty[found[index]] == 0:
            place = last
            while place > 0 and logits[index] > scores[place - 1]:
                tokens[place], scores[place] = tokens[place - 1], scores[place - 1]
                place -= 1
            tokens[place], scores[place] = found[index], logits[index]
    store(logits, count, splat(-np.inf))
    peak, mass = splat(-np.inf), splat(0.0)
    for i in range(0, count, LANES):
        peak = maximum(peak, load(logits, i))
    peak = largest(peak)
    for i in range(0, count, LANES):
        mass = mass + exp(load(logits, i) - peak)
    normalizer = lane(peak, 0) + np.log(lane(total(mass), 0))
    for place in range(last + 1):
        scores[place] -= normalizer


def top_kernel(arguments: Any, part: int, parts: int) -> None:
    a: TopArguments = arguments[0]
    groups, size = _floats(_GROUPS), a.padded_tokens // TOKENS * LANES
    for row in share(a.rows[0], part, parts):
        estimates, x = advance(a.estimates, row * a.padded_tokens), advance(a.x, row * a.x_stride)
        found, peaks = advance(a.found, row * a.padded_tokens), advance(a.peaks, row * size)
        logits = advance(a.logits, row * (a.padded_tokens + LANES))
        bar, count = _bar(peaks, size, groups), 0
        for block in range(a.padded_tokens // TOKENS):
            if lanes_above(load(peaks, block * LANES), bar):
                lanes = 0
                for i in range(0, TOKENS, LANES):
                    lanes |= lanes_above(load(estimates, block * TOKENS + i), bar) << i
                count = _append(found, count, block * TOKENS, lanes)
        best, scored = _score(a, x, found, logits, 0, count), count
        goal = splat(best - a.facts[row * FACTS + SHIFT])
        doubt = splat(_DOUBT * a.facts[row * FACTS + NOISE])
        for block in range(a.padded_tokens // TOKENS):
            error = load(a.peak_errors, block * LANES)
            if lanes_above(multiply_add(doubt, error, load(peaks, block * LANES)), goal):
                for i in range(block * TOKENS, (block + 1) * TOKENS, LANES):
                    estimate = load(estimates, i)
                    lanes = lanes_above(multiply_add(doubt, load(a.errors, i), estimate), goal)
                    count = _append(found, count, i, lanes & ~lanes_above(estimate, bar))
        _score(a, x, found, logits, scored, count)
        _rank(a, row, found, logits, count)
