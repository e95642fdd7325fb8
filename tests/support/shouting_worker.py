"""A worker process around the test engine: `python -m support.shouting_worker URL [VERSION]`."""

import signal
import sys

from prometheus_client import CollectorRegistry

from dragoman.jobs.redis_queue import RedisConsumer
from dragoman.runtime.monitoring import start_logging, tracing
from dragoman.worker.loop import Worker
from dragoman.worker.metrics import WorkerMetrics
from support.engines import ShoutingEngine

REWRITES = {"1": str.upper, "2": str.title}

if __name__ == "__main__":
    url, version, *_ = *sys.argv[1:], "1"
    start_logging("text")
    engine = ShoutingEngine(version=version, rewrite=REWRITES[version])
    worker = Worker(
        [engine.served], RedisConsumer(url, lease=1), WorkerMetrics(CollectorRegistry())
    )
    signal.signal(signal.SIGTERM, lambda *_: worker.drain())
    with tracing("dragoman-worker"):
        worker.run()
