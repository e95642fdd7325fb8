"""Finds the models that translate a language pair, directly or through a pivot language."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from grpc import StatusCode

from dragoman.base.languages import closest_language, is_language_code
from dragoman.gateway.errors import RefusalError, invalid, no_workers, quoted
from dragoman.gateway.routing.live_models import LiveModels, ModelId, pairs_of
from dragoman.v1.translation_pb2 import Capabilities, Engine, Model

_MOST_LISTED = 40
UNSUPPORTED_PAIR = "UNSUPPORTED_LANGUAGE_PAIR"


class Route(NamedTuple):
    """One version of one model, for one language pair."""

    model: str
    version: str
    engine: Engine
    source: str  # as the model names them
    target: str

    @property
    def model_id(self) -> ModelId:
        return ModelId(self.model, self.version)


class Router:
    """Chooses among the announced models. The candidate gets only the requests that name it."""

    def __init__(self, models: LiveModels, candidate: str = "") -> None:
        self._models = models
        self._candidate = candidate
        self.routes = lru_cache(4096)(self._find_routes)
        self.legs = lru_cache(4096)(self._find_legs)
        models.on_change += self.routes.cache_clear, self.legs.cache_clear

    def is_live(self, route: Route) -> bool:
        return self._models.is_live(route.model_id)

    def capabilities(self, route: Route) -> Capabilities:
        return self._models.known[route.model_id].capabilities

    def reads_sections(self, route: Route) -> bool:
        model = self._models.known.get(route.model_id)
        return model is not None and bool(model.topics)

    def section_reader(self, language: str, name: str) -> Route:
        """The route to a model that reads sections in the language. A classifier comes first."""
        require_language_code(language, "source")
        for model in sorted(self._named(name), key=self._preference):
            sources = [code for each in model.directions for code in each.source_language_codes]
            if model.topics and (source := closest_language(language, sources)):
                return Route(model.name, model.version, model.engine, source, "")
        self._require_some(name)
        message = f"{name or 'This service'} reads no sections in {language}"
        raise invalid("NO_SECTION_MODEL", f"{message}; use a model that ListModels gives topics.")

    def languages(self) -> tuple[str, ...]:
        directions = [each for model in self._models.known.values() for each in model.directions]
        sides = [(*each.source_language_codes, *each.target_language_codes) for each in directions]
        return tuple(sorted({code for codes in sides for code in codes}))

    def reachable(self) -> dict[str, list[str]]:
        """For each language, those that it translates into, directly or through a pivot."""
        direct: dict[str, set[str]] = {language: set() for language in self.languages()}
        served = [model for model in self._models.live() if model.name != self._candidate]
        for source, target in (pair for model in served for pair in pairs_of(model)):
            direct[source].add(target)
        return {
            s: sorted(near.union(*(direct[p] for p in near)) - {s}) for s, near in direct.items()
        }

    def _find_legs(self, source: str, target: str, name: str) -> list[Sequence[Route]]:
        """The routes for one leg, or for two through a pivot language. English is tried first."""
        try:
            return [self.routes(source, target, name)]
        except RefusalError as refusal:
            if refusal.reason == UNSUPPORTED_PAIR:
                for pivot in "en", *self.languages():
                    with contextlib.suppress(RefusalError):
                        return [self.routes(source, pivot, name), self.routes(pivot, target, name)]
            raise

    def _find_routes(self, source: str, target: str, name: str) -> Sequence[Route]:
        """The best route by each kind of engine that serves the pair. Fallback models come last."""
        models, routes = self._named(name), dict[Engine, Route]()
        for model in sorted(models, key=self._preference):
            for direction in model.directions:
                found_source = closest_language(source, direction.source_language_codes)
                found_target = closest_language(target, direction.target_language_codes)
                if found_source and found_target:
                    route = Route(
                        model.name, model.version, model.engine, found_source, found_target
                    )
                    routes.setdefault(model.engine, route)
        if routes:
            return sorted(routes.values(), key=lambda route: self.capabilities(route).fallback)
        self._require_some(name)
        models = [model for model in models if model.worker_count] or models
        pairs = _listed(f"{a} to {b}" for model in models for a, b in pairs_of(model))
        message = f"{name or 'This service'} does not translate {source} to {target}"
        raise invalid(UNSUPPORTED_PAIR, f"{message}; use {pairs or 'ClassifySections'}.")

    def _named(self, name: str) -> list[Model]:
        models = self._models.known.values()
        if name:
            return [model for model in models if model.name == name]
        return [model for model in models if model.name != self._candidate]

    def _require_some(self, name: str) -> None:
        live = [model for model in self._models.live() if name or model.name != self._candidate]
        if not live:
            raise no_workers("any model")
        if not self._named(name):
            served = _listed(model.name for model in live)
            message = f"The model {quoted(name)} is not served; use {served}."
            raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_MODEL", message)

    def _preference(self, model: Model) -> tuple[float, int, str, int, str]:
        """Live, or else seen last; then a specialist before a generalist; then better staffed."""
        absence = -math.inf if model.worker_count else -self._models.last_seen(ModelId.of(model))
        return absence, len(pairs_of(model)), model.name, -model.worker_count, model.version


def require_language_code(code: str, side: str) -> None:
    if not is_language_code(code):
        message = f"The {side} language {quoted(code)} is not a BCP-47 code, as 'en' is."
        raise invalid("BAD_LANGUAGE_CODE", message)


def _listed(names: Iterable[str]) -> str:
    distinct = sorted(set(names))
    rest = len(distinct) - _MOST_LISTED
    more = f" or one of {rest} more that ListModels gives" if rest > 0 else ""
    return ", ".join(distinct[:_MOST_LISTED]) + more
