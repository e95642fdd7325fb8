"""Guesses the next tokens of an output, for the model to check in one step.

A guess finishes the word in hand, as the source spells it or else as the target language most
often does. Nothing is learned from requests, so no caller's text can speed up another's.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import BinaryIO

from dragoman.base.languages import base_language
from dragoman.files.cache_folder import cached_content
from dragoman.neural.loading.tokenizer import Tokenizer

_LONGEST = 4
_WORDS = 60_000
_FIRST_CODE = 0x10000  # above all white space and surrogates
_WORTH_A_ROW = 0.15  # the chance of being right at which a guess pays for itself


class WordDrafter:
    """Drafts the rest of the current word, for speculative decoding."""

    def __init__(self, tokenizer: Tokenizer, language: str | None) -> None:
        """With no language it only copies."""
        self._tokenizer = tokenizer
        self._endings: dict[str, str] = {}
        if language:
            digest = hashlib.sha256(json.dumps(list(tokenizer.target_ids)).encode()).hexdigest()[
                :16
            ]
            name = f"drafts/{language}-{digest}.txt"
            stored = cached_content(name, lambda file: self._write(language, file))
            parts = iter(str(stored, "utf-8").split())
            self._endings = dict(zip(parts, parts, strict=True))

    def __call__(self, source: Sequence[int], written: Sequence[int]) -> Sequence[int]:
        starts, first = self._tokenizer.word_starts, len(written) - 1
        while first > 0 and written[first] not in starts:
            first -= 1
        word = tuple(written[first:])
        given = [self._tokenizer.as_target.get(token, -1) for token in source]
        for end in [i + 1 for i, token in enumerate(given) if token == word[-1]]:
            if tuple(given[max(end - len(word), 0) : end]) == word:
                rest = given[end : end + _LONGEST]
                # Past the word's end only one token is guessed, as for the second part of a name.
                size = next((i for i, token in enumerate(rest) if token in starts), len(rest))
                return [token for token in rest[: size + 1] if token >= 0]
        return [ord(each) - _FIRST_CODE for each in self._endings.get(_as_text(word), "")]

    def _write(self, language: str, file: BinaryIO) -> None:
        import wordfreq

        path = wordfreq.available_languages().get(base_language(language))
        bands = enumerate(wordfreq.read_cBpack(path) if path else ())
        words = [(word, 10 ** (-index / 100)) for index, band in bands for word in band][:_WORDS]
        following: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for word, frequency in words:
            for spelling in word, word.capitalize():
                tokens = (*self._tokenizer.encode_target(spelling), -1)
                for size in range(1, len(tokens)):
                    following[tokens[:size]][tokens[size]] += round(frequency * 1e9) + 1
        endings = []
        for start in following:
            rest, chance = list[int](), 1.0
            while len(rest) < _LONGEST:
                choices = following[*start, *rest]
                token = max(choices, key=lambda each: choices[each] * (each >= 0))
                chance *= choices[token] / choices.total()
                if token < 0 or chance < _WORTH_A_ROW:
                    break
                rest.append(token)
            endings += [_as_text(start), _as_text(rest)] if rest else []
        file.write(" ".join(endings).encode())


def _as_text(tokens: Sequence[int]) -> str:
    """A character for each token. A table of strings loads many times faster than one of tuples."""
    return "".join([chr(_FIRST_CODE + token) for token in tokens])
