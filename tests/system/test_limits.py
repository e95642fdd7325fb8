"""Each default limit of a request from both sides, on a gateway whose memory is capped."""

import resource
import sys
from pathlib import Path

import pytest

from dragoman.client import Client, Correction, TranslationError
from support.processes import Processes
from support.redis_server import RedisServer, wait_until

CALL = {"source": "en", "target": "de", "timeout": 60}
MIB = 1 << 20


def entries(count):
    return {f"term{n}": "x" for n in range(count)}


def padded(size):
    return ("word\n" + "1" * 995 + "\n") * (size // 1001) + " " * (size % 1001)


def texts(client, texts, **options):
    return [result.text for result in client.translate(texts, **CALL, **options)]


LIMITS = {
    "texts": (10_000, "TOO_MANY_TEXTS", lambda c, n: texts(c, ["word"] * n)),
    "bytes in a text": (8 * MIB, "TEXT_TOO_LARGE", lambda c, n: texts(c, [padded(n)])),
    "bytes in a request": (
        16 * MIB,
        "REQUEST_TOO_LARGE",
        lambda c, n: texts(c, [" " * (8 * MIB)] * 2 + ["a" * (n - 16 * MIB)]),
    ),
    "beam": (16, "BAD_OPTION", lambda c, n: texts(c, ["word"], beam_size=n)),
    "hypotheses": (16, "BAD_OPTION", lambda c, n: texts(c, ["word"], n_best=n)),
    "query": (2000, "QUERY_TOO_LONG", lambda c, n: c.translate_query("a" * n, **CALL)),
    "query targets": (
        16,
        "BAD_OPTION",
        lambda c, n: c.translate_query("a", source="en", target=[f"de-x-{i}" for i in range(n)]),
    ),
    "own entries": (
        1000,
        "BAD_GLOSSARY",
        lambda c, n: texts(c, ["a"], glossary_entries=entries(n)),
    ),
    "term": (500, "BAD_GLOSSARY", lambda c, n: texts(c, ["a"], glossary_entries={"b" * n: "c"})),
    "stored entries": (200_000, "BAD_GLOSSARY", lambda c, n: c.put_glossary("big", entries(n))),
    "feedback": (
        20_000,
        "BAD_FEEDBACK",
        lambda c, n: c.submit_feedback([Correction("a", "b" * n, "c")], **CALL),
    ),
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with RedisServer(folder) as redis, Processes(folder) as processes:
        worker = "-m", "support.shouting_worker", redis.url
        processes.start(sys.executable, *worker, cwd=Path(__file__).parents[1])
        gateway = processes.dragoman("gateway", "--redis", redis.url)
        if hasattr(resource, "prlimit"):
            resource.prlimit(gateway.pid, resource.RLIMIT_DATA, (1024 * MIB,) * 2)
        with Client(gateway.address) as client:
            wait_until(client.list_models)
            yield client


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_served_and_one_more_is_refused(client, name):
    limit, reason, call = LIMITS[name]
    call(client, limit)
    with pytest.raises(TranslationError) as caught:
        call(client, limit + 1)
    assert caught.value.reason == reason
