"""Spells a dictionary's pairs as a pack's tables would hold them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.phrase.description import TextSettings
from dragoman.phrase.model import Model
from dragoman.phrase.plain_text import PlainText, escaped
from dragoman.phrase.rule_table import MAX_RULE_LENGTH
from dragoman.phrase.tokenizers import JOINER, mark_joins, open_tokenizer
from dragoman.phrase.vocabulary import UNKNOWN
from dragoman.training.dictionary.pairs import Pair

Tokens = tuple[str, ...]

_CLITIC = re.compile(r"\w+'|'\w+")  # already a token, though it would not be found as one alone
_LEAST_SCORE = 1e-6


class Entry(NamedTuple):
    """A dictionary's pair, in the tokens of a pack."""

    source: Tokens
    target: Tokens
    written: Tokens  # the target in the dictionary's own case
    score: float  # 1 where the dictionary gives none
    share: float  # of the scores of all entries with this source


def entries_of(model: Model, pairs: Sequence[Pair]) -> list[Entry]:
    if (text := model.description.text) is None:
        raise SetupError("The pack names no languages; convert it again with --from and --to.")
    speller = _Speller(model, text)
    found: dict[tuple[Tokens, Tokens], tuple[Tokens, float]] = {}
    for pair in pairs:
        source, (target, written) = speller.source(pair.source), speller.target(pair.target)
        if not (0 < len(source) <= MAX_RULE_LENGTH and 0 < len(target) <= MAX_RULE_LENGTH):
            raise SetupError(
                f"A side of the pair for {pair.source[:40]!r} is blank or has over "
                f"{MAX_RULE_LENGTH} words; remove it."
            )
        score = 1 if pair.score is None else max(pair.score, _LEAST_SCORE)
        found.setdefault((source, target), (written, score))
    totals: dict[Tokens, float] = defaultdict(float)
    for (source, _), (_, score) in found.items():
        totals[source] += score
    return [
        Entry(source, target, written, score, score / totals[source])
        for (source, target), (written, score) in found.items()
    ]


class _Speller:
    def __init__(self, model: Model, text: TextSettings) -> None:
        self._text, self._plain = text, PlainText(model, text)
        self._split_target = open_tokenizer(text.tokenizer, text.target).split
        unigrams, words = model.lm.unigrams, model.vocabulary.words()
        self._probabilities = {
            words[word]: probability
            for word, probability, _ in unigrams.tolist()
            if word != UNKNOWN
        }

    def source(self, phrase: str) -> Tokens:
        """In lower case where the pack has no spelling, since input in any case finds that."""
        tokens = [token for run in _runs(phrase, self._plain.split) for token in run]
        return tuple(self._plain.for_tables([self._escaped(t).lower() for t in tokens]))

    def target(self, phrase: str) -> tuple[Tokens, Tokens]:
        """As in the tables, and as written."""
        runs = _runs(phrase.replace(JOINER, ""), self._split_target)
        if self._text.tokenizer != "words":
            tokens = [self._escaped(token) for run in runs for token in run]
            cased = tuple(self._likeliest([t, t.lower(), t.capitalize()]) for t in tokens)
            return cased, cased
        written = [
            token
            for run in runs
            for token in mark_joins(run if run[1:] else [self._marked(run[0])])
        ]
        return tuple(token.lower() for token in written), tuple(written)

    def _marked(self, token: str) -> str:
        """A dictionary has `l' eau`. The language model knows on which side `l'` has no space."""
        if token[0].isalnum() and token[-1].isalnum():
            return token
        forms = [f"{a}{token}{b}" for a in ("", JOINER) for b in ("", JOINER)]
        if _CLITIC.fullmatch(token):
            forms = [JOINER + token if token[0] == "'" else token + JOINER]
        return max(forms, key=lambda form: self._probabilities.get(form.lower(), -math.inf))

    def _likeliest(self, forms: Sequence[str]) -> str:
        return max(forms, key=lambda form: self._probabilities.get(form, -math.inf))

    def _escaped(self, token: str) -> str:
        return escaped(token) if self._text.escaped else token


def _runs(phrase: str, split: Callable[[str], list[str]]) -> list[list[str]]:
    """The tokens of each run of characters between spaces."""
    runs = phrase.replace("’", "'").split()
    return list(filter(None, ([run] if _CLITIC.fullmatch(run) else split(run) for run in runs)))
