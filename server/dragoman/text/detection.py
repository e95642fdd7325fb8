"""Which of a few languages a text is in."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lingua import Language, LanguageDetectorBuilder

from dragoman.base.languages import base_language

_LANGUAGES = {each.iso_code_639_1.name.lower(): each for each in Language.all()}
_LANGUAGES |= {"no": Language.BOKMAL, "fil": Language.TAGALOG}
_LONGEST = 1000  # characters; more would change nothing


class Detection(NamedTuple):
    """One language that a text may be in."""

    language: str  # as it was given
    confidence: float  # from 0 to 1, among the languages given


class Detector:
    """Ranks a fixed set of languages by how likely a text is to be in each."""

    def __init__(self, languages: Iterable[str]) -> None:
        """Languages that the library does not know are never detected."""
        codes = sorted(languages, reverse=True)  # so that zh stands for zh-Hant too
        self.known = {
            _LANGUAGES[base]: code for code in codes if (base := base_language(code)) in _LANGUAGES
        }
        self._detector = (
            LanguageDetectorBuilder.from_languages(*self.known).build() if self.known else None
        )

    def rank(self, text: str) -> list[Detection]:
        """Likeliest first. There are none if the text is in none of their scripts."""
        if self._detector is None:
            return []
        values = self._detector.compute_language_confidence_values(text[:_LONGEST])
        return [Detection(self.known[each.language], each.value) for each in values if each.value]


def language_name(code: str) -> str:
    """In English, or else the code."""
    return _LANGUAGES[code].name.title() if code in _LANGUAGES else code


def first_swapped(
    pairs: Sequence[tuple[int, Sequence[str]]], source: str, target: str
) -> int | None:
    """If most of the numbered pairs have their sides the wrong way round, one's number."""
    detector, sample = Detector([source, target]), pairs[:: len(pairs) // 200 + 1]

    def is_in(text: str, language: str) -> bool:
        return any(code == language and share > 0.7 for code, share in detector.rank(text))

    swapped = [n for n, (a, b) in sample if is_in(a, target) and is_in(b, source)]
    return swapped[0] if len(detector.known) == 2 and len(swapped) > len(sample) / 2 else None
