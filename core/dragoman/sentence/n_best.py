"""The best translations of a whole, from the best translations of its consecutive parts."""

import heapq
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from dragoman.sentence.words import is_unspaced
from dragoman.v1.translation_pb2 import Hypothesis


def join_n_best(
    parts: Sequence[Sequence[Hypothesis]], gaps: Sequence[str], starts: Sequence[int], count: int
) -> Sequence[Hypothesis]:
    """Up to `count` distinct hypotheses, best first, each scored by the mean of its parts.

    Each part's own are distinct, best first. `gaps` are the texts around and between the parts,
    and `starts` are where the parts began in the source.
    """
    if len(parts) == 1 and gaps[0] == gaps[1] == "" and not starts[0]:  # most queries
        return parts[0][:count]
    # Each choice is its loss against the very best, and the parts in which it departs from it.
    choices: list[tuple[float, dict[int, Hypothesis]]] = [(0.0, {})]
    for index, part in enumerate(parts):
        departures = [
            (loss + part[0].score - other.score, changes | {index: other})
            for other in part[1:]
            for loss, changes in choices
        ]
        if departures:
            choices = heapq.nsmallest(count, choices + departures, key=itemgetter(0))
    joined: dict[str, Hypothesis] = {}
    for _, changes in choices:
        whole = _join([changes.get(i, part[0]) for i, part in enumerate(parts)], gaps, starts)
        joined.setdefault(whole.text, whole)
    return list(joined.values())


def join_parts(
    whole: str,
    texts: Sequence[str],
    parts: Sequence[Sequence[Hypothesis]],
    count: int,
    language: str,
) -> Sequence[Hypothesis]:
    """For the texts that an engine cut a sentence into. `language` is that of the parts."""
    starts, end = [], 0
    for text in texts:
        starts.append(whole.index(text, end))
        end = starts[-1] + len(text)
    gaps = [
        "" if is_unspaced(language) and not _are_latin(*pair) else " " for pair in pairwise(parts)
    ]
    return join_n_best(parts, ["", *gaps, ""], starts, count)


def _are_latin(first: Sequence[Hypothesis], second: Sequence[Hypothesis]) -> bool:
    """Whether two parts meet in Latin letters, which need a space in any language."""
    return (first[0].text[-1:] + second[0].text[:1]).isascii()


def _join(chosen: Sequence[Hypothesis], gaps: Sequence[str], starts: Sequence[int]) -> Hypothesis:
    whole = Hypothesis(score=sum(each.score for each in chosen) / max(len(chosen), 1))
    texts, length = [gaps[0]], len(gaps[0])
    for each, gap, start in zip(chosen, gaps[1:], starts, strict=True):
        for link in each.links:
            whole.links.add(
                source_start=link.source_start + start,
                source_end=link.source_end + start,
                target_start=link.target_start + length,
                target_end=link.target_end + length,
            )
        texts += each.text, gap
        length += len(texts[-2]) + len(gap)
    whole.text = "".join(texts)
    return whole
