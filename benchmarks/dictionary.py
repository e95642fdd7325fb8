"""Dictionary induction beside DynaDict, at full size, and its quality on Hansard."""

import argparse
import os
import random
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.isolation import print_table
from benchmarks.training import DRAGOMAN, PACKS, timed, write_lines
from dragoman.files.lines import read_lines
from dragoman.jobs.job_pb2 import Job
from dragoman.phrase.engine import PhraseEngine
from dragoman.phrase.formats import load_model
from dragoman.phrase.tokenizers import JOINER
from dragoman.quality.scores import evaluate
from dragoman.training.dictionary.ngrams import USUAL_SIZES, read_phrases
from dragoman.training.dictionary.pairs import read_pairs
from dragoman.training.dictionary.vectors import read_vectors

LANGUAGES = "en", "fr"
PAIR = "--from", "en", "--to", "fr"


def make(output, *command):
    """Runs the command unless an earlier run left its output."""
    if not output.exists():
        _, seconds, gigabytes = timed(*DRAGOMAN, *command)
        print(f"{output.name}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)
    return output


def both(arguments, name):
    return [arguments.work / f"{name}.{language}" for language in LANGUAGES]


def whole(arguments):
    return [arguments.data / "hansard" / f"train.{language}.xz" for language in LANGUAGES]


def prepare(arguments, name, texts, embedding=(), sizes=USUAL_SIZES):
    """Gives the mapped vectors, the phrase lists, and the options that weight the words."""
    kinds = "vectors", "mapped", "phrases", "probabilities"
    vectors, mapped, phrases, shares = (both(arguments, f"{name}-{kind}") for kind in kinds)
    for side, language in enumerate(LANGUAGES):
        text = texts[side], "--language", language
        make(vectors[side], "dict", "embed", *text, "-o", vectors[side], *embedding)
        outputs = "-o", phrases[side], "--probabilities", shares[side]
        make(phrases[side], "dict", "ngrams", *text, *outputs, "--top", *sizes)
    seeds = "--seed-dictionary", arguments.data / "lexicon-en-fr" / "train.tsv"
    make(mapped[0], "dict", "map", *vectors, *mapped, *seeds)
    return mapped, phrases, ("--src_unigram_counts", shares[0], "--trg_unigram_counts", shares[1])


def halves(arguments):
    """English from the first half of the pairs and French from the second: nothing is parallel."""
    texts = both(arguments, "half")
    for side, (text, path) in enumerate(zip(texts, whole(arguments), strict=True)):
        if not text.exists():
            lines = list(read_lines(path))
            write_lines(text, lines[len(lines) // 2 :] if side else lines[: len(lines) // 2])
    return prepare(arguments, "half", texts)


def usable(arguments, name, vectors, phrases, sizes):
    """Lists with exactly that many 1-, 2- and 3-grams, whose words all have vectors."""
    paths = both(arguments, name)
    for path, known, listed in zip(paths, vectors, phrases, strict=True):
        words, found = set(read_vectors(known).words), read_phrases(listed)
        found = [phrase for phrase in found if words.issuperset(phrase.split(" "))]
        by_length = [[each for each in found if each.count(" ") == n] for n in range(3)]
        kept = [each for some, size in zip(by_length, sizes, strict=True) for each in some[:size]]
        if len(kept) < sum(sizes):
            sys.exit(f"{listed} has only {len(kept)} usable phrases.")
        random.Random(0).shuffle(kept)  # or the peer's threads would get unequal shares
        write_lines(path, kept)
    return paths


def commonest(arguments, vectors, phrases):
    sizes = [arguments.phrases * size // sum(USUAL_SIZES) for size in USUAL_SIZES]
    return usable(arguments, "speed", vectors, phrases, sizes)


def speed(arguments):
    """Whole commands, on the same files and threads. Ours runs before and after compiling."""
    mapped, phrases, weights = halves(arguments)
    inputs = *mapped, *commonest(arguments, mapped, phrases)
    ours, theirs = arguments.work / "speed.ours", arguments.work / "speed.theirs"
    with tempfile.TemporaryDirectory() as folder:
        # The peer calls BLAS inside its own parallel loops, and is fastest with one BLAS thread.
        limits = {"NUMBA_NUM_THREADS": str(arguments.threads), "OPENBLAS_NUM_THREADS": "1"}
        command = sys.executable, arguments.peer.resolve() / "main.py", *inputs, theirs, arguments.k
        runs = {"DynaDict": timed(*command, *weights, env=os.environ | limits, cwd=folder)}
        command = "dict", "induce", *inputs, ours, arguments.k, "--threads", arguments.threads
        for name in "Dragoman, first run", "Dragoman":
            cache = {"DRAGOMAN_CACHE_DIR": folder}
            runs[name] = timed(*DRAGOMAN, *command, *weights, env=os.environ | cache)
    rows = [
        [name, f"{seconds:.1f}", f"{runs['DynaDict'][1] / seconds:.1f}x", f"{gigabytes:.2f}"]
        for name, (_, seconds, gigabytes) in runs.items()
    ]
    print_table(["", "seconds", "ratio", "peak GB"], rows)
    found = [set(read_pairs(path)) for path in (ours, theirs)]
    bags = [{tuple(tuple(sorted(s.split())) for s in pair[:2]) for pair in each} for each in found]
    print(f"Pairs: {len(found[0])} and {len(found[1])}, {len(found[0] & found[1])} in common.")
    print("Ours alone:", found[0] - found[1], "\nTheirs alone:", found[1] - found[0])
    print("Of those, not ties between the same words in another order:", bags[0] ^ bags[1])


def scale(arguments):
    """Half of Hansard has too few words, so these vectors are from all of it, trained briefly."""
    embedding = "--dimension", 300, "--min-count", 1, "--epochs", 1, "--window", 2
    mapped, phrases, weights = prepare(arguments, "whole", whole(arguments), embedding)
    inputs = *mapped, *usable(arguments, "scale", mapped, phrases, USUAL_SIZES)
    command = "dict", "induce", *inputs, arguments.work / "scale.tsv", arguments.k, *weights
    cpu, seconds, gigabytes = timed(*DRAGOMAN, *command, "--threads", arguments.threads)
    print(f"{seconds:.0f} s, {cpu:.0f} CPU seconds, {gigabytes:.2f} GB")


def words(arguments):
    """Precision at 1, which `dict map` prints."""
    halves(arguments)
    lexicon = arguments.data / "lexicon-en-fr"
    seeds, test = ("--seed-dictionary", lexicon / "train.tsv"), lexicon / "test.tsv"
    for options in (*seeds, "--rounds", 0), seeds, ("--rounds", 0), ():
        print(*options, flush=True)
        paths = *both(arguments, "half-vectors"), os.devnull, os.devnull
        timed(*DRAGOMAN, "dict", "map", *paths, "--test-dictionary", test, *options)


def induced(arguments, lists="all", weighting="plain", k=5000):
    """By the usual recipe, from `all` its phrases or the `top` ones that `speed` uses."""
    mapped, phrases, weights = halves(arguments)
    output = arguments.work / f"{lists}-{weighting}-{k}.tsv"
    phrases = commonest(arguments, mapped, phrases) if lists == "top" else phrases
    options = *(weights if weighting == "weighted" else ()), "--by-length", "--scores"
    return make(output, "dict", "induce", *mapped, *phrases, output, k, *options)


def phrases(arguments):
    """A pair is right if the table of the whole parallel corpus has it."""
    model = load_model(arguments.pack)
    vocabulary, table = model.vocabulary.words(), model.table
    numbers = {word: number for number, word in enumerate(vocabulary)}
    nodes = np.flatnonzero(np.isin(table.trie.depths(), (1, 2, 3)))
    children = dict(zip(map(tuple, table.trie.nodes[nodes].tolist()), nodes.tolist(), strict=True))

    def translations(phrase):
        node = 0
        for word in phrase.split(" "):
            if (node := children.get((node, numbers.get(word)))) is None:
                return set()
        targets = map(table.rules.targets.row, range(*table.first_rules[node : node + 2]))
        return {" ".join(vocabulary[word].strip(JOINER) for word in each) for each in targets}

    rows = []
    settings = ("top", "plain"), ("top", "weighted"), ("all", "weighted")
    for run in [*((*each, k) for each in settings for k in (5000, 1)), ("all", "plain", 5000)]:
        listed = (
            (pair, translations(pair.source)) for pair in read_pairs(induced(arguments, *run))
        )
        verdicts = {pair: pair.target in known for pair, known in listed if known}
        groups = [[v for p, v in verdicts.items() if p.source.count(" ") == n] for n in range(3)]
        shares = (f"{np.mean(each):.1%}" for each in [*groups, list(verdicts.values())])
        rows.append([*run, f"{len(verdicts):,}", *shares])
    print_table(["lists", "words", "k", "pairs", "1-grams", "2-grams", "3-grams", "all"], rows)


def packs(arguments):
    """Unknown words and BLEU of a pack from 10,000 pairs, with the dictionary and without."""
    hansard, dictionary, work = arguments.data / "hansard", induced(arguments), arguments.work
    small, dev = both(arguments, "small"), [hansard / f"dev.{each}" for each in LANGUAGES]
    for path, text in zip(small, whole(arguments), strict=True):
        write_lines(path, islice(read_lines(text), 0, 930_000, 93))
    make(work / "small", "train", "phrase", *small, *PAIR, "--dev", *dev, "-o", work / "small")
    make(work / "extended", "dict", "extend", work / "small", dictionary, "-o", work / "extended")
    seeds, merged = arguments.data / "lexicon-en-fr" / "train.tsv", work / "merged.tsv"
    make(merged, "dict", "merge", seeds, dictionary, "-o", merged)
    for name, path in ("own", dictionary), ("seeds", seeds), ("merged", merged):
        make(work / name, "dict", "pack", path, work / "half.fr", *PAIR, "-o", work / name)
    sources, references = (list(read_lines(hansard / f"{arguments.split}.{e}")) for e in LANGUAGES)
    names, outputs = ["small", "extended", "own", "seeds", "merged"], []
    for name in names:
        engine = PhraseEngine(work / name)
        replies = engine.pool.map(engine.translate, (Job(text=s, n_best=1) for s in sources))
        outputs.append([reply.output for reply in replies])
    texts = [[each.hypotheses[0].text for each in output] for output in outputs]
    scores = evaluate([*texts, sources], [references], target="fr")
    unknown = [sum(len(each.unknown_words) for each in output) for output in outputs]
    rows = [
        [name, count, f"{bleu.value:.2f}", bleu.p_value, f"{chrf.value:.2f}"]
        for name, count, (bleu, chrf) in zip([*names, "copy"], [*unknown, ""], scores, strict=True)
    ]
    print_table(["", "unknown words", "BLEU", "p", "chrF"], rows)


def main():
    parts = {part.__name__: part for part in (speed, scale, words, phrases, packs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=PACKS.parent / "dictionaries")
    parser.add_argument("--peer", type=Path, help="for speed: a checkout of DynaDict")
    parser.add_argument("--phrases", type=int, default=20_000, help="for speed")
    parser.add_argument("--pack", type=Path, default=PACKS / "hansard-en-fr", help="for phrases")
    parser.add_argument("--split", default="test", help="for packs")
    parser.add_argument("-k", type=int, default=5000)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.part == "speed" and not arguments.peer:
        parser.error("speed needs --peer")
    arguments.work = arguments.work.resolve()
    arguments.work.mkdir(parents=True, exist_ok=True)
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
