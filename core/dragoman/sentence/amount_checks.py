"""Compares a translation's amounts with its source's, and writes numbers the target's way."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from dragoman.sentence.amounts import DIGIT, Amount, find_amounts, parts_of
from dragoman.sentence.edits import Edit, apply_edits
from dragoman.sentence.measures import distance_of, is_currency, unit_name
from dragoman.sentence.notation import Notation, folded, notation
from dragoman.sentence.words import TOKEN

_HALF_DAY = re.compile(r"(?:[:.]\d\d)?\s?(?:[ap]\.?\s?m\b|o'clock)|:\d\d", re.IGNORECASE)
_MINUTES = re.compile(r":(?!00)\d\d")
_NUMBERED_MONTH = re.compile(r"# ?[月월]|(?i:tháng) #|\d[./-]#[./-]\d|(?<!\d)#/\d\d?/\d")
_ROMAN = re.compile(r"\b(?=[IVX])(X{0,2})(IX|IV|V?I{0,3})(?![A-Z])")
_ROMAN_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
_WITH_PREFIXES = "\u0590"  # from Hebrew on, scripts join words that alphabets write apart
_SEPARATED = re.compile(r"\d\D\d")
_YEARS = frozenset({"duration-year"})
_LARGEST_SPELLED = 10**12
_LARGEST_IDIOM = 2  # up to here, a language may say "a", "both" or "double", or use a dual form


class Faults(NamedTuple):
    """The source's amounts that a translation gets wrong, each with its right text."""

    lost: list[Edit]
    changed: list[Edit]


class AmountChecker:
    """Checks that each number of one source keeps its value, and its currency or unit."""

    def __init__(self, source: str, languages: tuple[str, str]) -> None:
        self._source = source
        self._from, self._to = languages

    @cached_property
    def _amounts(self) -> list[Amount]:
        return find_amounts(self._source, self._from)

    def faults(self, text: str) -> Faults:
        if not self._amounts:
            return Faults([], [])
        found = find_amounts(text, self._to)
        ours = [each for each in self._amounts if not _is_month(each, self._source, text, self._to)]
        strangers = [each for each in found if not _is_month(each, text, self._source, self._from)]
        unmatched, changed = [], []
        for amount, match in self._pairs(ours, strangers, text):
            if match is None:
                unmatched.append(amount)
            elif _measures_differ(amount, match) or _gains_minutes(amount, match, text):
                changed.append(amount)
        if not unmatched:
            return Faults([], list(map(self._rightly, changed)))
        _drop_regrouped(unmatched, strangers)
        _drop_regrouped(strangers, unmatched)
        # What is left may say a number in a form that is not taken for an amount, such as "third".
        source, text, lost = _without(self._amounts, self._source), _without(found, text), []
        for amount in unmatched:
            if not amount.numeral:  # a language may well do without a word such as "two"
                is_new = (not _is_said(each, source, self._from) for each in strangers)
                if any(is_new) and not _is_said(amount, text, self._to):
                    changed.append(amount)
            elif any(each.numeral for each in strangers):
                is_small = max(amount.values, default=0) <= _LARGEST_IDIOM
                is_new = (not _is_said(each, source, self._from) for each in strangers)
                if is_small or any(is_new) or not _is_said(amount, text, self._to):
                    changed.append(amount)
            elif not (
                self._may_be_implied(amount) or _is_said(amount, text, self._to, inflected=True)
            ):
                lost.append(amount)
        return Faults(list(map(self._rightly, lost)), list(map(self._rightly, changed)))

    def respellings(self, text: str) -> list[Edit]:
        """Edits that give the target's separators to numbers that have the source's, or a mix.

        A plain decimal is left alone unless it counts something, since 3.11 may be a version.
        """
        if not _SEPARATED.search(self._source):
            return []
        wanted = {}
        for amount in self._amounts:
            if len(amount.runs) > 1 and (written := self._written(amount)) != amount.numeral:
                wanted[_digits(amount)] = written
        edits, style = [], notation(self._to)
        for amount in find_amounts(text, self._to, in_words=False) if wanted else ():
            written = wanted.get(_digits(amount), "") if len(amount.runs) > 1 else ""
            if written and parts_of(amount.numeral, style) != parts_of(written, style):
                edits.append(Edit(amount.start, amount.start + len(amount.numeral), written))
        return edits

    def _pairs(
        self, ours: list[Amount], free: list[Amount], text: str
    ) -> list[tuple[Amount, Amount | None]]:
        """Takes each amount's counterpart out of `free`. Those that agree in measure go first."""
        pairs: dict[Amount, Amount] = {}
        measured = [each for each in ours if each.measures]
        rounds: list[tuple[list[Amount], Callable[[Amount, Amount], bool]]] = [
            (measured, lambda a, b: bool(a.measures & b.measures) and _is_equal(a, b)),
            (ours, lambda a, b: _form(a) == _form(b) and _is_equal(a, b)),
            (ours, lambda a, b: bool(a.measures) == bool(b.measures) and _is_equal(a, b)),
            (ours, _is_equal),
            (ours, lambda a, b: self._is_restated(a, b, text)),
        ]
        for amounts, agree in rounds:
            for amount in (each for each in amounts if each not in pairs):
                if match := next((other for other in free if agree(amount, other)), None):
                    pairs[amount] = match
                    free.remove(match)
        return [(amount, pairs.get(amount)) for amount in ours]

    def _is_restated(self, ours: Amount, theirs: Amount, text: str) -> bool:
        """Whether two different numbers say the same thing."""
        is_time = any([_HALF_DAY.match(self._source, ours.end), _HALF_DAY.match(text, theirs.end)])
        return (
            _is_same_time(ours, theirs, is_time)
            or _is_same_time(theirs, ours, is_time)
            or _has_unlisted_scale(ours, self._source, self._from, theirs)
            or _has_unlisted_scale(theirs, text, self._to, ours)
        )

    def _may_be_implied(self, amount: Amount) -> bool:
        """A small number may be in words that CLDR does not give, and the 00 of 9:00 may go."""
        largest = _LARGEST_IDIOM if notation(self._to).can_spell else 100
        return bool(amount.values) and max(amount.values) <= largest and len(amount.runs) == 1

    def _written(self, amount: Amount) -> str:
        """The numeral with the target's separators, where it is surely a quantity."""
        style, parts = notation(self._to), parts_of(amount.numeral, notation(self._from))
        if not (parts and style.locale):
            return amount.numeral
        is_grouped = len(amount.runs) > 1 + bool(parts[1])
        is_quantity = is_grouped or amount.measures or amount.scale > 1
        is_quantity = is_quantity or "%" in self._source[amount.end : amount.end + 2]
        if amount.measures == {"duration-hour"} and len(parts[1]) == 2:  # 10.30 hours is a time
            return amount.numeral
        return style.written(*parts, is_grouped) if is_quantity else amount.numeral

    def _rightly(self, amount: Amount) -> Edit:
        """The amount as the translation should have it, for a model to copy behind a code."""
        number, value = self._written(amount), self._value(amount)
        if (not amount.numeral or amount.scale > 1) and notation(self._to).locale:
            whole, _, fraction = f"{value.normalize():f}".partition(".")
            number = notation(self._to).written(whole, fraction, grouped=len(whole) > 4)
        start, end = amount.whole
        before, after = self._source[start : amount.start], self._source[amount.end : end]
        if before or len(after.strip()) <= 2 or after.strip() in amount.measures:  # a symbol
            return Edit(start, end, before + number + after)
        units = [each for each in amount.measures if not is_currency(each)]
        if len(amount.measures) == len(units) == 1:
            after = f" {unit_name(units[0], value, self._to) or after.strip()}"
        elif len(amount.measures) == 1:
            after = f" {min(amount.measures)}"
        return Edit(start, end, number + after)

    def _value(self, amount: Amount) -> Decimal:
        """The reading that the source's language gives to the number."""
        parts = parts_of(amount.numeral, notation(self._from))
        near = Decimal(".".join(parts)) * amount.scale if parts else Decimal(0)
        return min(amount.values, key=lambda each: abs(each - near), default=near)


def respelled(text: str, languages: tuple[str, str]) -> list[Edit]:
    """Edits that write the numbers of an untranslated stretch as the target language does."""
    return AmountChecker(text, languages).respellings(text) if DIGIT.search(text) else []


def _is_equal(first: Amount, second: Amount) -> bool:
    """In value, or else digit for digit, as versions are."""
    if first.values & second.values:
        return True
    is_compound = len(first.runs) > 1 or not first.values
    return is_compound and (first.runs, first.scale) == (second.runs, second.scale)


def _form(amount: Amount) -> tuple[bool, bool]:
    return bool(amount.measures), bool(amount.numeral)


def _gains_minutes(ours: Amount, theirs: Amount, text: str) -> bool:
    """11.00 has the value of 11, but is not the 11 of 11:04."""
    return ours.runs[1:] == [0] and bool(_MINUTES.match(text, theirs.end))


def _is_same_time(long: Amount, short: Amount, is_time_of_day: bool) -> bool:
    """As 17 Uhr is 5 pm, the 1960s are the 60s, and the 1700s are the 18th century."""
    if not (long.runs and len(short.runs) in (1, len(long.runs)) and long.scale == short.scale):
        return False
    first, second = long.runs[0], short.runs[0]
    if first <= 24:
        return (
            is_time_of_day and first - second == 12 and long.runs[1:] in ([], [0], short.runs[1:])
        )
    if not 1000 <= first < 2100 or long.measures - _YEARS or short.measures - _YEARS:
        return False
    return second == (first // 100 + 1 if first % 100 == 0 else first % 100)


def _has_unlisted_scale(bare: Amount, text: str, language: str, scaled: Amount) -> bool:
    """Whether the word after a number may be the other's scale word, in a form that CLDR lacks.

    It may be an abbreviation, as in 5bn, or a loan, where the language counts in other powers.
    """
    initial = folded(text[bare.end : bare.end + 2]).strip()[:1]
    if bare.scale > 1 or not initial.isalpha():
        return False
    if not {value * scaled.scale for value in bare.values} & scaled.values:
        return False
    scales = notation(language).scales.meanings
    initials = {name[0] for name, scale in scales.items() if scale == scaled.scale}
    if initials and initial not in initials and initial.isascii():
        return False
    bare.measures = frozenset(filter(is_currency, bare.measures))  # the m of 5m was not metres
    return True


def _measures_differ(first: Amount, second: Amount) -> bool:
    if not (first.measures and second.measures) or first.measures & second.measures:
        return False
    return not any(
        distance_of(speed) in other.measures
        for one, other in [(first, second), (second, first)]
        for speed in one.measures
    )


def _drop_regrouped(joined: list[Amount], apart: list[Amount]) -> None:
    """Takes out numbers that one text has joined and the other apart, as 10.30 and 10:30."""
    for amount in list(joined):
        runs = amount.runs
        if len(amount.numeral) == 4 and len(runs) == 1:  # a time, as 0230
            runs = list(divmod(runs[0], 100))
        wanted, parts = Counter(runs), []
        for other in apart if len(runs) > 1 else ():
            if other.runs and Counter(other.runs) <= wanted:
                wanted -= Counter(other.runs)
                parts.append(other)
        if len(parts) > 1 and not wanted:
            joined.remove(amount)
            apart[:] = [each for each in apart if each not in parts]


def _digits(amount: Amount) -> tuple[str, int]:
    """Its digits, and how many of them follow the last separator."""
    runs = re.findall(r"\d+", amount.numeral)
    return "".join(runs), len(runs[-1])


def _without(amounts: Sequence[Amount], text: str) -> str:
    return apply_edits(text, (Edit(each.start, each.end, " ") for each in amounts))[0]


def _is_month(amount: Amount, own_text: str, text: str, language: str) -> bool:
    """Whether a number that stands as a month, as in 3月 or 18.3.1965, is named in another text."""
    before, after = own_text[max(amount.start - 6, 0) : amount.start], own_text[amount.end :][:6]
    if len(amount.runs) != 1 or not _NUMBERED_MONTH.search(f"{before}#{after}"):
        return False
    names = notation(language).months.get(amount.runs[0], ())
    return any(_has_word(folded(text), name, inflected=True) for name in names)


def _is_said(amount: Amount, text: str, language: str, inflected: bool = False) -> bool:
    """Whether a text has the number as a word or in Roman numerals."""
    style, lowered = notation(language), folded(text)
    for value in amount.values:
        if value != value.to_integral_value() or value > _LARGEST_SPELLED:
            continue
        number = int(value)
        if number in (10 * len(x) + _ROMAN_UNITS.index(i) for x, i in _ROMAN.findall(text)):
            return True
        if any(_has_word(lowered, word, inflected) for word in _words_for(number, style)):
            return True
    return False


def _words_for(number: int, style: Notation) -> Sequence[str]:
    scales = [name for name, scale in style.scales.meanings.items() if scale == number]
    return [*style.spellings(number), *scales]


def _has_word(lowered: str, word: str, inflected: bool) -> bool:
    """Inflection changes a word's end, so then its start must do."""
    if DIGIT.search(word):
        return False
    stem = word[: max(len(word) - 2, 3 if word.isascii() else 2)] if inflected else word
    if stem not in lowered:
        return False
    if stem[0] >= _WITH_PREFIXES and (
        inflected or len(stem) > 3 or len(TOKEN.findall(stem * 2)) > 1
    ):
        return True
    end = "" if inflected else r"\w{0,2}(?!\w)"
    return re.search(rf"(?<![^\W\d]){re.escape(stem)}{end}", lowered) is not None
