"""A request's options, checked and with their defaults filled in."""

from typing import NamedTuple

from dragoman.gateway.errors import invalid
from dragoman.gateway.router import Route
from dragoman.pool.engine import MAX_BEAM_SIZE
from dragoman.pool.queue import PRIORITIES
from dragoman.v1.translation_pb2 import Options, Priority

DEFAULT_BEAM_SIZE = 4


class Recipe(NamedTuple):
    """All that decides a sentence's translation, and so, with the sentence, its cache key."""

    route: Route
    beam_size: int
    n_best: int  # at least 1


class Order(NamedTuple):
    recipe: Recipe
    list_hypotheses: bool
    priority: Priority
    store: bool


def make_order(route: Route, options: Options, default_priority: Priority) -> Order:
    n_best = options.n_best
    for name, value in ("beam_size", options.beam_size), ("n_best", n_best):
        if not 0 <= value <= MAX_BEAM_SIZE:
            raise invalid("BAD_OPTION", f"{name} is {value}; use 1 to {MAX_BEAM_SIZE}.")
    beam_size = options.beam_size or max(DEFAULT_BEAM_SIZE, n_best)
    if n_best > beam_size:
        message = f"n_best is {n_best} but beam_size only {beam_size}; raise beam_size."
        raise invalid("BAD_OPTION", message)
    priority = options.priority or default_priority
    if priority not in PRIORITIES:
        raise invalid("BAD_OPTION", f"priority is {priority}; use interactive or bulk.")
    return Order(Recipe(route, beam_size, n_best or 1), n_best > 0, priority, not options.no_store)
