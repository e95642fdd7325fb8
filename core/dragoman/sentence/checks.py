"""Signs that a translation is wrong, found by comparing it with its source.

Nothing here depends on the engine or the model. What depends on a language comes from data: CLDR
for amounts, and fastText and word lists for the language itself.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dragoman.sentence.amount_checks import AmountChecker
from dragoman.sentence.amounts import DIGIT
from dragoman.sentence.edits import Edit, Moves, apply_edits
from dragoman.sentence.identification import is_word_of, other_language
from dragoman.sentence.links import moved
from dragoman.sentence.measures import measure_names
from dragoman.sentence.notation import with_ascii_digits
from dragoman.sentence.placeholders import CODE
from dragoman.sentence.word_frequencies import FOREIGN, is_unlisted, preference
from dragoman.sentence.words import TOKEN, WORD, is_unspaced, reading_length
from dragoman.v1 import translation_pb2 as api

# A translation with one of these marks says something else than its source, and is never shown.
MISLEADING = frozenset({api.MARK_INVENTED, api.MARK_WRONG_LANGUAGE})

# Letters and then digits, as in XR500. Digits that come first, as in 3rd or 5kg, are a number.
_PART_NUMBER = re.compile(r"(?<![A-Za-z\d])[A-Za-z]+\d[A-Za-z\d]*")
_ABBREVIATION, _LETTERS_IN_A_WORD = re.compile(r"\b[A-Z]{2,5}\b"), 8
_SHORTEST_SHARE, _SHORTEST_JUDGED = 0.55, 40  # of the source's reading length
_LONGEST_SHARE, _LONGEST_SLACK = 2.5, 20
_ECHO_SHARE, _ECHO_WORDS = 0.7, 3
_QUOTE_PAIRS = {'"': '"', "“": "”", "„": "“", "«": "»", "「": "」"}
_CLOSING_QUOTES = tuple(_QUOTE_PAIRS.values())
_QUOTE = re.compile('["“”„«»「」]')
_COPIED = 0.3
_FEW_WORDS, _MOST_RIVALS, _STEM = 3, 4, 4
_BRACKET, _LONGEST_PHRASE = re.compile(r"[(（\[]"), 8  # words
_REMARK = re.compile(r"(?<=\S) ?[(（][^()（）\d]{1,40}[)）](?=[.!?]?$)")
_LONGEST_LOOP = 12  # words


class Verdict(NamedTuple):
    """What the checks found in one translation."""

    marks: set[api.Mark]
    # Stretches of the source that were lost or changed, each with the text that it should become.
    missing: list[Edit]


class TranslationChecker:
    """Compares translations with one source sentence, and marks those that look wrong."""

    def __init__(
        self,
        source: str,
        languages: tuple[str, str],
        kept: Sequence[Edit] = (),
        rivals: Sequence[str] | None = None,
    ) -> None:
        """`kept` are stretches that must come through, besides amounts and part numbers.

        `rivals` are the other languages that the model writes, and may slip into, if known.
        """
        # Each takes a word list, so many are treated as unknown.
        self._rivals = rivals if rivals is not None and len(rivals) <= _MOST_RIVALS else None
        self._source = source
        self._languages = languages
        self._kept = kept
        self._amounts = AmountChecker(source, languages)
        self._words = _words(source, languages[0])
        self._length = reading_length(source)

    def mended(self, hypothesis: api.Hypothesis) -> api.Hypothesis:
        """With numbers written as the target language writes them, and a last quotation closed.

        A remark in brackets that a model adds to a phrase, such as "(in English)", is taken off.
        """
        text = hypothesis.text
        edits = self._amounts.respellings(text)
        is_phrase = len(self._words) <= _LONGEST_PHRASE and not _BRACKET.search(self._source)
        if is_phrase and (remark := _REMARK.search(text)):
            edits = [
                *(each for each in edits if each.end <= remark.start()),
                Edit(*remark.span(), ""),
            ]
        elif self._source.endswith(_CLOSING_QUOTES) and (quote := _unclosed_quote(text)):
            is_balanced = len(_QUOTE.findall(self._source)) % 2 == 0
            edits += [Edit(len(text), len(text), quote)] if is_balanced else []
        if not edits:
            return hypothesis
        text, moves = apply_edits(text, edits)
        return moved(hypothesis, text, Moves().forward, moves.forward)

    def check(self, text: str, is_retry: bool = False) -> Verdict:
        """A retry is held to the source's length even where that is too short to judge by."""
        words, length = _words(text, self._languages[1]), reading_length(text)
        lost, changed = self._amounts.faults(text)
        lost += self._lost_codes(text)
        is_judged = is_retry or self._length > _SHORTEST_JUDGED
        is_echo = not words or self._echoes(words)
        faults = {
            api.MARK_UNFINISHED: self._is_too_long(length) or self._loops(words),
            api.MARK_UNTRANSLATED: is_echo,
            api.MARK_INCOMPLETE: lost or (is_judged and length < _SHORTEST_SHARE * self._length),
            api.MARK_CHANGED_AMOUNT: changed,
            api.MARK_WRONG_LANGUAGE: not is_echo and self._is_in_another_language(text, words),
        }
        return Verdict({mark for mark, found in faults.items() if found}, lost + changed)

    def _lost_codes(self, text: str) -> list[Edit]:
        lost = [span for span in self._kept if span.text not in text]
        if not DIGIT.search(self._source):
            return lost
        for match in _PART_NUMBER.finditer(with_ascii_digits(self._source)):
            # Another script may spell the letters its own way. The digits are checked as a number.
            is_spelled = not CODE.fullmatch(match[0]) and not re.search("[a-z]{2}", text)
            is_there = re.search(rf"{match[0]}(?!\d)", with_ascii_digits(text), re.IGNORECASE)
            if not (
                is_spelled or is_there or match[0] in measure_names(self._languages[0]).meanings
            ):
                lost.append(Edit(*match.span(), match[0]))
        return lost

    def _is_too_long(self, length: float) -> bool:
        """An abbreviation may rightly be spelled out."""
        if (excess := length - _LONGEST_SHARE * self._length - _LONGEST_SLACK) <= 0:
            return False
        return excess > _LETTERS_IN_A_WORD * len("".join(_ABBREVIATION.findall(self._source)))

    def _loops(self, words: list[str]) -> bool:
        if len(set(words)) == len(words):
            return False
        # Languages do say a word twice (die die, nous nous), but not as a whole translation.
        allowed = max(_repeats(self._words, 1), 1 if len(words) <= 3 else 2)
        is_by_character = is_unspaced(self._languages[1])
        if _repeats(words, 1) > allowed * (2 if is_by_character else 1):
            return True
        if len(set(pairwise(words))) == len(words) - 1:
            return False
        own = max([_repeats(self._words, 1), *Counter(pairwise(self._words)).values()])
        return any(
            _repeats(words, size) > max(own, 2 if is_by_character and size < 8 else 1)
            for size in range(2, min(len(words) // 2, _LONGEST_LOOP) + 1)
        )

    def _echoes(self, words: list[str]) -> bool:
        """Names are rightly copied, and so are words that both languages have."""
        present = set(words)
        if len(words) > _FEW_WORDS and len(present.intersection(self._words)) < _ECHO_WORDS:
            return False
        parts = (word.strip(".,;:!?()") for word in self._source.split())
        plain = [word for word in parts if word.isalpha() and word.islower() and len(word) > 1]
        copied = [word for word in plain if word in present]
        if len(copied) >= max(_ECHO_WORDS, _ECHO_SHARE * len(plain)):
            return True
        if words == self._words and len(plain) >= 2 and self._source.endswith((".", "!", "?")):
            return True
        if len(words) == 1 == len(self._words):
            copied = [word for word in self._words if word in present]
        elif not present <= set(self._words):
            return False
        return any(preference(word, *self._languages) >= FOREIGN for word in copied)

    def _is_in_another_language(self, text: str, words: list[str]) -> bool:
        """Names that were copied from the source do not count."""
        target = self._languages[1]
        if len(words) <= _FEW_WORDS:  # too few for the detector, so each word is looked up
            stems = {word[:_STEM] for word in self._words}
            new = [word for word in words if word.isalpha() and word[:_STEM] not in stems]
            if any(is_word_of(word, rival, target) for word in new for rival in self._rivals or ()):
                return True
            return (
                len(new) > 1
                and is_unlisted(new, target)
                and bool(other_language(" ".join(new), target))
            )
        # A model with one target can slip only into its source's language, by copying from it.
        is_possible = self._rivals is None or self._rivals or _shared(words, self._words) > _COPIED
        if not (is_possible and other_language(text, target)):
            return False
        names = {word for word in WORD.findall(self._source) if not word.islower()}
        written = " ".join(word for word in WORD.findall(text) if word not in names)
        return other_language(written, target) is not None


def _shared(words: list[str], others: list[str]) -> float:
    return len(set(words) & set(others)) / len(words)


def _unclosed_quote(text: str) -> str:
    """What would close a quotation that the text opens and leaves open."""
    quotes = _QUOTE.findall(text)
    if len(quotes) % 2 == 0 or text.endswith(_CLOSING_QUOTES):
        return ""
    space = " " if quotes[-1] == "«" and "« " in text else ""
    return space + _QUOTE_PAIRS.get(quotes[-1], "")


def _words(text: str, language: str) -> list[str]:
    if not is_unspaced(language):
        return WORD.findall(text.lower())
    return [token for token in TOKEN.findall(text.lower()) if token[0].isalnum()]


def _repeats(words: list[str], size: int) -> int:
    """The most times that a run of `size` words follows itself."""
    best = run = 0
    for word, earlier in zip(words[size:], words, strict=False):
        run = run + 1 if word == earlier else 0
        best = max(best, run)
    return best // size + 1
