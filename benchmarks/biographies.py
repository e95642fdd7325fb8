"""Section topics and section-aware translation, on Wikipedia biographies from Chinese."""

import argparse
import json
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest

from benchmarks.hansard_models import MODELS
from benchmarks.isolation import print_table
from benchmarks.training import DRAGOMAN, timed, write_lines
from dragoman.quality.scores import evaluate
from dragoman.training.neural.sections import SectionedText
from dragoman.training.neural.topics import Topics
from dragoman.training.parallel_text import ParallelText

SMALL = "--width", 128, "--embedding", 128, "--encoder-layers", 1, "--threads", 1
SECTIONS = "--section-columns", 1, 3, "--topics", "biography"
TRANSLATOR = "neural", "--from", "zh", "--to", "en", "--columns", 4, 5, "--decoder-layers", 1
TRANSLATOR += "--max-words", 80, "--batch-tokens", 2048, "--epochs", 6, "--dropout", 0.1
RUNS = {
    "classifier": ("classifier", "--language", "zh", "--column", 4, *SECTIONS, "--epochs", 6),
    "plain": TRANSLATOR,
    "joint": (*TRANSLATOR, *SECTIONS),
}


def read(path):
    return list(
        SectionedText(ParallelText((path,), "zh", "en", (4, 5)), (1, 3), Topics.read("biography"))
    )


def train(arguments):
    corpus = arguments.folder / "train.tsv.xz", "--dev", arguments.folder / "dev.tsv"
    for name in arguments.models or RUNS:
        cpu, *_ = timed(
            *DRAGOMAN, "train", *RUNS[name], *corpus, *SMALL, "-o", MODELS / f"bio-{name}"
        )
        print(f"{name}: {cpu / 60:.1f} CPU minutes", flush=True)


def bag_of_words(training, dev, test):
    """Logistic regression on characters and their pairs, with its one setting chosen on dev."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    sets = training, dev, test
    texts = [["".join(source for source, _ in each.pairs) for each in part] for part in sets]
    words = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    x = [words.fit_transform(texts[0]), *map(words.transform, texts[1:])]
    y = [[each.topic for each in part] for part in sets]
    models = [LogisticRegression(C=c, max_iter=300).fit(x[0], y[0]) for c in (10, 100, 1000)]
    return max(models, key=lambda model: model.score(x[1], y[1])).predict(x[2])


def report(arguments):
    names = "train.tsv.xz", "dev.tsv", "test.tsv"
    training, dev, test = (read(arguments.folder / name) for name in names)
    lines = (json.dumps({"sections": [[source for source, _ in each.pairs]]}) for each in test)
    documents, answers = write_lines(MODELS / "bio-test.jsonl", lines), {}
    for name in RUNS:
        command = (
            ("classify", "--language", "zh")
            if name == "classifier"
            else ("translate", "--from", "zh", "--to", "en")
        )
        output = MODELS / f"bio-{name}.jsonl"
        timed(*DRAGOMAN, *command, "--model", MODELS / f"bio-{name}", "-i", documents, "-o", output)
        answers[name] = [
            json.loads(line)["sections"][0] for line in output.read_text().splitlines()
        ]
    guesses = {
        "majority class": [Counter(each.topic for each in training).most_common(1)[0][0]]
        * len(test),
        "bag of words": bag_of_words(training, dev, test),
        **{name: [each["topic"] for each in answers[name]] for name in ("classifier", "joint")},
    }
    rows = []
    for name, topics in guesses.items():
        right = sum(topic == each.topic for topic, each in zip(topics, test, strict=True))
        low, high = binomtest(int(right), len(test)).proportion_ci(method="wilson")
        rows.append([name, f"{right / len(test):.1%}", f"{low:.1%} to {high:.1%}"])
    print_table([f"{len(test)} sections", "accuracy", "95% interval"], rows)
    names = "plain", "joint"
    systems = [[text for each in answers[name] for text in each["sentences"]] for name in names]
    found = evaluate(systems, [[target for each in test for _, target in each.pairs]])
    rows = [
        [name, *(f"{s.value:.2f} ± {s.margin:.2f}, p = {s.p_value or 1:.3f}" for s in scores)]
        for name, scores in zip(names, found, strict=True)
    ]
    print_table(["model", "BLEU", "chrF"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["train", "report"])
    parser.add_argument("models", nargs="*", help=f"to train, of {', '.join(RUNS)}")
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.folder = arguments.data / "wikibio-zh-en"
    {"train": train, "report": report}[arguments.task](arguments)


if __name__ == "__main__":
    main()
