"""Puts back the characters that a model wanted to write but has no token for.

T5 has no Ä, Ö, À, Ç, œ, ë or ï, so it writes Österreich with the unknown token in front. Each such
hole is filled from the source (names, symbols) or from a word list of the target language. One
that neither fills keeps its U+FFFD.
"""

import hashlib
import re
import unicodedata
from collections import Counter
from functools import cache, partial
from itertools import groupby, product
from typing import BinaryIO

import regex

from dragoman.base.languages import base_language
from dragoman.files.cache_folder import cached_content
from dragoman.neural.loading.tokenizer import UNKNOWN, Tokenizer
from dragoman.sentence.edits import Edit
from dragoman.sentence.words import TOKEN, WORD_CHARACTER, compile_pattern

_HOLED_WORD = compile_pattern(
    rf"(?<!{WORD_CHARACTER})(?:{WORD_CHARACTER}*{UNKNOWN})+{WORD_CHARACTER}*"
)
_SENTENCE_START = re.compile(r"(?:^|[.!?]\s)\W*$")
# A translation has its own forms of these signs, and its own dashes, quotes and invisible signs.
_SPELLED_OTHERWISE = frozenset("‚„…´`、。·・「」『』《》〈〉【】¿¡،؛؟।")
_PUNCTUATION = frozenset({"Pd", "Pi", "Pf", "Cf"})
_FLATTENED = frozenset({"No", "So"})  # a tokenizer reads ² as 2 and ™ as TM, which they are not
_LETTERS_TRIED = 16
_NATIVE_SHARE = 0.0005  # letters in fewer of the words come from foreign names, and mislead
_SHORTEST_STEM = 5  # inside a compound, a shorter listed word is likely to be chance
_LONGEST_WORD = 40


class WordList:
    """The words of a language that have a letter which the model lacks in either case."""

    def __init__(self, language: str, alphabet: frozenset[str]) -> None:
        self._alphabet = alphabet
        digest = hashlib.sha256("".join(sorted(alphabet)).encode()).hexdigest()[:16]
        stored = cached_content(f"words/{language}-{digest}.txt", partial(self._write, language))
        self._letters, *words = str(stored, "utf-8").split("\n")
        self._ranks = {word: rank for rank, word in enumerate(words)}

    def whole(self, word: str, starts_sentence: bool) -> str | None:
        """The most frequent listed word that fits."""
        holes = [i for i, character in enumerate(word) if character == UNKNOWN]
        if len(holes) > 2:
            return None
        template = word.replace(UNKNOWN, "{}")
        choices = product(*(self._fillers(word, hole, starts_sentence) for hole in holes))
        listed = [template.format(*letters) for letters in choices]
        listed = [each for each in listed if each.casefold() in self._ranks]
        best = min(listed, key=lambda each: self._ranks[each.casefold()], default=None)
        # Lists hold stray letters too. Only the commonest entry is surely a word, as French à is.
        return None if best and len(best) == 1 and self._ranks[best.casefold()] else best

    def compound(self, word: str, starts_sentence: bool) -> str:
        """Fills each hole by the longest listed word around it."""
        for hole in [i for i, character in enumerate(word) if character == UNKNOWN]:
            fits = []
            for letter in self._fillers(word, hole, starts_sentence):
                filled = word[:hole] + letter + word[hole + 1 :]
                for start, end in product(range(hole + 1), range(hole + 1, len(word) + 1)):
                    rank = self._ranks.get(filled[start:end].casefold())
                    if rank is not None and end - start >= _SHORTEST_STEM:
                        fits.append((start - end, rank, filled))
            word = min(fits)[2] if fits else word
        return word

    def _fillers(self, word: str, hole: int, starts_sentence: bool) -> list[str]:
        """The letters that the model could have meant here, in the case that the place asks for."""
        capitals = len(word) > 2 and word.isupper()
        lacking = [letter for letter in self._letters if letter not in self._alphabet]
        if hole > 0 and not capitals:
            return lacking
        upper = [letter.upper() for letter in self._letters if letter.upper() not in self._alphabet]
        return upper if capitals or starts_sentence else lacking + upper

    def _write(self, language: str, file: BinaryIO) -> None:
        """The lacking letters, then the words, most frequent first."""
        import wordfreq

        def lacking(letter: str) -> bool:
            return letter.isalpha() and not {letter, letter.upper()[0]} <= self._alphabet

        path = wordfreq.available_languages().get(base_language(language))
        words = [word for band in wordfreq.read_cBpack(path) for word in band] if path else []
        counts = Counter("".join(words))
        native = [letter for letter, n in counts.most_common() if n >= _NATIVE_SHARE * len(words)]
        letters = list(filter(lacking, native))[:_LETTERS_TRIED]
        wanted = set(letters)
        kept = [word for word in words if not wanted.isdisjoint(word) and word.isalpha()]
        file.write("\n".join(["".join(letters), *kept]).encode())


class CharacterRestorer:
    """Fills the gaps that a model leaves for characters outside its vocabulary."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.word_list = cache(lambda language: WordList(language, tokenizer.alphabet))

    def restore(self, text: str, source: str, language: str) -> str:
        if UNKNOWN not in text:
            return text
        words = self.word_list(language)
        stretches = self._unwritable_stretches(source)

        def by_word(match: regex.Match[str]) -> str:
            word = match[0]
            if not word.strip(UNKNOWN):
                return word
            return _copy(word, stretches) or words.whole(word, _starts_sentence(match)) or word

        def by_guess(match: regex.Match[str]) -> str:
            word, starts = match[0], _starts_sentence(match)
            if len(word) > _LONGEST_WORD:
                return word
            return words.whole(word, starts) or words.compound(word, starts)

        text = _HOLED_WORD.sub(by_word, text)
        if text.count(UNKNOWN) == len(stretches):
            return re.sub(UNKNOWN, lambda _: stretches.pop(0)[1], text)
        # With source characters unaccounted for, a guess might hide that one of them is lost.
        return text if stretches else _HOLED_WORD.sub(by_guess, text)

    def unwritable_words(self, source: str) -> list[Edit]:
        """The words, and other characters, that the model cannot spell as the source does."""
        lacking = set(filter(self._is_lost, self._tokenizer.unknown_characters(source)))
        if not lacking:
            return []
        found = (match for match in TOKEN.finditer(source) if not lacking.isdisjoint(match[0]))
        words: list[Edit] = []
        for match in found:  # neighbours go together, as the characters of 東京 do
            start = words.pop().start if words and words[-1].end == match.start() else match.start()
            words.append(Edit(start, match.end(), source[start : match.end()]))
        return words

    def _is_lost(self, character: str) -> bool:
        """Of a character with no token. A tokenizer may still read it, as it does a wide comma."""
        category = unicodedata.category(character)
        if character in _SPELLED_OTHERWISE or category in _PUNCTUATION:
            return False
        is_read = self._tokenizer.ids["<unk>"] not in self._tokenizer.encode(character)
        return not is_read or category in _FLATTENED

    def _unwritable_stretches(self, source: str) -> list[tuple[str, str, str]]:
        """Each run of characters that the model cannot write, between the texts around it."""

        def writable(character: str) -> bool:
            normal = unicodedata.normalize("NFKC", character)
            return character.isspace() or self._tokenizer.alphabet.issuperset(normal)

        source = unicodedata.normalize("NFC", source)
        stretches, start = [], 0
        for known, run in groupby(source, writable):
            end = start + len(list(run))
            if not known:
                stretches.append((source[:start], source[start:end], source[end:]))
            start = end
        return stretches


def _copy(word: str, stretches: list[tuple[str, str, str]]) -> str | None:
    """Fills a word from the source, if the same letters stand around its holes there."""
    parts = word.split(UNKNOWN)
    holes = len(parts) - 1
    for first in range(len(stretches) - holes + 1):
        around = list(zip(parts, stretches[first : first + holes], parts[1:], strict=False))
        # An ending may differ: Dvořák's becomes Dvořáks.
        if all(
            before.endswith(left) and after.startswith(right[:3])
            for left, (before, _, after), right in around
        ):
            del stretches[first : first + holes]
            return parts[0] + "".join(stretch + right for _, (_, stretch, _), right in around)
    return None


def _starts_sentence(match: regex.Match[str]) -> bool:
    return _SENTENCE_START.search(match.string, 0, match.start()) is not None
