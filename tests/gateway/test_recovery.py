import asyncio
import math
import time
from collections import deque

import pytest

from dragoman.gateway.dispatch.admission import AdmissionControl
from dragoman.jobs.queue import queues_of
from dragoman.jobs.redis_queue import stream_key
from dragoman.worker import loop as worker
from support.cluster import EN_DE, eventually


async def test_jobs_that_a_failover_lost_are_sent_again(redis_cluster, redis_server):
    """All else in Redis stays, as when a replica was only a little behind."""
    engine, gateway = await redis_cluster.worker(room=1), await redis_cluster.gateway()
    texts = [f"wait {n}" for n in range(100)]
    call = asyncio.create_task(gateway.client.translate(texts, **EN_DE, timeout=20))
    key = stream_key(queues_of(engine.model)[1])  # a large call uses the bulk queue
    await eventually(lambda: redis_server.client.xlen(key) == 100)
    redis_server.client.xtrim(key, 0, approximate=False)
    engine.gate.set()
    assert [each.text for each in await call] == [text.upper() for text in texts]


async def test_a_stuck_engine_gives_up_its_jobs(redis_cluster, monkeypatch):
    monkeypatch.setattr(worker, "_STUCK_SECONDS", 1.0)
    stuck = await redis_cluster.worker(lease=1, rewrite=lambda _: stuck.gate.wait() and "")
    gateway = await redis_cluster.gateway()
    call = asyncio.create_task(gateway.translate("red", timeout=20))
    await eventually(lambda: stuck.finished)
    await redis_cluster.worker(lease=1)
    assert (await call).text == "RED"


@pytest.mark.parametrize(("load", "least_useful"), [(0.8, 0.79), (2, 0.9), (10, 0.85)])
def test_a_simulated_queue_stays_useful_under_overload(monkeypatch, load, least_useful):
    """A job takes 10 ms and has 500. One that starts too late wastes what time it has left."""
    now, queue, useful, refused = 0.0, deque(), 0, 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    admission, offered, progress = AdmissionControl(), 0.0, 0
    for tick in range(10_000):
        now, offered = tick / 1000, offered + load / 10
        while offered >= 1:
            offered -= 1
            if admission.admits(0.5):
                queue.append(now + 0.5)
                admission.joined()
            else:
                refused += 1
        progress += bool(queue)
        while queue and (progress == 10 or queue[0] <= now):
            useful += (answered := queue.popleft() > now)
            admission.left(answered, late=not answered)
            progress = 0
    assert useful / 1000 >= least_useful
    assert bool(refused) == (load > 1)
    assert admission.admits(math.inf)
