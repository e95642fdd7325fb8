"""Triton kernels. They read every length from device memory, so one graph fits any sentences."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def attend(
    x: tl.tensor,
    x_stride: tl.tensor,
    cache: tl.tensor,
    keys: tl.tensor,
    table: tl.tensor,  # [rows, FIELDS]
    bias: tl.tensor,  # [heads, 2 * window - 1], or None
    window: tl.tensor,
    y: tl.tensor,
    scale: tl.tensor,
    focus: tl.tensor,  # [rows, heads], for the weight on the source's own words; or None
    FIELDS: tl.constexpr,
    POSITION: tl.constexpr,  # these two are columns of the table; the count follows the start
    START: tl.constexpr,
    WORDS: tl.constexpr,  # the column where those words start; their end follows it
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    SPAN: tl.constexpr,  # SIZE, up to a power of two
    BLOCK: tl.constexpr,
) -> None:
    """One row and one head, over the row's own list of slots, with a running softmax."""
    row, head = tl.program_id(0), tl.program_id(1)
    position = tl.load(table + row * FIELDS + POSITION)
    start = tl.load(table + row * FIELDS + START)
    count = tl.load(table + row * FIELDS + START + 1)
    real = tl.arange(0, SPAN) < SIZE
    columns = head * SIZE + tl.arange(0, SPAN)
    query = tl.load(x + row * x_stride + columns, real, 0.0).to(tl.float32) * scale
    peak, mass = tl.full((), -1e30, tl.float32), tl.full((), 0.0, tl.float32)
    mixed = tl.zeros((SPAN,), tl.float32)
    on_words = tl.full((), 0.0, tl.float32)
    words_start = tl.load(table + row * FIELDS + WORDS)
    words_end = tl.load(table + row * FIELDS + WORDS + 1)
    first = count * 0
    while first < count:
        places = first + tl.arange(0, BLOCK)
        present = places < count
        slots = tl.load(keys + start + places, present, 0).to(tl.int64)
        cells = cache + slots[:, None] * (2 * HEADS * SIZE) + columns[None, :]
        wanted = present[:, None] & real[None, :]
        scores = tl.sum(tl.load(cells, wanted, 0.0).to(tl.float32) * query[None, :], 1)
        if bias is not None:
            distances = places - position + window - 1
            scores += tl.load(bias + head * (2 * window - 1) + distances, present, 0.0)
        scores = tl.where(present, scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 0))
        kept, weights = tl.exp(peak - higher), tl.exp(scores - higher)
        values = tl.load(cells + HEADS * SIZE, wanted, 0.0).to(tl.float32)
        mixed = mixed * kept + tl.sum(weights[:, None] * values, 0)
        if focus is not None:
            is_word = (places >= words_start) & (places < words_end)
            on_words = on_words * kept + tl.sum(tl.where(is_word, weights, 0.0), 0)
        peak, mass = higher, mass * kept + tl.sum(weights, 0)
        first += BLOCK
    if focus is not None:
        tl.store(focus + row * HEADS + head, on_words / mass)
    tl.store(y + row * (HEADS * SIZE) + columns, (mixed / mass).to(y.dtype.element_ty), real)


@triton.jit  # type: ignore[untyped-decorator]
def top_k(
    logits: tl.tensor,
    bias: tl.tensor,
    penalty: tl.tensor,
    wanted: tl.tensor,  # one number
    best: tl.tensor,  # [rows, wanted, 2]: each token, which a float holds exactly, and its score
    VOCABULARY: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One row's log-softmax and best tokens, the lower id first on a tie, writing no logits."""
    row, count, lanes = tl.program_id(0).to(tl.int64), tl.load(wanted), tl.arange(0, BLOCK)
    logits += row * VOCABULARY
    peaks, masses = tl.full((BLOCK,), -1e30, tl.float32), tl.zeros((BLOCK,), tl.float32)
    for first in range(0, VOCABULARY, BLOCK):
        real = first + lanes < VOCABULARY
        values = tl.load(logits + first + lanes, real, 0.0).to(tl.float32)
        values += tl.load(bias + first + lanes, real, float("-inf"))
        higher = tl.maximum(peaks, values)
        masses, peaks = masses * tl.exp(peaks - higher) + tl.exp(values - higher), higher
    peak = tl.max(peaks, 0)
    normalizer = peak + tl.log(tl.sum(masses * tl.exp(peaks - peak), 0))
    last_value, last_token, place = tl.full((), float("inf"), tl.float32), count * 0, count * 0
    while place < count:
        tops, tokens = tl.full((BLOCK,), float("-inf"), tl.float32), tl.zeros((BLOCK,), tl.int32)
        for first in range(0, VOCABULARY, BLOCK):
            ids = first + lanes
            real = ids < VOCABULARY
            values = tl.load(logits + ids, real, 0.0).to(tl.float32)
            values += tl.load(bias + ids, real, float("-inf")) + tl.load(penalty + ids, real, 0.0)
            unused = (values < last_value) | ((values == last_value) & (ids > last_token))
            better = unused & (values > tops)
            tops, tokens = tl.where(better, values, tops), tl.where(better, ids, tokens)
        last_value = tl.max(tops, 0)
        last_token = tl.min(tl.where(tops == last_value, tokens, VOCABULARY), 0)
        tl.store(best + (row * count + place) * 2, last_token.to(tl.float32))
        tl.store(best + (row * count + place) * 2 + 1, last_value - normalizer)
        place += 1
