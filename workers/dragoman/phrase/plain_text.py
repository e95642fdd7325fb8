"""Between ordinary text and the tokens that a pack's tables hold: splitting, escaping and case."""

import re
from collections.abc import Sequence
from functools import lru_cache
from xml.sax.saxutils import escape, unescape

from dragoman.phrase.description import TextSettings
from dragoman.phrase.model import Model
from dragoman.phrase.tokenizers import JOINER, open_tokenizer
from dragoman.phrase.translation import Translation, as_in_tables
from dragoman.phrase.trie import starts_a_sequence
from dragoman.phrase.vocabulary import Vocabulary
from dragoman.sentence.links import Span, linked
from dragoman.v1.translation_pb2 import Hypothesis

USUAL_CASE = "usual_case"  # the extra array that gives each word's commonest spelling, by number

_ENTITIES = {"'": "&apos;", '"': "&quot;", "|": "&#124;", "[": "&#91;", "]": "&#93;"}
_CHARACTERS = {entity: character for character, entity in _ENTITIES.items()} | {"&bar;": "|"}
_FIRST_LETTER = re.compile(r"^\W*\w")


def has_entities(vocabulary: Vocabulary) -> bool:
    """Whether the tables were made with Moses' escaping."""
    signs = "&apos;", "&apos;s", "l&apos;", "&quot;", "&amp;"
    return any(vocabulary.find(sign) is not None for sign in signs)


def escaped(token: str) -> str:
    return escape(token, _ENTITIES)


class PlainText:
    """Converts between text and a pack's tokens, trying each word in the cases that tables use."""

    def __init__(self, model: Model, settings: TextSettings) -> None:
        self._model = model
        self._escaped = settings.escaped
        self.split = open_tokenizer(settings.tokenizer, settings.source).split
        self._join = open_tokenizer(settings.tokenizer, settings.target).join
        self._spelling = lru_cache(1 << 16)(self._find_spelling)
        self._usual_case = lru_cache(1 << 16)(self._find_usual_case)

    def for_tables(self, tokens: Sequence[str]) -> list[str]:
        return [self._spelling(token, index == 0) for index, token in enumerate(tokens)]

    def hypothesis(
        self, translation: Translation, source: str, tokens: Sequence[str], align: bool
    ) -> Hypothesis:
        words = self._spelled(translation, tokens)
        text = self._join(words)
        opening = _FIRST_LETTER.match(source)
        if opening and opening[0].isupper() and words and words[0].lower() == words[0]:
            text = _FIRST_LETTER.sub(lambda match: match[0].upper(), text)
        if not align:
            return Hypothesis(text=text or source, score=translation.score)
        left, right = _places(source, tokens), _places(text, words)
        pairs = [(left[i], right[j]) for i, j in translation.links]
        for start, end, first, stop, _, links in (
            () if self._model.description.goal else translation.phrases
        ):
            if not links and stop > first:  # a table with no word links: the phrases as wholes
                pairs.append(
                    ((left[start][0], left[end - 1][1]), (right[first][0], right[stop - 1][1]))
                )
        return linked(text or source, translation.score, pairs)

    def _spelled(self, translation: Translation, tokens: Sequence[str]) -> list[str]:
        """A word that is copied from the source is spelled as it was there."""
        copies = dict(zip(translation.source[::-1], tokens[::-1], strict=True))
        suffix = self._model.description.unknown_suffix
        words = []
        for word in translation.words:
            word = word.removesuffix(suffix) if word.removesuffix(suffix) in copies else word
            copy = copies.get(word)
            # The source's first capital says nothing about the word, unless that is unknown.
            if copy is None or (
                copy == tokens[0] and copy.istitle() and 0 not in translation.unknown
            ):
                copy = self._usual_case(word)
            words.append(copy)
        return words

    def term(self, words: Sequence[str]) -> str:
        """Target words as a search term."""
        return self._join([self._usual_case(word) for word in words])

    def _find_usual_case(self, word: str) -> str:
        vocabulary, usual = self._model.vocabulary, self._model.extras.get(USUAL_CASE)
        if usual is not None and (index := vocabulary.find(word)) is not None:
            word = vocabulary.word(usual[index])
        return unescape(word, _CHARACTERS) if self._escaped else word

    def _find_spelling(self, token: str, is_first: bool) -> str:
        plain = token.replace("’", "'")
        cases = [plain.lower(), token] if is_first else [token, plain.lower()]
        spellings = [*cases, plain, token.lower(), plain.capitalize()]
        if self._escaped:
            spellings = [escaped(each) for each in spellings]
        # A word that starts no phrase may still be inside one.
        known = (each for each in spellings if self._model.vocabulary.find(each) is not None)
        return next(filter(self._is_source_word, spellings), None) or next(known, token)

    def _is_source_word(self, word: str) -> bool:
        index, roots = (
            self._model.vocabulary.find(as_in_tables(self._model, word)),
            len(self._model.description.tables),
        )
        return index is not None and starts_a_sequence(self._model.table.trie, roots, index)


def _lowered(text: str) -> str:
    """Every character keeps its place, which `lower` alone would not do for İ."""
    return text.replace("İ", "i").lower()


def _places(text: str, words: Sequence[str]) -> list[Span]:
    """Of words that stand in the text in this order. One that does not gets an empty span."""
    spans, end, lowered = [], 0, _lowered(text)
    for word in (_lowered(each.strip(JOINER)) for each in words):
        start = lowered.find(word, end)
        spans.append((start, end := start + len(word)) if start >= 0 else (end, end))
    return spans
