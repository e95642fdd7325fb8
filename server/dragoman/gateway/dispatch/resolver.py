"""Gets the sentences of some texts translated: from the cache, a pool, its stand-in or a pivot."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.cache.sentences import Answer, Cache
from dragoman.gateway.dispatch.dispatcher import Dispatcher, Outcome
from dragoman.gateway.dispatch.hedging import Backfill, Work, prefer
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.routing.plan import Order
from dragoman.gateway.routing.router import Route, Router
from dragoman.jobs.job_pb2 import Output
from dragoman.sentence.links import linked, spans_of

Outcomes = dict[str, Outcome]  # by sentence


class Resolved(NamedTuple):
    """For one text. One engine answers all its sentences."""

    outcomes: Outcomes
    routes: tuple[Route, ...]  # two, through a pivot
    fallback: bool = False


class Resolver:
    def __init__(
        self, cache: Cache, dispatcher: Dispatcher, router: Router, backfill: Backfill, window: int
    ) -> None:
        self._cache = cache
        self._dispatcher = dispatcher
        self._router = router
        self._backfill = backfill
        self._window = window

    async def resolve(
        self, order: Order, texts: Sequence[Sequence[str]], call: Call
    ) -> list[Resolved]:
        """Each text is given as its sentences."""
        first = await self._one_leg(order, texts, call)
        if order.onward is None:
            return first
        middles = [
            {
                s: o.output.hypotheses[0].text
                for s in text
                if isinstance(o := leg.outcomes[s], Answer)
            }
            for text, leg in zip(texts, first, strict=True)
        ]
        second = await self._one_leg(order.onward, [list(each.values()) for each in middles], call)
        return [
            Resolved(
                {
                    s: _chained(a.outcomes[s], b.outcomes[middle[s]])
                    if s in middle
                    else a.outcomes[s]
                    for s in text
                },
                a.routes + b.routes,
                a.fallback or b.fallback,
            )
            for text, middle, a, b in zip(texts, middles, first, second, strict=True)
        ]

    async def _one_leg(
        self, order: Order, texts: Sequence[Sequence[str]], call: Call
    ) -> list[Resolved]:
        usual = Resolved({}, (order.recipe.route,))
        outcomes, fallback = usual.outcomes, order.fallback
        if not (misses := self._recall(order, texts, outcomes, call)):
            return [usual] * len(texts)
        work = self._dispatch(order, misses, outcomes, call)
        if fallback is None:
            await work
            return [usual] * len(texts)
        spare = Resolved({}, (fallback.recipe.route,), fallback=True)

        def is_complete(text: Sequence[str]) -> bool:
            return all(sentence in outcomes for sentence in text)

        def stand_in() -> Work:
            wanted = self._recall(
                fallback, [t for t in texts if not is_complete(t)], spare.outcomes, call
            )
            return self._dispatch(fallback, wanted, spare.outcomes, call)

        await prefer(work, stand_in, call.deadline, not self._router.is_live(order.recipe.route))
        self._backfill.owe(order, (sentence for sentence in misses if sentence not in outcomes))
        return [usual if is_complete(text) else spare for text in texts]

    def _recall(
        self, order: Order, texts: Sequence[Sequence[str]], outcomes: Outcomes, call: Call
    ) -> list[str]:
        """Adds the sentences that this process has cached, and gives the others."""
        misses = {}
        for text in texts:
            for sentence in text:
                if sentence in outcomes or sentence in misses:
                    continue
                answer = self._cache.recall((order.recipe, sentence)) if order.store else None
                call.sentences += 1
                call.expires = min(call.expires, answer.expires if answer else 0)
                if answer is None:
                    misses[sentence] = True
                else:
                    outcomes[sentence] = answer
        return list(misses)

    async def _dispatch(
        self, order: Order, sentences: Sequence[str], outcomes: Outcomes, call: Call
    ) -> None:
        """Adds outcomes as they come. Raises a retryable refusal as soon as there is one."""
        window = call.windows.setdefault(order.recipe.route.engine, asyncio.Semaphore(self._window))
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
                waiters.append(self._dispatcher.request(order, sentence, call))
                waiters[-1].add_done_callback(partial(note, sentence))
            if sentences and (refusal := await ended):
                raise refusal
        finally:
            for waiter in waiters:
                waiter.cancel()


def _chained(first: Outcome, second: Outcome) -> Outcome:
    """Words are linked where they meet in the pivot language."""
    if isinstance(first, RefusalError) or isinstance(second, RefusalError):
        return second
    best = first.output.hypotheses[0]
    inward = spans_of(best)
    hypotheses = [
        linked(
            each.text,
            best.score + each.score,
            (
                (source, target)
                for (a, b), target in spans_of(each)
                for source, (c, d) in inward
                if a < d and c < b
            ),
        )
        for each in second.output.hypotheses
    ]
    output = Output(
        hypotheses=hypotheses,
        marks={*first.output.marks, *second.output.marks},
        unknown_words=[*first.output.unknown_words, *second.output.unknown_words],
    )
    return Answer(output, first.cached and second.cached)
