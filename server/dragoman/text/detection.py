"""Which language a text or a sentence is in, where some languages are more to be expected."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from babel import Locale

from dragoman.base.languages import same_language
from dragoman.sentence.identification import (
    is_in_script,
    known_languages,
    label_of,
    other_language,
    probabilities,
)
from dragoman.sentence.placeholders import CODE
from dragoman.sentence.words import reading_length

_CLEAR, _LIKELY = 0.85, 0.5  # the probability that decides for a short text, and for a long one
_LONG = 40  # in reading length
# To overrule the language of the text around it, a sentence must be at least this long.
_SHORTEST_IN_TARGET, _SHORTEST_IN_OTHER = 10, 25


class Detection(NamedTuple):
    """One language that a text may be in."""

    language: str  # as it was given
    confidence: float  # from 0 to 1


class Detector:
    """Tells a text's language, given the codes of the languages that it is likely to be in."""

    def __init__(self, languages: Iterable[str]) -> None:
        """Languages that the library does not know are never detected."""
        codes = sorted(languages, reverse=True)  # so that zh stands for zh-Hant too
        self.known = {label_of(each): each for each in codes if label_of(each) in known_languages()}

    def rank(self, text: str) -> list[Detection]:
        """The given languages alone, likeliest first, with confidences that sum to 1.

        There are none if the text is in none of their scripts.
        """
        found = self._given(text, probabilities(text, least=0))
        total = sum(each.confidence for each in found)
        return [Detection(code, share / total) for code, share in found if share]

    def detect(self, text: str, served: "Detector | None" = None) -> Detection | None:
        """Any language at all. A given one wins only where the text is too short to tell.

        `served` has further languages, for which less evidence will do than for a stranger.
        """
        if not (found := probabilities(text, least=0)):
            return None
        label, probability = next(iter(found.items()))
        familiar = served.known | self.known if served else self.known
        likeliest = Detection(familiar.get(label, label), probability)
        if label in self.known or not (given := self._given(text, found)):
            return likeliest
        if reading_length(text) >= _LONG:
            is_clear = probability >= _LIKELY or given[0].confidence < 0.01
        elif label in familiar and probability >= _CLEAR:
            is_clear = True
        else:
            is_clear = len(text.split()) > 1 and other_language(text, given[0].language) == label
        return likeliest if is_clear else given[0]

    def _given(self, text: str, found: dict[str, float]) -> list[Detection]:
        codes = (code for code in self.known.items() if found and is_in_script(text, code[1]))
        given = [Detection(code, found.get(label, 0)) for label, code in codes]
        return sorted(given, key=lambda each: -each.confidence)


def sentence_language(sentence: str, usual: str, target: str) -> str:
    """The language of a sentence in a text that is mostly in the usual one."""
    sentence = CODE.sub(" ", sentence)
    # Any language has sentences in Latin letters, such as names, but none in a third script.
    if not (is_in_script(sentence, "en") or is_in_script(sentence, usual)):
        found = list(probabilities(sentence)) or ["und"]
        language = next((each for each in found if each != label_of(usual)), "und")
        is_target = label_of(target) in found and is_in_script(sentence, target)
        return target if is_target and label_of(target) == language else language
    length = reading_length(sentence.strip())
    if length < _SHORTEST_IN_TARGET or not (other := other_language(sentence, usual)):
        return usual
    if other == label_of(target) and not same_language(usual, target):
        return target
    is_keywords = sentence.islower() and sentence[-1].isalnum()  # which may be borrowed words
    return other if length >= _SHORTEST_IN_OTHER and not is_keywords else usual


def language_name(code: str) -> str:
    """In English, or else the code."""
    name: str = Locale("en").languages.get(code.replace("-", "_"), code)
    return name


def first_swapped(
    pairs: Sequence[tuple[int, Sequence[str]]], source: str, target: str
) -> int | None:
    """If most of the numbered pairs have their sides the wrong way round, one's number."""
    detector, sample = Detector([source, target]), pairs[:: len(pairs) // 200 + 1]

    def is_in(text: str, language: str) -> bool:
        return any(code == language and share > 0.7 for code, share in detector.rank(text))

    swapped = [n for n, (a, b) in sample if is_in(a, target) and is_in(b, source)]
    return swapped[0] if len(detector.known) == 2 and len(swapped) > len(sample) / 2 else None
