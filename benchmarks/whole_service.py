"""The load that `dragoman serve` carries at a given p99, beside a plain server around CTranslate2.

Calls arrive at random. Most are queries, drawn by Zipf's law, and the rest are new documents.
"""

import argparse
import asyncio
import itertools
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.isolation import isolated, print_table
from benchmarks.serving import PAIR
from benchmarks.translators import convert_for_ctranslate2
from dragoman.client import AsyncClient, TranslationError
from dragoman.files.lines import read_lines
from dragoman.neural.loading.hub import locate
from dragoman.runtime.default_models import OFFLINE_MODEL
from support.processes import Processes

CONVERTED = Path(__file__).parent.parent / ".tools" / "benchmarks" / "whole-service"
DOCUMENT_SHARE, DOCUMENT_SENTENCES, DISTINCT_QUERIES = 0.05, 4, 10_000
QUERY_P99, DOCUMENT_P99 = 1.0, 10.0  # seconds; the second shows whether it keeps up
PEER_SETTINGS = [(2, 1, 1), (1, 2, 1), (1, 4, 1)]  # threads, replicas, packed weights


class Traffic:
    def __init__(self, data):
        self.draws = random.Random(0)
        captions = [
            x.rstrip(".").lower().split() for x in read_lines(data / "multi30k/train.en.xz")
        ]
        endings = dict.fromkeys(" ".join(x[-self.draws.randint(2, 4) :]) for x in captions)
        self._queries = self.draws.sample(list(endings), DISTINCT_QUERIES)
        self._weights = np.cumsum(1 / np.arange(1, DISTINCT_QUERIES + 1)).tolist()
        news = list(read_lines(data / "wmt/newstest2014.en-de.en"))
        news += read_lines(data / "wmt/newstest2016.en-ro.en")
        documents = list(map(" ".join, zip(*[iter(news)] * DOCUMENT_SENTENCES, strict=False)))
        self.documents = iter(self.draws.sample(documents, len(documents)))

    def queries(self, count):
        return self.draws.choices(self._queries, cum_weights=self._weights, k=count)


async def offer(client, traffic, rate, seconds):
    """The p99 of queries and of documents in seconds, and the share of queries that were cached."""
    times, cached = {"interactive": [], "bulk": []}, []

    async def call(text, priority, due):
        try:
            [result] = await client.translate([text], **PAIR, priority=priority, timeout=15)
            cached.extend([result.cached] * (priority == "interactive"))
            times[priority].append(time.perf_counter() - due)
        except TranslationError:
            times[priority].append(15)

    due = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        for number, query in enumerate(traffic.queries(round(rate * seconds))):
            await asyncio.sleep(
                (due := due + traffic.draws.expovariate(rate)) - time.perf_counter()
            )
            is_document = number % round(1 / DOCUMENT_SHARE) == 0
            work = (next(traffic.documents), "bulk") if is_document else (query, "interactive")
            group.create_task(call(*work, min(due, time.perf_counter())))
    return *(np.quantile(each, 0.99) for each in times.values()), np.mean(cached)


async def climb(name, address, traffic, first_rate, seconds, earlier_queries):
    """Raises the load by a quarter until a limit is passed. Gives the last load within both."""
    carried = 0
    async with AsyncClient(address, retries=0) as client:
        await client.translate(list(set(traffic.queries(earlier_queries))), **PAIR)
        for rate in (first_rate * 1.25**step for step in itertools.count()):
            queries, documents, hits = await offer(client, traffic, rate, seconds)
            figures = f"p99 {queries:.2f} and {documents:.1f} s, {hits:.0%} cached"
            print(f"{name}: {rate:.1f} a second, {figures}", flush=True)
            if queries > QUERY_P99 or documents > DOCUMENT_P99:
                return carried
            carried = rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=20, help="at each load")
    arguments = parser.parse_args()
    model = locate(OFFLINE_MODEL)[1]
    isolated(convert_for_ctranslate2, model, CONVERTED)

    def measure(name, start, first_rate, earlier_queries=4):
        with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
            traffic, limits = Traffic(arguments.data), (arguments.seconds, earlier_queries)
            return uvloop.run(climb(name, start(processes).address, traffic, first_rate, *limits))

    def ours(cache_bytes):
        settings = {"DRAGOMAN_CANARY_SECONDS": "0", "DRAGOMAN_CACHE_MEMORY_BYTES": str(cache_bytes)}
        return lambda processes: processes.dragoman("serve", env=os.environ | settings)

    peer = 0
    for settings in PEER_SETTINGS:
        command = sys.executable, "-m", "benchmarks.plain_server", model, CONVERTED, *settings
        first = 1.25 * peer or 5
        peer = max(peer, measure(f"peer {settings}", lambda p, c=command: p.start(*c), first))
    loads = {
        "plain server": peer,
        "Dragoman, cache off": measure("cache off", ours(0), 3 * peer),
        "Dragoman, cache on": measure("cache on", ours(128 << 20), 6 * peer, 3000),
    }
    rows = [[name, f"{load:.1f}", f"{load / peer:.1f}x"] for name, load in loads.items()]
    print_table(["", "calls a second", "ratio"], rows)


if __name__ == "__main__":
    main()
