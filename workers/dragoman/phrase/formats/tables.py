"""Phrase tables, reordering tables and hierarchical grammars, as text."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dragoman.base.errors import SetupError
from dragoman.phrase.arrays import Doubles, Floats, Longs, Ragged, offsets_of, ragged
from dragoman.phrase.formats.columns import Lines, Tokens, read_columns, split
from dragoman.phrase.rule_table import MAX_GAPS, MAX_RULE_LENGTH, Rules, pair_keys, plain_rules
from dragoman.phrase.vocabulary import VocabularyBuilder, label_symbol

ToLogs = Callable[[Lines, Doubles], Doubles]

_LOWEST = -100.0  # Moses' floor under a log probability
_GAP = re.compile(r"\[([^\[\]]+?)(?:,(\d+))?\]")
_LINK = re.compile(r"(\d{1,3})-(\d{1,3})")


def from_probabilities(lines: Lines, scores: Doubles) -> Doubles:
    lines.require((scores >= 0).all(axis=1), "a score is negative, but should be a probability")
    return np.log(np.maximum(scores, np.exp(_LOWEST)))


def read_phrase_table(
    path: Path, words: VocabularyBuilder, count: int | None, to_logs: ToLogs = from_probabilities
) -> Iterator[tuple[Ragged, Rules]]:
    """`source ||| target ||| scores`, then optionally `||| links` and more that is not needed."""
    for lines in _not_empty(path):
        source, target, scores, links = lines.fields(3, 4, "source ||| target ||| scores")
        sources, targets = split(source).encode(words.add), split(target).encode(words.add)
        logs = to_logs(lines, lines.score_matrix(scores, count))
        count = logs.shape[1]
        yield sources, _rules(lines, sources, targets, logs, split(links))


def read_reordering_table(
    path: Path, words: VocabularyBuilder, count: int, by_target: bool
) -> tuple[Longs, Floats]:
    keys, scores = [], []
    for lines in _not_empty(path):
        layout = "source ||| target ||| scores" if by_target else "source ||| scores"
        *sides, field = lines.fields(2 + by_target, 2 + by_target, layout)
        source, *target = (split(side).encode(words.add) for side in sides)
        keys.append(pair_keys(source, target[0] if by_target else None))
        scores.append(_finite(lines, from_probabilities(lines, lines.score_matrix(field, count))))
    return np.concatenate(keys), np.concatenate(scores)


def read_grammar(path: Path, words: VocabularyBuilder) -> Iterator[tuple[Ragged, Rules]]:
    """Joshua's `[X] ||| [X,1] de [X,2] ||| [X,2] [X,1] ||| costs`. A score is minus its cost."""
    count = None
    for lines in _not_empty(path):
        head, source, target, costs, links = lines.fields(
            4, 5, "[X] ||| source ||| target ||| scores"
        )
        lines.require(_matches(head, r"^\s*\[\S+\]\s*$"), "expected a label such as [X] first")
        lines.require(~_matches(costs, "="), "named (sparse) features are not supported")
        labels = split(head).encode(lambda label: words.add(label_symbol(label[1:-1]))).values
        sources, targets = _number_gaps(lines, split(source), split(target), words)
        scores = -lines.score_matrix(costs, count)
        count = scores.shape[1]
        yield sources, _rules(lines, sources, targets, scores, split(links))._replace(labels=labels)


def default_glue(words: VocabularyBuilder, goal: str, label: str) -> tuple[Ragged, Rules]:
    """What Joshua uses where a config has none."""
    top, piece = words.add(label_symbol(goal)), words.add(label_symbol(label))
    begin, end = words.add("<s>"), words.add("</s>")
    scores = np.array([[0], [1], [0]], np.float32)
    targets, links = ragged([[begin], [-1, -2], [-1, end]]), ragged([[]] * 3, np.uint8)
    return ragged([[begin], [top, piece], [top, end]]), plain_rules(
        targets, scores, links, [top] * 3
    )


def _not_empty(path: Path) -> Iterator[Lines]:
    if path.is_dir():
        raise SetupError(f"{path} is a packed or binary table; give the table as text instead.")
    lines = None
    for lines in read_columns(path):
        yield lines
    if lines is None:
        raise SetupError(f"{path} is empty; give a table with at least one line.")


def _matches(field: Any, pattern: str) -> Any:
    return pc.match_substring_regex(field, pattern).to_numpy(zero_copy_only=False)


def _finite(lines: Lines, scores: Doubles) -> Floats:
    lines.require((np.abs(scores) < 1e30).all(axis=1), "a score is infinite or too large")
    return scores.astype(np.float32)


def _rules(lines: Lines, sources: Ragged, targets: Ragged, scores: Doubles, links: Tokens) -> Rules:
    lines.require(sources.lengths > 0, "the source side is empty")
    longest = np.maximum(sources.lengths, targets.lengths)
    lines.require(longest <= MAX_RULE_LENGTH, f"a side has more than {MAX_RULE_LENGTH} words")
    packed = links.encode(
        lambda link: int(m[1]) << 16 | int(m[2]) if (m := _LINK.fullmatch(link)) else -1
    )
    lines.require(packed.values >= 0, "expected word links such as 0-1", links.offsets)
    pairs = np.stack([packed.values >> 16, packed.values & 0xFFFF], 1)
    limits = np.repeat(np.stack([sources.lengths, targets.lengths], 1), links.lengths, axis=0)
    lines.require((pairs < limits).all(axis=1), "a link points outside the phrase", links.offsets)
    flat = Ragged(pairs.astype(np.uint8).ravel(), 2 * links.offsets)
    return plain_rules(targets, _finite(lines, scores), flat)


def _number_gaps(
    lines: Lines, source: Tokens, target: Tokens, words: VocabularyBuilder
) -> tuple[Ragged, Ragged]:
    """Gaps become labels in the source and, in the target, their places among the source's gaps."""

    def index(token: str) -> int:
        gap = _GAP.fullmatch(token)
        return min(int(gap[2]) or MAX_GAPS + 1, MAX_GAPS + 1) if gap and gap[2] else 0

    def symbol(token: str) -> int:
        gap = _GAP.fullmatch(token)
        return words.add(label_symbol(gap[1]) if gap and gap[2] else token)

    places = np.zeros((2, len(lines), MAX_GAPS + 2), np.int32)  # by side, line and gap's index
    counts, located = [], []
    for side, tokens in enumerate((source, target)):
        indices = tokens.encode(index).values
        gaps = np.flatnonzero(indices)
        rows = tokens.offsets.searchsorted(gaps, "right") - 1
        counts.append(np.bincount(rows, minlength=len(lines)))
        places[side, rows, indices[gaps]] = np.arange(len(gaps)) - offsets_of(counts[-1])[rows] + 1
        located.append((gaps, rows, indices[gaps]))
    lines.require(~places[:, :, -1].any(axis=0), f"gaps must be numbered from 1 to {MAX_GAPS}")
    used = places > 0
    paired = (used[0] == used[1]).all(axis=1) & (used.sum(axis=2) == counts).all(axis=0)
    lines.require(paired, "each gap must stand once on each side")
    targets, (gaps, rows, indices) = target.encode(symbol), located[1]
    targets.values[gaps] = -places[0, rows, indices]
    return source.encode(symbol), targets
