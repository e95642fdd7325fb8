"""How a language writes numbers, by Unicode's CLDR: separators, number words and scale words."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

from babel import Locale, UnknownLocaleError
from babel.numbers import format_currency, format_decimal, get_decimal_symbol, get_group_symbol
from babel.units import format_unit
from unicode_rbnf import FormatPurpose, RbnfEngine

from dragoman.base.languages import base_language, written_language
from dragoman.sentence.words import TOKEN

Meaning = TypeVar("Meaning")

_ENDING = 3  # the most letters that inflection may add to a name
_SHORTEST_STEM = 4
_LONGEST_NAME = 40
_SYLLABIC, _HANGUL = "\u0900", "\uac00"  # from Devanagari on, scripts write syllables
_POWERS = 10**2, 10**3, 10**4, 10**6, 10**8, 10**9


def with_ascii_digits(text: str) -> str:
    if text.isascii():
        return text
    return re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), text)


def folded(text: str) -> str:
    """In lower case, with plain spaces for hyphens. Every character keeps its place."""
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = text.replace("İ", "i").lower()
    lowered = lowered.replace("-", " ")
    return (
        lowered
        if lowered.isascii()
        else re.sub("[\u00a0\u2009\u200e\u200f\u202f\u2011]", " ", lowered)
    )


class Names(Generic[Meaning]):
    """A vocabulary whose entries can be found in running text, even with an inflected ending."""

    def __init__(self, meanings: Mapping[str, Meaning]) -> None:
        self.meanings = {folded(name): each for name, each in meanings.items() if name}
        self.first_words = frozenset(name.partition(" ")[0] for name in self.meanings)
        self._sizes: dict[str, list[int]] = {}  # by first character, longest first
        for name in sorted(self.meanings, key=len, reverse=True):
            sizes = self._sizes.setdefault(name[0], [])
            if len(name) not in sizes and len(name) <= _LONGEST_NAME:
                sizes.append(len(name))

    def at(self, text: str, start: int, inflected: bool = True) -> tuple[Meaning, int] | None:
        """The longest name that starts here in a folded text, and where it ends."""
        for size in self._sizes.get(text[start : start + 1], ()):
            name, end = text[start : start + size], start + size
            if len(name) == size and name in self.meanings:
                ending = _rest_of_word(text, end)
                if not ending:
                    return self.meanings[name], end
                if inflected and name[-1] >= _SYLLABIC and (size > 2 or name[-1] >= _HANGUL):
                    return self.meanings[name], end  # particles may follow, and are no part of it
                if inflected and size >= _SHORTEST_STEM and ending <= _ENDING:
                    return self.meanings[name], end + ending
        return None


def _rest_of_word(text: str, position: int) -> int:
    if not text[position - 1].isalpha() and text[position - 1].isascii():
        return 0
    if text[position : position + 1].isdigit():
        return 0
    token = TOKEN.match(text, position - 1, position + _LONGEST_NAME)
    return token.end() - position if token else 0


class Notation:
    """One language's way with numbers. Each table is made when it is first needed."""

    def __init__(self, language: str) -> None:
        self.locale = _locale(language)
        self.decimal = get_decimal_symbol(self.locale) if self.locale else None
        self.group = get_group_symbol(self.locale) if self.locale else None
        self._speller = None
        for code in str(self.locale), base_language(language).replace("nb", "no"):
            if self._speller is None and code in RbnfEngine.get_supported_languages():
                self._speller = RbnfEngine.for_language(code)

    @cached_property
    def names_currency_first(self) -> bool:
        """Whether a currency's name, and not only its symbol, stands before the number."""
        price = format_currency(7, "EUR", locale=self.locale or "en", format_type="name")
        return price[-1].isdigit()

    @cached_property
    def capitalizes_nouns(self) -> bool:
        """As German does, which shows in its word for days."""
        return format_unit(2, "duration-day", locale=self.locale or "en").istitle()

    @property
    def can_spell(self) -> bool:
        return self._speller is not None

    def written(self, whole: str, fraction: str, grouped: bool) -> str:
        """A number in digits, from those before and after its decimal point."""
        if grouped:
            whole = format_decimal(int(whole), locale=self.locale)
        return f"{whole}{self.decimal}{fraction}" if fraction else whole

    def spellings(self, number: int, ordinals: bool = True) -> set[str]:
        """The number in words, in every gender and case that CLDR has."""
        found = set()
        for purpose in [FormatPurpose.CARDINAL, *([FormatPurpose.ORDINAL] if ordinals else [])]:
            with contextlib.suppress(Exception):  # the library has no one error for a missing rule
                assert self._speller
                by_rules = self._speller.format_number(number, purpose).text_by_ruleset
                found |= {text for rules, text in by_rules.items() if "financial" not in rules}
        return {folded(each.replace("\u00ad", "").replace("\u200b", "")) for each in found}

    @cached_property
    def number_words(self) -> Names[int]:
        """From 2 to 99. The word for 1 is too often an article."""
        spelled = ((n, self.spellings(n, ordinals=False)) for n in range(2, 100))
        return Names({word: n for n, words in spelled for word in words if not word.isdigit()})

    @cached_property
    def scales(self) -> Names[int]:
        """Words such as million, lakh and 万."""
        scales: dict[str, int] = {}
        for power in _POWERS:
            for word in self.spellings(2 * power, ordinals=False):
                for two in self.spellings(2, ordinals=False):
                    if word.startswith(two):
                        scales.setdefault(word.removeprefix(two).strip(), power)
        for length in "short", "long":
            for magnitude, pattern in self._compact_patterns(length):
                name = re.sub("[0']", "", pattern).strip().rstrip(".")
                if len(name) > 1 or name >= "\u2e80":  # a lone letter is more often a unit
                    scales[name] = magnitude // 10 ** (pattern.count("0") - 1)
        return Names(scales)

    @cached_property
    def months(self) -> dict[int, set[str]]:
        """Some languages number their months, and others name them."""
        names: dict[int, set[str]] = {number: set() for number in range(1, 13)}
        for widths in self.locale.months.values() if self.locale else ():
            for width in "wide", "abbreviated":
                for number, name in widths[width].items():
                    names[number].add(folded(name).rstrip("."))
        return names

    def _compact_patterns(self, length: str) -> Iterable[tuple[int, str]]:
        forms = self.locale.compact_decimal_formats.get(length, {}) if self.locale else {}
        for patterns in forms.values():
            for magnitude, pattern in patterns.items():
                if "0" in pattern.pattern:
                    yield int(magnitude), pattern.pattern.partition(";")[0]


notation = lru_cache(256)(Notation)


def _locale(language: str) -> Locale | None:
    base, script = written_language(language)
    for code in language.replace("-", "_"), f"{base}_{script}", base:
        with contextlib.suppress(UnknownLocaleError, ValueError):
            return Locale.parse(code)
    return None
