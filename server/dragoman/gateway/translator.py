"""Texts in, results out: split into sentences, look up, dispatch the rest, put back together."""

import asyncio
from collections.abc import Mapping, Sequence

from dragoman.gateway.cache import Cache
from dragoman.gateway.dispatcher import Answer, Dispatcher, Outcome
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.order import Order
from dragoman.gateway.settings import GatewaySettings
from dragoman.pool.long_sentences import split_to_fit
from dragoman.pool.n_best import join_n_best
from dragoman.text.sentences import Layout, gaps_in, split_sentences
from dragoman.v1.translation_pb2 import Mark, Result, Translation

_MAX_SENTENCE_CHARACTERS = 2000  # bounds a job and a cache entry; engines cut further
_LARGE_BYTES = 1 << 16  # from here on, text is handled off the event loop


class Translator:
    def __init__(self, settings: GatewaySettings, cache: Cache, dispatcher: Dispatcher) -> None:
        self._settings = settings
        self._cache = cache
        self._dispatcher = dispatcher

    def new_window(self) -> asyncio.Semaphore:
        """Bounds one call's sentences in flight, so that no document fills a queue."""
        return asyncio.Semaphore(self._settings.max_sentences_in_flight)

    async def translate(
        self, order: Order, texts: Sequence[str], deadline: float, window: asyncio.Semaphore
    ) -> list[Result]:
        large = self._check_size(texts) > _LARGE_BYTES
        split = self._split
        layouts = await asyncio.to_thread(split, order, texts) if large else split(order, texts)
        outcomes: dict[str, Outcome] = {}
        misses = []
        for sentence in {
            sentence: None
            for layout in layouts
            if isinstance(layout, Layout)
            for sentence in layout.sentences
        }:
            output = self._cache.recall((order.recipe, sentence)) if order.store else None
            if output is None:
                misses.append(sentence)
            else:
                outcomes[sentence] = Answer(output, cached=True)
        if misses:
            outcomes |= await self._dispatch(order, misses, deadline, window)
        if large:
            return await asyncio.to_thread(_assemble_all, order, layouts, outcomes)
        return _assemble_all(order, layouts, outcomes)

    def _check_size(self, texts: Sequence[str]) -> int:
        settings = self._settings
        if len(texts) > settings.max_texts:
            raise invalid(
                "TOO_MANY_TEXTS",
                f"The request has {len(texts)} texts and the limit is {settings.max_texts}; "
                "send fewer, or use StreamTranslate.",
            )
        size = sum(map(len, map(str.encode, texts)))
        if size > settings.max_request_bytes:
            raise invalid(
                "REQUEST_TOO_LARGE",
                f"The request has {size} bytes of text and the limit is "
                f"{settings.max_request_bytes}; send it in parts.",
            )
        return size

    def _split(self, order: Order, texts: Sequence[str]) -> list[Layout | RefusalError]:
        limit = self._settings.max_text_bytes
        return [
            invalid(
                "TEXT_TOO_LARGE", f"The text has {size} bytes and the limit is {limit}; split it."
            )
            if (size := len(text.encode())) > limit
            else split_sentences(text, order.recipe.route.source, _shorten)
            for text in texts
        ]

    async def _dispatch(
        self, order: Order, sentences: Sequence[str], deadline: float, window: asyncio.Semaphore
    ) -> dict[str, Outcome]:
        """Raises a retryable refusal as soon as any sentence meets one."""
        waiters: list[asyncio.Future[Outcome]] = []
        ended: asyncio.Future[RefusalError | None] = asyncio.get_running_loop().create_future()
        unanswered = len(sentences)

        def note(waiter: asyncio.Future[Outcome]) -> None:
            nonlocal unanswered
            unanswered -= 1
            window.release()
            if waiter.cancelled() or ended.done():
                return
            if isinstance(outcome := waiter.result(), RefusalError) and outcome.retryable:
                ended.set_result(outcome)
            elif not unanswered:
                ended.set_result(None)

        try:
            for sentence in sentences:
                if ended.done():
                    break
                await window.acquire()
                waiters.append(self._dispatcher.request(order, sentence, deadline))
                waiters[-1].add_done_callback(note)
            if refusal := await ended:
                raise refusal
            return {s: waiter.result() for s, waiter in zip(sentences, waiters, strict=True)}
        finally:
            for waiter in waiters:
                waiter.cancel()


def _shorten(sentence: str) -> list[str]:
    return split_to_fit(sentence, lambda part: len(part) <= _MAX_SENTENCE_CHARACTERS)


def _assemble_all(
    order: Order, layouts: Sequence[Layout | RefusalError], outcomes: Mapping[str, Outcome]
) -> list[Result]:
    return [_assemble(order, layout, outcomes) for layout in layouts]


def _assemble(
    order: Order, layout: Layout | RefusalError, outcomes: Mapping[str, Outcome]
) -> Result:
    if isinstance(layout, RefusalError):
        return Result(error=layout.as_message())
    parts, cached = [], bool(layout.sentences)
    marks: set[Mark] = set()
    for sentence in layout.sentences:
        outcome = outcomes[sentence]
        if isinstance(outcome, RefusalError):
            return Result(error=outcome.as_message())
        parts.append(outcome.output.hypotheses)
        marks.update(outcome.output.marks)
        cached &= outcome.cached
    route = order.recipe.route
    hypotheses = join_n_best(parts, gaps_in(route.target, layout.gaps), order.recipe.n_best)
    translation = Translation(
        text=hypotheses[0].text,
        engine=route.engine,
        model=route.model,
        model_version=route.version,
        cached=cached,
        hypotheses=hypotheses if order.list_hypotheses else None,
        marks=sorted(marks),
    )
    return Result(translation=translation)
