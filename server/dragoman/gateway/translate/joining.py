"""Puts the results for the pieces of one large text together, as the result for the whole."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.gateway.dispatch.turns import Turns
from dragoman.gateway.translate.wire import Encoded
from dragoman.sentence.n_best import join_n_best
from dragoman.text.pieces import Piece
from dragoman.v1 import translation_pb2 as api


class _Part(NamedTuple):
    start: int  # in the source
    skipped: int  # characters of context at the start of the piece and of its translations
    space: str  # to go after it
    hypotheses: list[bytes]  # encoded, which takes a third of the memory
    scores: list[float]  # each times the number of sentences


class _Whole:
    """One translation of the whole text, as it grows."""

    def __init__(self, kind: type[api.Translation | api.Hypothesis], score: float) -> None:
        self.score = score
        self._kind = kind
        self._text, self._links, self._length = Encoded(), Encoded(), 0

    def extend(self, part: _Part, rank: int) -> None:
        hypothesis, shifted = api.Hypothesis.FromString(part.hypotheses[rank]), self._kind()
        source, target = part.start - part.skipped, self._length - part.skipped
        add = shifted.links.add
        for link in hypothesis.links:
            add(
                source_start=link.source_start + source,
                source_end=link.source_end + source,
                target_start=link.target_start + target,
                target_end=link.target_end + target,
            )
        text = hypothesis.text[part.skipped :] + part.space
        self._links.add(shifted.SerializeToString())
        self._text.add(text.encode())
        self._length += len(text)

    def encoded(self) -> Encoded:
        self._links.add_field(self._kind.TEXT_FIELD_NUMBER, self._text)
        return self._links


class JoinedResult:
    """Takes the result for each piece of a text in turn, and gives the encoded result for all."""

    def __init__(self, options: api.Options, is_spaced: bool) -> None:
        """`is_spaced` tells whether the target language has spaces between its sentences."""
        self._count = options.n_best
        self._is_spaced = is_spaced
        self._parts: deque[_Part] = deque()
        self._start = self._sentences = 0
        self._credit: api.Translation | None = None
        self._cached = True
        self._marks: set[api.Mark] = set()
        self._unknown_words: dict[str, None] = {}
        self._failure: bytes | None = None

    def add(self, piece: Piece, result: api.Result, sentences: int) -> None:
        if self._failure or result.HasField("error"):
            self._failure = self._failure or result.SerializeToString()
            return
        found = result.translation
        hypotheses = found.hypotheses or [api.Hypothesis(text=found.text, links=found.links)]
        space = " " if piece.touches_next and self._is_spaced and found.model else ""
        encoded = [each.SerializeToString() for each in hypotheses]
        scores = [each.score * sentences for each in hypotheses]
        self._parts.append(_Part(self._start, len(piece.context), space, encoded, scores))
        self._start += len(piece.text)
        self._sentences += sentences
        self._cached &= found.cached or not sentences
        self._marks.update(found.marks)
        self._unknown_words |= dict.fromkeys(found.unknown_words)
        if self._credit is None or found.fallback:  # a fallback for any piece must be told
            self._credit = api.Translation(
                engine=found.engine,
                model=found.model,
                model_version=found.model_version,
                fallback=found.fallback,
                pivot_language_code=found.pivot_language_code,
            )

    async def encoded(self, detection: api.Detection | None, turns: Turns) -> Encoded:
        if self._failure:
            return Encoded([self._failure])
        summary = api.Translation(
            cached=self._cached and self._sentences > 0,
            marks=sorted(self._marks),
            unknown_words=self._unknown_words,
            detection=detection,
        )
        assert self._credit is not None
        translation = Encoded([self._credit.SerializeToString(), summary.SerializeToString()])
        best, others = _Whole(api.Translation, 0), []
        if self._count and self._credit.model:
            choices = await asyncio.to_thread(self._choose)
            others = [(_Whole(api.Hypothesis, score), iter(ranks)) for score, ranks in choices]
        while self._parts:
            await turns.take()
            best.extend(part := self._parts.popleft(), 0)
            for whole, ranks in others:
                whole.extend(part, next(ranks))
        translation.merge(best.encoded())
        for whole, _ in others:
            hypothesis = whole.encoded()
            hypothesis.add(api.Hypothesis(score=whole.score).SerializeToString())
            translation.add_field(api.Translation.HYPOTHESES_FIELD_NUMBER, hypothesis)
        result = Encoded()
        result.add_field(api.Result.TRANSLATION_FIELD_NUMBER, translation)
        return result

    def _choose(self) -> list[tuple[float, Sequence[int]]]:
        """The best translations of the whole: each one's score, and its rank in each piece.

        Each hypothesis is stood in for by one character, whose code is its rank.
        """
        parts = [
            [api.Hypothesis(text=chr(rank), score=score) for rank, score in enumerate(part.scores)]
            for part in self._parts
        ]
        count = len(parts)
        joined = join_n_best(parts, [""] * (count + 1), [0] * count, self._count)
        scale = count / max(self._sentences, 1)
        return [(each.score * scale, each.text.encode()) for each in joined]
