"""Times each feature of a running service through each interface, on one text and on many.

No text is sent twice between purges of the cache, so every figure includes the engine's work.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from functools import partial
from pathlib import Path

import grpc

from benchmarks.isolation import print_table
from benchmarks.training import DRAGOMAN
from dragoman.client import AsyncClient, Client, Correction, methods
from dragoman.client.calls import request_fields
from dragoman.files.lines import read_lines
from dragoman.v1 import translation_pb2 as api
from dragoman.v1.translation_pb2_grpc import TranslationServiceStub
from support.processes import Processes

PAIR = {"source": "en", "target": "fr"}
FLAGS = "--from", "en", "--to", "fr"
COLUMNS = "gRPC", "gRPC stream", "Client", "its stream", "AsyncClient", "its stream", "HTTP", "CLI"
MOST_COMMANDS = 3  # where each text needs a process of its own


def as_page(texts):
    return [
        "".join(re.sub(r"^(\S+) (\S+)", r"<p><b>\1</b> <i>\2</i>", x) + "</p>\n" for x in texts)
    ]


def as_sections(texts):
    return [texts[first : first + 5] for first in range(0, len(texts), 5)]


def as_queries(texts):
    return [" ".join(re.findall(r"[a-z]{3,}", text)[:3]) or "news" for text in texts]


# What is made of the sentences, then the options of a client, of HTTP and of the command.
TRANSLATIONS = {
    "Text": (list, {}, {}, ()),
    "One document": (lambda texts: [" ".join(texts)], {}, {}, ()),
    "HTML": (as_page, {"format": "html"}, {"format": "html"}, ("--html",)),
    "Alignments": (list, {"align": True}, None, ("--align",)),
    "4-best": (list, {"n_best": 4}, {"alternatives": 3}, ("--n-best", "4")),
    "10,000 terms": (list, {"glossaries": ["terms"]}, None, ("--glossary", "terms")),
    "No source": (list, {"source": None}, {"source": "auto"}, ("--from", "auto")),
}


class Ways:
    """A row has, for each column, a function that puts sentences through it, or else None."""

    def __init__(self, address, http, stack):
        async def connect():
            return AsyncClient(address)

        self.address, self.http = address, http
        self.client = stack.enter_context(Client(address))
        self.stub = TranslationServiceStub(stack.enter_context(grpc.insecure_channel(address)))
        self.run = stack.enter_context(asyncio.Runner()).run
        self.other = self.run(connect())
        stack.callback(lambda: self.run(self.other.close()))
        terms = {"said": "dit", **{f"term {n}": "mot" for n in range(10_000)}}
        self.client.put_glossary("terms", terms)

    def rows(self):
        rows = {name: self.translation(*each) for name, each in TRANSLATIONS.items()}
        return rows | {
            "Sections": self.sections(),
            "Queries, in turn": self.queries(),
            "Detection": self.detection(),
            "Feedback": self.feedback(),
        }

    def translation(self, prepare, options, fields, flags):
        given, source = PAIR | options, (PAIR | options)["source"]
        rest = {name: value for name, value in options.items() if name != "source"}

        def stream(texts):
            shared = request_fields(source, "fr", rest)
            items = (api.StreamTranslateRequest(id=str(n), text=x, **shared) for n, x in texts)
            return list(self.stub.StreamTranslate(items))

        async def drain(texts):
            return [each async for each in self.other.translate_stream(texts, **given)]

        ways = (
            lambda x: self.send(methods.translate(x, source, "fr", rest)),
            lambda x: stream(enumerate(x)),
            lambda x: self.client.translate(x, **given),
            lambda x: list(self.client.translate_stream(enumerate(x), **given)),
            lambda x: self.run(self.other.translate(x, **given)),
            lambda x: self.run(drain(enumerate(x))),
            None if fields is None else lambda x: self.post("translate", q=x, **fields),
            lambda x: self.command("\n".join(x), "translate", *FLAGS, *flags),
        )
        return [way and partial(lambda way, texts: way(prepare(texts)), way) for way in ways]

    def sections(self):
        def command(texts):
            lines = (json.dumps({"sections": [each]}) for each in as_sections(texts))
            self.command("\n".join(lines), "translate", *FLAGS, "--sections")

        return self.unary(
            lambda x: self.send(methods.translate_sections(as_sections(x), "en", "fr", {})),
            lambda client, x: client.translate_sections(as_sections(x), **PAIR),
            command=command,
        )

    def queries(self):
        def command(texts):
            for query in as_queries(texts[:MOST_COMMANDS]):
                self.command("", "query", query, *FLAGS)
            return len(texts[:MOST_COMMANDS])

        ways = self.unary(
            lambda query: self.send(methods.translate_query(query, "en", "fr", {})),
            lambda client, query: client.translate_query(query, **PAIR),
        )
        in_turn = [way and partial(lambda f, x: list(map(f, as_queries(x))), way) for way in ways]
        return [*in_turn[:-1], command]

    def detection(self):
        return self.unary(
            lambda x: self.send(methods.detect_language(x)),
            lambda client, x: client.detect_language(x),
            http=lambda x: [self.post("detect", q=text) for text in x],
        )

    def feedback(self):
        def corrections(texts):
            return [Correction(text, text, text) for text in texts]

        return self.unary(
            lambda x: self.send(methods.submit_feedback(corrections(x), "en", "fr", None)),
            lambda client, x: client.submit_feedback(corrections(x), **PAIR),
            http=lambda x: [self.post("suggest", q=text, s=text) for text in x],
        )

    def unary(self, raw, call, http=None, command=None):
        clients = partial(call, self.client), lambda x: self.run(call(self.other, x))
        return [raw, None, clients[0], None, clients[1], None, http, command]

    def send(self, unary):
        return getattr(self.stub, unary.method)(unary.request)

    def post(self, path, **fields):
        body, kind = json.dumps(PAIR | fields).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(self.http + path, body, kind)) as reply:
            return json.load(reply)

    def command(self, text, *arguments):
        line = *DRAGOMAN, *arguments, "--server", self.address
        subprocess.run(line, input=text, text=True, capture_output=True, check=True)


def seconds_each(way, texts):
    """A way that does only some of the texts says how many."""
    started = time.perf_counter()
    done = way(texts)
    return (time.perf_counter() - started) / (done if isinstance(done, int) else len(texts))


def figures(way, news, sizes, purge):
    purge()
    alone = [seconds_each(way, [text]) for text in news[::250]][1:]
    found = [f"{1000 * statistics.median(alone):.1f}"]
    for size in sizes:
        purge()
        found.append(f"{1 / seconds_each(way, news[:: max(len(news) // size, 1)][:size]):,.0f}")
    return " / ".join(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", required=True, help="from English into French")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--only", default="", help="a pattern for the rows")
    arguments = parser.parse_args()
    news, rows = list(dict.fromkeys(read_lines(arguments.data / "wmt/newstest2016.en-ro.en"))), []
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        variables = os.environ | {"DRAGOMAN_CANARY_SECONDS": "0", "DRAGOMAN_DATA_DIR": folder}
        options = "--model", arguments.model, "--http-port", 0
        server = processes.dragoman("serve", *options, env=variables)
        with contextlib.ExitStack() as stack:
            ways = Ways(server.address, server.logged(r"API are at (http\S+)\n")[1], stack)
            measure = partial(
                figures, news=news, sizes=arguments.sizes, purge=ways.client.purge_cache
            )
            for name, row in ways.rows().items():
                if re.search(arguments.only, name):
                    rows.append([name, *(measure(way) if way else "" for way in row)])
    print("Milliseconds for one sentence / sentences a second, for each of", *arguments.sizes)
    print_table(["", *COLUMNS], rows)


if __name__ == "__main__":
    main()
