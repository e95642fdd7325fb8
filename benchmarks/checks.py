"""How often the checks flag people's own translations, and how much seeded damage they catch."""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

from babel.numbers import format_currency
from babel.units import format_unit

from benchmarks.isolation import print_table
from dragoman.files.lines import read_lines
from dragoman.sentence.checks import TranslationChecker
from dragoman.v1.translation_pb2 import Mark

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


def main():
    parts = {part.__name__: part for part in (false_alarms, damage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--size", type=int, default=300, help="sentences for each direction")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
