"""Finds the amounts in a text: numbers in digits or words, each with its currency or unit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from dragoman.sentence.measures import Measures, is_currency, measure_names
from dragoman.sentence.notation import Notation, folded, notation, with_ascii_digits
from dragoman.sentence.placeholders import CODE
from dragoman.sentence.words import TOKEN, WORD, is_unspaced

_NUMERAL = re.compile(
    r"(?<![A-Za-z]-)\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,'’٫٬，]\d+)*"
)
_RUN, _DATE = re.compile(r"\d+"), re.compile(r"\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d\d?")
_JOINT = re.compile(r"\w{1,2}[ '’]")  # as in "deux millions de dollars"
_SEPARATORS = re.compile(r"[!-/:-@«»‐-‧،।]")
_LONGEST_NUMERAL = 30  # anything longer is a code, and has no value
_LONGEST_SYMBOL, _LONGEST_NAME = 4, 30
_LONGEST_JOINT = 5  # between the parts of one number or of a range, as " and " is
DIGIT = re.compile(r"\d")


@dataclass(eq=False)
class Amount:
    """One number in a text, with what it counts."""

    start: int
    end: int  # of the number and its scale words
    numeral: str  # its digits and separators; empty if it is in words
    values: set[Decimal]  # each way to read it, since 1,250 is two different numbers
    scale: int = 1
    measures: Measures = frozenset()
    whole: tuple[int, int] = (0, 0)  # its span with the currency or unit
    runs: list[int] = field(default_factory=list)  # of digits


def find_amounts(text: str, language: str, in_words: bool = True) -> list[Amount]:
    """In order. The digits of a placeholder code are not an amount."""
    lowered = folded(text)
    found = list(_in_digits(text)) if DIGIT.search(text) else []
    if in_words:
        found = sorted([*found, *_in_words(lowered, language)], key=lambda each: each.start)
    amounts: list[Amount] = []
    for amount in found:
        if amounts and amount.start < amounts[-1].end:
            continue
        _add_scale(amount, lowered, language)
        if not (amounts and _joined(amounts[-1], amount, lowered)):
            amounts.append(amount)
    for amount in amounts:
        _add_measure(amount, lowered, language)
    return amounts


def parts_of(numeral: str, style: Notation) -> tuple[str, str] | None:
    """The digits before and after the decimal point, if the language writes a number like this."""
    if not (style.decimal and style.group) or len(numeral) > _LONGEST_NUMERAL:
        return None
    whole, _, fraction = numeral.partition(style.decimal)
    groups = re.split(rf"[{re.escape(style.group)}\s]", whole)
    digits = "".join(groups)
    is_valid = _is_grouped(groups) and (digits + fraction).isdecimal()
    return (digits, fraction) if is_valid else None


def _is_grouped(groups: list[str]) -> bool:
    """In thousands, or in India's lakhs and crores."""
    first, *rest = groups
    return not rest or (
        0 < len(first) <= 3
        and first[0] != "0"
        and len(rest[-1]) == 3
        and {len(each) for each in rest[:-1]} in (set(), {2}, {3})
    )


def _in_digits(text: str) -> Iterator[Amount]:
    codes = {match.start(1) for match in CODE.finditer(text)}
    for match in _NUMERAL.finditer(text):
        if match.start() in codes:
            continue
        is_date = _DATE.fullmatch(match[0])  # whose parts another language may write apart
        for part in _RUN.finditer(text, *match.span()) if is_date else [match]:
            numeral = with_ascii_digits(part[0])
            runs = _RUN.findall(numeral)
            values = _readings(runs) if len(numeral) <= _LONGEST_NUMERAL else set()
            yield Amount(*part.span(), numeral, values, runs=[int(run[:4000]) for run in runs])


def _readings(runs: list[str]) -> set[Decimal]:
    values = set()
    if _is_grouped(runs):
        values.add(Decimal("".join(runs)))
    if len(runs) > 1 and _is_grouped(runs[:-1]) and not (values and runs[-1] == "000"):
        values.add(Decimal(f"{''.join(runs[:-1])}.{runs[-1]}"))
    return values


def _in_words(lowered: str, language: str) -> Iterator[Amount]:
    words = notation(language).number_words
    if is_unspaced(language):  # where a short number word is as often part of another word
        starts, smallest = [token.start() for token in TOKEN.finditer(lowered)], 11
    elif words.first_words.isdisjoint(_SEPARATORS.sub(" ", lowered).split()):  # most sentences
        return
    else:
        starts, smallest = [word.start() for word in WORD.finditer(lowered)], 2
    for start in starts:
        if (found := words.at(lowered, start, inflected=False)) and found[0] >= smallest:
            yield Amount(start, found[1], "", {Decimal(found[0])})


def _next_word(lowered: str, position: int) -> int:
    gap = lowered[position : position + 2]
    return position + len(gap) - len(gap.lstrip(" "))


def _add_scale(amount: Amount, lowered: str, language: str) -> None:
    for _ in range(2):  # as in "two hundred thousand"
        start = _next_word(lowered, amount.end)
        if not (found := notation(language).scales.at(lowered, start)):
            break
        unit = measure_names(language).at(lowered, start)
        # A unit may start like a scale. In Czech, "mil" is miles, and "mil." is million.
        if unit and unit[1] + (lowered[found[1] : found[1] + 1] != ".") > found[1]:
            break
        amount.scale, amount.end = amount.scale * found[0], found[1]
        amount.values = {value * found[0] for value in amount.values}


def _joined(first: Amount, second: Amount, lowered: str) -> bool:
    """Makes one amount of 1万5000. In "3 to 4 million", the 3 may be of millions too."""
    gap = lowered[first.end : second.start]
    if len(gap) > _LONGEST_JOINT:
        return False
    if first.scale == 1:
        first.values |= {value * second.scale for value in first.values}
        return False
    is_one = not gap.strip() or (not first.numeral and not second.numeral)
    if not (is_one and second.values and max(second.values) < first.scale):
        return False
    first.values = {a + b for a in first.values for b in second.values}
    first.end, first.scale = second.end, second.scale
    return True


def _add_measure(amount: Amount, lowered: str, language: str) -> None:
    """A currency may stand before the number. Anything else follows it."""
    names, amount.whole = measure_names(language), (amount.start, amount.end)
    if before := _currency_before(amount, lowered, language):
        amount.measures, amount.whole = before[0], (before[1], amount.end)
        return
    start = _next_word(lowered, amount.end)
    found = names.at(lowered, start)
    if (
        found
        and start > amount.end
        and DIGIT.match(lowered, found[1])
        and all(map(is_currency, found[0]))
    ):
        return  # the sign is the next number's
    if not found and (joint := _JOINT.match(lowered, start)):
        found = names.at(lowered, joint.end())
        if found and amount.scale == 1 and not all(map(is_currency, found[0])):
            return
    if found:
        amount.measures, amount.whole = found[0], (amount.start, found[1])
        if amount.scale == 1000 and start == amount.end:  # 千米 is both 1,000 m and a kilometre
            amount.values |= {value / 1000 for value in amount.values}
            amount.measures |= {each.replace("-", "-kilo", 1) for each in found[0]}


def _currency_before(amount: Amount, lowered: str, language: str) -> tuple[Measures, int] | None:
    names, by_name = measure_names(language).meanings, notation(language).names_currency_first
    end = amount.start - (lowered[amount.start - 1 : amount.start] == " ")
    for start in range(max(end - (_LONGEST_NAME if by_name else _LONGEST_SYMBOL), 0), end):
        name, before = lowered[start:end], lowered[max(start - 2, 0) : start]
        if not (measures := names.get(name)) or not all(map(is_currency, measures)):
            continue
        is_inside_word = before[-1:].isalpha() and name[0].isalpha()
        # In "5 € 10 €" the sign is the earlier number's, but not in "size 5 €10".
        is_taken = DIGIT.search(before) and not (before[-1] == " " and end == amount.start)
        is_symbol = not name.isalpha() or name.upper() in measures or end == amount.start
        if (is_symbol or by_name) and not (is_inside_word or is_taken):
            return measures, start
    return None
