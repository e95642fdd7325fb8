"""Training beside the Moses toolchain, and the Hansard packs that other benchmarks use."""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks.isolation import print_table
from benchmarks.phrase import compare as compare_decoders
from benchmarks.phrase import find_tools
from dragoman.files.lines import read_lines
from dragoman.jobs.job_pb2 import Job
from dragoman.phrase.engine import PhraseEngine
from dragoman.phrase.formats import load_model
from dragoman.phrase.formats.arpa import read_arpa
from dragoman.phrase.language_model import build_language_model, sentence_probability
from dragoman.phrase.plain_text import PlainText
from dragoman.phrase.tokenizers import word_pattern
from dragoman.phrase.vocabulary import VocabularyBuilder
from dragoman.training import kneser_ney
from dragoman.training.alignment.files import compare, read_gold, read_tokenised
from dragoman.training.corpus import Numberer
from dragoman.training.storage import Resources
from dragoman.training.tuning import restricted

DRAGOMAN = sys.executable, "-m", "dragoman.cli"
PACKS = Path(__file__).parent.parent / ".tools" / "packs"


def timed(*command, **options):
    """CPU seconds with those of all children, seconds on the clock, and the peak gigabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1e6


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def tokenised(path, language, count=None):
    split = word_pattern(language).findall
    return [" ".join(split(line.lower())) for line in islice(read_lines(path), count)]


def packs(arguments):
    """Trains each direction into .tools/packs, first untuned and then tuned, and scores both."""
    hansard = arguments.data / "hansard"
    for source, target in (pair.split("-") for pair in arguments.pairs):
        pack, pair = PACKS / f"hansard-{source}-{target}", ("--from", source, "--to", target)
        untuned = pack.with_suffix(".untuned")
        train = *DRAGOMAN, "train", "phrase", *(hansard / f"train.{x}.xz" for x in (source, target))
        train += *pair, "--work", pack.with_suffix(".work")
        dev = "--dev", hansard / f"dev.{source}", hansard / f"dev.{target}"
        rows = [
            ["training", *timed(*train, "--tuning-rounds", 0, "-o", untuned)],
            ["tuning", *timed(*train, *dev, "-o", pack)],
        ]
        shown = [
            [name, f"{cpu / 60:.1f}", f"{wall / 60:.1f}", f"{gb:.1f}"]
            for name, cpu, wall, gb in rows
        ]
        print_table([f"{source} to {target}", "CPU minutes", "minutes", "peak GB"], shown)
        outputs = [Path(f"{each}.test") for each in (untuned, pack)]
        for model, output in zip((untuned, pack), outputs, strict=True):
            files = "-i", hansard / f"test.{source}", "-o", output
            timed(
                *DRAGOMAN, "translate", "--model", model, *pair, *files, stderr=subprocess.DEVNULL
            )
        for case in ["--lowercase"], []:
            timed(
                *DRAGOMAN,
                "evaluate",
                outputs[1],
                hansard / f"test.{target}",
                "--baseline",
                outputs[0],
                *case,
            )


def decoding(arguments):
    """Both decoders get the English to French pack, cut down to the test text's rules."""
    started = time.perf_counter()
    model = load_model(PACKS / "hansard-en-fr")
    opening, engine, times = (
        time.perf_counter() - started,
        PhraseEngine(PACKS / "hansard-en-fr"),
        [],
    )
    for row in list(read_lines(arguments.data / "health-queries/queries.tsv"))[1:]:
        started = time.perf_counter()
        engine.translate(Job(text=row.split("\t")[1], n_best=1))
        times.append(time.perf_counter() - started)
    row = [f"{1000 * each:.1f}" for each in (opening, np.median(times))]
    print_table(["ms to open the pack", "median ms for a query"], [row])
    text = PlainText(model, model.description.text)
    lines = islice(read_lines(arguments.data / f"hansard/{arguments.split}.en"), arguments.lines)
    sentences = [text.for_tables(text.split(line)) for line in lines]
    tools = find_tools(arguments.moses, "moses2", "CreateProbingPT", "build_binary")
    model = restricted(model, sentences, model.description)
    compare_decoders(
        model, "".join(" ".join(each) + "\n" for each in sentences), tools, 2, [100, 400]
    )


def toolchain(arguments):
    """On the first 100,000 pairs. The peer starts from tokenised text, and ours from raw."""
    hansard, count, quiet = arguments.data / "hansard", 100_000, {"stderr": subprocess.DEVNULL}
    tools = find_tools(arguments.moses, "lmplz", "train-model.perl")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        raw = [
            write_lines(folder / f"raw.{x}", islice(read_lines(hansard / f"train.{x}.xz"), count))
            for x in ("en", "fr")
        ]
        train = (
            *DRAGOMAN,
            "train",
            "phrase",
            *raw,
            "--from",
            "en",
            "--to",
            "fr",
            "--tuning-rounds",
            0,
        )
        ours = timed(*train, "-o", folder / "pack", **quiet)[0]
        eflomal = _alignment(arguments, folder, raw)
        (folder / "model").mkdir()
        steps = (
            "--first-step",
            4,
            "--last-step",
            7,
            "--max-phrase-length",
            5,
            "--score-options",
            "--GoodTuring",
        )
        places = (
            "--root-dir",
            folder,
            "--corpus",
            folder / "corpus",
            "--alignment-file",
            folder / "aligned",
        )
        kinds = (
            "--f",
            "en",
            "--e",
            "fr",
            "--alignment",
            "grow-diag-final-and",
            "--reordering",
            "msd-bidirectional-fe",
        )
        moses = timed(
            tools["train-model.perl"],
            *steps,
            *places,
            *kinds,
            "--cores",
            2,
            stdout=subprocess.DEVNULL,
            **quiet,
        )[0]
        files = "--text", folder / "corpus.fr", "--arpa", folder / "lm.arpa"
        lmplz = timed(tools["lmplz"], "-o", 5, "-S", "2G", "--prune", 0, 0, 1, *files, **quiet)[0]
        peer = eflomal + moses + lmplz
        row = [f"{each:.0f}" for each in (ours, peer, eflomal, moses, lmplz)] + [
            f"{ours / peer:.0%}"
        ]
        print_table(
            [
                "CPU seconds, Dragoman",
                "peer",
                "eflomal",
                "extraction and scoring",
                "lmplz",
                "share",
            ],
            [row],
        )
        _perplexity(folder, tokenised(hansard / "test.fr", "fr"))


def _alignment(arguments, folder, raw):
    """The gold pairs go first, and both aligners get the same tokens. Gives eflomal's CPU time."""
    gold, sides = arguments.data / "hansard-alignments", {}
    for language, path in zip(("en", "fr"), raw, strict=True):
        lines = [line.lower() for line in read_lines(gold / f"gold.{language}")] + tokenised(
            path, language
        )
        sides[language] = write_lines(
            folder / f"corpus.{language}", (line.replace("|", "/") for line in lines)
        )
    ours = timed(*DRAGOMAN, "align", sides["fr"], sides["en"], "-o", folder / "ours")
    files = "-s", sides["fr"], "-t", sides["en"], "-f", folder / "forward", "-r", folder / "reverse"
    peer = timed(arguments.eflomal, *files)
    both = list(map(_grow_diag_final_and, _links(folder / "forward"), _links(folder / "reverse")))
    write_lines(
        folder / "aligned.grow-diag-final-and",
        (" ".join(f"{j}-{i}" for i, j in row) for row in both),
    )
    golds = read_gold(gold / "gold.links", *read_tokenised(sides["fr"], sides["en"]))
    rows = [
        [name, f"{compare(links, golds).error_rate:.1%}", f"{cpu:.0f}", f"{wall:.0f}"]
        for name, links, (cpu, wall, _) in (
            ("Dragoman", _links(folder / "ours"), ours),
            ("eflomal", both, peer),
        )
    ]
    print_table(["", "alignment error rate", "CPU seconds", "seconds"], rows)
    return peer[0]


def _links(path):
    return [
        {(int(i), int(j)) for i, j in re.findall(r"(\d+)-(\d+)", line)} for line in read_lines(path)
    ]


def _grow_diag_final_and(forward, reverse):
    links, rest = forward & reverse, forward ^ reverse
    sources, targets = {i for i, _ in links}, {j for _, j in links}

    def add(wanted):
        before = len(links)
        for i, j in sorted(rest - links):
            if wanted(i, j):
                links.add((i, j))
                sources.add(i)
                targets.add(j)
        return len(links) > before

    def grows(i, j):
        neighbours = product(range(i - 1, i + 2), range(j - 1, j + 2))
        return (i not in sources or j not in targets) and not links.isdisjoint(neighbours)

    while add(grows):
        pass
    add(lambda i, j: i not in sources and j not in targets)
    return links


def _perplexity(folder, test):
    words = VocabularyBuilder()
    number = Numberer(str.split, words)
    ours = kneser_ney.estimate(
        number(list(read_lines(folder / "corpus.fr"))), folder, Resources(2, 4 << 30)
    )
    sentences, row = number(test), []
    for ngrams in ours, read_arpa(folder / "lm.arpa", words):
        lm = build_language_model(ngrams)
        total = sum(
            sentence_probability(lm, each)
            for each in np.split(sentences.values, sentences.offsets[1:-1])
        )
        row.append(f"{math.pow(10, -total / (len(sentences.values) + len(test))):.3f}")
    print_table(["test perplexity, Dragoman", "lmplz"], [row])


def searches(arguments):
    """The four phrase searches on the 48 sentences, with a trigram model of Hansard's English."""
    from dragoman.phrase.decoder import Decoder
    from dragoman.phrase.formats.arpa import write_arpa

    task, words = arguments.data / "hansard-decoding", VocabularyBuilder()
    number = Numberer(word_pattern("en").findall, words)
    lines = list(read_lines(arguments.data / "hansard/train.en.xz"))
    # The table's sentences start in lower case.
    text = number([line[:1].lower() + line[1:] if line[1:2].islower() else line for line in lines])
    with tempfile.TemporaryDirectory() as name, Path(name, "lm").open("w") as file:
        write_arpa(
            kneser_ney.estimate(text, Path(name), Resources(2, 4 << 30), 3, [0]), list(words), file
        )
        file.flush()
        model = load_model(task / "tm", Path(name, "lm"))
    from dragoman.phrase.marginal import score_translation

    sentences, rows = [line.split() for line in read_lines(task / "input")], []
    for algorithm in "monotone", "swap", "stack", "mcmc":
        decoder = Decoder(model, model.description.search.but(algorithm=algorithm))
        decoder.decode(sentences[0])
        started = time.perf_counter()
        found = [decoder.decode(sentence)[0] for sentence in sentences]
        speed = sum(map(len, sentences)) / (time.perf_counter() - started)
        summed = sum(sum(score_translation(decoder, each.source, each.words)) for each in found)
        rows.append(
            [
                algorithm,
                f"{sum(each.score for each in found):.2f}",
                f"{summed:.2f}",
                f"{speed:,.0f}",
            ]
        )
    print_table(
        ["search", "best derivations", "summed over alignments", "words/s, one thread"], rows
    )


def main():
    parts = {part.__name__: part for part in (packs, decoding, toolchain, searches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--pairs", nargs="+", default=["en-fr", "fr-en"], help="for packs")
    parser.add_argument("--moses", type=Path, help="a folder with Moses' programs and scripts")
    parser.add_argument("--eflomal", default="eflomal-align")
    parser.add_argument("--split", default="test", help="for decoding")
    parser.add_argument("--lines", type=int, help="for decoding")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
