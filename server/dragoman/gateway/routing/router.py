"""Finds the models that translate a language pair, directly or through a pivot language.

A route that an operator has set comes first. Otherwise the model that has served longest keeps the
pair while it has workers, so a new worker never takes traffic just by starting. Workers announce
that time, and so every gateway chooses alike.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from grpc import StatusCode

from dragoman.base.languages import closest_language, same_language
from dragoman.gateway.errors import RefusalError, invalid, no_workers, quoted, require_language_code
from dragoman.gateway.routing.live_models import LiveModels, ModelId, pair_count
from dragoman.gateway.routing.pair_index import Match, PairIndex
from dragoman.gateway.storage.routes import StoredRoutes
from dragoman.v1 import translation_pb2 as api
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


Leg = Sequence[Route]  # the best route by each kind of engine, the one that answers first


class Router:
    """Chooses among the announced models. The candidate gets only the requests that name it."""

    def __init__(self, models: LiveModels, stored: StoredRoutes, candidate: str = "") -> None:
        self._models = models
        self._stored = stored
        self._candidate = candidate
        self._index = lru_cache(256)(self._make_index)
        self._leg = lru_cache(4096)(self._find_leg)
        self._legs = lru_cache(4096)(self._find_legs)
        self.listing = lru_cache(1)(self._list_models)
        for cached in self._index, self._leg, self._legs, self.listing:
            models.on_change.append(cached.cache_clear)
            stored.on_change.append(cached.cache_clear)

    def routes(self, source: str, target: str, name: str) -> Leg:
        """The direct routes, of which there may be none. A `name` allows only that model."""
        return self._leg(source, target, name)

    def legs(self, source: str, target: str, name: str) -> Sequence[Leg]:
        """One leg, or two through a pivot language. A pair with neither is refused."""
        if legs := self._legs(source, target, name):
            return legs
        self._require_some(name)
        message = f"{name or 'This service'} does not translate {source} to {target}"
        raise invalid(
            UNSUPPORTED_PAIR, f"{message}; use {self._pairs(name) or 'ClassifySections'}."
        )

    def translates(self, source: str, target: str, name: str) -> bool:
        return bool(self._legs(source, target, name))

    def require_served(self, route: api.Route) -> None:
        """Refuses to set a route that no live model would follow."""
        source, target = route.source_language_code, route.target_language_code
        require_language_code(source, "source")
        require_language_code(target, "target")
        self._require_some(route.model)
        if self._match_for(route, source, target) is None:
            model = f"{route.model} {route.model_version}".strip()
            message = f"No worker serves {source} to {target} with {quoted(model)}"
            raise invalid(UNSUPPORTED_PAIR, f"{message}; use a model that ListModels gives for it.")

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
        return self._index(None).languages

    def reachable(self) -> dict[str, list[str]]:
        """For each language, those that it translates into, directly or through a pivot."""
        return {code: [] for code in self.languages()} | self._index("", live=True).reachable

    def _make_index(self, name: str | None, live: bool = False) -> PairIndex:
        """Of the models that a request with this name may get, or with None of all."""
        models = self._models.known.values() if name is None else self._named(name)
        return PairIndex(model for model in models if model.worker_count or not live)

    def _find_leg(self, source: str, target: str, name: str) -> Leg:
        def preference(match: Match) -> tuple[object, ...]:
            """Of models that started together, one for the very region asked for comes first."""
            is_inexact = (match.source != source) + (match.target != target)
            return self._seniority(match.model), is_inexact, self._preference(match.model)

        matches = sorted(self._index(name).matches(source, target), key=preference)
        matches.sort(key=lambda match: match.model.capabilities.fallback)
        if (chosen := self._set_match(source, target)) and name in ("", chosen.model.name):
            matches.insert(0, chosen)
        routes: dict[Engine, Route] = {}
        for model, own_source, own_target in matches:
            route = Route(model.name, model.version, model.engine, own_source, own_target)
            routes.setdefault(model.engine, route)
        return list(routes.values())

    def _find_legs(self, source: str, target: str, name: str) -> Sequence[Leg]:
        direct = self._leg(source, target, name)
        if not direct:
            pivots = self._index(name).pivots(source, target)
            return self._through(pivots[0], source, target, name) if pivots else []
        if (
            self._set_match(source, target)
            or same_language(source, "en")
            or same_language(target, "en")
        ):
            return [direct]
        # Two models that served the pair through English keep it from a new one of their kind.
        pivoted = self._through("en", source, target, name)
        if all(leg and self._is_senior(leg[0], direct[0]) for leg in pivoted):
            return pivoted
        return [direct]

    def _through(self, pivot: str, source: str, target: str, name: str) -> Sequence[Leg]:
        return [self._leg(source, pivot, name), self._leg(pivot, target, name)]

    def _is_senior(self, route: Route, other: Route) -> bool:
        first, second = (self._seniority(self._models.known[x.model_id]) for x in (route, other))
        return route.engine == other.engine and self.is_live(route) and first < second

    def _set_match(self, source: str, target: str) -> Match | None:
        """The model that an operator has chosen for the pair, if it has workers."""
        route = self._stored.find(source, target)
        return self._match_for(route, source, target) if route else None

    def _match_for(self, route: api.Route, source: str, target: str) -> Match | None:
        matches = self._index(route.model, live=True).matches(source, target)
        wanted = (each for each in matches if route.model_version in ("", each.model.version))
        return min(wanted, key=lambda each: self._preference(each.model), default=None)

    def _list_models(self) -> list[Model]:
        """The live models, each with the pairs that it answers. Pairs that route alike are one."""
        apart = ["en"]
        for route in self._stored.all():
            apart += route.source_language_code, route.target_language_code
        listed, index = [], self._index(None)
        for model in self._models.live():
            listed.append(copy := Model())
            copy.CopyFrom(model)
            for direction in model.directions:
                target_groups = index.alike(direction.target_language_codes, apart)
                for sources in index.alike(direction.source_language_codes, apart):
                    groups = [x for x in target_groups if self._answers(model, sources[0], x[-1])]
                    if groups:
                        targets = [code for group in groups for code in group]
                        copy.answered_directions.add(
                            source_language_codes=sources, target_language_codes=targets
                        )
        return listed

    def _answers(self, model: Model, source: str, target: str) -> bool:
        legs = self._legs(source, target, "")
        return len(legs) == 1 and legs[0][0].model_id == ModelId.of(model)

    def _pairs(self, name: str) -> str:
        """Some of the pairs that are served, for a message."""
        index = self._index(name, live=True)
        targets = (index if index.languages else self._index(name)).targets
        pairs = (f"{a} to {b}" for a in targets for b in sorted(targets[a]) if a != b)
        return _listed(pairs, sum(len(each) - (code in each) for code, each in targets.items()))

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
            names = sorted({model.name for model in live})
            served = _listed(names, len(names))
            message = f"The model {quoted(name)} is not served; use {served}."
            raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_MODEL", message)

    def _seniority(self, model: Model) -> tuple[float, float]:
        """Sorts those with workers first, or else the one seen last; then by length of service."""
        absence = -math.inf if model.worker_count else -self._models.last_seen(ModelId.of(model))
        return absence, model.serving_since_seconds

    def _preference(self, model: Model) -> tuple[object, ...]:
        """Of models that started together, a specialist comes before a generalist."""
        return self._seniority(model), pair_count(model), model.position, ModelId.of(model)


def _listed(names: Iterable[str], count: int) -> str:
    rest = count - _MOST_LISTED
    more = f" or one of {rest} more that ListModels gives" if rest > 0 else ""
    return ", ".join(islice(names, _MOST_LISTED)) + more
