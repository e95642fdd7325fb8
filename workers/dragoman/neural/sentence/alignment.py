"""Word links from cross-attention, by reading a finished translation back into the decoder."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dragoman.neural.loading.tokenizer import Piece
from dragoman.neural.model.layers import Floats
from dragoman.neural.model.ops import MAX_ALIGNED, Inputs, Row
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.search.kv_slots import KvSlots
from dragoman.neural.sentence.prompting import Prompter
from dragoman.sentence.links import Span, linked
from dragoman.sentence.words import TOKEN
from dragoman.v1.translation_pb2 import Hypothesis

SLOTS = 2 * MAX_ALIGNED  # the most that one alignment borrows


class _Words(NamedTuple):
    spans: list[Span]
    tokens: list[int]
    owners: list[int]  # each token's word


def align(
    model: Transformer[Any], slots: KvSlots, prompter: Prompter, source: str, hypothesis: Hypothesis
) -> Hypothesis:
    """Each target word is linked to one source word."""
    room = min(MAX_ALIGNED, prompter.window) - len(prompter.opening) - len(prompter.closing) - 2
    rules, tokenizer = prompter.rules, prompter.tokenizer
    left = _words(source, tokenizer.pieces, room)
    right = _words(hypothesis.text, tokenizer.target_pieces, room)
    if not (left.tokens and right.tokens):
        return hypothesis
    start = [rules.start_token] + ([] if rules.forced_first is None else [rules.forced_first])
    read = [*prompter.opening, *left.tokens, *prompter.closing]
    seen = _attention(model, slots, read, start + right.tokens)
    # A trained head looks at a word one step earlier: before it is written, not once it is read.
    first = len(start) - 1 if model.has_alignment_head else len(start)
    seen = seen[first:, len(prompter.opening) :][: len(right.tokens), : len(left.tokens)]
    scores = _by_word(seen, left, right)
    if not model.has_alignment_head:
        # Some source words draw attention from everywhere; each should be claimed about once.
        scores /= scores.sum(0, keepdims=True) + 1e-9
    pairs = [(int(source_word), word) for word, source_word in enumerate(scores.argmax(1))]
    links = ((left.spans[i], right.spans[j]) for i, j in pairs if scores[j, i] > 0)
    return linked(hypothesis.text, hypothesis.score, links)


def _words(text: str, pieces: Callable[[str], list[Piece]], room: int) -> _Words:
    spans = [match.span() for match in TOKEN.finditer(text)]
    starts, found = [start for start, _ in spans], pieces(text)[:room]
    owners = [max(bisect_right(starts, piece.start) - 1, 0) for piece in found]
    return _Words(spans, [piece.token for piece in found], owners)


def _attention(
    model: Transformer[Any], slots: KvSlots, source: list[int], target: list[int]
) -> Floats:
    """[target tokens, source tokens]"""
    taken, count = slots.take(len(source) + len(target)), len(source)
    try:
        model.encode(
            Inputs([Row(t, i, taken[i], 0, count) for i, t in enumerate(source)], taken[:count])
        )
        rows = [Row(t, i, taken[count + i], count, i + 1, 0, count) for i, t in enumerate(target)]
        return model.cross_attention(Inputs(rows, taken))[:, :count]
    finally:
        slots.give_back(taken)


def _by_word(seen: Floats, source: _Words, target: _Words) -> Floats:
    """[target words, source words]"""
    scores = np.zeros((len(target.spans), len(source.spans)), np.float32)
    np.add.at(
        scores, np.ix_(target.owners, source.owners), seen / (seen.sum(1, keepdims=True) + 1e-9)
    )
    scores /= scores.sum(1, keepdims=True) + 1e-9
    return scores
