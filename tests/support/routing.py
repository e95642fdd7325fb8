"""A gateway's routing alone, over announcements that a test makes up."""

from dragoman.gateway.routing.live_models import LiveModels
from dragoman.gateway.routing.router import Router
from dragoman.gateway.storage.record_store import MemoryStore
from dragoman.gateway.storage.routes import StoredRoutes
from dragoman.v1 import translation_pb2 as api
from support.engines import CAPABILITIES


def announced(name, sources="en", targets="de", engine="NEURAL", **fields):
    direction = api.Direction(
        source_language_codes=sources.split(), target_language_codes=targets.split()
    )
    usual = {"version": "1", "worker_count": 1, "capabilities": CAPABILITIES[engine]}
    return api.Model(name=name, engine=f"ENGINE_{engine}", directions=[direction], **usual | fields)


def routing(*announcements, **settings):
    models = LiveModels()
    router = Router(models, StoredRoutes(MemoryStore()), **settings)
    models.update(announcements)
    return models, router
