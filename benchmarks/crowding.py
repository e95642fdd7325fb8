"""How much one caller's large requests hold up others, and how much memory they take.

    python -m benchmarks.crowding gateway [--scale 0.1] [--at-once 8] [SHAPE]...
    python -m benchmarks.crowding fairness [--model NAME_OR_PATH]

`gateway` runs a gateway, a Redis and a worker that answers at once, so that only the gateway is
measured. A delay is the gateway's CPU time while a small cached call or `/livez` is unanswered.
`fairness` times one sentence on a real model, alone and beside a call of 5,000 sentences.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import statistics
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import psutil

from benchmarks.isolation import peak_megabytes
from dragoman.client import Client
from dragoman.jobs.job_pb2 import TASK_ALIGN, Output, Reply
from dragoman.jobs.queue import queues_of
from dragoman.jobs.redis_queue import RedisConsumer
from dragoman.sentence.words import TOKEN
from dragoman.v1 import translation_pb2 as api
from support.engines import ShoutingEngine
from support.processes import Processes
from support.redis_server import RedisServer, free_port, wait_until

MIB = 1 << 20
PAIR = {"source_language_code": "en", "target_language_code": "de"}
PROSE = "The old house number {} has a small garden, and nobody has lived in it for many years. "


class Shape(NamedTuple):
    """A request made of one numbered unit, repeated."""

    unit: str
    text_bytes: int
    texts: int = 1
    options: dict[str, Any] = {}  # noqa: RUF012
    body: str = ""  # "json" or "form", to send it over HTTP
    head: str = ""  # what comes before the units


BODY_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
HTML, MARKDOWN = {"format": api.FORMAT_HTML}, {"format": api.FORMAT_MARKDOWN}
SHAPES = {
    "prose": Shape(PROSE + "\n", 8 * MIB, 2),
    "one-line": Shape(PROSE, 8 * MIB),
    "chinese": Shape("第{}号老房子有一个小花园，已经很多年没有人住了。", 8 * MIB),
    "many-texts": Shape(PROSE, 1600, 10_000),
    "paragraphs": Shape("<p>Item {}</p>", 8 * MIB, 1, HTML),
    "one-paragraph": Shape("The <b>house</b> number {} is <i>small</i>. ", 8 * MIB, 1, HTML),
    "one-element": Shape("<b>{}", 8 * MIB, 1, HTML, head="See <code>"),
    "one-tag": Shape(" a{}=b", 8 * MIB, 1, HTML, head="See <img"),
    "markdown": Shape("## Part {}\n\nThe *house* is [small](/a).\n\n", 8 * MIB, 1, MARKDOWN),
    "table": Shape("| Item {} | 5 | 6 |\n", 8 * MIB, 1, MARKDOWN, head="|A|B|C|\n|-|-|-|\n"),
    "code": Shape("{}\n\n\n\n\n", 8 * MIB, 1, MARKDOWN, head="See:\n\n```\n"),
    "align": Shape(PROSE + "\n", 8 * MIB, 2, {"align": True}),
    "n-best": Shape(PROSE + "\n", MIB, 1, {"align": True, "n_best": 16}),
    "json": Shape(PROSE + "\n", 8 * MIB, 2, body="json"),
    "form": Shape("Le café numéro {} est très célèbre à côté. ", 8 * MIB, body="form"),
}


def request_of(shape: Shape, scale: float, caller: int) -> bytes:
    numbers = itertools.count(caller * 1_000_000)

    def text() -> str:
        room = int(shape.text_bytes * scale) - len(shape.head)
        count = max(room // len(shape.unit.format(1_000_000).encode()), 1)
        return shape.head + "".join(shape.unit.format(next(numbers)) for _ in range(count))

    texts = [text() for _ in range(shape.texts)]
    if shape.body == "json":
        return json.dumps({"q": texts, "source": "en", "target": "de"}).encode()
    if shape.body == "form":
        return urllib.parse.urlencode({"q": texts[0], "source": "en", "target": "de"}).encode()
    options = api.Options(**shape.options)
    return api.TranslateRequest(texts=texts, options=options, **PAIR).SerializeToString()


def instant_worker(url: str) -> None:
    """Answers each sentence with itself in capitals."""
    consumer, model = RedisConsumer(url, 5), ShoutingEngine().model
    model.worker_count = 1
    while True:
        consumer.announce([model])
        for queue in queues_of(model):
            answers = []
            for delivery in consumer.take([queue], 256, 0.002):
                job, best = delivery.job, api.Hypothesis(text=delivery.job.text.upper())
                if job.task == TASK_ALIGN:
                    for a, b in (word.span() for word in TOKEN.finditer(job.text)):
                        best.links.add(source_start=a, source_end=b, target_start=a, target_end=b)
                output = Output(hypotheses=[best] * job.n_best)
                for rank, each in enumerate(output.hypotheses):
                    each.text, each.score = best.text + "!" * rank, -rank
                answers.append((delivery, Reply(id=job.id, output=output)))
            consumer.finish(answers)


@contextlib.contextmanager
def large_calls(address: str) -> Iterator[Any]:
    """Sends and receives bytes, so that this process spends no time on parsing."""
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        yield channel.unary_unary("/dragoman.v1.TranslationService/Translate")


def post(url: str, content_type: str, body: bytes, timeout: float) -> bytes:
    request = urllib.request.Request(url, body, {"Content-Type": content_type})
    with urllib.request.urlopen(request, timeout=timeout) as response:
        return bytes(response.read())


def measure_gateway(name: str, scale: float, at_once: int, folder: Path) -> None:
    requests = [request_of(SHAPES[name], scale, caller + 1) for caller in range(at_once)]
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        worker = multiprocessing.get_context("spawn").Process(
            target=instant_worker, args=(redis.url,)
        )
        worker.start()
        stack.callback(worker.kill)
        port, http_port, processes = (
            free_port(),
            free_port(),
            stack.enter_context(Processes(folder)),
        )
        flags = "--metrics-port", port, "--http-port", http_port
        gateway = processes.dragoman("gateway", "--redis", redis.url, *flags)
        client, process = stack.enter_context(Client(gateway.address)), psutil.Process(gateway.pid)
        wait_until(client.list_models)
        probes: dict[str, Callable[[], object]] = {
            "cached call": lambda: client.translate(["A house."], source="en", target="de"),
            "/livez": lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/livez").close(),
        }
        probes["cached call"]()

        def cpu() -> float:
            return float(sum(process.cpu_times()[:2]))

        send, started = stack.enter_context(large_calls(gateway.address)), cpu()
        if body := SHAPES[name].body:
            send = partial(post, f"http://127.0.0.1:{http_port}/translate", BODY_TYPES[body])
        threads = stack.enter_context(ThreadPoolExecutor(at_once))
        calls = [threads.submit(lambda r: len(send(r, timeout=7200)), each) for each in requests]
        worst = dict.fromkeys(probes, 0.0)
        while not all(call.done() for call in calls):
            for probe, ask in probes.items():
                before = cpu()
                ask()
                worst[probe] = max(worst[probe], cpu() - before)
            time.sleep(0.01)
        peak = peak_megabytes(gateway.pid) * MIB / 1e6
        delays = ", ".join(f"{probe} {seconds:.2f} s" for probe, seconds in worst.items())
        print(
            f"{name}: {at_once} of {len(requests[0]) / MIB:.1f} MiB; worst {delays}; "
            f"peak {peak:.0f} MB; reply {max(call.result() for call in calls) / MIB:.0f} MiB; "
            f"CPU {cpu() - started:.0f} s",
            flush=True,
        )


def measure_fairness(model: str, folder: Path) -> None:
    with Processes(folder) as processes:
        address = processes.dragoman("serve", "--model", model).address
        with Client(address) as client, large_calls(address) as send:
            numbers = itertools.count()

            def singles(priority: Any) -> list[float]:
                seconds = []
                for _ in range(20):
                    text, started = PROSE.format(next(numbers)), time.perf_counter()
                    client.translate([text], source="en", target="de", priority=priority)
                    seconds.append(time.perf_counter() - started)
                    time.sleep(0.2)
                return seconds

            for priority in "interactive", "bulk":
                idle = statistics.median(singles(priority))
                texts = [PROSE.format(next(numbers)) for _ in range(5000)]
                options = api.Options(priority=f"PRIORITY_{priority.upper()}")
                request = api.TranslateRequest(texts=texts, options=options, **PAIR)
                crowd = send.future(request.SerializeToString(), timeout=3600)
                time.sleep(1)
                beside = singles(priority)
                assert crowd.cancel(), "the large call ended too soon for this measurement"
                median, worst = statistics.median(beside), max(beside)
                print(
                    f"{priority}: idle {1000 * idle:.0f} ms; beside 5,000 sentences, median "
                    f"{median / idle:.1f} times that, and worst of 20 {worst / idle:.1f} times",
                    flush=True,
                )
                time.sleep(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["gateway", "fairness"])
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--scale", type=float, default=1, help="of each request's full size")
    parser.add_argument("--at-once", type=int, default=1)
    parser.add_argument("--model", default="google-t5/t5-small")
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.what == "fairness":
            measure_fairness(given.model, Path(folder))
            return
        for name in given.shapes or SHAPES:
            measure_gateway(name, given.scale, given.at_once, Path(folder))


if __name__ == "__main__":
    main()
