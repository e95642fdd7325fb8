"""From mapped vectors and two lists of phrases to the pairs that are each other's best match."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.files.lines import split_tokens
from dragoman.phrase.arrays import Floats, Ragged, ragged
from dragoman.training.dictionary.dynamax import NO_MATCH, Phrases, best_matches
from dragoman.training.dictionary.ngrams import read_phrases, read_probabilities
from dragoman.training.dictionary.pairs import Pair, merge
from dragoman.training.dictionary.vectors import Vectors, read_vectors, require_same_dimension

USUAL_K = 5000
_SMOOTHING = 0.001  # of the inverse frequency (Arora et al., 2017)

_log = logging.getLogger(__name__)


class Language(NamedTuple):
    """One language's word vectors, and the phrases to find translations for."""

    vectors: Vectors
    phrases: Sequence[str]  # with spaces between their words
    probabilities: Mapping[str, float] | None = None  # a word that is not here keeps its weight


class _Usable(NamedTuple):
    phrases: list[str]
    words: Ragged  # each phrase's rows of `vectors`
    vectors: Floats  # weighted

    def of_length(self, length: int) -> "_Usable":
        rows = np.flatnonzero(self.words.lengths == length)
        return _compact([self.phrases[row] for row in rows], self.words.take(rows), self.vectors)


def read_language(vectors: Path, phrases: Path, probabilities: Path | None = None) -> Language:
    """Parses only the vectors that the phrases need."""
    listed = read_phrases(phrases)
    shares = read_probabilities(probabilities) if probabilities else None
    return Language(read_vectors(vectors, set(" ".join(listed).split(" "))), listed, shares)


def induce(
    source: Language,
    target: Language,
    k: int = USUAL_K,
    by_length: bool = False,
    threads: int | None = None,
) -> list[Pair]:
    """In the source's order, with DynaMax-Jaccard scores. With k = 1, the cosine alone decides.

    `by_length` is the usual recipe: the joint dictionary, then one for each length, merged.
    """
    require_same_dimension(source.vectors, target.vectors)
    if k < 1:
        raise SetupError(f"k is {k}; give 1 or more.")
    if (source.probabilities is None) != (target.probabilities is None):
        raise SetupError("Only one language has unigram probabilities; give both, or neither.")
    sides, threads = (
        (_usable(source, "source"), _usable(target, "target")),
        threads or usable_cores(),
    )
    # One factor for both sides changes no score, and keeps the products within float32.
    _, exponent = np.frexp(max(np.abs(side.vectors).max() for side in sides))
    for side in sides:
        np.ldexp(side.vectors, -exponent, out=side.vectors)
    dictionaries = [_mutual_matches(*sides, k, threads, "All phrases")]
    lengths = np.intersect1d(sides[0].words.lengths, sides[1].words.lengths)
    for length in lengths if by_length else ():
        first, second = (side.of_length(length) for side in sides)
        dictionaries.append(_mutual_matches(first, second, k, threads, f"{length}-grams"))
    return merge(*dictionaries)


def _usable(language: Language, name: str) -> _Usable:
    rows, matrix = language.vectors.rows, language.vectors.matrix
    distinct = dict.fromkeys(" ".join(split_tokens(phrase)) for phrase in language.phrases)
    numbered = {phrase: [rows.get(word, -1) for word in phrase.split(" ")] for phrase in distinct}
    # Sorted, so that phrases with the same words tie exactly.
    known = {phrase: sorted(words) for phrase, words in numbered.items() if -1 not in words}
    if not known:
        raise SetupError(
            f"No {name} phrase has all its words in {language.vectors.name}; "
            "check the order of the files, and that they agree in case and tokenisation."
        )
    usable = _compact(list(known), ragged(known.values()), matrix)
    if (given := language.probabilities) is not None:
        used = sorted({row for words in known.values() for row in words})
        words = [language.vectors.words[row] for row in used]
        if not any(word in given for word in words):
            raise SetupError(f"No {name} word has a unigram probability; check the files' order.")
        shares = np.array([given.get(word, 0) for word in words], np.float32)
        usable.vectors[:] *= (_SMOOTHING / (_SMOOTHING + shares))[:, None]
    if not usable.vectors.any():
        raise SetupError(f"Every {name} phrase has a zero vector; check {language.vectors.name}.")
    unknown = [phrase for phrase in distinct if phrase not in known]
    _report(name, len(language.phrases) - len(distinct), "repeated")
    if unknown:
        _report(name, len(unknown), f"with a word that has no vector, such as {unknown[0]!r}")
    return usable


def _compact(phrases: list[str], words: Ragged, vectors: Floats) -> _Usable:
    """With a copy of only the vectors that are used."""
    used, rows = np.unique(words.values, return_inverse=True)
    return _Usable(phrases, Ragged(rows, words.offsets), vectors[used].astype(np.float32))


def _report(name: str, count: int, reason: str) -> None:
    if count:
        _log.warning("Skipped %s %s phrases: %s", f"{count:,}", name, reason)


def _mutual_matches(
    source: _Usable, target: _Usable, k: int, threads: int, name: str
) -> list[Pair]:
    first, second = (Phrases.of(side.vectors, side.words) for side in (source, target))
    sizes = len(first.places), len(second.places)
    _report("source", len(source.phrases) - sizes[0], f"with a zero vector ({name})")
    _report("target", len(target.phrases) - sizes[1], f"with a zero vector ({name})")
    if not all(sizes):
        return []
    with tqdm(desc=name, total=sum(sizes), unit=" phrases", disable=None, leave=False) as progress:
        forward = best_matches(first, np.arange(sizes[0]), second, k, threads, progress.update)
        # A target that is nobody's best cannot be in a pair.
        matched = np.flatnonzero(forward.best != NO_MATCH)
        wanted = np.unique(forward.best[matched])
        progress.total = sizes[0] + len(wanted)
        backward = best_matches(second, wanted, first, k, threads, progress.update)
    mutual = matched[backward.best[forward.best[matched]] == matched]
    mutual = mutual[np.argsort(first.places[mutual])]
    _log.info("%s: %s pairs from %s and %s", name, *(f"{n:,}" for n in (len(mutual), *sizes)))
    found = first.places[mutual], second.places[forward.best[mutual]], forward.scores[mutual]
    return [
        Pair(source.phrases[i], target.phrases[j], score)
        for i, j, score in zip(*(each.tolist() for each in found), strict=True)
    ]
