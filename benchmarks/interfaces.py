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
from pathlib import Path

import grpc

from benchmarks.isolation import print_table
from benchmarks.training import DRAGOMAN
from dragoman.client import AsyncClient, Client, Correction
from dragoman.pool.text_files import read_lines
from dragoman.v1 import translation_pb2 as api
from dragoman.v1.translation_pb2_grpc import TranslationServiceStub
from support.processes import Processes

PAIR = {"source": "en", "target": "fr"}
FLAGS = "--from", "en", "--to", "fr"


def as_page(texts):
    return "".join(re.sub(r"^(\S+) (\S+)", r"<p><b>\1</b> <i>\2</i>", x) + "</p>\n" for x in texts)


def as_sections(texts):
    return [texts[first : first + 5] for first in range(0, len(texts), 5)]


def as_queries(texts):
    return [" ".join(re.findall(r"[a-z]{3,}", text)[:3]) or "news" for text in texts]


def ways(address, http, stack):
    """By feature and interface, a function that puts a list of sentences through it."""
    client = stack.enter_context(Client(address))
    stub = TranslationServiceStub(stack.enter_context(grpc.insecure_channel(address)))
    run = stack.enter_context(asyncio.Runner()).run
    codes = {"source_language_code": "en", "target_language_code": "fr"}
    client.put_glossary("terms", {"said": "dit", **{f"term {n}": "mot" for n in range(10_000)}})

    async def connect():
        return AsyncClient(address)

    async def drain(stream):
        return [each async for each in stream]

    def post(path, **fields):
        body, kind = json.dumps(PAIR | fields).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(http + path, body, kind)) as reply:
            return json.load(reply)

    def command(text, *arguments):
        line = *DRAGOMAN, *arguments, "--server", address
        subprocess.run(line, input=text, text=True, capture_output=True, check=True)

    def stream(texts):
        items = (
            api.StreamTranslateRequest(id=str(n), text=x, **codes) for n, x in enumerate(texts)
        )
        return list(stub.StreamTranslate(items))

    def documents(texts):
        return "\n".join(json.dumps({"sections": [each]}) for each in as_sections(texts))

    other = run(connect())
    stack.callback(lambda: run(other.close()))
    return {
        "text, gRPC unary": lambda x: stub.Translate(api.TranslateRequest(texts=x, **codes)),
        "text, gRPC stream": stream,
        "text, Client": lambda x: client.translate(x, **PAIR),
        "text, Client stream": lambda x: list(client.translate_stream(enumerate(x), **PAIR)),
        "text, AsyncClient": lambda x: run(other.translate(x, **PAIR)),
        "text, AsyncClient stream": lambda x: run(
            drain(other.translate_stream(enumerate(x), **PAIR))
        ),
        "text, HTTP": lambda x: post("translate", q=x),
        "text, command": lambda x: command("\n".join(x), "translate", *FLAGS),
        "one document, Client": lambda x: client.translate([" ".join(x)], **PAIR),
        "HTML, Client": lambda x: client.translate([as_page(x)], **PAIR, format="html"),
        "HTML, HTTP": lambda x: post("translate", q=as_page(x), format="html"),
        "HTML, command": lambda x: command(as_page(x), "translate", *FLAGS, "--html"),
        "sections, Client": lambda x: client.translate_sections(as_sections(x), **PAIR),
        "sections, command": lambda x: command(documents(x), "translate", *FLAGS, "--sections"),
        "alignments, Client": lambda x: client.translate(x, **PAIR, align=True),
        "4-best, Client": lambda x: client.translate(x, **PAIR, n_best=4),
        "glossary, Client": lambda x: client.translate(x, **PAIR, glossaries=["terms"]),
        "no source, Client": lambda x: client.translate(x, target="fr"),
        "queries in turn, Client": lambda x: [
            client.translate_query(q, **PAIR).lucene() for q in as_queries(x)
        ],
        "detection, Client": client.detect_language,
        "detection in turn, HTTP": lambda x: [post("detect", q=text) for text in x],
        "feedback, Client": lambda x: client.submit_feedback(
            [Correction(t, t, t) for t in x], **PAIR
        ),
    }


def seconds(way, texts):
    started = time.perf_counter()
    way(texts)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", required=True, help="from English into French")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--only", default="", help="a pattern for the rows")
    arguments = parser.parse_args()
    news, rows = list(dict.fromkeys(read_lines(arguments.data / "wmt/newstest2016.en-ro.en"))), []
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        variables = os.environ | {"DRAGOMAN_CANARY_SECONDS": "0", "DRAGOMAN_DATA_DIR": folder}
        options = "--model", arguments.model, "--http-port", 0
        server = processes.dragoman("serve", *options, env=variables)
        with contextlib.ExitStack() as stack:
            purge = stack.enter_context(Client(server.address)).purge_cache
            for name, way in ways(
                server.address, server.logged(r"API are at (http\S+)\n")[1], stack
            ).items():
                if not re.search(arguments.only, name):
                    continue
                purge()
                alone = [seconds(way, [text]) for text in news[::200]][1:]
                row = [name, f"{1000 * statistics.median(alone):.1f}"]
                for size in arguments.sizes:
                    purge()
                    texts = news[:: max(len(news) // size, 1)][:size]
                    row.append(f"{len(texts) / seconds(way, texts):,.0f}")
                rows.append(row)
    print_table(["", "one, ms", *(f"{size:,}, a second" for size in arguments.sizes)], rows)


if __name__ == "__main__":
    main()
