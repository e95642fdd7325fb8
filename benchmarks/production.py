"""The service under faults, contention, overload and a long run, and what a request costs.

python -m benchmarks.production faults|drift|priority|overload|soak|costs --data FOLDER
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import psutil
import uvloop
from safetensors.numpy import load_file, save_file

from benchmarks.isolation import print_table
from benchmarks.load import offer
from benchmarks.neural import real_texts
from benchmarks.serving import PAIR, service
from dragoman.client import AsyncClient, TranslationError
from dragoman.neural.loading.hub import locate
from dragoman.runtime.default_models import OFFLINE_MODEL
from support.fault_runs import PLANS, run_plan
from support.processes import Processes
from support.prometheus import Prometheus
from support.redis_server import RedisServer, wait_until


def news(data, side="en"):
    return (data / f"wmt/newstest2014.en-de.{side}").read_text().splitlines()


async def faults(options):
    totals, seeds = defaultdict(Counter), itertools.count()
    while sum(counts.total() for counts in totals.values()) < options.requests:
        seed = next(seeds)
        for plan in PLANS:
            with tempfile.TemporaryDirectory() as folder:
                outcomes, wrong = await run_plan(plan, Path(folder), seed, calls_between=1500)
            assert not wrong, wrong
            for fault, counts in outcomes.items():
                totals[plan, fault] += counts
    rows = [
        [*key, counts["OK"], dict(counts - Counter(OK=10**9))] for key, counts in totals.items()
    ]
    print_table(["Redis", "Fault", "Right", "Retryable"], rows)
    print(sum(totals.values(), Counter()), "with none wrong, lost or hung")


async def drift(options):
    """The worse model is the real one with noise in its weights."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        for side in "en", "de":
            (folder / side).write_text("\n".join(news(options.data, side)[::3][:1000]))
        sets = [{"name": "news", "path": f"{folder}/en", "references": f"{folder}/de", **PAIR}]
        variables = os.environ | {
            "DRAGOMAN_REDIS": stack.enter_context(RedisServer(folder)).url,
            "DRAGOMAN_REFERENCE_SETS": json.dumps(sets),
            "DRAGOMAN_CANARY_SECONDS": "1",
        }
        processes = stack.enter_context(Processes(folder))
        gateway = processes.dragoman("gateway", env=variables)
        target = gateway.logged(r"Metrics are at http://(\S+)/metrics")[1]
        prometheus, rows, worker = Prometheus(processes, folder, [target]), [], None
        for label, model in [
            ("baseline", OFFLINE_MODEL),
            ("the same, in a new worker", OFFLINE_MODEL),
            ("with noise", _with_noise(folder / "worse", options.noise)),
        ]:
            if worker:
                worker.kill()
            runs = gateway.log.count("a BLEU of")
            worker = processes.dragoman("worker", "--model", model, "--threads", 1, env=variables)
            wait_until(lambda runs=runs: gateway.log.count("a BLEU of") > runs, 1200)
            await asyncio.sleep(2)
            names = "", "_difference", "_difference_low", "_difference_high"
            values = [f"{prometheus.query(f'dragoman_canary_bleu{n}')[0]:.2f}" for n in names]
            rows.append([label, *values, prometheus.has_fired("DragomanBleuDrift")])
    print_table(["Model", "BLEU", "Difference", "Low", "High", "Alert"], rows)


def _with_noise(folder, share):
    shutil.copytree(locate(OFFLINE_MODEL)[1], folder)
    weights, draws = load_file(folder / "model.safetensors"), np.random.default_rng(0)
    for name, each in weights.items():
        if "DenseReluDense" in name:
            weights[name] = each + draws.normal(0, share * each.std(), each.shape).astype(
                each.dtype
            )
    save_file(weights, folder / "model.safetensors")
    return folder


async def priority(options):
    async def saturate(client):
        items = enumerate(itertools.cycle(news(options.data)))
        async for _ in client.translate_stream(items, **PAIR, no_store=True):
            done.append(time.perf_counter())

    rows, done, texts = [], [], real_texts(options.data)[0]
    with service(OFFLINE_MODEL, options.threads) as (_, gateway, _):
        async with AsyncClient(gateway.address) as client, AsyncClient(gateway.address) as other:
            await client.translate(texts[:8], **PAIR, no_store=True)
            for label in "idle", "beside bulk work":
                served = await offer(client, texts, 5, options.seconds, skip=2)
                bulk = (
                    sum(t > time.perf_counter() - options.seconds for t in done) / options.seconds
                )
                times = [f"{served.quantile(share):.0f}" for share in (0.5, 0.99)]
                rows.append([label, len(served.milliseconds), *times, f"{bulk:.0f}"])
                if not done:
                    stream = asyncio.create_task(saturate(other))
            stream.cancel()
    print_table(["Worker", "Queries", "p50 ms", "p99 ms", "Bulk sentences/s"], rows)


async def overload(options):
    """News sentences, each with a deadline. Capacity is what one bulk stream gets."""
    texts, rows = news(options.data), []
    random.Random(0).shuffle(texts)
    with service(OFFLINE_MODEL, 1) as (_, gateway, _):
        async with AsyncClient(gateway.address, retries=0) as client:
            started = time.perf_counter()
            await client.translate(texts[:300], **PAIR, no_store=True)
            capacity = 300 / (time.perf_counter() - started)
            for times in 0.8, 1, 2, 10:
                served = await offer(client, texts, times * capacity, options.seconds, 2, skip=4)
                rates = f"{served.offered:.0f}", f"{served.useful:.1f}"
                rows.append([times, *rates, f"{served.quantile(0.99):.0f}", dict(served.failures)])
                await asyncio.sleep(2)
    print(f"Capacity: {capacity:.1f} sentences/s")
    print_table(["Load", "Offered/s", "Useful/s", "p99 ms", "Failures"], rows)


async def soak(options):
    """Distinct texts, a third of them cancelled. The caches are small, so that they fill early."""
    draws, words = random.Random(0), " ".join(news(options.data)).split()
    ends, counts, rows = time.monotonic() + 60 * options.minutes, Counter(), []

    async def caller(client):
        while time.monotonic() < ends:
            text = f"{' '.join(draws.choices(words, k=draws.randint(1, 4)))} {counts.total()}"
            call = draws.choice(
                [
                    lambda t=text: client.translate([t], **PAIR, beam_size=1),
                    lambda t=text: client.translate([f"<b>{t}</b>"], **PAIR, format="html"),
                    lambda t=text: client.translate_query(t, **PAIR),
                    lambda t=text: anext(client.translate_stream([(0, t), (1, t + "s")], **PAIR)),
                ]
            )
            try:
                await asyncio.wait_for(call(), 0.004 if draws.random() < 1 / 3 else 30)
                counts["answered"] += 1
            except (TimeoutError, TranslationError) as error:
                counts[getattr(error, "reason", "cancelled")] += 1
            await asyncio.sleep(options.pause)

    limits = {"cache_memory_bytes": 1 << 20, "cache_redis_entries": 1000, "canary_seconds": 600}
    with service(OFFLINE_MODEL, 1, **limits) as (processes, gateway, worker):
        watched = [psutil.Process(p.pid) for p in (gateway, worker, processes.redis.process)]
        async with AsyncClient(gateway.address) as client, asyncio.TaskGroup() as group:
            for _ in range(4):
                group.create_task(caller(client))
            for step in range(1, 11):
                await asyncio.sleep(6 * options.minutes)
                sizes = [f"{each.memory_info().rss / 2**20:.1f}" for each in watched]
                rows.append([step * options.minutes / 10, counts.total(), *sizes])
                print(*rows[-1], file=sys.stderr, flush=True)
    print_table(["Minute", "Calls", "Gateway MB", "Worker MB", "Redis MB"], rows)
    print(dict(counts))


async def costs(options):
    """With a worker that costs almost nothing, so that the gateway and Redis are kept busy."""
    # In title case, since the test engine obeys some lower-case words.
    texts = [" ".join(each.title().split()[:6]).rstrip(".?!") for each in news(options.data)]
    rows = []
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        redis = stack.enter_context(RedisServer(name))
        processes = stack.enter_context(Processes(Path(name)))
        command = sys.executable, "-m", "support.shouting_worker", redis.url
        processes.start(*command, cwd=Path(__file__).parents[1] / "tests").logged("Serving")
        variables = os.environ | {"DRAGOMAN_REDIS": redis.url, "DRAGOMAN_CANARY_SECONDS": "0"}
        first, second = (processes.dragoman("gateway", env=variables) for _ in range(2))
        single = [[f"{text} {n}"] for n, text in enumerate(texts * 2)]
        batches = [[f"{t} {n} {k}" for k, t in enumerate(texts[n : n + 32])] for n in range(400)]
        for label, gateway, calls in [
            ("Not cached", first, single),
            ("In Redis", second, single),
            ("In the gateway's memory", first, single),
            ("The same request again", first, single),
            ("Not cached, 32 texts a call", first, batches),
        ]:
            watched = [psutil.Process(gateway.pid), psutil.Process(redis.process.pid)]
            async with AsyncClient(gateway.address) as client:
                await client.translate(["Warm up."], **PAIR)
                before, remaining = [sum(each.cpu_times()[:2]) for each in watched], iter(calls)

                async def caller(client=client, remaining=remaining):
                    for call in remaining:
                        await client.translate(call, **PAIR)

                await asyncio.gather(*(caller() for _ in range(32)))
            spent = [sum(p.cpu_times()[:2]) - b for p, b in zip(watched, before, strict=True)]
            rows.append([label, *(f"{1e6 * s / sum(map(len, calls)):.0f}" for s in spent)])
        entries, used = redis.client.zcard("dragoman:cache:index"), redis.client.info("memory")
    print_table(["A text that is", "Gateway µs", "Redis µs"], rows)
    print((used["used_memory"] - used["used_memory_startup"]) // entries, "bytes a cache entry")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (faults, drift, priority, overload, soak, costs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--noise", type=float, default=0.25)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pause", type=float, default=0.2, help="between one caller's calls")
    arguments = parser.parse_args()
    uvloop.run(parts[arguments.part](arguments))
