import asyncio

import pytest
from grpc import StatusCode

from dragoman.client import TranslationError
from dragoman.jobs.job_pb2 import FAILURE_EXPIRED
from dragoman.jobs.queue import queues_of
from support.cluster import EN_DE, eventually
from support.engines import job


def many(name, count):
    return [f"{name} number {number} is here" for number in range(count)]


async def test_a_query_overtakes_bulk_work(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    bulk = asyncio.create_task(
        gateway.client.translate(many("wait", 100), **EN_DE, priority="bulk")
    )
    await eventually(lambda: engine.started)
    assert (await gateway.translate("a query")).text == "A QUERY"
    engine.gate.set()
    await bulk


async def test_bulk_work_advances_while_queries_never_let_up(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    queries = asyncio.create_task(gateway.client.translate(many("wait", 100), **EN_DE))
    await eventually(lambda: engine.started)
    assert (await gateway.translate("one document", priority="bulk")).text == "ONE DOCUMENT"
    engine.gate.set()
    await queries


async def test_a_query_does_not_wait_for_its_twin_in_the_bulk_queue(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    texts = [*many("wait", 20), "twin"]
    bulk = asyncio.create_task(gateway.client.translate(texts, **EN_DE, priority="bulk"))
    await eventually(lambda: gateway.metric("queue_depth", priority="bulk") == 21)
    assert (await gateway.translate("twin")).text == "TWIN"
    engine.gate.set()
    assert (await bulk)[-1].text == "TWIN"
    assert engine.started.count("twin") == 1


async def test_work_past_its_deadline_is_dropped_running_or_not(cluster):
    engine, gateway = await cluster.worker(room=2), await cluster.gateway()
    with pytest.raises(TranslationError) as failure:
        await gateway.client.translate(many("wait", 10), **EN_DE, timeout=0.5)
    assert failure.value.code == StatusCode.DEADLINE_EXCEEDED
    await eventually(lambda: len(engine.dropped) == 2)
    await gateway.translate("next")
    assert len(engine.started) == 3
    await eventually(lambda: gateway.metric("queue_depth") == 0)


async def test_a_job_whose_gateway_is_gone_expires(cluster):
    engine, producer = await cluster.worker(), cluster.producer()
    cluster.push_async_callback(producer.close)
    stale = job("late", gateway=producer.id, seconds_to_live=0)
    await producer.submit(queues_of(engine.model)[0], [stale], 10)
    assert [reply.failure for reply in await producer.replies()] == [FAILURE_EXPIRED]
    assert not engine.started


async def test_a_later_caller_outlives_the_first_callers_deadline(cluster):
    engine, gateway = await cluster.worker(room=1), await cluster.gateway()
    blocker = asyncio.create_task(gateway.translate("wait"))
    await eventually(lambda: engine.started)
    hasty = asyncio.create_task(gateway.translate("shared", timeout=0.8))
    await eventually(lambda: gateway.metric("cache_lookups_total", tier="memory") == 2)
    patient = asyncio.create_task(gateway.translate("shared"))
    with pytest.raises(TranslationError):
        await hasty
    await asyncio.sleep(0.05)
    engine.gate.set()
    assert [(await blocker).text, (await patient).text] == ["WAIT", "SHARED"]


async def test_a_job_that_fails_the_engine_fails_alone_and_stays_out_of_the_log(cluster, caplog):
    await cluster.worker()
    gateway = await cluster.gateway()
    texts = [*many("fine", 4), "now raise confidential", *many("also fine", 4)]
    results = await gateway.client.translate(texts, **EN_DE)
    error = results.pop(4).error
    assert (error.code, error.reason) == (StatusCode.INTERNAL, "ENGINE_FAILED")
    assert [result.text for result in results] == [t.upper() for t in texts if "raise" not in t]
    assert "ValueError" in caplog.text
    assert "confidential" not in caplog.text + str(error)


async def test_a_draining_worker_finishes_its_jobs_and_takes_no_more(cluster):
    old, gateway = await cluster.worker(), await cluster.gateway()
    held = asyncio.create_task(gateway.translate("wait here"))
    await eventually(lambda: old.started)
    old.drain()
    await eventually(lambda: gateway.metric("live_workers") == 0)
    await asyncio.sleep(0.5)
    new = await cluster.worker()
    await gateway.client.translate(many("fresh", 20), **EN_DE)
    await old.stop()
    assert (await held).text == "WAIT HERE"
    assert (old.finished, len(new.finished)) == (["wait here"], 20)


async def test_a_slow_job_keeps_its_lease(redis_cluster):
    engines = [await redis_cluster.worker(lease=1) for _ in range(2)]
    gateway = await redis_cluster.gateway()
    slow = asyncio.create_task(gateway.translate("wait"))
    await asyncio.sleep(2)
    for engine in engines:
        engine.gate.set()
    await slow
    assert engines[0].started + engines[1].started == ["wait"]


@pytest.mark.parametrize("fault", ["flush", "restart"])
async def test_jobs_that_redis_loses_are_sent_again(redis_cluster, redis_server, fault):
    engine, gateway = await redis_cluster.worker(), await redis_cluster.gateway()
    texts = many("wait", 30)
    call = asyncio.create_task(gateway.client.translate(texts, **EN_DE))
    await eventually(lambda: gateway.metric("queue_depth") == 30)
    if fault == "flush":
        redis_server.client.flushall()
    else:
        redis_server.stop()
        redis_server.start()
    engine.gate.set()
    assert [result.text for result in await call] == [text.upper() for text in texts]
