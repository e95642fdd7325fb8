"""Texts in, results out: split into sentences, look up, dispatch the rest, put back together."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dragoman.gateway.cache import Cache
from dragoman.gateway.dispatcher import Answer, Dispatcher, Outcome
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.fallback import Backfill, Work, prefer
from dragoman.gateway.order import Order
from dragoman.gateway.router import Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.pool.long_sentences import split_to_fit
from dragoman.pool.n_best import join_n_best
from dragoman.text.sentences import Layout, gaps_in, split_sentences
from dragoman.v1.translation_pb2 import Engine, Mark, Result, Translation

_MAX_SENTENCE_CHARACTERS = 2000  # bounds a job and a cache entry; engines cut further
_LARGE_BYTES = 1 << 16  # from here on, text is handled off the event loop


Windows = defaultdict[Engine, asyncio.Semaphore]
Outcomes = dict[str, Outcome]  # by sentence


class Translator:
    def __init__(
        self,
        settings: GatewaySettings,
        cache: Cache,
        dispatcher: Dispatcher,
        router: Router,
        backfill: Backfill,
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._dispatcher = dispatcher
        self._router = router
        self._backfill = backfill

    def new_windows(self) -> Windows:
        """Bounds a call's sentences in flight, by engine, so that no document fills a queue."""
        return defaultdict(partial(asyncio.Semaphore, self._settings.max_sentences_in_flight))

    async def translate(
        self, order: Order, texts: Sequence[str], deadline: float, windows: Windows
    ) -> list[Result]:
        large = self._check_size(texts) > _LARGE_BYTES
        split = self._split
        layouts = await asyncio.to_thread(split, order, texts) if large else split(order, texts)
        outcomes: Outcomes = {}
        stand_ins: Outcomes = {}
        if misses := self._recall(order, layouts, outcomes):
            work = self._dispatch(order, misses, outcomes, deadline, windows)
            if fallback := order.fallback:

                def stand_in() -> Work:
                    unfinished = [each for each in layouts if not _is_complete(each, outcomes)]
                    wanted = self._recall(fallback, unfinished, stand_ins)
                    return self._dispatch(fallback, wanted, stand_ins, deadline, windows)

                hopeless = not self._router.is_live(order.recipe.route)
                await prefer(work, stand_in, deadline, hopeless)
                self._backfill.owe(order, (each for each in misses if each not in outcomes))
            else:
                await work
        if large:
            return await asyncio.to_thread(_assemble_all, order, layouts, outcomes, stand_ins)
        return _assemble_all(order, layouts, outcomes, stand_ins)

    def _recall(
        self, order: Order, layouts: Sequence[Layout | RefusalError], outcomes: Outcomes
    ) -> list[str]:
        """Adds the sentences that this process has cached, and gives the others."""
        misses = {}
        for layout in layouts:
            for sentence in layout.sentences if isinstance(layout, Layout) else ():
                if sentence in outcomes or sentence in misses:
                    continue
                output = self._cache.recall((order.recipe, sentence)) if order.store else None
                if output is None:
                    misses[sentence] = True
                else:
                    outcomes[sentence] = Answer(output, cached=True)
        return list(misses)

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
        self,
        order: Order,
        sentences: Sequence[str],
        outcomes: Outcomes,
        deadline: float,
        windows: Windows,
    ) -> None:
        """Adds outcomes as they come. Raises a retryable refusal as soon as there is one."""
        window = windows[order.recipe.route.engine]
        waiters: list[asyncio.Future[Outcome]] = []
        ended: asyncio.Future[RefusalError | None] = asyncio.get_running_loop().create_future()
        unanswered = len(sentences)

        def note(sentence: str, waiter: asyncio.Future[Outcome]) -> None:
            nonlocal unanswered
            unanswered -= 1
            window.release()
            if waiter.cancelled() or ended.done():
                return
            if isinstance(outcome := waiter.result(), RefusalError) and outcome.retryable:
                ended.set_result(outcome)
                return
            outcomes[sentence] = outcome
            if not unanswered:
                ended.set_result(None)

        try:
            for sentence in sentences:
                if ended.done():
                    break
                await window.acquire()
                waiters.append(self._dispatcher.request(order, sentence, deadline))
                waiters[-1].add_done_callback(partial(note, sentence))
            if sentences and (refusal := await ended):
                raise refusal
        finally:
            for waiter in waiters:
                waiter.cancel()


def _shorten(sentence: str) -> list[str]:
    return split_to_fit(sentence, lambda part: len(part) <= _MAX_SENTENCE_CHARACTERS)


def _is_complete(layout: Layout | RefusalError, outcomes: Outcomes) -> bool:
    return isinstance(layout, RefusalError) or all(each in outcomes for each in layout.sentences)


def _assemble_all(
    order: Order, layouts: Sequence[Layout | RefusalError], outcomes: Outcomes, stand_ins: Outcomes
) -> list[Result]:
    """One engine answers the whole of each text."""
    return [
        _assemble(order.fallback, layout, stand_ins, fallback=True)
        if stand_ins and order.fallback and not _is_complete(layout, outcomes)
        else _assemble(order, layout, outcomes, fallback=False)
        for layout in layouts
    ]


def _assemble(
    order: Order, layout: Layout | RefusalError, outcomes: Outcomes, fallback: bool
) -> Result:
    if isinstance(layout, RefusalError):
        return Result(error=layout.as_message())
    parts, cached = [], bool(layout.sentences)
    marks: set[Mark] = set()
    unknown_words: dict[str, None] = {}
    for sentence in layout.sentences:
        outcome = outcomes[sentence]
        if isinstance(outcome, RefusalError):
            return Result(error=outcome.as_message())
        parts.append(outcome.output.hypotheses)
        if outcome.output.marks:
            marks.update(outcome.output.marks)
            unknown_words |= dict.fromkeys(outcome.output.unknown_words)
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
        marks=sorted(marks) or None,
        fallback=fallback,
        unknown_words=list(unknown_words) or None,
    )
    return Result(translation=translation)
