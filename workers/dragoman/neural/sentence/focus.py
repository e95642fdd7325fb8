"""Tells invented text from a translation, by where the model looked while it wrote.

A hypothesis's *focus* is the share of cross-attention that fell on the source's own words, and not
on the task prefix or the end token, averaged over its tokens. A model that recites from memory
looks away from the source. What focus is normal depends on the model and on the source's length, so
it is measured for each model and language pair, with no labels: on strings of random words, which a
model cannot have learned by heart and must read.
"""

import json
import random
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from dragoman.files.cache_folder import cached_content
from dragoman.neural.search.beam_search import BeamSearch
from dragoman.neural.search.scheduler import Sentence
from dragoman.neural.sentence.prompting import Prompter
from dragoman.sentence.notation import notation
from dragoman.sentence.word_frequencies import zipf_frequencies
from dragoman.sentence.words import is_unspaced

_LEAST_SHARE = 0.65  # of the normal focus; a hypothesis with less is taken to be invented
_PROBE_WORDS = 1, 2, 4, 8, 14
_PROBES = 8  # of each length
_COMMON_WORDS = 2000
_METHOD = 1  # in the cache's file names; raise it when the measurement changes

Search = Callable[[Sequence[Sentence]], None]


class Calibration(NamedTuple):
    """The focus that is normal for one model and language pair, at a few lengths of source."""

    tokens: list[float]  # rising
    focus: list[float]  # the lower quartile, so that an erratic model gets more leeway

    def is_invented(self, focus: float, source_tokens: int) -> bool:
        if focus >= _LEAST_SHARE * max(self.focus):  # as it mostly is
            return False
        return bool(focus < _LEAST_SHARE * np.interp(source_tokens, self.tokens, self.focus))


def calibration(
    version: str, languages: tuple[str, str], prompter: Prompter, search: Search
) -> Calibration:
    """Measured once, and then read from the cache. `search` runs searches to their end."""

    def write(file: BinaryIO) -> None:
        file.write(json.dumps(_measure(languages[0], prompter, search)).encode())

    name = f"focus/{version}-{'-'.join(languages)}-{_METHOD}.json"
    return Calibration(*json.loads(bytes(cached_content(name, write))))


def _measure(language: str, prompter: Prompter, search: Search) -> Calibration:
    chance, words = random.Random(0), _common_words(language)
    groups = []
    for size in _PROBE_WORDS:
        gap = "" if is_unspaced(language) else " "
        texts = [gap.join(chance.choices(words, k=size)).capitalize() for _ in range(_PROBES)]
        groups.append([_probe(text + "." * (size > 2), prompter) for text in texts])
    search([sentence for group in groups for sentence in group])
    points = sorted(
        (
            float(np.median([each.word_count for each in group])),
            float(np.quantile([each.focus_of(each.search.finished[0]) for each in group], 0.25)),
        )
        for group in groups
    )
    return Calibration([tokens for tokens, _ in points], [focus for _, focus in points])


def _probe(text: str, prompter: Prompter) -> Sentence:
    while not prompter.fits(text) and len(text) > 1:
        text = text[: len(text) // 2]
    source = prompter.encode(text)
    search = BeamSearch(prompter.rules, 1, prompter.output_limit(source))
    return Sentence(text, source, search, frame=prompter.frame)


def _common_words(language: str) -> list[str]:
    """Where there is no word list, the language's names for countries, days and months will do."""
    if listed := [word for word in zipf_frequencies(language) if word.isalpha()][:_COMMON_WORDS]:
        return listed
    locale = notation(language).locale or notation("en").locale
    assert locale
    names = locale.territories, locale.days["format"]["wide"], locale.months["format"]["wide"]
    return sorted({word for each in names for name in each.values() for word in name.split()})
