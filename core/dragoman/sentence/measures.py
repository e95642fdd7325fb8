"""What a language calls currencies and units, by Unicode's CLDR.

A measure is a currency's ISO code or a unit's CLDR name. A name may stand for several, as "pounds"
does, so two names agree if they have any measure in common.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global
from babel.numbers import get_currency_name
from babel.units import UnknownUnitError, format_unit

from dragoman.sentence.notation import Names, folded, notation

Measures = frozenset[str]

_UNITS = {
    "length": "millimeter centimeter meter kilometer inch foot yard mile nautical-mile",
    "area": "square-meter square-kilometer square-inch square-foot square-yard square-mile "
    "acre hectare",
    "mass": "milligram gram kilogram tonne ton ounce pound stone",
    "volume": "milliliter liter cubic-meter cubic-foot gallon pint quart cup fluid-ounce "
    "tablespoon teaspoon",
    "speed": "kilometer-per-hour mile-per-hour meter-per-second knot",
    "temperature": "celsius fahrenheit",
    "digital": "kilobyte megabyte gigabyte terabyte",
    "power": "watt kilowatt megawatt horsepower",
    "duration": "second minute hour day week month year",
}
_SAME_IN_USE = {"mass-ton": "mass-tonne"}  # few languages have two words for these
_PLURAL_SAMPLES = 1, 2, 5, 20, Decimal("1.5")  # between them they take each plural form
_COMMON_WORDS = frozenset({"in", "a", "c", "st", "s", "d", "y", "w", "h", "t"})
_PLAIN_POWERS = str.maketrans("²³", "23")
_WIDE_SIGNS = {"$": "＄", "¥": "￥", "£": "￡"}
_SIGN = re.compile(r"[^\w\s.]")


@lru_cache(256)
def measure_names(language: str) -> Names[Measures]:
    """The language's own names and symbols, and the international symbols."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    locale, english = notation(language).locale, Locale("en", "GB")
    entries = [*_currency_symbols(english), *_unit_names(english, ["short"])]
    if locale:
        entries += [*_currency_symbols(locale), *_currency_names(locale)]
        entries += _unit_names(locale, ["long", "short"])
        entries += _unit_names(english, ["long"]) if locale.language == "en" else []
    for name, measure in entries:
        name = folded(name).strip(" .\u200e\u200f")
        if name not in _COMMON_WORDS:
            for spelling in name, name.translate(_PLAIN_POWERS):
                found[spelling].add(_SAME_IN_USE.get(measure, measure))
    return Names({name: frozenset(measures) for name, measures in found.items()})


def distance_of(speed: str) -> str | None:
    """The unit of length in a unit of speed, which many languages name apart from the time."""
    kind, _, name = speed.partition("-")
    return f"length-{name.partition('-per-')[0]}" if kind == "speed" else None


def is_currency(measure: str) -> bool:
    return measure.isupper()


def unit_name(unit: str, count: Decimal, language: str) -> str | None:
    """The unit in full, in the form that follows the count."""
    locale = notation(language).locale
    return _name_after(count, unit, "long", locale) if locale else None


def _unit_names(locale: Locale, lengths: list[str]) -> Iterator[tuple[str, str]]:
    for kind, names in _UNITS.items():
        for unit in (f"{kind}-{name}" for name in names.split()):
            for length in lengths:
                for count in _PLURAL_SAMPLES:
                    if name := _name_after(count, unit, length, locale):
                        yield name, unit


def _name_after(count: Decimal | int, unit: str, length: str, locale: Locale) -> str | None:
    try:
        phrase = format_unit(count, unit, length, format="0", locale=locale)  # type: ignore[arg-type]
    except (UnknownUnitError, KeyError):
        return None
    before, *after = re.split(r"\d+", phrase, maxsplit=1)
    # Some languages put a word on each side, and then neither names the unit alone.
    return after[0].strip() if after and not before.strip() and unit not in phrase else None


@cache
def _currencies() -> list[str]:
    """Those that some country uses today."""
    used = get_global("territory_currencies").values()
    return sorted({code for each in used for code, _, end, tender in each if tender and not end})


def _currency_symbols(locale: Locale) -> Iterator[tuple[str, str]]:
    for code in _currencies():
        symbol = locale.currency_symbols.get(code, code)
        if symbol != code or code in Locale("en").currency_symbols:  # ALL and TOP are words too
            yield from [(symbol, code), (code, code)]
        for sign in _SIGN.findall(symbol):  # the $ of CA$
            yield from [(sign, code), (_WIDE_SIGNS.get(sign, sign), code)]


def _currency_names(locale: Locale) -> Iterator[tuple[str, str]]:
    """Each in full, and by the one word that people use: the "dollars" of "Canadian dollars"."""

    def names(code: str) -> set[str]:
        counted = {get_currency_name(code, count, locale) for count in (None, *_PLURAL_SAMPLES)}
        return {folded(name) for name in counted if name != code}

    dollars = [name.split() for code in ("USD", "CAD", "AUD", "NZD") for name in names(code)]
    first, last = (Counter(words[end] for words in dollars) for end in (0, -1))
    head = 0 if len(first) < len(last) else -1
    for code in _currencies():
        for name in names(code):
            yield name, code
            if len(word := name.split()[head]) > 2 or not word.isascii():
                yield word, code
