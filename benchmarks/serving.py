"""The service as real processes on loopback: what gRPC, Redis and the gateway cost."""

import asyncio
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.isolation import peak_megabytes
from dragoman.client import AsyncClient, Client
from dragoman.v1 import translation_pb2 as api
from support.processes import Processes
from support.redis_server import RedisServer

PAIR = {"source": "en", "target": "de"}
QUERY = "red wool scarf"
_CALLERS = 32
_ROUND_SECONDS = 2


@contextlib.contextmanager
def service(model, threads, **settings):
    """A Redis, a gateway and one worker. Gives the processes, the gateway and the worker.

    `model` is a name or a path, or else a tuple of the worker's flags.
    """
    named = {f"DRAGOMAN_{name.upper()}": str(value) for name, value in settings.items()}
    variables = os.environ | {"DRAGOMAN_CANARY_SECONDS": "0"} | named
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        processes = stack.enter_context(Processes(Path(folder)))
        processes.redis, url = redis, redis.url
        flags = model if isinstance(model, tuple) else ("--model", model)
        options, started = (*flags, "--threads", threads, "--device", "cpu"), time.perf_counter()
        worker = processes.dragoman("worker", "--redis", url, *options)
        worker.logged("Serving")
        worker.seconds_to_start = time.perf_counter() - started
        yield processes, processes.dragoman("gateway", "--redis", url, env=variables), worker


def uncached_throughput(model, texts, beam, threads=1):
    """Texts a second over one stream, and the worker's peak megabytes."""
    with service(model, threads) as (_, gateway, worker), Client(gateway.address) as client:
        options = {**PAIR, "beam_size": beam, "no_store": True}
        client.translate(texts[:4], **options)
        started = time.perf_counter()
        answers = [
            result.text for _, result in client.translate_stream(enumerate(texts), **options)
        ]
        return len(answers) / (time.perf_counter() - started), peak_megabytes(worker.pid)


def uncached_latency(model, texts, beam, threads):
    """The median milliseconds of one call at a time."""
    with service(model, threads) as (_, gateway, _), Client(gateway.address) as client:
        times = []
        for text in texts[:3] + texts:
            started = time.perf_counter()
            client.translate([text], **PAIR, beam_size=beam)
            times.append(time.perf_counter() - started)
        return 1000 * statistics.median(times[3:])


def cached_calls(model, rounds=5):
    """For the gateway, then an empty handler: calls a second, and server CPU microseconds a call.

    Rounds alternate between the two, and each figure is the median round's.
    """
    with service(model, 1) as (processes, gateway, _):
        empty = processes.start(sys.executable, "-m", "benchmarks.serving")
        with Client(gateway.address) as client:
            client.translate([QUERY], **PAIR)
            assert client.translate([QUERY], **PAIR)[0].cached
        found = [[asyncio.run(_load(server)) for server in (gateway, empty)] for _ in range(rounds)]
    return [
        list(map(statistics.median, zip(*server, strict=True)))
        for server in zip(*found, strict=True)
    ]


async def _load(server):
    """The same bytes go to both servers, and neither reply is parsed."""
    texts = {"texts": [QUERY], "source_language_code": "en", "target_language_code": "de"}
    request, calls = api.TranslateRequest(**texts).SerializeToString(), 0

    async def caller():
        nonlocal calls
        while time.perf_counter() < started + _ROUND_SECONDS:
            await call(request)
            calls += 1

    async with AsyncClient(server.address) as client:
        call = client._channel.unary_unary("/dragoman.v1.TranslationService/Translate")
        await call(request)
        busy, started = sum(psutil.Process(server.pid).cpu_times()[:2]), time.perf_counter()
        await asyncio.gather(*(caller() for _ in range(_CALLERS)))
        seconds = time.perf_counter() - started
    return calls / seconds, 1e6 * (sum(psutil.Process(server.pid).cpu_times()[:2]) - busy) / calls


async def _serve_nothing():
    import grpc

    async def translate(_request, _context):
        return api.TranslateResponse()

    handler = grpc.unary_unary_rpc_method_handler(
        translate, api.TranslateRequest.FromString, api.TranslateResponse.SerializeToString
    )
    server = grpc.aio.server()
    server.add_registered_method_handlers("dragoman.v1.TranslationService", {"Translate": handler})
    handlers = grpc.method_handlers_generic_handler(
        "dragoman.v1.TranslationService", {"Translate": handler}
    )
    server.add_generic_rpc_handlers([handlers])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"gRPC on 127.0.0.1:{port}", file=sys.stderr, flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    import uvloop

    uvloop.run(_serve_nothing())  # the gateway's own event loop
