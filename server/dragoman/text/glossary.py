"""Finds a glossary's terms in text."""

import unicodedata
from collections.abc import Iterable, Sequence

from dragoman.sentence.edits import Edit, without_overlaps
from dragoman.sentence.words import TOKEN
from dragoman.v1.translation_pb2 import GlossaryEntry

Key = tuple[str, ...]


def _words(text: str) -> Key:
    return _composed(TOKEN.findall(text.replace("’", "'")))


def _composed(words: Iterable[str]) -> Key:
    """An accent is the same whether it is part of its letter or follows it."""
    return tuple(unicodedata.normalize("NFC", word) for word in words)


def _folded(words: Key) -> Key:
    return tuple(map(str.casefold, words))


class Terms:
    """A glossary's entries, indexed for matching.

    An entry in capitals, such as US or IT, matches only capitals. Any other matches any case.
    """

    def __init__(self, entries: Iterable[GlossaryEntry]) -> None:
        self._targets: dict[Key, str] = {}
        self._queries: dict[Key, str] = {}
        self._sizes: dict[str, set[int]] = {}  # by first word
        for entry in entries:
            words = _words(entry.source)
            if entry.whole_query:
                self._queries[_folded(words)] = entry.target
            else:
                self._targets[words if entry.source.isupper() else _folded(words)] = entry.target
                self._sizes.setdefault(words[0].casefold(), set()).add(len(words))

    def whole_query(self, query: str) -> str | None:
        target = self._queries.get(_folded(_words(query)))
        return None if target is None else target or query

    def find(self, text: str) -> Iterable[Edit]:
        """Every match within a line, overlapping or not."""
        matches = list(TOKEN.finditer(text.replace("’", "'"))) if self._sizes else []
        words = _composed(match[0] for match in matches)
        folded = _folded(words)
        for first, word in enumerate(folded):
            for end in (
                first + size for size in self._sizes.get(word, ()) if first + size <= len(words)
            ):
                target = self._targets.get(words[first:end], self._targets.get(folded[first:end]))
                span = matches[first].start(), matches[end - 1].end()
                if target is not None and len((found := text[span[0] : span[1]]).splitlines()) == 1:
                    yield Edit(*span, target or found)


def find_terms(glossaries: Sequence[Terms], text: str) -> list[Edit]:
    """The leftmost and longest terms. Among equals, the later glossary wins."""
    return without_overlaps(edit for each in reversed(glossaries) for edit in each.find(text))
