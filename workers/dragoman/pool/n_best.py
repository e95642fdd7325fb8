"""The best translations of a whole, from the best translations of its consecutive parts."""

import heapq
from collections.abc import Sequence
from operator import itemgetter

from dragoman.v1.translation_pb2 import Hypothesis


def join_n_best(
    parts: Sequence[Sequence[Hypothesis]], gaps: Sequence[str], count: int
) -> Sequence[Hypothesis]:
    """Up to `count` distinct hypotheses, best first, each scored by the mean of its parts.

    Each part's own are distinct, best first. `gaps` are the texts around and between the parts.
    """
    if len(parts) == 1 and gaps[0] == gaps[1] == "":  # most queries
        return parts[0][:count]
    # Each choice is its loss against the very best, and the parts in which it departs from it.
    choices: list[tuple[float, dict[int, str]]] = [(0.0, {})]
    for index, part in enumerate(parts):
        departures = [
            (loss + part[0].score - other.score, changes | {index: other.text})
            for other in part[1:]
            for loss, changes in choices
        ]
        if departures:
            choices = heapq.nsmallest(count, choices + departures, key=itemgetter(0))
    best = sum(part[0].score for part in parts)
    scores: dict[str, float] = {}
    for loss, changes in choices:
        texts = (changes.get(i, part[0].text) + gaps[i + 1] for i, part in enumerate(parts))
        scores.setdefault(gaps[0] + "".join(texts), (best - loss) / max(len(parts), 1))
    return [Hypothesis(text=text, score=score) for text, score in scores.items()]


def join_parts(parts: Sequence[Sequence[Hypothesis]], count: int) -> Sequence[Hypothesis]:
    """For the parts of a sentence that an engine had to split."""
    return join_n_best(parts, ["", *" " * (len(parts) - 1), ""], count)
