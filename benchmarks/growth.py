"""Runs every parser and pattern on many shapes of text, at one size and at ten times that.

A ratio of CPU times far above 10 is growth that is not linear, with which one caller could stall a
gateway. The exit status is 1 if there is any.
"""

import argparse
import contextlib
import random
import sys
import time

from benchmarks.isolation import print_table
from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.routing.plan import JobSpec, Plan
from dragoman.gateway.routing.router import Route
from dragoman.gateway.translate.documents import Document, Languages
from dragoman.jobs.job_pb2 import Output
from dragoman.sentence.checks import TranslationChecker
from dragoman.sentence.links import copied
from dragoman.text.glossary import Terms
from dragoman.text.pieces import UncutBlockError, html_pieces, markdown_pieces, text_pieces
from dragoman.text.query import QuerySyntaxError, lucene_parts
from dragoman.v1 import translation_pb2 as api

SIGNS = [
    *(
        "a",
        "word ",
        "A",
        "Word ",
        "SHOUT ",
        "1",
        "1,000 ",
        "5 kg ",
        "two ",
        "é",
        "e\u0301",
        "\u00ad",
    ),
    *("东京很大。", "これは本です。", "It is. ", "He said 'go. Now.' ", "Dr. ", "'", '"', "(", ")"),
    *(
        " ",
        "\n",
        "\t",
        "\u00a0",
        ".",
        ",",
        "!",
        "-",
        "_",
        "*",
        "**",
        "~~",
        "`",
        "\\",
        "|",
        "#",
        "> ",
    ),
    *(
        "@",
        "a@",
        "a.",
        "/a",
        "www.",
        "http://",
        "%",
        "{",
        "{{",
        "$",
        "+1",
        ":",
        "=",
        "📦",
        "XQ1 ",
        "¾",
    ),
    *(
        "<",
        ">",
        "<b>",
        "</b>",
        "<b>a</b> ",
        "<a href=x>a</a>",
        "<p>",
        "<a b=",
        "<!--",
        "<sup>1</sup>",
    ),
    *("<img alt=a>", "<code>", "&", "&nbsp;", "&amp;", "[", "]", "](", "[a](b) ", "![", "- ", "[^"),
]
LINEAR = 10
SUSPECT, NOTICEABLE = 3 * LINEAR, 0.05  # a ratio, and the seconds below which it is only noise
_GLOSSARY = [Terms([api.GlossaryEntry(source="a word", target="b")])]


def through_a_document(text, format):
    """Takes a document apart and puts it together, around an engine that copies."""
    route = Route("copy", "1", api.ENGINE_NEURAL, "en", "de")
    plan = Plan(JobSpec("", route, 1, 1), api.Capabilities(), api.PRIORITY_BULK, store=True)
    document = Document(text, Languages("en", "de", "en"), format, _GLOSSARY)
    outcomes = {
        sentence: Answer(Output(hypotheses=[copied(sentence)]), False)
        for sentence in set(document.sentences)
    }
    return document.result(Resolved(outcomes, (plan,)), api.Options(align=True), {})


def markdown_in_pieces(text):
    """Twice the text, since a paragraph of under 16 KiB is not cut, and takes no time."""
    with contextlib.suppress(UncutBlockError):
        list(markdown_pieces(2 * text, "en", 1000))


def as_a_query(text):
    try:
        lucene_parts(text)
    except QuerySyntaxError:
        return


# Each reader, with the most characters that the service ever gives it.
READERS = {
    "text": (lambda text: through_a_document(text, api.FORMAT_UNSPECIFIED), None),
    "HTML": (lambda text: through_a_document(text, api.FORMAT_HTML), None),
    "Markdown": (lambda text: through_a_document(text, api.FORMAT_MARKDOWN), None),
    "text in pieces": (lambda text: list(text_pieces(text, "en", 1000)), None),
    "HTML in pieces": (lambda text: list(html_pieces(text, "en", 1000)), None),
    "Markdown in pieces": (markdown_in_pieces, None),
    "Lucene": (as_a_query, 2000),
    "checks": (lambda text: TranslationChecker(text, ("en", "de")).check(text[1:]), 2000),
}


def shapes(mixtures, seed):
    """A start, and a unit that is repeated: each sign alone, and then random mixtures."""
    chance = random.Random(seed)
    yield from (("a&nbsp;", sign) for sign in SIGNS)
    for _ in range(mixtures):
        yield chance.choice(SIGNS), "".join(chance.choices(SIGNS, k=chance.randint(2, 4)))


def seconds(read, start, unit, size):
    text = (start + unit * (size // len(unit) + 1))[:size]
    started = time.process_time()
    read(text)
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000, help="characters at 1x")
    parser.add_argument("--mixtures", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--readers", nargs="+", default=list(READERS), choices=READERS)
    arguments, rows, suspects = parser.parse_args(), [], 0
    for name in arguments.readers:
        read, most = READERS[name]
        size, timings = most // LINEAR if most else arguments.size, []
        for start, unit in shapes(arguments.mixtures, arguments.seed):
            seconds(read, start, unit, 200)  # loads whatever is loaded on first use
            small, large = (seconds(read, start, unit, each) for each in (size, LINEAR * size))
            ratio = large / small if large > NOTICEABLE else 0
            timings.append((ratio, large))
            if ratio > SUSPECT:
                suspects += 1
                print(
                    f"{name}: {start!r} + {unit!r}: {small:.3f} s, then {large:.3f} s", flush=True
                )
        ratio, slowest = map(max, zip(*timings, strict=True))
        rows.append([name, len(timings), LINEAR * size, f"{ratio:.0f}", f"{slowest:.2f}"])
    print_table(["reader", "shapes", "characters", "worst ratio", "slowest, seconds"], rows)
    sys.exit(bool(suspects))


if __name__ == "__main__":
    main()
