"""Guesses the next tokens of an output, for the model to check in one step.

A guess finishes the word in hand, as the source spells it or else as the target language most
often does. Nothing is learned from requests, so no caller's text can speed up another's.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import BinaryIO

from dragoman.native.storage import cached_file
from dragoman.neural.tokenizer import Tokenizer

_LONGEST = 4
_WORDS = 60_000
_WORTH_A_ROW = 0.15  # the chance of being right at which a guess pays for itself


class WordDrafter:
    def __init__(self, tokenizer: Tokenizer, language: str | None) -> None:
        """With no language it only copies."""
        self._tokenizer = tokenizer
        self._endings: dict[tuple[int, ...], tuple[int, ...]] = {}
        if language:
            digest = hashlib.sha256(json.dumps(tokenizer.target_ids).encode()).hexdigest()[:16]
            name = f"drafts/{language}-{digest}.json"
            stored = cached_file(name, lambda file: self._write(language, file)).read_bytes()
            self._endings = {tuple(start): tuple(rest) for start, rest in json.loads(stored)}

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
        return self._endings.get(word, ())

    def _write(self, language: str, file: BinaryIO) -> None:
        import wordfreq

        path = wordfreq.available_languages().get(language.partition("-")[0])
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
            endings += [(start, rest)] if rest else []
        file.write(json.dumps(endings).encode())
