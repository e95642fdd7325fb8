"""Trains the LSTM and the small Transformer on the Hansards, and serves them beside others."""

import argparse
import logging
import statistics
import time
from pathlib import Path

from benchmarks.isolation import print_table
from benchmarks.serving import service
from benchmarks.training import PACKS, write_lines
from dragoman.client import Client
from dragoman.files.lines import read_lines
from dragoman.neural.trained.description import Shape
from dragoman.quality.scores import evaluate
from dragoman.runtime.default_models import OFFLINE_MODEL
from dragoman.training.dictionary.pairs import read_pairs
from dragoman.training.neural.recipe import Data, train_network
from dragoman.training.neural.sections import SectionedText
from dragoman.training.neural.settings import Budget, Recipe
from dragoman.training.parallel_text import ParallelText
from dragoman.training.storage import workspace_for
from support.engines import neural_engine, replies

MODELS = Path(__file__).parent.parent / ".tools" / "models"


def hansard(data, *names):
    return SectionedText(ParallelText(tuple(data / "hansard" / name for name in names), "en", "fr"))


def train(arguments):
    """The budget is of CPU time, so that other work on the machine does not change the result."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    texts = [hansard(arguments.data, "train.en.xz", "train.fr.xz")]
    data = Data(texts, hansard(arguments.data, "dev.en", "dev.fr"))
    output = arguments.models / f"hansard-{arguments.architecture}"
    recipe = Recipe(shape=Shape(architecture=arguments.architecture))
    budget = Budget(minutes=arguments.minutes, threads=1, device="cpu")
    with workspace_for(output, output.with_suffix(".work")) as workspace:
        train_network(workspace, data, output, recipe, budget, time.process_time)


def served(model, sources, beam):
    """Through gRPC and Redis: the translations, their number a second, and one's milliseconds."""
    options = {"source": "en", "target": "fr", "beam_size": beam, "no_store": True}
    with service(model, 2) as (_, gateway, _), Client(gateway.address) as client:
        started = time.perf_counter()
        found = dict(client.translate_stream(enumerate(sources), **options))
        rate = len(sources) / (time.perf_counter() - started)
        times = []  # taken last, when a pack has been read from the disk
        for text in sources[:: len(sources) // 60]:
            started = time.perf_counter()
            client.translate([text], **options)
            times.append(time.perf_counter() - started)
    return [found[n].text for n in range(len(sources))], rate, 1000 * statistics.median(times)


def tokenised_bleu(hypotheses, references):
    """As multi-bleu.perl has it, after Moses' tokeniser, with case."""
    from sacrebleu import BLEU
    from sacremoses import MosesTokenizer

    split = MosesTokenizer("fr").tokenize
    sides = [
        [split(x, escape=False, return_str=True) for x in xs] for xs in (hypotheses, references)
    ]
    metric = BLEU(tokenize="none", force=True)
    return metric.corpus_score(sides[0], sides[1:], n_bootstrap=1000)


def report(arguments):
    sources, references = (
        list(read_lines(arguments.data / "hansard" / f"{arguments.split}.{x}"))
        for x in ("en", "fr")
    )
    models = {"phrase pack": PACKS / "hansard-en-fr", "t5-small": OFFLINE_MODEL}
    models |= {name: arguments.models / f"hansard-{name}" for name in ("lstm", "transformer")}
    names = arguments.only or list(models)
    runs = [served(models[name], sources, arguments.beam) for name in names]
    systems = [run[0] for run in runs]
    cased, lower = (evaluate(systems, [references], lowercase=each) for each in (False, True))
    rows = []
    for name, (texts, rate, milliseconds), (bleu, chrf), (low, _) in zip(
        names, runs, cased, lower, strict=True
    ):
        write_lines(arguments.models / f"{name}.{arguments.split}.{arguments.beam}.fr", texts)
        tokenised = tokenised_bleu(texts, references)
        scores = [f"{each.value:.2f} ± {each.margin:.2f}" for each in (bleu, low, chrf)]
        scores.append(f"{tokenised.score:.2f} ± {tokenised._ci:.2f}")
        rows.append([name, *scores, bleu.p_value, f"{rate:.0f}", f"{milliseconds:.1f}"])
    header = ["BLEU", "lower-cased", "chrF", "tokenised", "p against the first", "a second", "ms"]
    print_table([f"beam {arguments.beam}", *header], rows)


def terms(arguments):
    """Dev sentences with a word of the seed lexicon, as they are and with that word as a term."""
    lexicon = {x.source: x.target for x in read_pairs(arguments.data / "lexicon-en-fr/train.tsv")}
    cases, rows = [], []
    for source, reference in hansard(arguments.data, "dev.en", "dev.fr").text:
        words, wanted = source.split(), reference.split()
        found = [x for x in words if words.count(x) == wanted.count(lexicon.get(x)) == 1]
        if len(word := max(found, key=len, default="")) > 5:
            coded = " ".join("XQ1" if each == word else each for each in words)
            cases.append((source, coded, lexicon[word], reference))
    plain, coded, targets, references = zip(*cases, strict=True)
    for model in arguments.model:
        with neural_engine(model) as engine:
            rows.append([model])
            for sources in plain, coded:
                answers = replies(engine, sources, target="fr", beam=4)
                texts = [each.output.hypotheses[0].text for each in answers]
                texts = [
                    text.replace("XQ1", term) for text, term in zip(texts, targets, strict=True)
                ]
                once = map(len, map(engine.prompter("en", "fr").encode, sources))
                again = [each.source_tokens > n for each, n in zip(answers, once, strict=True)]
                [(bleu, _)] = evaluate([texts], [references])
                rows[-1] += [f"{bleu.value:.1f}", f"{statistics.mean(again):.1%}"]
    print_table([f"{len(cases)} sentences", "BLEU", "tried again", "with a term", "again"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path, default=MODELS)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train")
    command.add_argument("architecture", choices=["lstm", "gru", "transformer"])
    command.add_argument("--minutes", type=float, default=90)
    command.set_defaults(run=train)
    command = commands.add_parser("report")
    command.add_argument("--beam", type=int, default=4)
    command.add_argument("--split", choices=["dev", "test"], default="test")
    command.add_argument("--only", nargs="+")
    command.set_defaults(run=report)
    command = commands.add_parser("terms")
    command.add_argument("model", nargs="+")
    command.set_defaults(run=terms)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
