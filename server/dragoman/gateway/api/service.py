"""What each method of dragoman.v1.TranslationService does, whichever port it is called on."""

import asyncio
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from dragoman.gateway.api.records import Records
from dragoman.gateway.auth.rate_limits import cost_of
from dragoman.gateway.auth.tokens import Right
from dragoman.gateway.cache.sentences import SentenceCache
from dragoman.gateway.context import RequestContext
from dragoman.gateway.drift.canary import Canaries
from dragoman.gateway.drift.feedback import Feedback
from dragoman.gateway.routing.router import Router
from dragoman.gateway.storage.glossaries import Glossaries
from dragoman.gateway.storage.routes import StoredRoutes
from dragoman.gateway.translate.detection import LanguageDetector
from dragoman.gateway.translate.large_requests import LargeRequests, is_large
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.gateway.translate.queries import QueryTranslator
from dragoman.gateway.translate.sections import SectionTranslator
from dragoman.gateway.translate.texts import TextTranslator
from dragoman.gateway.translate.wire import Encoded
from dragoman.gateway.usage import Served
from dragoman.v1 import translation_pb2 as api

_READS = {
    *("Translate", "StreamTranslate", "TranslateQuery", "DetectLanguage"),
    *("TranslateSections", "ClassifySections"),
    *("ListModels", "ListRoutes", "GetGlossary", "ListGlossaries"),
}
_WRITES = {"PutGlossary", "DeleteGlossary", "SubmitFeedback", "ListCanaries", "AcceptBaseline"}


def required_right(method: str) -> Right:
    return "read" if method in _READS else "write" if method in _WRITES else "admin"


def request_cost(request: Message) -> int:
    """What a request counts for against a rate limit."""
    for field in "texts", "corrections", "target_language_codes":
        if texts := getattr(request, field, None):
            return cost_of(len(texts), request.ByteSize())
    count = sum(len(section.texts) for section in getattr(request, "sections", ()))
    return cost_of(count, request.ByteSize()) if count else 1


@dataclass(frozen=True)
class TranslationService:
    """Answers each RPC, by the method of the same name.

    Changes are shielded, so that a caller who leaves does not cut one short. The reply to a large
    request is `Encoded`, and not a message.
    """

    texts: TextTranslator
    queries: QueryTranslator
    sections: SectionTranslator
    large: LargeRequests
    detector: LanguageDetector
    limits: SizeLimits
    router: Router
    routes: StoredRoutes
    cache: SentenceCache
    glossaries: Glossaries
    feedback: Feedback
    canaries: Canaries
    records: Records

    async def answer(self, method: str, request: Message, call: RequestContext) -> Served[Any]:
        """Charges the caller's rate limit, and runs the method."""
        if call.caller.bucket:  # to measure a request, protobuf encodes it
            call.caller.spend(request_cost(request))
        reply = await getattr(self, method)(request, call)
        return reply if isinstance(reply, Served) else Served(reply)

    async def stream_text(
        self, item: api.StreamTranslateRequest, call: RequestContext
    ) -> api.Result | Encoded:
        request = api.TranslateRequest(texts=[item.text], options=item.options)
        request.source_language_code = item.source_language_code
        request.target_language_code = item.target_language_code
        if is_large(len(item.text), item.options):
            return (await self.large.translate(request, api.PRIORITY_BULK, call))[0]
        [result] = (await self.texts.translate(request, api.PRIORITY_BULK, call)).value
        return result

    async def Translate(self, request: api.TranslateRequest, call: RequestContext) -> Served[Any]:
        if is_large(request.ByteSize(), request.options):
            response = Encoded()
            for result in await self.large.translate(request, api.PRIORITY_INTERACTIVE, call):
                response.add_field(api.TranslateResponse.RESULTS_FIELD_NUMBER, result)
            return Served(response)
        served = await self.texts.translate(request, api.PRIORITY_INTERACTIVE, call)
        return Served(api.TranslateResponse(results=served.value), served.usage)

    async def TranslateSections(
        self, request: api.TranslateSectionsRequest, call: RequestContext
    ) -> Served[Any]:
        if is_large(request.ByteSize(), request.options):
            return Served(await self.large.translate_sections(request, call))
        return await self.sections.translate(request, call)

    async def ClassifySections(
        self, request: api.ClassifySectionsRequest, call: RequestContext
    ) -> Message | Encoded:
        if is_large(request.ByteSize(), request.options):
            return await self.large.classify(request, call)
        return await self.sections.classify(request, call)

    async def TranslateQuery(
        self, request: api.TranslateQueryRequest, call: RequestContext
    ) -> Served[Any]:
        return await self.queries.translate(request, call)

    async def DetectLanguage(
        self, request: api.DetectLanguageRequest, call: RequestContext
    ) -> Message:
        self.limits.check(request.texts)
        detections = await self.detector.detect(request.texts, request.format)
        return api.DetectLanguageResponse(detections=detections)

    async def ListModels(self, request: api.ListModelsRequest, call: RequestContext) -> Message:
        return api.ListModelsResponse(models=self.router.listing())

    async def PutRoute(self, request: api.PutRouteRequest, call: RequestContext) -> Message:
        self.router.require_served(request.route)
        await asyncio.shield(self.routes.put(request.route))
        return api.PutRouteResponse()

    async def ListRoutes(self, request: api.ListRoutesRequest, call: RequestContext) -> Message:
        return api.ListRoutesResponse(routes=self.routes.all())

    async def DeleteRoute(self, request: api.DeleteRouteRequest, call: RequestContext) -> Message:
        pair = request.source_language_code, request.target_language_code
        await asyncio.shield(self.routes.delete(*pair))
        return api.DeleteRouteResponse()

    async def PurgeCache(self, request: api.PurgeCacheRequest, call: RequestContext) -> Message:
        await asyncio.shield(self.cache.purge())
        return api.PurgeCacheResponse()

    async def PutGlossary(self, request: api.PutGlossaryRequest, call: RequestContext) -> Message:
        await asyncio.shield(self.glossaries.put(call.caller.tenant, request.glossary))
        return api.PutGlossaryResponse()

    async def GetGlossary(self, request: api.GetGlossaryRequest, call: RequestContext) -> Message:
        glossary = self.glossaries.get(call.caller.tenant, request.name)
        return api.GetGlossaryResponse(glossary=glossary)

    async def ListGlossaries(
        self, request: api.ListGlossariesRequest, call: RequestContext
    ) -> Message:
        return api.ListGlossariesResponse(glossaries=self.glossaries.summaries(call.caller.tenant))

    async def DeleteGlossary(
        self, request: api.DeleteGlossaryRequest, call: RequestContext
    ) -> Message:
        await asyncio.shield(self.glossaries.delete(call.caller.tenant, request.name))
        return api.DeleteGlossaryResponse()

    async def SubmitFeedback(
        self, request: api.SubmitFeedbackRequest, call: RequestContext
    ) -> Message:
        return api.SubmitFeedbackResponse(bleu=await self.feedback.take(request, call))

    async def ListCanaries(self, request: api.ListCanariesRequest, call: RequestContext) -> Message:
        return api.ListCanariesResponse(canaries=self.canaries.latest.values())

    async def AcceptBaseline(
        self, request: api.AcceptBaselineRequest, call: RequestContext
    ) -> Message:
        accepted = await asyncio.shield(self.canaries.accept(request))
        return api.AcceptBaselineResponse(canaries=accepted)

    async def ListRecords(self, request: api.ListRecordsRequest, call: RequestContext) -> Message:
        return api.ListRecordsResponse(names=await asyncio.shield(self.records.names()))

    async def GetRecord(self, request: api.GetRecordRequest, call: RequestContext) -> Message:
        return api.GetRecordResponse(record=self.records.get(request.name))

    async def PutRecord(self, request: api.PutRecordRequest, call: RequestContext) -> Message:
        await asyncio.shield(self.records.put(request.record, request.validate_only))
        return api.PutRecordResponse()
