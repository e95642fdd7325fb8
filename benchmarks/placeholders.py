"""Which form of placeholder code a model copies best, on its first try.

In each sentence of flores/dev, one or three longer words are hidden, as glossary terms would be.
"""

import argparse
import random
import re
from pathlib import Path

from benchmarks.isolation import print_table
from dragoman.neural.search.beam_search import BeamSearch
from dragoman.neural.search.scheduler import Sentence
from support.engines import neural_engine

FORMS = "XQ{}", "X{}", "QX{}", "ZX{}Z", "A{}", "#{}", "[{}]", "{{{}}}", "<{}>", "_{}_", "1{}73"


def hidden(sentence, form, draws):
    """The sentence with codes in it, and those codes."""
    words = list(re.finditer(r"\b[^\W\d]{6,}\b", sentence))
    chosen = draws.sample(words, min(len(words), draws.choice([1, 3])))
    chosen.sort(key=lambda word: word.start())
    codes = [form.format(number + 1) for number in range(len(chosen))]
    for word, code in reversed(list(zip(chosen, codes, strict=True))):
        sentence = sentence[: word.start()] + code + sentence[word.end() :]
    return sentence, codes


def share_copied(engine, pair, sentences, form):
    """The share of sentences in which every code comes through, once."""
    draws, prompter = random.Random(0), engine.prompter(*pair)
    cases = [case for each in sentences if (case := hidden(each, form, draws))[1]]
    scheduler, searches = engine.new_batch()._scheduler, []
    for text, _ in cases:
        source = prompter.encode(text)
        searches.append(BeamSearch(prompter.rules, 1, prompter.output_limit(source)))
        scheduler.add(Sentence(0, source, searches[-1]))
    while not scheduler.is_idle:
        scheduler.step()
    written = [prompter.tokenizer.decode(each.finished[0].tokens).upper() for each in searches]
    copied = [
        all(output.count(code) == 1 for code in codes)
        for output, (_, codes) in zip(written, cases, strict=True)
    ]
    return sum(copied) / len(copied)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data, columns = parser.parse_args().data, []
    pairs = ("en", "pt"), ("pt", "en")
    for pair in pairs:
        sentences = (data / f"flores/dev.{pair[0]}").read_text().splitlines()
        with neural_engine(data / "firefox" / "-".join(pair)) as engine:
            columns.append([f"{share_copied(engine, pair, sentences, x):.1%}" for x in FORMS])
    rows = zip((form.format(1) for form in FORMS), *columns, strict=True)
    print_table(["code", *map(" to ".join, pairs)], rows)


if __name__ == "__main__":
    main()
