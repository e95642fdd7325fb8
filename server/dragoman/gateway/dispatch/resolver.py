"""Gets the sentences of some texts translated, by following a plan."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.sentences import Answer, SentenceCache
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.backfill import Backfill
from dragoman.gateway.dispatch.dispatcher import Dispatcher, Outcome
from dragoman.gateway.dispatch.hedging import Attempt, hedge
from dragoman.gateway.dispatch.turns import Turns
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.routing.live_models import LiveModels
from dragoman.gateway.routing.plan import Plan
from dragoman.gateway.usage import Served, Usage
from dragoman.jobs.job_pb2 import Output
from dragoman.sentence.links import linked, spans_of
from dragoman.v1.translation_pb2 import Engine

Outcomes = dict[str, Outcome]  # by sentence
Sentences = Sequence[str]  # of one text


class Resolved(NamedTuple):
    """The outcomes for one text. On each leg, one model answers all of its sentences."""

    outcomes: Outcomes  # it may hold other texts' sentences too
    legs: tuple[Plan, ...]  # the plans that answered: two, through a pivot
    fallback: bool = False

    @property
    def plainest_leg(self) -> Plan:
        """The leg that a result is credited to: a fallback model's, if one took part."""
        return max(self.legs, key=lambda leg: leg.capabilities.fallback)


class Resolver:
    """Tries the memory cache and then the dispatcher, hedges with a fallback, and joins pivots."""

    def __init__(
        self,
        cache: SentenceCache,
        dispatcher: Dispatcher,
        models: LiveModels,
        backfill: Backfill,
        turns: Turns,
        window: int,
    ) -> None:
        """A call has at most `window` sentences in flight to an engine, so it fills no queue."""
        self._cache = cache
        self._dispatcher = dispatcher
        self._models = models
        self._backfill = backfill
        self._turns = turns
        self._window = window
        self._windows = WeakValueDictionary[tuple[object, Engine], asyncio.Semaphore]()

    async def resolve(
        self, plan: Plan, texts: Sequence[Sentences], call: RequestContext
    ) -> Served[list[Resolved]]:
        served = await self._all_legs(plan, texts, call)
        if call.is_heavy:  # the caller goes on to put its texts together
            await self._turns.take()
        return served

    async def _all_legs(
        self, plan: Plan, texts: Sequence[Sentences], call: RequestContext
    ) -> Served[list[Resolved]]:
        first = await self._one_leg(plan, texts, call)
        if plan.second_leg is None:
            return first
        middles = list(map(_best_translations, texts, first.value))
        second = await self._one_leg(plan.second_leg, [list(m.values()) for m in middles], call)
        joined = []
        for text, middle, inward, onward in zip(
            texts, middles, first.value, second.value, strict=True
        ):
            outcomes = {sentence: inward.outcomes[sentence] for sentence in text}
            for sentence, pivoted in middle.items():
                outcomes[sentence] = _chained(outcomes[sentence], onward.outcomes[pivoted])
            fallback = inward.fallback or onward.fallback
            joined.append(Resolved(outcomes, inward.legs + onward.legs, fallback))
        return Served(joined, first.usage.plus(second.usage))

    async def _one_leg(
        self, plan: Plan, texts: Sequence[Sentences], call: RequestContext
    ) -> Served[list[Resolved]]:
        best = Resolved({}, (plan,))
        misses, usage = self._recall(plan, texts, best.outcomes)
        if not misses:
            return Served([best] * len(texts), usage)
        attempt, fallback = self._dispatch(plan, misses, best.outcomes, call), plan.fallback
        if fallback is None:
            await attempt
            return Served([best] * len(texts), usage)
        spare = Resolved({}, (fallback,), fallback=True)

        def is_complete(text: Sentences) -> bool:
            return all(sentence in best.outcomes for sentence in text)

        def fall_back() -> Attempt:
            late = [text for text in texts if not is_complete(text)]
            wanted, _ = self._recall(fallback, late, spare.outcomes)
            return self._dispatch(fallback, wanted, spare.outcomes, call)

        is_down = not self._models.is_live(plan.spec.route.model_id)
        await hedge(attempt, fall_back, min(call.due, call.deadline), hopeless=is_down)
        self._backfill.add(plan, [each for each in misses if each not in best.outcomes])
        return Served([best if is_complete(text) else spare for text in texts], usage)

    def _recall(
        self, plan: Plan, texts: Iterable[Sentences], outcomes: Outcomes
    ) -> tuple[list[str], Usage]:
        """Adds to `outcomes` the sentences that this process has cached, and gives the others."""
        misses, expires = [], math.inf
        for sentence in dict.fromkeys([sentence for text in texts for sentence in text]):
            answer = self._cache.recall(CacheKey(plan.spec, sentence)) if plan.store else None
            if answer is None:
                misses.append(sentence)
            else:
                outcomes[sentence] = answer
                expires = min(expires, answer.expires)
        return misses, Usage(hits=len(outcomes), misses=len(misses), expires=expires)

    async def _dispatch(
        self, plan: Plan, sentences: Sequence[str], outcomes: Outcomes, call: RequestContext
    ) -> None:
        """Adds outcomes as they come. Raises a retryable refusal as soon as there is one."""
        window = self._windows.setdefault(
            (call.identity, plan.spec.route.engine), asyncio.Semaphore(self._window)
        )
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
                waiters.append(self._dispatcher.request(plan, sentence, call))
                waiters[-1].add_done_callback(partial(note, sentence))
            if sentences and (refusal := await ended):
                raise refusal
        finally:
            for waiter in waiters:
                waiter.cancel()


def _best_translations(text: Sentences, resolved: Resolved) -> dict[str, str]:
    """By sentence, leaving out those that failed."""
    outcomes = ((sentence, resolved.outcomes[sentence]) for sentence in text)
    return {s: each.output.hypotheses[0].text for s, each in outcomes if isinstance(each, Answer)}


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
