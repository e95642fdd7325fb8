"""How common a word is in a language, by wordfreq's lists of the commonest words."""

from functools import lru_cache

from dragoman.base.languages import base_language
from dragoman.sentence.words import is_unspaced

FOREIGN = 1.0  # a word is foreign to a language in which it is ten times rarer
UNLISTED = 2.5  # the lists end at a Zipf frequency of 3, which is once in a million words
_LIST_NAMES = {"no": "nb", "tl": "fil", "hr": "sh", "bs": "sh"}


@lru_cache(8)
def zipf_frequencies(language: str) -> dict[str, float]:
    """By word, case-folded. It is empty if there is no list, or no spaces to find words by."""
    import wordfreq  # slow, and only a text that is already in doubt needs it

    base = base_language(language)
    path = wordfreq.available_languages("small").get(_LIST_NAMES.get(base, base))
    if path is None or is_unspaced(language):
        return {}
    bands = wordfreq.read_cBpack(path)  # each a hundredth of a power of ten rarer than the last
    return {word: zipf for i, band in enumerate(bands) for zipf in [9 - i / 100] for word in band}


def preference(word: str, language: str, other: str) -> float:
    """How many powers of ten commoner the word is in one language. It is 0 without both lists."""
    first, second = zipf_frequencies(language), zipf_frequencies(other)
    if not (first and second):
        return 0
    return first.get(word.casefold(), UNLISTED) - second.get(word.casefold(), UNLISTED)


def is_unlisted(words: list[str], language: str) -> bool:
    """Whether the language's list has none of the words."""
    return not any(word.casefold() in zipf_frequencies(language) for word in words)
