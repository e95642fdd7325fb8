"""A back-off n-gram model as an automaton. All its figures are log10.

A state is one integer: the longest end of the history that can still change a probability. That
makes states cheap to compare and to cache by, and merges as many hypotheses as is exact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import brief, compiled, inline
from dragoman.phrase.arrays import Floats, Ints, Ragged, Records, frozen, slot_of_key, table_size
from dragoman.phrase.trie import NONE, Trie, TrieBuilder, child
from dragoman.phrase.vocabulary import BEGIN, END, UNKNOWN

MAX_ORDER = 10
NO_HISTORY = 0
_MISSING = -100.0  # for a model with no <unk>, as in KenLM

_UNIGRAM = np.dtype([("word", "i4"), ("probability", "f4"), ("next", "i4")])
_ARC = np.dtype([("key", "i8"), ("probability", "f4"), ("next", "i4")])
# Bit `word % 64` of `followers` is set if an arc leaves by that word. Most lookups end there.
_STATE = np.dtype([("followers", "i8"), ("backoff", "f4"), ("shorter", "i4")])


class LanguageModel(NamedTuple):
    """An n-gram language model as an automaton whose state is one integer."""

    order: int
    begin: int  # the state after <s>
    unigrams: Records  # by word; the last stands for all later words
    arcs: Records  # a hash table, keyed by state and word
    states: Records  # by n-gram


class Ngrams(NamedTuple):
    """The model as a list, for export."""

    trie: Trie
    probabilities: Floats  # by node, as are the back-off weights
    backoffs: Floats


@inline
def advance(lm: LanguageModel, state: int, word: int) -> tuple[float, int]:
    """The word's probability, and the state after it."""
    unigram = lm.unigrams[min(word, len(lm.unigrams) - 1)]
    word, total = unigram["word"], 0.0
    while state != NO_HISTORY:
        history = lm.states[state]
        if history["followers"] >> (word & 63) & 1:
            arc = lm.arcs[slot_of_key(lm.arcs, state << 32 | word)]
            if arc["key"]:
                return total + arc["probability"], np.int64(arc["next"])  # type: ignore[return-value]
        total += history["backoff"]
        state = history["shorter"]
    return total + unigram["probability"], np.int64(unigram["next"])  # type: ignore[return-value]


@inline
def advance_all(
    lm: LanguageModel, state: int, words: Ints, start: int, end: int
) -> tuple[float, int]:
    total = 0.0
    for index in range(start, end):
        probability, state = advance(lm, state, words[index])
        total += probability
    return total, state


@brief
def sentence_probability(lm: LanguageModel, words: Ints) -> float:
    """Between <s> and </s>."""
    total, state = advance_all(lm, lm.begin, words, 0, len(words))
    return total + advance(lm, state, END)[0]


@compiled
def estimate_phrases(lm: LanguageModel, phrases: Ragged, estimates: Floats) -> None:
    """Each phrase's probability with no history. A gap, which is negative, forgets the history."""
    for row in range(len(estimates)):
        total, state = 0.0, NO_HISTORY
        for index in range(phrases.offsets[row], phrases.offsets[row + 1]):
            word = phrases.values[index]
            if word < 0 or word == BEGIN:
                state = NO_HISTORY if word < 0 else lm.begin
            else:
                probability, state = advance(lm, state, word)
                total += probability
        estimates[row] = total


def collect_ngrams(chunks: Iterable[tuple[Ints, Floats, Floats]]) -> Ngrams:
    """Each chunk is words as [n-grams, order], their probabilities and their back-off weights."""
    builder, parts = TrieBuilder(roots=1), []
    required = np.array([[UNKNOWN], [BEGIN], [END]], np.int32)
    defaults = required, np.full(3, _MISSING, np.float32), np.zeros(3, np.float32)
    for source in [defaults], chunks:
        for words, probabilities, backoffs in source:
            offsets = np.arange(len(words) + 1) * words.shape[1]
            parts.append((builder.add(0, Ragged(words.ravel(), offsets)), probabilities, backoffs))
    trie = builder.finish()
    size = len(trie.nodes)
    ngrams = Ngrams(trie, np.full(size, np.nan, np.float32), np.zeros(size, np.float32))
    for nodes, probabilities, backoffs in parts:
        ngrams.probabilities[nodes], ngrams.backoffs[nodes] = probabilities, backoffs
    return ngrams


def no_ngrams() -> Ngrams:
    """Gives every sentence probability 1."""
    ngrams = collect_ngrams([])
    ngrams.probabilities[:] = 0
    return ngrams


def build_language_model(ngrams: Ngrams) -> LanguageModel:
    """Also fills in the probabilities of contexts that pruning left out of the list."""
    trie, depths = ngrams.trie, ngrams.trie.depths()
    order, words = int(depths.max()), trie.nodes[depths == 1, 1]
    ngrams.backoffs[depths == order] = 0
    states = np.zeros(len(depths), _STATE)
    states["backoff"] = ngrams.backoffs
    np.bitwise_or.at(
        states["followers"], trie.nodes[1:, 0], 1 << (trie.nodes[1:, 1] & 63).astype("i8")
    )
    following = np.zeros(len(depths), np.int32)  # the state that each n-gram leads to
    by_length = np.argsort(depths, kind="stable").astype(np.int32)
    _link(ngrams, by_length, states, np.zeros_like(following), following)
    arcs = np.zeros(table_size(len(depths) - len(words)), _ARC)
    _fill_arcs(ngrams, following, arcs)
    unigrams = np.empty(words.max() + 2, _UNIGRAM)
    unknown = np.flatnonzero(depths == 1)[words == UNKNOWN][0]
    unigrams[:] = UNKNOWN, ngrams.probabilities[unknown], following[unknown]
    unigrams["word"][words] = words
    unigrams["probability"][words] = ngrams.probabilities[depths == 1]
    unigrams["next"][words] = following[depths == 1]
    model: LanguageModel = frozen(
        LanguageModel(order, int(unigrams["next"][BEGIN]), unigrams, arcs, states)
    )
    return model


@compiled
def _link(
    ngrams: Ngrams, by_length: Ints, states: Records, suffixes: Ints, following: Ints
) -> None:
    """Finds each n-gram's longest listed suffix, and from that its state."""
    trie, probabilities = ngrams.trie, ngrams.probabilities
    for node in by_length[1:]:
        context, word = trie.nodes[node, 0], trie.nodes[node, 1]
        suffix, backoff = NONE, 0.0
        while context != 0 and suffix == NONE:
            backoff += ngrams.backoffs[context]
            context = suffixes[context]
            suffix = child(trie, context, word)
        suffixes[node] = suffix = max(suffix, 0)
        if np.isnan(probabilities[node]):
            probabilities[node] = backoff + probabilities[suffix or child(trie, 0, UNKNOWN)]
        states[node]["shorter"] = following[suffix]
        matters = states[node]["followers"] != 0 or states[node]["backoff"] != 0
        following[node] = node if matters else following[suffix]


@compiled
def _fill_arcs(ngrams: Ngrams, following: Ints, arcs: Records) -> None:
    for node in range(1, len(following)):
        if ngrams.trie.nodes[node, 0] != 0:
            key = ngrams.trie.nodes[node, 0] << 32 | ngrams.trie.nodes[node, 1]
            arc = arcs[slot_of_key(arcs, key)]
            arc["key"], arc["next"] = key, following[node]
            arc["probability"] = ngrams.probabilities[node]
