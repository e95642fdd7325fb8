"""All that is stored, by name, for backups."""

from grpc import StatusCode

from dragoman.gateway.drift.canary import Canaries
from dragoman.gateway.errors import RefusalError, invalid, quoted, unreadable_record
from dragoman.gateway.storage.glossaries import Glossaries, owner_of
from dragoman.gateway.storage.routes import StoredRoutes
from dragoman.v1.translation_pb2 import Record


class Records:
    """Lists, reads and restores every stored record, whatever its kind or tenant."""

    def __init__(self, glossaries: Glossaries, canaries: Canaries, routes: StoredRoutes) -> None:
        self._routes = routes
        self._glossaries = glossaries
        self._canaries = canaries

    async def names(self) -> list[str]:
        """Fails unless all can be read now, so that no backup is silently incomplete."""
        for replica in self._glossaries.replica, self._canaries.baselines, self._routes.replica:
            await replica.refresh()
            if replica.unreadable:
                raise unreadable_record(min(replica.unreadable))
        return [
            *(f"glossaries/{place}" for place in sorted(self._glossaries.replica.records)),
            *(f"baselines/{place}" for place in sorted(self._canaries.baselines.records)),
            *(f"routes/{place}" for place in sorted(self._routes.replica.records)),
        ]

    def get(self, name: str) -> Record:
        kind, _, place = name.partition("/")
        if kind == "glossaries" and (glossary := self._glossaries.replica.current(place)):
            return Record(tenant=owner_of(place), glossary=glossary.message)
        if kind == "baselines" and (baseline := self._canaries.baselines.current(place)):
            return Record(baseline=baseline.message)
        if kind == "routes" and (route := self._routes.replica.current(place)):
            return Record(route=route.message)
        message = f"There is no record {quoted(name)}; list them again."
        raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_RECORD", message)

    async def put(self, record: Record, validate_only: bool) -> None:
        if record.HasField("glossary"):
            await self._glossaries.put(record.tenant, record.glossary, validate_only)
        elif record.HasField("baseline"):
            await self._canaries.restore(record.baseline, validate_only)
        elif record.HasField("route"):
            await self._routes.put(record.route, validate_only)
        else:
            raise invalid("BAD_MESSAGE", "The record is empty; give a glossary, baseline or route.")
