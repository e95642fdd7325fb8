"""The facts about one call that every part of the gateway may read, and none may change."""

import math
from dataclasses import dataclass, field

from dragoman.gateway.auth.tokens import ANYONE, Caller


@dataclass(frozen=True, eq=False)
class RequestContext:
    """Who makes a call, by when it must be answered, and how it is named in logs and traces."""

    deadline: float = math.inf  # on the monotonic clock
    caller: Caller = ANYONE
    request_id: str = ""
    traceparent: str = ""
    is_traffic: bool = True  # false for the gateway's own measurements, which metrics leave out
    identity: object = field(default_factory=object)  # the same in every copy made for a piece
    is_heavy: bool = False  # of a stream or a piece of a large call, which must take turns
    is_huge: bool = False  # of a piece of a call that could flush the memory cache
    due: float = math.inf  # when this piece needs an answer, if that is before the deadline
