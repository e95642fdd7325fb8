"""Translates tokenised sentences with any of the five searches. Safe to share between threads."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.phrase.arrays import Ints
from dragoman.phrase.description import SearchSettings
from dragoman.phrase.model import Model
from dragoman.phrase.search import chart, mcmc
from dragoman.phrase.search.heap import NONE
from dragoman.phrase.search.k_best import Derivation, Edge, best_first, derive, k_best
from dragoman.phrase.search.minimum_risk import expected_bleu
from dragoman.phrase.search.options import Sentence, collect, lookup_of
from dragoman.phrase.search.scoring import Problem, costs_of
from dragoman.phrase.search.stack import Stacks, search_stacks
from dragoman.phrase.translation import Translation, as_in_tables
from dragoman.phrase.vocabulary import BEGIN, END

MAX_WORDS, MAX_CHART_WORDS = 1000, 200
NO_PARSE = -1e9  # the score of a sentence that a grammar cannot cover
_RISK_CANDIDATES = 100
_START = Edge(0.0, (), (), None, 0, 0)


class Decoder:
    """Runs one of the searches over one model."""

    def __init__(self, model: Model, settings: SearchSettings | None = None) -> None:
        self.model = model
        self.settings = settings = settings or model.description.search
        if (settings.algorithm == "chart") != bool(model.description.goal):
            kind, cure = (
                ("hierarchical", "chart") if model.description.goal else ("phrase", "stack")
            )
            raise SetupError(f"{settings.algorithm} cannot search a {kind} model; use {cure}.")
        self.max_words = MAX_CHART_WORDS if model.description.goal else MAX_WORDS
        self._find = lru_cache(1 << 16)(self._find_word)
        self._grammar = chart.grammar_of(model)
        self._lookup = lookup_of(model.description)
        self._costs = costs_of(model.description, settings)

    def decode(self, tokens: Sequence[str], n_best: int = 1) -> list[Translation]:
        """At least one and up to `n_best` distinct translations, best first."""
        if len(tokens) > self.max_words:
            raise SetupError(
                f"A sentence has {len(tokens)} words; split it into {self.max_words} or fewer."
            )
        model = self.model
        if not tokens:
            return [Translation.of(model, tokens, derive(0.0, _START, ()))]
        sentence = self.numbered(tokens)
        if self.settings.algorithm == "chart":
            return [Translation.of(model, tokens, each) for each in self._parse(sentence, n_best)]
        problem = collect(model, self._lookup, self._costs, sentence)
        sampling = self.settings.algorithm == "mcmc"
        stacks = search_stacks(problem, self.settings, n_best > 1 and not sampling)
        if sampling:
            drawn = self._sample(problem, stacks.options)[:n_best]
            return [Translation.of(model, tokens, *each) for each in drawn]
        if n_best > 1:
            return [
                Translation.of(model, tokens, each) for each in _n_best(problem, stacks, n_best)
            ]
        best = partial(_chain, problem, stacks.options, stacks.score)
        return [Translation(model, tokens, stacks.score, stacks.words, best)]

    def numbered(self, tokens: Sequence[str]) -> Sentence:
        """A word that the model lacks is numbered by its first position, past the vocabulary."""
        size, suffix = self.model.vocabulary.size, self.model.description.unknown_suffix

        def numbers(suffix: str) -> Ints:
            ids = [self._find(token + suffix) or size + tokens.index(token) for token in tokens]
            return np.array(ids, np.int32)

        words = numbers("")
        return Sentence(words, numbers(suffix) if suffix else words)

    def _find_word(self, token: str) -> int | None:
        """In a caller's text, <s> and its like are just unknown words."""
        index = self.model.vocabulary.find(as_in_tables(self.model, token))
        return index if index and index > END else None

    def _sample(self, problem: Problem, start: list[int]) -> list[tuple[Derivation, float]]:
        """Each translation drawn, with its best derivation and its share of the samples."""
        samples, scores = mcmc.sample(problem, start, self.settings)
        rows, firsts, counts = np.unique(samples, axis=0, return_index=True, return_counts=True)
        best: dict[tuple[int, ...], Derivation] = {}
        shares = Counter[tuple[int, ...]]()
        for row in np.argsort(-scores[firsts], kind="stable"):
            derivation = _chain(
                problem, filter(None, rows[row].tolist()), float(scores[firsts[row]])
            )
            best.setdefault(derivation.words, derivation)
            shares[derivation.words] += int(counts[row])
        drawn = [(best[words], count / len(samples)) for words, count in shares.most_common()]
        if self.settings.minimum_risk:
            likely = drawn[:_RISK_CANDIDATES]
            gains = expected_bleu([each.words for each, _ in likely], [p for _, p in likely])
            drawn[: len(likely)] = [
                likely[i] for i in np.argsort(np.negative(gains), kind="stable")
            ]
        return drawn

    def _parse(self, sentence: Sentence, n_best: int) -> list[Derivation]:
        marked = Sentence(*(np.array([BEGIN, *words, END], np.int32) for words in sentence))
        items, goals = chart.parse(self._grammar, marked, self.settings.pop_limit)
        fields = items[["score", "rule", "start", "end", "arity"]]
        targets, passed = self.model.table.rules.targets, marked.passed.tolist()

        def edges(item: int) -> Iterator[Edge]:
            for index in best_first(items, item) if n_best > 1 else [item]:
                score, rule, start, end, arity = fields[index].item()
                target = targets.row(rule) if rule >= 0 else [passed[start]]
                yield Edge(score, items[index]["tails"][:arity].tolist(), target, rule, start, end)

        if goals:
            ways = heapq.merge(*map(edges, goals), key=lambda edge: -edge.score)
            return k_best(edges, ways, n_best)
        # The grammar has no way to join these words, so every one passes through.
        inner = range(1, len(passed) - 1)
        words = [derive(0.0, Edge(0.0, (), [passed[i]], -1, i, i + 1), ()) for i in inner]
        whole = Edge(0.0, (), [BEGIN, *(-i for i in inner), END], None, 0, len(passed))
        return [derive(NO_PARSE, whole, words)]


def _n_best(problem: Problem, stacks: Stacks, count: int) -> list[Derivation]:
    def edges(hypothesis: int) -> Iterator[Edge]:
        for index in best_first(stacks.hypotheses, hypothesis):
            score, *_, option, parent, _, _ = stacks.hypotheses[index].item()
            yield _phrase_edge(problem, option, score, parent) if option else _START

    return k_best(edges, edges(stacks.goal), count)


def _chain(problem: Problem, options: Iterable[int], score: float) -> Derivation:
    derivation = derive(0.0, _START, ())
    for option in options:
        derivation = derive(score, _phrase_edge(problem, option, score, NONE), [derivation])
    return derivation


def _phrase_edge(problem: Problem, option: int, score: float, parent: int) -> Edge:
    *_, start, end, word, rest, stop, _, rule = problem.options[option].item()
    words = [word, *problem.targets[rest:stop].tolist()] if word >= 0 else []
    return Edge(score, (parent,), [-1, *words], rule, start, end)
