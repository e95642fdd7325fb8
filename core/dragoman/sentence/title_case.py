"""Models take a Title Case Heading for a name, and copy it. So they get it in ordinary case."""

from collections.abc import Callable

from dragoman.sentence.words import WORD

_LONGEST_MINOR_WORD = 4  # "and", "of" and "with" stay small even in a title


def from_title_case(text: str, is_ordinary: Callable[[str], bool]) -> str:
    """Lowers each word but the first that is not a name. Every character keeps its place."""
    words = [word for word in WORD.findall(text) if word.isalpha()]
    small = [word for word in words if word.islower()]
    if any(len(word) > _LONGEST_MINOR_WORD for word in small) or 2 * len(small) > len(words):
        return text
    # A sentence with a full stop has names in it, unless nearly all of its words are capitalised.
    if text.endswith((".", "?")) and 4 * len(small) > len(words):
        return text
    characters = list(text)
    for match in [match for match in WORD.finditer(text) if match[0].isalpha()][1:]:
        word = match[0]
        if (
            len(word) > 1
            and word.istitle()
            and len(word.lower()) == len(word)
            and is_ordinary(word)
        ):
            characters[match.start()] = word[0].lower()
    return "".join(characters)


def with_own_case(translation: str, source: str, lowered: str) -> str:
    """A word that was lowered, and then copied, was a name after all, and gets its case back."""
    if source == lowered:
        return translation
    own = {new: old for old, new in zip(WORD.findall(source), WORD.findall(lowered), strict=True)}
    return WORD.sub(lambda word: own.get(word[0], word[0]), translation)
