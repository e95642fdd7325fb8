"""A worker process around the test engine: `python -m support.shouting_worker REDIS_URL`."""

import sys

from prometheus_client import CollectorRegistry

from dragoman.pool.redis_queue import RedisConsumer
from dragoman.pool.worker import Worker
from dragoman.pool.worker_metrics import WorkerMetrics
from support.engines import ShoutingEngine

if __name__ == "__main__":
    consumer = RedisConsumer(sys.argv[1], lease=1)
    Worker(ShoutingEngine(), consumer, WorkerMetrics(CollectorRegistry())).run()
