"""The checks: how often they flag people's translations, what they catch, and what they cost."""

import argparse
import random
import re
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from babel.numbers import format_currency
from babel.units import format_unit

from benchmarks.isolation import print_table
from benchmarks.translators import Dragoman
from dragoman.cli.connection import connect
from dragoman.files.lines import read_lines
from dragoman.neural.sentence import translation
from dragoman.sentence.checks import TranslationChecker
from dragoman.v1.translation_pb2 import Hypothesis, Mark

_NUMBER = re.compile("[0-9]+")
_UNITS = [
    ["length-foot", "length-meter", "length-mile", "length-kilometer", "length-inch"],
    ["mass-pound", "mass-kilogram", "mass-ounce", "mass-gram"],
    ["area-acre", "area-hectare", "area-square-mile", "area-square-kilometer"],
    ["volume-gallon", "volume-liter"],
]


def flores_pairs(data):
    """For each direction to and from English, its languages and its pairs of sentences."""
    english = list(read_lines(data / "flores/dev.en"))
    for path in sorted((data / "flores").glob("dev.*")):
        if (language := path.suffix[1:]) != "en":
            other = list(read_lines(path))
            yield ("en", language), list(zip(english, other, strict=True))
            yield (language, "en"), list(zip(other, english, strict=True))


def marks_of(source, text, languages):
    return TranslationChecker(source, languages).check(text).marks


def false_alarms(arguments):
    rates, kinds = {}, Counter()
    for languages, pairs in flores_pairs(arguments.data):
        marks = [marks_of(source, text, languages) for source, text in pairs]
        rates[languages] = sum(map(bool, marks)) / len(pairs)
        kinds.update(Mark.Name(mark) for each in marks for mark in each)
    others = [target for source, target in rates if source == "en"]
    rows = [[each, f"{rates['en', each]:.1%}", f"{rates[each, 'en']:.1%}"] for each in others]
    print_table(["flagged", "from English", "into English"], rows)
    print(f"mean {sum(rates.values()) / len(rates):.2%}, worst {max(rates.values()):.2%}", kinds)


def with_another_number(source, text, languages, others, chance):
    """Changes a digit of a number that both sides write alike."""
    shared = [m for m in _NUMBER.finditer(text) if m[0] in _NUMBER.findall(source)]
    if not shared:
        return None
    number = chance.choice(shared)
    at = chance.randrange(*number.span())
    digit = chance.choice([each for each in "123456789" if each != text[at]])
    return source, text[:at] + digit + text[at + 1 :]


def with_another_currency(source, text, languages, others, chance):
    """Few sentences have a price, so each gets one, written as CLDR writes it in each language."""
    codes, price = chance.sample(["USD", "EUR", "GBP", "JPY", "INR"], 2), chance.randint(13, 999)
    style = chance.choice(["standard", "name"])
    return [
        f"{side} {format_currency(price, code, locale=language, format_type=style)}"
        for side, code, language in zip((source, text), codes, languages, strict=True)
    ]


def with_another_unit(source, text, languages, others, chance):
    units, count = chance.sample(chance.choice(_UNITS), 2), chance.randint(13, 999)
    return [
        f"{side} {format_unit(count, unit, locale=language)}"
        for side, unit, language in zip((source, text), units, languages, strict=True)
    ]


def with_half_left_out(source, text, languages, others, chance):
    return source, chance.choice([text[: len(text) // 2], text[len(text) // 2 :]])


def with_another_sentence(source, text, languages, others, chance):
    return source, chance.choice([other for _, other in others if other != text])


def damage(arguments):
    """Of people's translations that the checks pass, in every direction."""
    kinds = [with_another_number, with_another_currency, with_another_unit]
    kinds += [with_half_left_out, with_another_sentence]
    chance, tried, caught = random.Random(arguments.seed), Counter(), Counter()
    for languages, pairs in flores_pairs(arguments.data):
        for source, text in chance.sample(pairs, arguments.size):
            for kind in [] if marks_of(source, text, languages) else kinds:
                if damaged := kind(source, text, languages, pairs, chance):
                    tried[kind] += 1
                    caught[kind] += bool(marks_of(*damaged, languages))
    rows = [[k.__name__, tried[k], caught[k], f"{caught[k] / tried[k]:.2%}"] for k in kinds]
    print_table(["damage", "tried", "caught", "share"], rows)


def reviews(arguments):
    """Prints what became of the reviews that t5-small answered from memory, to be read."""
    rows = [line.split("\t") for line in read_lines(arguments.data / "reviews/dev.tsv")][1:]
    with connect(None, None, "google-t5/t5-small") as client:
        results = client.translate([row[0] for row in rows], source="en", target="de")
    for (text, before, invented), result in zip(rows, results, strict=True):
        if invented == "1" or result.marks or result.text != before:
            print(invented, text, result.text, *result.marks, sep="\t")


def cost(arguments):
    """CPU time, greedy and on one thread, against the same searches with no check or retry.

    The three variants run at the same time, so that any other load on the machine meets all alike.
    """
    rows = []
    texts = list(read_lines(arguments.data / "wmt/newstest2014.en-de.en"))[: arguments.size]
    variants = _unchecked, _never_retried, translation.SentenceTranslator._in_its_best_case
    for model, target in ("google-t5/t5-small", "de"), (arguments.data / "firefox/en-pt", "pt"):
        with ProcessPoolExecutor(len(variants), get_context("spawn")) as pool:
            plain, *others = pool.map(partial(_seconds, model, target, texts), variants)
        each = f"{1000 * plain / len(texts):.2f}"
        rows.append([Path(model).name, each, *(f"{x / plain - 1:.1%}" for x in others)])
    print_table(["model", "unchecked, ms a sentence", "checks", "checks and retries"], rows)


def _seconds(model, target, texts, variant):
    translator = Dragoman(model, threads=1)
    translator.translate([*texts[::10], "Red Shoes"], 1, target)  # which loads the word lists
    with patch.object(translation.SentenceTranslator, "_in_its_best_case", variant):
        started = time.process_time()
        translator.translate(texts, 1, target)
        return time.process_time() - started


def _never_retried(self, text):
    return (yield from self._try(self._checker(text), translation._Attempt(text)))


def _unchecked(self, text):
    yield [sentence := self._search_for(text, translation._Attempt(text))]
    output = self.prompter.tokenizer.decode(sentence.search.finished[0].tokens)
    return translation.Checked([Hypothesis(text=output)], set())


def main():
    parts = {part.__name__: part for part in (false_alarms, damage, reviews, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--size", type=int, default=300, help="sentences for each direction or model"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
