"""Decides which lane takes the engine's next step.

A few lanes of each priority run at once, since each one's batch takes memory, and they share the
engine's time by weight. When others wait, a lane that has had its turn finishes the jobs that it
has started, and goes to the back of the line. So a busy pair cannot starve the rest.
"""

import time
from collections import Counter, deque

from dragoman.v1.translation_pb2 import Priority
from dragoman.worker.engine import MODELS_AT_ONCE, ServedModel
from dragoman.worker.lane import Lane
from dragoman.worker.memory import Availability, LoadedModels

_TURN_SECONDS = 0.1


class Turns:
    """The lanes that hold jobs: those that are running, and those that wait in line."""

    def __init__(self, models: LoadedModels) -> None:
        self.arrivals: deque[Lane] = deque()  # any thread may add a lane that has received a job
        self._models = models
        self._waiting: dict[Lane, None] = {}
        self._running: dict[Lane, float] = {}  # with the time at which its turn began
        self._clock = 0.0  # an idle lane saves up no time: it starts again from here

    @property
    def is_idle(self) -> bool:
        return not (self.arrivals or self._waiting or self._running)

    @property
    def models_in_use(self) -> set[ServedModel]:
        return {lane.served for lane in self._running}

    def next_lane(self) -> Lane | None:
        """The running lane that has had the least of its share."""
        self._end_turns()
        wanted = self._begin_turns() if self._waiting else set()
        now = time.monotonic()
        for lane, began in self._running.items():
            lane.is_yielding = lane.priority in wanted and now - began > _TURN_SECONDS
        if not self._running:
            return None
        lane = min(self._running, key=lambda lane: (max(lane.spent, self._clock), -lane.weight))
        self._clock = lane.spent = max(lane.spent, self._clock)
        return lane

    def _end_turns(self) -> None:
        while self.arrivals:
            if (lane := self.arrivals.popleft()) not in self._running:
                self._waiting[lane] = None
        for lane in list(self._running):
            if not lane.held:
                del self._running[lane]
            elif lane.is_yielding and not lane.has_started_jobs:
                del self._running[lane]
                self._waiting[lane] = None

    def _begin_turns(self) -> set[Priority | None]:
        """Gives the priorities whose running lanes are in the way of one that waits."""
        wanted: set[Priority | None] = set()
        running = Counter(lane.priority for lane in self._running)
        for lane in list(self._waiting):
            if not lane.held:
                del self._waiting[lane]
            elif running[lane.priority] >= (MODELS_AT_ONCE if lane.priority else 1):
                wanted.add(lane.priority)
            else:
                availability = self._models.acquire(lane.served, self.models_in_use)
                if availability is Availability.NO_ROOM:
                    wanted.update(running)
                elif availability is Availability.LOADED:
                    del self._waiting[lane]
                    self._running[lane] = time.monotonic()
                    running[lane.priority] += 1
        return wanted
