"""The models that workers announce, as this gateway last saw them."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dragoman.v1.translation_pb2 import Model

# A model whose workers have gone is an outage for this long, and only then unknown. Meanwhile its
# cached translations are still served.
_REMEMBERED_SECONDS = 3600.0


class ModelId(NamedTuple):
    """Identifies one version of one model."""

    name: str
    version: str

    @classmethod
    def of(cls, model: Model) -> "ModelId":
        return cls(model.name, model.version)


class LiveModels:
    """Merges the workers' announcements into one entry for each version of each model."""

    def __init__(self) -> None:
        self.known: dict[ModelId, Model] = {}  # with those that have lately lost their workers
        self.on_change: list[Callable[[], None]] = []
        self._seen: dict[ModelId, float] = {}

    def update(self, announcements: Sequence[Model]) -> None:
        now, before = time.monotonic(), self._state()
        merged: dict[ModelId, Model] = {}
        for announced in sorted(announcements, key=lambda each: each.serving_since_seconds):
            if (key := ModelId.of(announced)) in merged:
                merged[key].worker_count += announced.worker_count
            else:
                merged[key] = Model()
                merged[key].CopyFrom(announced)
            self._seen[key] = now
        for key in self.known.keys() - merged.keys():
            self.known[key].worker_count = 0
        self.known |= merged
        for key in [key for key, seen in self._seen.items() if now - seen > _REMEMBERED_SECONDS]:
            del self.known[key], self._seen[key]
        if self._state() != before:
            for notify in self.on_change:
                notify()

    def live(self) -> list[Model]:
        """Those that have workers, by name."""
        return [self.known[key] for key in sorted(self.known) if self.known[key].worker_count]

    def is_live(self, key: ModelId) -> bool:
        return key in self.known and self.known[key].worker_count > 0

    def last_seen(self, key: ModelId) -> float:
        """When any worker, even a draining one, last announced it, on the monotonic clock."""
        return self._seen.get(key, -math.inf)

    def _state(self) -> dict[ModelId, tuple[int, float]]:
        return {
            key: (model.worker_count, model.serving_since_seconds)
            for key, model in self.known.items()
        }


def pair_count(model: Model) -> int:
    return sum(
        len(x.source_language_codes) * len(x.target_language_codes) for x in model.directions
    )


def pairs_of(model: Model) -> list[tuple[str, str]]:
    return [
        (source, target)
        for direction in model.directions
        for source in direction.source_language_codes
        for target in direction.target_language_codes
    ]
