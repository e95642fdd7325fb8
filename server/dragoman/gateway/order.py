"""A request's options, checked and with their defaults filled in."""

from collections.abc import Mapping
from typing import NamedTuple

from dragoman.gateway.errors import invalid
from dragoman.gateway.router import Route
from dragoman.pool.engine import MAX_BEAM_SIZE
from dragoman.pool.queue import PRIORITIES
from dragoman.v1.translation_pb2 import (
    ENGINE_AUTO,
    ENGINE_NEURAL,
    ENGINE_PHRASE,
    PRIORITY_INTERACTIVE,
    Engine,
    Options,
    Priority,
)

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
    fallback: "Order | None" = None


def make_order(
    routes: Mapping[Engine, Route], options: Options, default_priority: Priority
) -> Order:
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

    def by(route: Route, fallback: Order | None = None) -> Order:
        recipe = Recipe(route, beam_size if route.engine == ENGINE_NEURAL else 0, n_best or 1)
        return Order(recipe, n_best > 0, priority, not options.no_store, fallback)

    if options.engine and options.engine != ENGINE_AUTO:
        return by(_by_engine(routes, options.engine))
    may_fall_back = options.engine or priority == PRIORITY_INTERACTIVE
    if ENGINE_NEURAL in routes and ENGINE_PHRASE in routes and may_fall_back:
        return by(routes[ENGINE_NEURAL], by(routes[ENGINE_PHRASE]))
    return by(routes.get(ENGINE_NEURAL) or routes[ENGINE_PHRASE])


def _by_engine(routes: Mapping[Engine, Route], engine: Engine) -> Route:
    if engine not in (ENGINE_NEURAL, ENGINE_PHRASE):
        raise invalid("BAD_OPTION", f"engine is {engine}; use neural, phrase or auto.")
    if engine not in routes:
        wanted, other = ("neural", "phrase") if engine == ENGINE_NEURAL else ("phrase", "neural")
        message = f"No {wanted} model fits this request; use the engine {other} or auto."
        raise invalid("UNSUPPORTED_ENGINE", message)
    return routes[engine]
