"""A request's options, checked and filled in, and the routes that serve them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.router import Route, Router, same_language
from dragoman.jobs.job_pb2 import TASK_ALIGN, TASK_UNSPECIFIED, Task
from dragoman.jobs.queue import MAX_BEAM_SIZE, PRIORITIES
from dragoman.v1 import translation_pb2 as api

DEFAULT_BEAM_SIZE = 4

Routes = Mapping[api.Engine, Route]


class Recipe(NamedTuple):
    """All that decides a sentence's translation, and so, with the sentence, its cache key."""

    tenant: str  # or `cached` would tell one tenant what another had asked
    route: Route
    beam_size: int
    n_best: int  # at least 1
    task: Task = TASK_UNSPECIFIED
    context: str = ""  # of its section, in base64, for a model that reads sections


class Order(NamedTuple):
    recipe: Recipe
    list_hypotheses: bool
    priority: api.Priority
    store: bool
    fallback: "Order | None" = None
    onward: "Order | None" = None  # from the pivot language

    def aligned(self) -> "Order":
        return self._replace(
            recipe=self.recipe._replace(task=TASK_ALIGN),
            fallback=self.fallback and self.fallback.aligned(),
            onward=self.onward and self.onward.aligned(),
        )


class Planner:
    def __init__(self, router: Router) -> None:
        self._router = router

    def order(
        self, tenant: str, source: str, target: str, options: api.Options, priority: api.Priority
    ) -> Order | None:
        """None if the two languages are the same."""
        check_options(options)
        if same_language(source, target):
            return None
        priority, n_best = options.priority or priority, options.n_best or 1
        *before, last = self._router.legs(source, target, options.model)
        order = _leg(tenant, last, options, priority, n_best)
        return (
            _leg(tenant, before[0], options, priority, 1)._replace(onward=order)
            if before
            else order
        )

    def can_translate(self, source: str, targets: Sequence[str], model: str) -> bool:
        """Into all of the targets but itself, of which there is at least one."""
        others = [target for target in targets if not same_language(source, target)]
        try:
            return bool([self._router.legs(source, target, model) for target in others])
        except RefusalError:
            return False

    def any_source(self, targets: Sequence[str], model: str) -> str:
        """Raises what a stated source would, if none will do."""
        languages = ["en", *self._router.languages()]
        if source := next((x for x in languages if self.can_translate(x, targets, model)), None):
            return source
        for target in targets:
            if not same_language("en", target):
                self._router.legs("en", target, model)
        return "en"


def check_options(options: api.Options) -> None:
    for name, value in ("beam_size", options.beam_size), ("n_best", options.n_best):
        if not 0 <= value <= MAX_BEAM_SIZE:
            raise invalid("BAD_OPTION", f"{name} is {value}; use 1 to {MAX_BEAM_SIZE}.")
    if options.n_best > options.beam_size > 0:
        message = f"n_best is {options.n_best} but beam_size only {options.beam_size}"
        raise invalid("BAD_OPTION", f"{message}; raise beam_size.")
    if options.priority and options.priority not in PRIORITIES:
        raise invalid("BAD_OPTION", f"priority is {options.priority}; use interactive or bulk.")
    if not 0 <= options.engine <= api.ENGINE_AUTO:
        raise invalid("BAD_OPTION", f"engine is {options.engine}; use neural, phrase or auto.")
    if not 0 <= options.format <= api.FORMAT_HTML:
        raise invalid("BAD_OPTION", f"format is {options.format}; use text or HTML.")


def _leg(
    tenant: str, routes: Routes, options: api.Options, priority: api.Priority, n_best: int
) -> Order:
    def by(route: Route, fallback: Order | None = None) -> Order:
        beam_size = options.beam_size or max(DEFAULT_BEAM_SIZE, n_best)
        recipe = Recipe(
            tenant, route, beam_size if route.engine == api.ENGINE_NEURAL else 0, n_best
        )
        return Order(recipe, options.n_best > 0, priority, not options.no_store, fallback)

    neural, phrase = routes.get(api.ENGINE_NEURAL), routes.get(api.ENGINE_PHRASE)
    if options.engine in (api.ENGINE_NEURAL, api.ENGINE_PHRASE):
        if options.engine not in routes:
            wanted, other = ("neural", "phrase") if phrase else ("phrase", "neural")
            message = f"No {wanted} model fits this request; use the engine {other} or auto."
            raise invalid("UNSUPPORTED_ENGINE", message)
        return by(routes[options.engine])
    if neural and phrase and (options.engine or priority == api.PRIORITY_INTERACTIVE):
        return by(neural, by(phrase))
    return by(neural or routes[api.ENGINE_PHRASE])
