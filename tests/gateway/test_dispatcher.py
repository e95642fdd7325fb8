"""The dispatcher over the in-process queue, with the test in the place of the worker."""

import asyncio
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.sentences import SentenceCache
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.dispatcher import Dispatcher
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.routing.plan import Planner
from dragoman.gateway.settings import GatewaySettings
from dragoman.jobs.job_pb2 import FAILURE_KILLS_WORKERS, Output, Reply
from dragoman.jobs.local_queue import LocalConsumer, LocalProducer
from dragoman.jobs.queue import QueueName
from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE, Hypothesis, Options
from support.cluster import eventually
from support.routing import announced, routing

BULK, INTERACTIVE = (QueueName("m", "1", each) for each in (PRIORITY_BULK, PRIORITY_INTERACTIVE))


@pytest.fixture
async def parts():
    producer, metrics = LocalProducer(), Metrics(CollectorRegistry())
    (models, router), consumer = routing(announced("m")), LocalConsumer(producer)
    cache = SentenceCache(GatewaySettings(), None, metrics)
    dispatcher = Dispatcher(producer, cache, models, metrics, max_depth=2)
    plan = Planner(router).plan("shop", "en", "de", Options(), PRIORITY_BULK)
    tasks = [
        asyncio.create_task(work()) for work in (dispatcher.send_jobs, dispatcher.read_replies)
    ]

    def ask(sentence, **changes):
        return dispatcher.request(plan._replace(**changes), sentence, RequestContext())

    async def answer(queue, **fields):
        [delivery] = await eventually(lambda: consumer.take([queue], 9, 0))
        fields = fields or {"output": Output(hypotheses=[Hypothesis(text="done")])}
        consumer.finish([(delivery, Reply(id=delivery.job.id, **fields))])

    yield SimpleNamespace(
        ask=ask,
        answer=answer,
        dispatcher=dispatcher,
        queues=producer.queues,
        is_cached=lambda sentence: cache.holds(CacheKey(plan.spec, sentence)),
    )
    for task in tasks:
        task.cancel()


async def test_callers_share_one_job_and_its_reply_is_cached(parts):
    leaves, *stay = [parts.ask("a") for _ in range(3)]
    leaves.cancel()
    await parts.answer(BULK)
    assert [each.output.hypotheses[0].text for each in await asyncio.gather(*stay)] == ["done"] * 2
    assert parts.is_cached("a")


async def test_a_job_is_withdrawn_when_its_last_caller_leaves(parts):
    waiter = parts.ask("a")
    await eventually(lambda: parts.queues[BULK].depth == 1)
    waiter.cancel()
    await eventually(lambda: parts.queues[BULK].depth == 0)


async def test_an_interactive_caller_moves_a_bulk_job_to_its_own_queue(parts):
    first = parts.ask("a")
    await eventually(lambda: parts.queues[BULK].depth == 1)
    second = parts.ask("a", priority=PRIORITY_INTERACTIVE)
    await parts.answer(INTERACTIVE)
    assert await first == await second
    assert parts.queues[BULK].depth == 0


async def test_what_does_not_fit_the_queue_is_refused(parts):
    *admitted, last = [parts.ask(sentence) for sentence in "abc"]
    assert (await last).reason == "QUEUE_FULL"
    assert not any(each.done() for each in admitted)


async def test_a_job_that_the_queue_lost_is_submitted_again(parts):
    waiter = parts.ask("a", store=False)
    await eventually(lambda: parts.queues[BULK].depth == 1)
    parts.queues[BULK].waiting.clear()
    async with asyncio.timeout(10):
        while not parts.queues[BULK].depth:
            await parts.dispatcher.resubmit_lost()
            await asyncio.sleep(0.05)
    await parts.answer(BULK)
    assert not (await waiter).cached
    assert not parts.is_cached("a")


async def test_a_sentence_that_killed_workers_is_not_sent_again(parts):
    waiter = parts.ask("a")
    await parts.answer(BULK, failure=FAILURE_KILLS_WORKERS)
    assert (await waiter).reason == (await parts.ask("a")).reason == "ENGINE_FAILED"
    assert parts.queues[BULK].depth == 0
