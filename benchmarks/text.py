"""What the gateway's text handling costs and changes, and how good neural alignments are."""

import argparse
import html
import time
from pathlib import Path

from sacrebleu import corpus_bleu

from benchmarks.isolation import print_table
from benchmarks.translators import Dragoman
from dragoman.cli.connection import connect
from dragoman.files.lines import read_lines
from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.routing.plan import JobSpec, Plan
from dragoman.gateway.routing.router import Route
from dragoman.gateway.translate.documents import Document, Languages
from dragoman.jobs.job_pb2 import Output
from dragoman.sentence.links import linked, spans_of
from dragoman.sentence.words import TOKEN
from dragoman.training.alignment.files import compare, read_gold, read_tokenised
from dragoman.v1 import translation_pb2 as api


def handling_seconds(text, is_html):
    """Taking a document apart and putting it together, around an engine that copies."""
    route = Route("copy", "1", api.ENGINE_NEURAL, "en", "de")
    started = time.perf_counter()
    document = Document(text, Languages("en", "de", "en"), api.FORMAT_HTML if is_html else 0)
    seconds, outcomes = time.perf_counter() - started, {}
    for sentence in set(document.sentences):
        pairs = [(word.span(),) * 2 for word in TOKEN.finditer(sentence)] if is_html else []
        outcomes[sentence] = Answer(Output(hypotheses=[linked(sentence, 0, pairs)]), False)
    plan = Plan(JobSpec("", route, 1, 1), api.Capabilities(), api.PRIORITY_BULK, store=True)
    started = time.perf_counter()
    document.result(Resolved(outcomes, (plan,)), api.Options(), {})
    return seconds + time.perf_counter() - started, len(document.sentences)


def handling(arguments):
    lines = list(read_lines(arguments.data / "wmt/newstest2014.en-de.en"))
    marked = [
        f"<b>{html.escape(a)}</b> {html.escape(b)}" for a, _, b in (x.partition(" ") for x in lines)
    ]
    units = {
        "text, one line": (" ".join(lines) + " ", False),
        "HTML": ("".join(f"<p>{line}</p>\n" for line in marked), True),
        "HTML, one paragraph": (" ".join(marked) + " ", True),
    }
    rows = []
    for name, (unit, is_html) in units.items():
        sizes = [handling_seconds((unit * 20)[:size], is_html) for size in (500_000, 5_000_000)]
        rows.append([name, *(f"{1e6 * seconds / count:.0f}" for seconds, count in sizes)])
    print_table(["microseconds a sentence", "0.5 MB", "5 MB"], rows)


def quality(arguments):
    """Through the whole service, with every check on."""
    sources, references = (
        list(read_lines(arguments.data / f"wmt/{arguments.test}.en-de.{x}")) for x in ("en", "de")
    )
    rows = []
    with connect(None, None, "google-t5/t5-small") as client:
        for beam in arguments.beams:
            started = time.perf_counter()
            results = client.translate(
                sources[:: arguments.step], source="en", target="de", beam_size=beam
            )
            speed = len(results) / (time.perf_counter() - started)
            bleu = corpus_bleu(
                [each.text for each in results], [references[:: arguments.step]]
            ).score
            rows.append(
                [beam, f"{bleu:.2f}", sum(bool(each.marks) for each in results), f"{speed:.1f}"]
            )
    print_table(["beam", "BLEU", "marked", "sentences a second"], rows)


def alignments(arguments):
    """On the odd gold pairs; the even ones chose the method."""
    english, french, links = (
        arguments.data / f"hansard-alignments/gold.{x}" for x in ("en", "fr", "links")
    )
    engine, found, diagonal = Dragoman("google-t5/t5-small", threads=1).engine, [], []
    for source, target in list(zip(read_lines(english), read_lines(french), strict=True))[1::2]:
        pairs = spans_of(
            engine.align(engine.prompter("en", "fr"), source, api.Hypothesis(text=target))
        )
        found.append({(target.count(" ", 0, b[0]), source.count(" ", 0, a[0])) for a, b in pairs})
        ratio = len(source.split()) / len(target.split())
        diagonal.append({(j, int((j + 0.5) * ratio)) for j in range(len(target.split()))})
    golds = read_gold(links, *read_tokenised(french, english))[1::2]
    rates = [f"{compare(each, golds).error_rate:.1%}" for each in (found, diagonal)]
    print_table(["alignment error rate, cross-attention", "diagonal"], [rates])


def main():
    parts = {part.__name__: part for part in (handling, quality, alignments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--test", default="newstest2014")
    parser.add_argument("--step", type=int, default=1, help="use every STEP-th sentence")
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 4])
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
