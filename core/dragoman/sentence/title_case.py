"""Models take a Title Case Heading for a name, and copy it. So they get it in ordinary case."""

import re
from collections.abc import Callable

from dragoman.sentence.notation import notation
from dragoman.sentence.word_frequencies import FOREIGN, preference, zipf_frequencies
from dragoman.sentence.words import WORD

_SMALL_WORD = re.compile(" [a-z]{5,} ")
_LEANS = 0.75  # a name is seldom this many powers of ten commoner in the source language
_LONGEST_MINOR_WORD = 4  # "and", "of" and "with" stay small even in a title


def from_title_case(
    text: str, languages: tuple[str, str], is_ordinary: Callable[[str], bool]
) -> str:
    """Lowers each word that is not a name. Every character keeps its place.

    A name is about as common in one language as in the other. Where the word lists cannot tell,
    `is_ordinary` decides, but not for the first word, which is where a brand stands.
    """
    if _SMALL_WORD.search(text):  # as most sentences have
        return text
    words = [word for word in WORD.findall(text) if word.isalpha()]
    small = [word for word in words if word.islower()]
    if len(words) < 2:
        return text
    if any(len(word) > _LONGEST_MINOR_WORD for word in small) or 2 * len(small) > len(words):
        return text
    # A sentence with a full stop has names in it, unless nearly all of its words are capitalised.
    if text.endswith((".", "?")) and 4 * len(small) > len(words):
        return text
    if notation(languages[0]).capitalizes_nouns:
        return text
    characters, lists = list(text), [zipf_frequencies(each) for each in languages]
    for index, match in enumerate(each for each in WORD.finditer(text) if each[0].isalpha()):
        word = match[0]
        if len(word) < 2 or not word.istitle() or len(word.lower()) != len(word):
            continue
        leaning = preference(word, *languages)
        is_unclear = leaning >= _LEANS or any(word.lower() not in each for each in lists)
        if leaning >= FOREIGN or (index and is_unclear and is_ordinary(word)):
            characters[match.start()] = word[0].lower()
    return "".join(characters)


def with_own_case(translation: str, source: str, lowered: str) -> str:
    """A word that was lowered, and then copied, was a name after all, and gets its case back."""
    if source == lowered:
        return translation
    own = {new: old for old, new in zip(WORD.findall(source), WORD.findall(lowered), strict=True)}
    text = WORD.sub(lambda word: own.get(word[0], word[0]), translation)
    first = WORD.match(text)
    if source[0].isupper() and first and first[0].islower() and len(text[0].upper()) == 1:
        return text[0].upper() + text[1:]
    return text
