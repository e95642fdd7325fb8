"""Turns a request's languages and options into a plan for translating its sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from dragoman.base.languages import same_language
from dragoman.gateway.errors import RefusalError, invalid, require_language_code
from dragoman.gateway.routing.engines import ANY_ENGINE, ENGINES, engine_name
from dragoman.gateway.routing.router import Route, Router
from dragoman.jobs.job_pb2 import TASK_ALIGN, TASK_UNSPECIFIED, Task
from dragoman.jobs.queue import MAX_BEAM_SIZE, PRIORITIES
from dragoman.v1 import translation_pb2 as api

_FORMATS = frozenset(api.Format.values())


class JobSpec(NamedTuple):
    """Everything but the sentence itself that decides how a sentence is translated."""

    tenant: str  # or `cached` would tell one tenant what another had asked
    route: Route
    beam_size: int
    n_best: int  # at least 1
    task: Task = TASK_UNSPECIFIED
    context: str = ""  # of its section, in base64, for a model that reads sections


class Plan(NamedTuple):
    """How a request's sentences are translated: by which model, how urgently, and what else."""

    spec: JobSpec
    capabilities: api.Capabilities  # of that model
    priority: api.Priority
    store: bool  # whether the cache may be read and written
    fallback: "Plan | None" = None  # for when the model cannot answer in time
    second_leg: "Plan | None" = None  # from the pivot language on

    @property
    def legs(self) -> "list[Plan]":
        return [self, self.second_leg] if self.second_leg else [self]

    def aligned(self) -> "Plan":
        """The same plan, with word alignments. A fallback that cannot align is left out."""
        if not self.capabilities.alignment:
            raise _cannot(self.spec.route, "align words")
        can_fall_back = self.fallback and self.fallback.capabilities.alignment
        return self._replace(
            spec=self.spec._replace(task=TASK_ALIGN),
            fallback=self.fallback.aligned() if self.fallback and can_fall_back else None,
            second_leg=self.second_leg.aligned() if self.second_leg else None,
        )


class Planner:
    """Checks a request's options, and fills in what it leaves open from the models' defaults."""

    def __init__(self, router: Router) -> None:
        self._router = router

    def plan(
        self, tenant: str, source: str, target: str, options: api.Options, priority: api.Priority
    ) -> Plan | None:
        """Gives None if the two languages are the same. `priority` is the method's default."""
        check_options(options)
        if _is_same(source, target):
            return None
        priority = options.priority or priority
        *to_pivot, last = self._router.legs(source, target, options.model)
        plan = self._leg(tenant, last, options, priority, options.n_best or 1)
        if to_pivot:
            return self._leg(tenant, to_pivot[0], options, priority, 1)._replace(second_leg=plan)
        return plan

    def on_route(
        self, tenant: str, route: Route, options: api.Options, priority: api.Priority, n_best: int
    ) -> Plan:
        """A plan for just this route, with no fallback."""
        capabilities, beam_size = self._router.capabilities(route), 0
        if n_best > 1 and not capabilities.n_best:
            raise _cannot(route, "give more than one hypothesis")
        if capabilities.default_beam_size:
            beam_size = options.beam_size or max(capabilities.default_beam_size, n_best)
        spec = JobSpec(tenant, route, beam_size, n_best)
        return Plan(spec, capabilities, priority, store=not options.no_store)

    def for_task(
        self,
        tenant: str,
        route: Route,
        task: Task,
        options: api.Options,
        priority: api.Priority,
        n_best: int = 1,
    ) -> Plan:
        """A plan for work that is not translation, such as looking words up."""
        spec = JobSpec(tenant, route, beam_size=0, n_best=n_best, task=task)
        capabilities = self._router.capabilities(route)
        return Plan(spec, capabilities, options.priority or priority, store=not options.no_store)

    def can_translate(self, source: str, targets: Sequence[str], model: str) -> bool:
        """Whether the source goes into each of the targets but itself, of which there is one."""
        others = [target for target in targets if not _is_same(source, target)]
        return bool(others) and all(self._router.translates(source, x, model) for x in others)

    def any_source(self, targets: Sequence[str], model: str) -> str:
        """A language that goes into the targets. If none does, this raises what English would."""
        for language in "en", *self._router.languages():
            if self.can_translate(language, targets, model):
                return language
        for target in targets:
            if not _is_same("en", target):
                self._router.legs("en", target, model)
        return "en"

    def _leg(
        self,
        tenant: str,
        routes: Sequence[Route],
        options: api.Options,
        priority: api.Priority,
        n_best: int,
    ) -> Plan:
        if options.engine not in ANY_ENGINE:
            routes = [_by_engine(routes, options.engine)]
        best, *others = routes
        plan = self.on_route(tenant, best, options, priority, n_best)
        if options.engine == api.ENGINE_AUTO or priority == api.PRIORITY_INTERACTIVE:
            for route in others:
                can = self._router.capabilities(route)
                if can.fallback and (can.n_best or n_best == 1):
                    fallback = self.on_route(tenant, route, options, priority, n_best)
                    return plan._replace(fallback=fallback)
        return plan


def check_options(options: api.Options) -> None:
    for name, value in ("beam_size", options.beam_size), ("n_best", options.n_best):
        if not 0 <= value <= MAX_BEAM_SIZE:
            raise invalid("BAD_OPTION", f"{name} is {value}; use 1 to {MAX_BEAM_SIZE}.")
    if options.n_best > options.beam_size > 0:
        message = f"n_best is {options.n_best} but beam_size only {options.beam_size}"
        raise invalid("BAD_OPTION", f"{message}; raise beam_size.")
    if options.priority and options.priority not in PRIORITIES:
        raise invalid("BAD_OPTION", f"priority is {options.priority}; use interactive or bulk.")
    if options.engine not in ANY_ENGINE and options.engine not in ENGINES:
        names = ", ".join(map(engine_name, ENGINES))
        raise invalid("BAD_OPTION", f"engine is {options.engine}; use {names} or auto.")
    if options.format not in _FORMATS:
        raise invalid("BAD_OPTION", f"format is {options.format}; use text, HTML or Markdown.")


def _is_same(source: str, target: str) -> bool:
    require_language_code(source, "source")
    require_language_code(target, "target")
    return same_language(source, target)


def _by_engine(routes: Sequence[Route], engine: api.Engine) -> Route:
    for route in routes:
        if route.engine == engine:
            return route
    others = ", ".join(engine_name(route.engine) for route in routes)
    message = f"No {engine_name(engine)} model fits this request; use the engine {others} or auto."
    raise invalid("UNSUPPORTED_ENGINE", message)


def _cannot(route: Route, what: str) -> RefusalError:
    return invalid("UNSUPPORTED_ENGINE", f"{route.model} cannot {what}; use another model.")
