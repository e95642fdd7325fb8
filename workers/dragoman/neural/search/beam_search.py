"""Beam search for one sentence, a step at a time. A beam of one is greedy search.

With no margin it keeps the hypotheses, and stops at the point, that `transformers` does.
"""

import math
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from dragoman.neural.model.generation import GenerationRules

_FREE_TOKENS = 4


class Beam(NamedTuple):
    """A hypothesis that is still growing."""

    log_probability: float
    tokens: tuple[int, ...]  # from the start token on
    slots: tuple[int, ...]  # of the cache: one for each token but the last, which is yet to be read


class Finished(NamedTuple):
    """A hypothesis that has ended."""

    score: float
    tokens: tuple[int, ...]  # without the start token
    ended: bool  # by the model's own choice, and not by the length limit
    slots: tuple[int, ...]  # of the row that chose each token


class BeamSearch:
    """The state of the search for one sentence."""

    def __init__(
        self, rules: GenerationRules, size: int, max_tokens: int, margin: float = math.inf
    ) -> None:
        """A beam is dropped once its log probability is `margin` behind the best one's."""
        self.rules = rules
        self.size = size
        self.max_tokens = max_tokens
        self._margin = margin
        # Enough that `size` go on, even if every beam's best choices end it.
        self._width = size * (1 + len(rules.end_tokens)) if size > 1 else 1
        self._unbanned = min(self._width, size + len(rules.end_tokens))
        self._has_bans = rules.depend_on_history
        self.restart()

    def restart(self) -> None:
        self.beams = [Beam(0.0, (self.rules.start_token,), ())]  # best first; none once it is over
        self.finished: list[Finished] = []  # best first
        self.wanted = self._unbanned  # how many candidates `advance` needs for each beam
        self._length = 0
        self._bans: list[set[int]] = []
        self._find_bans()

    def advance(
        self,
        slots: Sequence[int],
        tokens: Sequence[Sequence[int]],
        log_probabilities: Sequence[Sequence[float]],
    ) -> None:
        """Takes, for each beam, the slot of its last token and its best next tokens."""
        self._length += 1
        at_limit = self._length >= self.max_tokens
        parents, self.beams = self.beams, []
        ranked = self._rank(parents, tokens, log_probabilities)
        for rank, (total, index, token) in enumerate(ranked):
            if total < ranked[0][0] - self._margin:
                break
            parent = parents[index]
            if not (at_limit or token in self.rules.end_tokens):
                self.beams.append(
                    Beam(total, (*parent.tokens, token), (*parent.slots, slots[index]))
                )
                if len(self.beams) == self.size:
                    break
            elif rank < self.size:
                score = total / self._length**self.rules.length_penalty
                written, read = (*parent.tokens[1:], token), (*parent.slots, slots[index])
                self.finished.append(Finished(score, written, not at_limit, read))
                self.finished.sort(key=itemgetter(0), reverse=True)
                del self.finished[self.size :]
        if self.beams and len(self.finished) == self.size and not self._could_improve():
            self.beams = []
        elif self.finished and self._margin < math.inf:
            self.beams = list(filter(self._could_win, self.beams))
        if self._has_bans:
            self._find_bans()

    def _rank(
        self,
        parents: Sequence[Beam],
        tokens: Sequence[Sequence[int]],
        log_probabilities: Sequence[Sequence[float]],
    ) -> list[tuple[float, int, int]]:
        """The best continuations, each as its log probability, its parent and its token."""
        forced = self.rules.forced_first if self._length == 1 else None
        if self._length >= self.max_tokens and self.rules.forced_last is not None:
            forced = self.rules.forced_last
        if forced is not None:
            return [(parent.log_probability, i, forced) for i, parent in enumerate(parents)]
        candidates = [
            (parent.log_probability + log_probability, index, token)
            for index, parent in enumerate(parents)
            for token, log_probability in zip(tokens[index], log_probabilities[index], strict=True)
            if log_probability > -math.inf
        ]
        if self._bans:
            candidates = [each for each in candidates if each[2] not in self._bans[each[1]]]
        candidates.sort(key=itemgetter(0), reverse=True)
        return candidates[: self._width]

    def _could_improve(self) -> bool:
        rules = self.rules
        if rules.early_stopping is True:
            return False
        never = rules.early_stopping == "never" and rules.length_penalty > 0
        length = self.max_tokens if never else self._length
        hope: float = self.beams[0].log_probability / length**rules.length_penalty
        return hope > self.finished[-1].score

    def _could_win(self, beam: Beam) -> bool:
        """Even if its next few tokens were certain."""
        length = self._length + (_FREE_TOKENS if self.rules.length_penalty > 0 else 1)
        hope: float = beam.log_probability / length**self.rules.length_penalty
        return hope > self.finished[0].score

    def _find_bans(self) -> None:
        self._bans = [self.rules.banned_after(b.tokens) for b in self.beams if self._has_bans]
        self.wanted = self._unbanned + max(map(len, self._bans), default=0)
