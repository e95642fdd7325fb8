"""What a worker announces: its models, each with the time since which it has been served."""

import time
from collections.abc import Sequence

from dragoman.v1.translation_pb2 import Model


def with_seniority(models: Sequence[Model], live: Sequence[Model]) -> list[Model]:
    """A model that other workers already serve keeps their time, and so its traffic.

    Any other is junior to all that are `live`, whatever this machine's clock says.
    """
    since: dict[tuple[str, str], float] = {}
    for each in sorted(live, key=lambda each: -each.serving_since_seconds):
        since[each.name, each.version] = each.serving_since_seconds
    now = max([time.time(), *(seconds + 0.001 for seconds in since.values())])
    announced = []
    for position, model in enumerate(models):
        seconds = since.get((model.name, model.version)) or now
        announced.append(Model(worker_count=1, serving_since_seconds=seconds, position=position))
        announced[-1].MergeFrom(model)
    return announced
