"""Which models are served, and which one a request goes to."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import langcodes
from grpc import StatusCode

from dragoman.gateway.errors import RefusalError, invalid, no_workers, quoted
from dragoman.v1.translation_pb2 import Engine, Model

# A model whose workers have gone is an outage for this long, and only then unknown. Meanwhile its
# cached translations are still served.
_REMEMBERED_SECONDS = 3600.0
_LONGEST_CODE = 35
_SAME_LANGUAGE = 6  # CLDR's distance: above any between regions, below any between scripts
_MOST_LISTED = 40
_UNSUPPORTED = "UNSUPPORTED_LANGUAGE_PAIR"


class Route(NamedTuple):
    model: str
    version: str
    engine: Engine
    source: str  # as the model names them
    target: str


class Router:
    def __init__(self, on_change: Callable[[], None], candidate: str = "") -> None:
        """The candidate model gets only the requests that name it."""
        self._candidate = candidate
        self.models: dict[tuple[str, str], Model] = {}  # by name and version
        self.routes = lru_cache(4096)(self._find_routes)
        self.legs = lru_cache(4096)(self._find_legs)
        self._on_change = on_change
        self._seen: dict[tuple[str, str], float] = {}

    def update(self, workers: Sequence[Model]) -> None:
        now = time.monotonic()
        before = {key: model.worker_count for key, model in self.models.items()}
        for model in self.models.values():
            model.worker_count = 0
        for worker in workers:
            key = worker.name, worker.version
            if key not in self.models:
                self.models[key] = Model()
                self.models[key].CopyFrom(worker)
            else:
                self.models[key].worker_count += worker.worker_count
            self._seen[key] = now
        for key in [key for key, seen in self._seen.items() if now - seen > _REMEMBERED_SECONDS]:
            del self.models[key], self._seen[key]
        if before != {key: model.worker_count for key, model in self.models.items()}:
            self.routes.cache_clear()
            self.legs.cache_clear()
            self._on_change()

    def live_models(self) -> list[Model]:
        return [model for _, model in sorted(self.models.items()) if model.worker_count]

    def seconds_unseen(self, model: str, version: str) -> float:
        """Since any worker, even a draining one, last announced it."""
        return time.monotonic() - self._seen.get((model, version), -math.inf)

    def is_live(self, route: Route) -> bool:
        model = self.models.get((route.model, route.version))
        return model is not None and model.worker_count > 0

    def reads_sections(self, route: Route) -> bool:
        model = self.models.get((route.model, route.version))
        return model is not None and bool(model.topics)

    def reader(self, language: str, name: str) -> Route:
        """To a model that reads sections in the language. A classifier comes first."""
        same_language(language, language)
        for model in sorted(self._named(name), key=self._preference):
            sources = [code for each in model.directions for code in each.source_language_codes]
            if model.topics and (source := _closest(language, sources)):
                return Route(model.name, model.version, model.engine, source, "")
        self._require_some(name)
        message = f"{name or 'This service'} reads no sections in {language}"
        raise invalid("NO_SECTION_MODEL", f"{message}; use a model that ListModels gives topics.")

    def languages(self) -> tuple[str, ...]:
        directions = [each for model in self.models.values() for each in model.directions]
        sides = [(*each.source_language_codes, *each.target_language_codes) for each in directions]
        return tuple(sorted({code for codes in sides for code in codes}))

    def reachable(self) -> dict[str, list[str]]:
        """For each language, those that it translates into, directly or through a pivot."""
        direct: dict[str, set[str]] = {language: set() for language in self.languages()}
        served = [model for model in self.live_models() if model.name != self._candidate]
        for source, target in (pair for model in served for pair in pairs_of(model)):
            direct[source].add(target)
        return {
            s: sorted(near.union(*(direct[p] for p in near)) - {s}) for s, near in direct.items()
        }

    def _find_legs(self, source: str, target: str, name: str) -> list[dict[Engine, Route]]:
        """One leg, or two through a pivot language, for which English is tried first."""
        try:
            return [self.routes(source, target, name)]
        except RefusalError as refusal:
            pivots = ("en", *self.languages()) if refusal.reason == _UNSUPPORTED else ()
            for pivot in pivots:
                with contextlib.suppress(RefusalError):
                    return [self.routes(source, pivot, name), self.routes(pivot, target, name)]
            raise

    def _find_routes(self, source: str, target: str, name: str) -> dict[Engine, Route]:
        """The best route by each engine that serves the pair: at least one."""
        models, routes = self._named(name), dict[Engine, Route]()
        for model in sorted(models, key=self._preference):
            for direction in model.directions:
                found_source = _closest(source, direction.source_language_codes)
                found_target = _closest(target, direction.target_language_codes)
                if found_source and found_target:
                    route = Route(
                        model.name, model.version, model.engine, found_source, found_target
                    )
                    routes.setdefault(model.engine, route)
        if routes:
            return routes
        self._require_some(name)
        models = [model for model in models if model.worker_count] or models
        pairs = _listed(f"{each[0]} to {each[1]}" for model in models for each in pairs_of(model))
        message = f"{name or 'This service'} does not translate {source} to {target}"
        raise invalid(_UNSUPPORTED, f"{message}; use {pairs or 'ClassifySections'}.")

    def _named(self, name: str) -> list[Model]:
        return [
            model
            for model in self.models.values()
            if (model.name == name if name else model.name != self._candidate)
        ]

    def _require_some(self, name: str) -> None:
        live = [model for model in self.live_models() if name or model.name != self._candidate]
        if not live:
            raise no_workers("any model")
        if not self._named(name):
            served = _listed(model.name for model in live)
            message = f"The model {quoted(name)} is not served; use {served}."
            raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_MODEL", message)

    def _preference(self, model: Model) -> tuple[float, int, str, int, str]:
        """Live, or else seen last; then a specialist before a generalist; then better staffed."""
        absence = -math.inf if model.worker_count else -self._seen[model.name, model.version]
        return absence, len(pairs_of(model)), model.name, -model.worker_count, model.version


@lru_cache(4096)
def same_language(source: str, target: str) -> bool:
    """Also refuses a code that is not one."""
    for field, code in ("source", source), ("target", target):
        if len(code) > _LONGEST_CODE or not langcodes.tag_is_valid(code):
            message = f"The {field} language {quoted(code)} is not a BCP-47 code, as 'en' is."
            raise invalid("BAD_LANGUAGE_CODE", message)
    return _closest(source, [target]) is not None


def _closest(code: str, served: Sequence[str]) -> str | None:
    if code in served:
        return code
    return langcodes.closest_supported_match(code, list(served), _SAME_LANGUAGE)


def pairs_of(model: Model) -> list[tuple[str, str]]:
    return [
        (source, target)
        for direction in model.directions
        for source in direction.source_language_codes
        for target in direction.target_language_codes
    ]


def _listed(names: Iterable[str]) -> str:
    distinct = sorted(set(names))
    rest = len(distinct) - _MOST_LISTED
    more = f" or one of {rest} more that ListModels gives" if rest > 0 else ""
    return ", ".join(distinct[:_MOST_LISTED]) + more
