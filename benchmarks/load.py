"""Calls that arrive at random, whether or not earlier ones were answered."""

import asyncio
import itertools
import random
import time
from collections import Counter
from typing import NamedTuple

import numpy as np
import uvloop

from benchmarks.isolation import print_table
from benchmarks.serving import PAIR, service
from dragoman.client import AsyncClient, TranslationError


class Served(NamedTuple):
    offered: float  # a second
    useful: float
    milliseconds: list[float]  # of those answered, from when each was due
    failures: Counter

    def quantile(self, share):
        return float(np.quantile(self.milliseconds, share))


async def offer(client, texts, rate, seconds, timeout=None, skip=0.0, **options):
    """Calls made in the first `skip` seconds are not counted.

    Give many texts: calls in flight with the same one share a translation.
    """
    turns = itertools.cycle(texts)
    draws, times, failures = random.Random(0), [], Counter()

    async def call(text, due):
        try:
            await client.translate([text], **PAIR, timeout=timeout, no_store=True, **options)
            times.extend([1000 * (time.perf_counter() - due)] * (due > started + skip))
        except TranslationError as error:
            failures[error.reason or error.code.name] += due > started + skip

    started = due = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        while (due := due + draws.expovariate(rate)) < started + skip + seconds:
            await asyncio.sleep(due - time.perf_counter())
            group.create_task(call(next(turns), min(due, time.perf_counter())))
    return Served((len(times) + failures.total()) / seconds, len(times) / seconds, times, +failures)


def plot_latency(model, queries, threads, path, rates=(5, 20, 40, 60, 80, 100, 120), seconds=6):
    """Through gRPC and Redis, at the default beam, with nothing cached."""
    from matplotlib.figure import Figure

    async def sweep(address):
        async with AsyncClient(address, retries=0) as client:
            return [await offer(client, queries, rate, seconds, 2, skip=1) for rate in rates]

    with service(model, threads) as (_, gateway, _):
        points = uvloop.run(sweep(gateway.address))
    figure = Figure((6, 3.4), 110, layout="constrained")
    axes, offered = figure.subplots(), [each.offered for each in points]
    for share in 0.5, 0.99:
        axes.plot(offered, [p.quantile(share) for p in points], "o-", label=f"p{100 * share:.0f}")
    axes.set(xlabel="Queries offered a second", ylabel="Milliseconds", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.3)
    axes.legend()
    figure.savefig(path)
    rows = [[f"{x:.0f}" for x in (*p[:2], p.quantile(0.5), p.quantile(0.99))] for p in points]
    print_table(["offered/s", "answered/s", "p50 ms", "p99 ms"], rows)
