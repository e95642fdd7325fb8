"""What answering a request used. It is returned with the answer, for metrics and caches."""

import math
from typing import Generic, NamedTuple, TypeVar

from dragoman.gateway.routing.router import Route
from dragoman.v1.translation_pb2 import Mark, Priority

Value = TypeVar("Value")


class Tally(NamedTuple):
    """A count of the texts that one route answered together."""

    route: Route
    priority: Priority
    texts: int
    marks: tuple[Mark, ...]  # of each text in turn


class Usage(NamedTuple):
    """The texts that were translated, and how many of their sentences this process had cached."""

    tallies: tuple[Tally, ...] = ()
    hits: int = 0
    misses: int = 0
    expires: float = math.inf  # when the first of the hits does

    @property
    def is_repeatable(self) -> bool:
        """Whether the same request will get the same reply, until `expires`."""
        return bool(self.tallies) and self.hits > 0 and self.misses == 0

    def plus(self, *others: "Usage") -> "Usage":
        total = self
        for other in others:
            total = Usage(
                total.tallies + other.tallies,
                total.hits + other.hits,
                total.misses + other.misses,
                min(total.expires, other.expires),
            )
        return total


class Served(NamedTuple, Generic[Value]):
    """An answer, together with what it used."""

    value: Value
    usage: Usage = Usage()
