"""Signs that a translation is wrong, found by comparing it with its source."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from dragoman.sentence.edits import Edit
from dragoman.sentence.words import WORD, is_unspaced
from dragoman.v1 import translation_pb2 as api

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# A number, or a code of letters and digits. Not 3rd, 1990s or 5pm, whose endings are translated.
_DIGITS = re.compile(r"(?<![^\W_])[A-Za-z]*\d[A-Za-z\d]*(?:[.,:]\d+)*")
_INFLECTED = re.compile(r"[\d.,:]+[a-z]{0,4}")
_CLOCK = re.compile(r"\s?(?:[ap]\.?m\b|o'clock)", re.IGNORECASE)
_SHORTEST_SHARE = 0.55  # of the source's characters, in a sentence long enough to tell
_ECHO_SHARE, _ECHO_WORDS = 0.7, 3


class TranslationChecker:
    """Compares translations with one source sentence, and marks those that look wrong."""

    def __init__(self, source: str, languages: tuple[str, str], kept: Sequence[Edit] = ()) -> None:
        """`kept` are stretches that must come through, besides numbers and codes."""
        self._source = source
        self._kept = kept
        self._words = WORD.findall(source.lower())
        self._comparable = not any(map(is_unspaced, languages))
        self._plain_words = [
            w for w in source.split() if w.isalpha() and w.islower() and len(w) > 1
        ]

    def marks(self, text: str) -> set[api.Mark]:
        words = WORD.findall(text.lower())
        marks = set()
        if self._loops(words):
            marks.add(api.MARK_UNFINISHED)
        if not words or self._echoes(words):
            marks.add(api.MARK_UNTRANSLATED)
        too_short = len(self._source) > 40 and len(text) < _SHORTEST_SHARE * len(self._source)
        if self.missing(text) or (too_short and self._comparable):
            marks.add(api.MARK_INCOMPLETE)
        return marks

    def missing(self, text: str) -> list[Edit]:
        """The stretches of the source that should be in the text and are not."""
        lost = [span for span in self._kept if span.text not in text]
        numbers = None
        for match in _DIGITS.finditer(self._source):
            if _INFLECTED.fullmatch(match[0]):
                numbers = _numbers(text) if numbers is None else numbers
                number = _NUMBER.match(match[0])
                assert number
                if not _take(numbers, number[0]) and not self._is_clock_time(match):
                    lost.append(Edit(match.start(), match.start() + number.end(), number[0]))
            elif not re.search(rf"{re.escape(match[0])}(?!\d)", text):
                lost.append(Edit(*match.span(), match[0]))
        return lost

    def _is_clock_time(self, number: re.Match[str]) -> bool:
        """Which may rightly change, from 5 pm to 17 Uhr."""
        return number[0].endswith(("am", "pm")) or bool(_CLOCK.match(self._source, number.end()))

    def _loops(self, words: list[str]) -> bool:
        slack = 4 if len(self._words) > 3 else 1
        if self._comparable and len(words) > 2 * len(self._words) + slack:
            return True
        if len(set(words)) == len(words):
            return False
        # Languages do say a word twice (die die, nous nous), but not in a very short text.
        allowed = max(_repeats(self._words, 1), 1 if len(self._words) <= 3 else 2)
        return _repeats(words, 1) > allowed or any(
            (times := _repeats(words, size)) > 1 and times > self._own_repeats()
            for size in range(2, min(len(words) // 2, 12) + 1)
        )

    def _own_repeats(self) -> int:
        """How often the source itself says the same thing."""
        return max([_repeats(self._words, 1), *Counter(pairwise(self._words)).values()])

    def _echoes(self, words: list[str]) -> bool:
        """Two words are too few to tell, unless a whole sentence comes back as it went."""
        if words == self._words and self._source.endswith((".", "!", "?")):
            plain = [
                word for word in self._source[:-1].split() if word.isalpha() and word.islower()
            ]
            if len(plain) >= 2:
                return True
        present = set(words)
        copied = sum(word in present for word in self._plain_words)
        return copied >= max(_ECHO_WORDS, _ECHO_SHARE * len(self._plain_words))


def _repeats(words: list[str], size: int) -> int:
    """The most times that a run of `size` words follows itself."""
    best = run = 0
    for word, earlier in zip(words[size:], words, strict=False):
        run = run + 1 if word == earlier else 0
        best = max(best, run)
    return best // size + 1


def _numbers(text: str) -> Counter[str]:
    """Runs of digits, both apart and joined, since 1,000 may become 1.000, 1 000 or 1000."""
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), text)
    runs = re.findall(r"\d+", text)
    grouped = re.findall(r"\d{1,3}(?:[.,\s']\d{3})+(?!\d)", text)
    return Counter(runs + [re.sub(r"\D", "", each) for each in grouped])


def _take(numbers: Counter[str], number: str) -> bool:
    runs = re.findall(r"\d+", number)
    for wanted in Counter(runs), Counter(["".join(runs)]):
        if wanted <= numbers:
            numbers.subtract(wanted)
            return True
    return False
