"""Faults done to real gateways, workers and Redis servers while seeded callers check each answer.

The tests run each once. benchmarks/faults.py runs them with many more requests.
"""

import asyncio
import contextlib
import itertools
import os
import random
import re
import signal
import sys
from collections import Counter
from pathlib import Path

import grpc
import redis

from dragoman.client import AsyncClient, TranslationError
from dragoman.v1 import translation_pb2 as api
from dragoman.v1.translation_pb2_grpc import TranslationServiceStub
from support.cluster import EN_DE, eventually
from support.processes import Processes
from support.redis_server import RedisCluster, RedisSentinel, RedisServer, free_port
from support.shouting_worker import REWRITES

DEADLINE = 30
_CALLERS = 24
_WORDS = ["red", "wool", "scarf", "old", "bridge", "garden", "chair", "small", "house", "river"]
_RETRYABLE = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED


class Run:
    """Two gateways, two workers, and callers that never retry."""

    def __init__(self, processes, store, seed):
        self.store = store
        self.outcomes = Counter()
        self.versions = set()
        self.faults = []  # answers that no caller should get
        self._processes = processes
        self._random = random.Random(seed)
        self._ports = [free_port(), free_port()]
        self._streaks = [0, 0]
        self._numbers = itertools.count()
        self._calling = True

    async def start_worker(self, version="1"):
        command = sys.executable, "-m", "support.shouting_worker", self.store.url, version
        worker = self._processes.start(*command, cwd=Path(__file__).parent.parent)
        await asyncio.to_thread(worker.logged, "Serving")
        return worker

    async def start_gateway(self, index):
        variables = os.environ | {"DRAGOMAN_REDIS": self.store.url, "DRAGOMAN_DRAIN_SECONDS": "10"}
        gateway = self._processes.dragoman("gateway", "--port", self._ports[index], env=variables)
        await asyncio.to_thread(lambda: gateway.address)
        return gateway

    async def settle(self, calls=100):
        """Waits until each gateway has given that many right answers running."""
        self._streaks = [0, 0]
        await eventually(lambda: self.faults or min(self._streaks) >= calls, 60)

    @contextlib.asynccontextmanager
    async def under_load(self):
        starting = [self.start_worker(), self.start_worker(), *map(self.start_gateway, (0, 1))]
        started = await asyncio.gather(*starting)
        self.workers, self.gateways = started[:2], started[2:]
        self.clients = [AsyncClient(f"127.0.0.1:{port}", retries=0) for port in self._ports]
        await self.clients[0].put_glossary("shop", {"deck": "Deck"})
        for client in self.clients:
            while not await client.list_glossaries():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        callers = [asyncio.create_task(self._call(n % 2)) for n in range(_CALLERS)]
        try:
            yield
        finally:
            self._calling = False
            await asyncio.gather(*callers)
            for client in self.clients:
                await client.close()

    def _text(self):
        """A fifth are seen again and again, so the caches are at work too."""
        number = (
            next(self._numbers) if self._random.random() > 0.2 else -self._random.randint(1, 50)
        )
        return " ".join([*random.Random(number).choices(_WORDS, k=3), str(abs(number))])

    async def _call(self, index):
        while self._calling:
            texts = [self._text() for _ in range(self._random.randint(1, 3))]
            priority = self._random.choice(["interactive", "bulk"])
            try:
                results = await self.clients[index].translate(
                    texts, **EN_DE, timeout=DEADLINE, priority=priority, glossaries=["shop"]
                )
                found = [each.text for each in results]
            except TranslationError as error:
                self._streaks[index] = 0
                self.outcomes[error.reason or error.code.name] += 1
                if error.code not in _RETRYABLE:
                    self.faults.append((error.code, str(error)))
                await asyncio.sleep(0.1)
                continue
            wanted = [REWRITES[r.model_version](t) for r, t in zip(results, texts, strict=True)]
            if found != wanted:
                self.faults.append((texts, found))
            self.versions.update(each.model_version for each in results)
            self.outcomes["OK"] += 1
            self._streaks[index] += 1


async def kill_a_worker(run):
    run.workers[0].kill()
    run.workers[0] = await run.start_worker()


async def stop_a_worker(run):
    run.workers[0].send_signal(signal.SIGSTOP)
    await asyncio.sleep(2.5)
    await run.settle()
    run.workers[0].send_signal(signal.SIGCONT)


async def kill_a_gateway(run):
    run.gateways[0].kill()
    await asyncio.to_thread(run.gateways[0].wait)
    run.gateways[0] = await run.start_gateway(0)


async def restart_redis(run):
    run.store.stop()
    await asyncio.sleep(0.5)
    await asyncio.to_thread(run.store.start)


async def flush_redis(run):
    for _ in range(3):
        run.store.client.flushall()
        await run.settle()


async def freeze_redis(run):
    run.store.process.send_signal(signal.SIGSTOP)
    await asyncio.sleep(4)
    run.store.process.send_signal(signal.SIGCONT)


async def fill_redis(run):
    """Another user of the server takes all of its memory, for a time."""
    client = run.store.client
    client.config_set("maxmemory", client.info("memory")["used_memory"] + (2 << 20))
    with contextlib.suppress(redis.OutOfMemoryError):
        for _ in range(10_000):
            client.rpush("filler", b"x" * 20_000)
    client.config_set("maxmemory", client.info("memory")["used_memory"] * 3 // 4)
    await asyncio.sleep(2)
    client.delete("filler")
    client.config_set("maxmemory", 0)


async def fail_over(run):
    await asyncio.to_thread(run.store.kill_primary)


async def replace_every_process(run):
    """The new workers have a new version of the model, which translates differently."""
    for index, old in enumerate(run.workers):
        run.workers[index] = await run.start_worker("2")
        await run.settle()
        old.terminate()
        assert await asyncio.to_thread(old.wait) == 0
    for index, old in enumerate(run.gateways):
        old.terminate()
        assert await asyncio.to_thread(old.wait) == 0
        run.gateways[index] = await run.start_gateway(index)
    await run.settle()
    assert run.versions == {"1", "2"}


async def send_a_job_that_crashes(run):
    """The spare workers stand for the restarts that a supervisor would make."""
    [version] = {model.version for model in await run.clients[0].list_models()}
    run.workers += await asyncio.gather(*(run.start_worker(version) for _ in range(3)))
    for _ in range(2):  # the second time, no worker sees it
        [result] = await run.clients[0].translate(["now crash"], **EN_DE, timeout=DEADLINE)
        assert result.error.reason == "ENGINE_FAILED"
    run.workers = [worker for worker in run.workers if worker.poll() is None]
    assert len(run.workers) == 2


async def stall_and_drop_a_stream(run):
    """It writes as long as the gateway lets it, and never reads."""
    languages = {"source_language_code": "en", "target_language_code": "de"}
    async with grpc.aio.insecure_channel(run.gateways[0].address) as channel:
        call, written = TranslationServiceStub(channel).StreamTranslate(), 0
        with contextlib.suppress(TimeoutError):
            while (written := written + 1) < 20_000:
                request = api.StreamTranslateRequest(id="x" * 20_000, text="the same", **languages)
                await asyncio.wait_for(asyncio.shield(call.write(request)), 1.5)
        assert 1 < written < 20_000, "the gateway should have stopped reading"
        await run.settle()


STANDALONE = [
    *(kill_a_worker, stop_a_worker, kill_a_gateway),
    *(restart_redis, flush_redis, freeze_redis, fill_redis),
    *(stall_and_drop_a_stream, replace_every_process, send_a_job_that_crashes),
]
PLANS = {
    "standalone": (RedisServer, STANDALONE),
    "sentinel": (RedisSentinel, [fail_over]),
    "cluster": (lambda folder: RedisCluster(folder, replicas=True), [fail_over]),
}


async def run_plan(name, folder, seed=0, calls_between=100):
    """Gives, for each fault, how the calls ended; and every answer that was not allowed."""
    make_store, faults = PLANS[name]
    with make_store(folder) as store, Processes(folder) as processes:
        run, outcomes = Run(processes, store, seed), {}
        async with run.under_load():
            await run.settle()
            for fault in faults:
                await fault(run)
                await asyncio.sleep(0.3)
                await run.settle(calls_between)
                outcomes[fault.__name__], run.outcomes = run.outcomes, Counter()
                assert not run.faults, (fault.__name__, run.faults[:5])
        outcomes[faults[-1].__name__] += run.outcomes
        crashes = re.findall(r"(?:failed with|Traceback).*(?:\n .*)*", processes.logs())
        assert not crashes, crashes
        return outcomes, run.faults
