"""The routes that operators have set: which model answers a language pair."""

from collections.abc import Callable

from grpc import StatusCode

from dragoman.base.languages import WrittenLanguage, written_language
from dragoman.gateway.errors import RefusalError, invalid, require_language_code
from dragoman.gateway.storage.record_store import RecordStore
from dragoman.gateway.storage.replica import Replica
from dragoman.v1.translation_pb2 import Route


class StoredRoutes:
    """One route for each pair of languages, whatever their regions."""

    def __init__(self, store: RecordStore) -> None:
        self.replica = Replica(store, "route", Route, lambda _: None)
        self.on_change: list[Callable[[], None]] = []
        self.replica.on_change = self._changed

    def all(self) -> list[Route]:
        return [self.replica.records[name].message for name in sorted(self.replica.records)]

    def find(self, source: str, target: str) -> Route | None:
        found = self.replica.records.get(_name(source, target))
        return found.message if found else None

    async def put(self, route: Route, validate_only: bool = False) -> None:
        name = _name(route.source_language_code, route.target_language_code)
        if not route.model:
            raise invalid("BAD_OPTION", "The route names no model; give one that ListModels does.")
        if not validate_only:
            await self.replica.put(name, route)

    async def delete(self, source: str, target: str) -> None:
        await self.replica.refresh()
        if _name(source, target) not in [*self.replica.records, *self.replica.unreadable]:
            message = f"No route is set from {source} to {target}; ListRoutes gives those that are."
            raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_ROUTE", message)
        await self.replica.delete(_name(source, target))

    def _changed(self) -> None:
        for notify in self.on_change:
            notify()


def _name(source: str, target: str) -> str:
    require_language_code(source, "source")
    require_language_code(target, "target")
    return "_".join(_spelled(written_language(code)) for code in (source, target))


def _spelled(language: WrittenLanguage) -> str:
    return f"{language.language}-{language.script}"
