"""Tells when a job would wait past its deadline, so that it can be refused at once.

Without this an overloaded queue gives the workers only jobs that are about to expire, and all
their work is wasted. The estimate is Little's law on one tenant's jobs from this gateway. It is
used only once a deadline has been missed, because a quiet queue says little about its top speed.
"""

import math
import time

_SHARE = 0.5  # of its time that a job may expect to take
_ALWAYS_ADMITTED = 4
_MEMORY_SECONDS = 1.0  # of the rate of replies
_CALM_SECONDS = 2.0  # with no miss and no refusal, after which all are admitted again


class AdmissionControl:
    """Decides whether one queue can answer another job in time, from its recent replies."""

    def __init__(self) -> None:
        self.unanswered = 0
        self._replies = 0.0  # this and the next fade with busy time
        self._busy = 0.0
        self._counted = time.monotonic()
        self._troubled = -math.inf

    def admits(self, seconds_left: float) -> bool:
        now = self._count()
        if now - self._troubled > _CALM_SECONDS or self.unanswered < _ALWAYS_ADMITTED:
            return True
        if seconds_left == math.inf:
            return True
        if self.unanswered * self._busy <= self._replies * seconds_left * _SHARE:
            return True
        self._troubled = now
        return False

    def joined(self) -> None:
        self._count()
        self.unanswered += 1

    def left(self, answered: bool, late: bool) -> None:
        now = self._count()
        self.unanswered -= 1
        self._replies += answered
        if late:
            self._troubled = now

    def _count(self) -> float:
        now = time.monotonic()
        if self.unanswered:
            kept = math.exp((self._counted - now) / _MEMORY_SECONDS)
            self._replies *= kept
            self._busy = self._busy * kept + (1 - kept) * _MEMORY_SECONDS
        self._counted = now
        return now
