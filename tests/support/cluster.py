"""Real gateways and worker loops in the test's own process, on either kind of queue."""

import asyncio
import contextlib
import threading
from types import SimpleNamespace

from prometheus_client import CollectorRegistry

from dragoman.client import AsyncClient
from dragoman.gateway.app import Gateway, GatewaySetup
from dragoman.gateway.settings import GatewaySettings
from dragoman.jobs.local_queue import LocalConsumer, LocalProducer
from dragoman.jobs.redis_queue import RedisConsumer, RedisProducer
from dragoman.worker.loop import Worker
from dragoman.worker.metrics import WorkerMetrics
from support.engines import ShoutingEngine

EN_DE = {"source": "en", "target": "de"}


async def eventually(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    return value


class Cluster(contextlib.AsyncExitStack):
    def __init__(self, redis_url=None):
        super().__init__()
        self._url = redis_url
        self._local = LocalProducer()

    def producer(self):
        return RedisProducer(self._url) if self._url else self._local

    def consumer(self, lease=5):
        return RedisConsumer(self._url, lease) if self._url else LocalConsumer(self._local)

    async def worker(self, lease=5, **options):
        engine = ShoutingEngine(**options)
        running = await self.worker_of([engine.served], lease, before_stop=engine.gate.set)
        engine.stop, engine.drain = running.stop, running.drain
        return engine

    async def worker_of(self, models, lease=5, memory_bytes=None, before_stop=lambda: None):
        metrics = WorkerMetrics(CollectorRegistry())
        worker = Worker(models, self.consumer(lease), metrics, memory_bytes)
        thread = threading.Thread(target=worker.run, daemon=True)
        thread.start()

        async def stop():
            before_stop()
            worker.drain()
            await asyncio.to_thread(thread.join)

        self.push_async_callback(stop)
        await eventually(worker.announced.is_set)
        return SimpleNamespace(stop=stop, drain=worker.drain)

    async def gateway(self, cache_url=None, login=None, **settings):
        registry = CollectorRegistry()
        chosen = GatewaySettings(
            **{"port": 0, "drain_seconds": 0, "canary_seconds": 0, "agreement_sample": 0} | settings
        )
        gateway = Gateway(
            GatewaySetup.read(chosen), self.producer(), registry, self._url, cache_url
        )
        running = await self.enter_async_context(contextlib.AsyncExitStack())
        address = await running.enter_async_context(gateway.running())
        client = await self.enter_async_context(AsyncClient(address, retries=0, **login or {}))

        async def translate(text, **options):
            return (await client.translate([text], **EN_DE | options))[0]

        def metric(name, **labels):
            samples = [sample for family in registry.collect() for sample in family.samples]
            named = [sample for sample in samples if sample.name == f"dragoman_{name}"]
            return sum(each.value for each in named if labels.items() <= each.labels.items())

        return SimpleNamespace(
            address=address,
            registry=registry,
            http=f"http://127.0.0.1:{gateway.http_port}",
            client=client,
            translate=translate,
            metric=metric,
            stop=running.aclose,
        )
