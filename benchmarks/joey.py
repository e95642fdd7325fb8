"""Target tokens a second in training the reference LSTM, beside Joey NMT.

Both sides get the same Hansard pairs, vocabulary, layer sizes and threads. `--joey` is the command
that runs Joey NMT 2.3, such as "python -m joeynmt".
"""

import argparse
import json
import os
import random
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from benchmarks.hansard_models import hansard
from benchmarks.isolation import isolated, print_table
from benchmarks.training import write_lines
from dragoman.training.neural.examples import Examples, Section, write_examples
from dragoman.training.neural.vocabulary import learn_vocabulary

PEER_SETTINGS = {
    "shuffled": {"tokens": 2048, "is_sorted": False},
    "sorted, 1024": {"tokens": 1024},
    "sorted, 2048": {"tokens": 2048},
    "sorted, 4096": {"tokens": 4096},
    "sorted, 2048, input feeding": {"tokens": 2048, "feeding": True},
}


def prepare(data, folder):
    pairs = list(islice(hansard(data, "train.en.xz", "train.fr.xz").text, 0, 200_000, 4))
    pairs = [pair for pair in pairs if all(0 < len(side.split()) <= 50 for side in pair)]
    model = learn_vocabulary([side for pair in pairs for side in pair], 8000, folder, 2)
    pieces = SentencePieceProcessor(str(model))
    write_examples((Section([pair]) for pair in pairs), pieces, [], 50, folder / "examples")
    write_lines(folder / "vocabulary", pieces.id_to_piece(list(range(4, len(pieces)))))
    return [[pieces.encode_as_pieces(side) for side in pair] for pair in pairs]


def ours(folder, threads, seconds, dropout, progress=0.0):
    from dragoman.neural.trained.description import Description, Shape
    from dragoman.training.neural.learner import Learner
    from dragoman.training.neural.settings import Budget, Recipe

    description = Description(source="en", target="fr", vocabulary=8000, shape=Shape())
    recipe, budget = Recipe(batch_tokens=4096), Budget(threads=threads, device="cpu")
    learner = Learner(description, Examples.load(folder / "examples"), recipe, budget)
    first, *steps = learner.steps(0, learner.part_tokens)
    epoch = 1000 if dropout else 0  # only later passes are regularised
    learner.learn(first, 0, progress, epoch)
    started, tokens = time.perf_counter(), 0
    for number, step in enumerate(steps, 1):
        tokens += learner.learn(step, number, progress, epoch)[1]
        if time.perf_counter() - started > seconds:
            break
    parameters = sum(each.numel() for each in learner.network.parameters())
    return tokens / (time.perf_counter() - started), parameters


def in_even_batches(pairs, tokens):
    """Joey NMT does not sort by length, so this gives it batches with hardly any padding."""
    batches = [[]]
    for pair in sorted(pairs, key=lambda pair: (max(map(len, pair)), len(pair[1]))):
        batches[-1].append(pair)
        if (max(map(len, pair)) + 1) * len(batches[-1]) >= tokens:
            batches.append([])
    batches.pop()
    random.Random(0).shuffle(batches)
    return [pair for batch in batches for pair in batch]


def peer(command, folder, pairs, threads, seconds, dropout, tokens, is_sorted=True, feeding=False):
    pairs = in_even_batches(pairs, tokens) if is_sorted else pairs
    for index, language in enumerate(("en", "fr")):
        write_lines(folder / f"train.{language}", (" ".join(p[index]) for p in pairs[:6000]))
    side = {"level": "word", "voc_file": str(folder / "vocabulary"), "lowercase": False}
    rate = 0.2 * dropout
    layers = {"type": "recurrent", "rnn_type": "lstm", "num_layers": 2, "dropout": rate}
    layers["embeddings"] = {"embedding_dim": 200, "dropout": rate}
    settings = {
        "name": "timing",
        "model_dir": str(folder / "model"),
        "use_cuda": False,
        "data": {
            **dict.fromkeys(("train", "dev"), str(folder / "train")),
            "dataset_type": "plain",
            "src": side | {"lang": "en"},
            "trg": side | {"lang": "fr"},
        },
        "testing": {"eval_metrics": ["bleu"]},
        "training": {
            "optimizer": "adam",
            "scheduling": "exponential",
            "batch_size": tokens,
            "batch_type": "token",
            "clip_grad_norm": 1.0,
            "label_smoothing": 0.1 * dropout,
            "logging_freq": 1,
            "validation_freq": 100_000,
            "shuffle": not is_sorted,
            "overwrite": True,
        },
        "model": {
            "tied_embeddings": True,
            "encoder": layers | {"hidden_size": 128, "bidirectional": True},
            "decoder": layers
            | {"hidden_size": 256, "attention": "luong", "hidden_dropout": rate}
            | {"input_feeding": feeding},
        },
    }
    (folder / "config.yaml").write_text(json.dumps(settings))
    line = [*shlex.split(command), "train", folder / "config.yaml", "--skip-test"]
    variables, steps, log = os.environ | {"OMP_NUM_THREADS": str(threads)}, [], ""
    with subprocess.Popen(line, env=variables, stderr=subprocess.PIPE, text=True) as process:
        for said in process.stderr:
            log += said
            if found := re.search(r"Tokens per Sec: +(\d+)", said):
                steps.append((time.perf_counter(), int(found[1])))
                if steps[-1][0] - steps[0][0] > seconds:
                    break
        process.kill()
    assert len(steps) > 1, log
    spans = [after[0] - before[0] for before, after in pairwise(steps)]
    speed = statistics.fmean([speed for _, speed in steps[1:]], spans)
    return speed, int(re.search(r"Total params: (\d+)", log)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--joey", required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, limits = Path(name), (arguments.threads, arguments.seconds)
        pairs = prepare(arguments.data, folder)
        run = arguments.joey, folder, pairs, *limits
        rows = {
            f"Joey NMT, {key}": peer(*run, False, **each) for key, each in PEER_SETTINGS.items()
        }
        best = max(PEER_SETTINGS, key=lambda key: rows[f"Joey NMT, {key}"][0])
        rows["Dragoman"] = isolated(ours, folder, *limits, False)
        rows["Dragoman, full softmax"] = isolated(ours, folder, *limits, False, 0.99)
        rows[f"Joey NMT, {best}, dropout"] = peer(*run, True, **PEER_SETTINGS[best])
        rows["Dragoman, dropout"] = isolated(ours, folder, *limits, True)
    shown = [[name, f"{speed:,.0f}", f"{size / 1e6:.2f}"] for name, (speed, size) in rows.items()]
    print_table(["", "target tokens a second", "million parameters"], shown)


if __name__ == "__main__":
    main()
