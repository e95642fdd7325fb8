"""Calls that arrive at random, whether or not earlier ones were answered."""

import asyncio
import itertools
import random
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks.serving import PAIR
from dragoman.client import TranslationError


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
