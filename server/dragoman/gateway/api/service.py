"""What each method of dragoman.v1.TranslationService does, whichever port it is called on."""

import asyncio
from typing import Any

from google.protobuf.message import Message

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.api.records import Records
from dragoman.gateway.auth.rate_limits import cost_of
from dragoman.gateway.auth.tokens import Right
from dragoman.gateway.cache.sentences import Cache
from dragoman.gateway.drift.canary import Canaries
from dragoman.gateway.drift.feedback import Feedback
from dragoman.gateway.translate.detection import rank_languages
from dragoman.gateway.translate.queries import translate_query
from dragoman.gateway.translate.sections import classify_sections, translate_sections
from dragoman.gateway.translate.texts import Translator
from dragoman.v1 import translation_pb2 as api

_READS = {
    *("Translate", "StreamTranslate", "TranslateQuery", "DetectLanguage"),
    *("TranslateSections", "ClassifySections"),
    *("ListModels", "GetGlossary", "ListGlossaries"),
}
_WRITES = {"PutGlossary", "DeleteGlossary", "SubmitFeedback", "ListCanaries", "AcceptBaseline"}


def required_right(method: str) -> Right:
    return "read" if method in _READS else "write" if method in _WRITES else "admin"


def _cost(request: Message) -> int:
    texts = getattr(request, "texts", None) or getattr(request, "corrections", None)
    texts = texts or getattr(request, "target_language_codes", None)
    texts = texts or [text for each in getattr(request, "sections", ()) for text in each.texts]
    return cost_of(len(texts), request.ByteSize()) if texts else 1


class TranslationService:
    """The methods in capitals answer the RPCs of the same names.

    Changes are shielded, so that a caller who leaves does not cut one short.
    """

    def __init__(
        self, translator: Translator, cache: Cache, feedback: Feedback, canaries: Canaries
    ) -> None:
        self._translator = translator
        self._glossaries = translator.glossaries
        self._cache = cache
        self._feedback = feedback
        self._canaries = canaries
        self._records = Records(translator.glossaries, canaries)

    async def answer(self, method: str, request: Message, call: Call) -> Any:
        call.cost = _cost(request)
        call.caller.spend(call.cost)
        return await getattr(self, method)(request, call)

    async def stream_text(self, item: api.StreamTranslateRequest, call: Call) -> api.Result:
        request = api.TranslateRequest(texts=[item.text], options=item.options)
        request.source_language_code = item.source_language_code
        request.target_language_code = item.target_language_code
        return (await self._translator.translate(request, api.PRIORITY_BULK, call))[0]

    async def Translate(self, request: api.TranslateRequest, call: Call) -> Message:
        results = await self._translator.translate(request, api.PRIORITY_INTERACTIVE, call)
        return api.TranslateResponse(results=results)

    async def TranslateSections(self, request: api.TranslateSectionsRequest, call: Call) -> Message:
        return await translate_sections(self._translator, request, call)

    async def ClassifySections(self, request: api.ClassifySectionsRequest, call: Call) -> Message:
        return await classify_sections(self._translator, request, call)

    async def TranslateQuery(self, request: api.TranslateQueryRequest, call: Call) -> Message:
        return await translate_query(self._translator, request, call)

    async def DetectLanguage(self, request: api.DetectLanguageRequest, call: Call) -> Message:
        self._translator.check_size(request.texts)
        is_html = request.format == api.FORMAT_HTML
        ranked = await rank_languages(self._translator.router, request.texts, is_html)
        return api.DetectLanguageResponse(
            detections=[each[0] if each else api.Detection() for each in ranked]
        )

    async def ListModels(self, request: api.ListModelsRequest, call: Call) -> Message:
        return api.ListModelsResponse(models=self._translator.router.live_models())

    async def PurgeCache(self, request: api.PurgeCacheRequest, call: Call) -> Message:
        await asyncio.shield(self._cache.purge())
        return api.PurgeCacheResponse()

    async def PutGlossary(self, request: api.PutGlossaryRequest, call: Call) -> Message:
        await asyncio.shield(self._glossaries.put(call.caller.tenant, request.glossary))
        return api.PutGlossaryResponse()

    async def GetGlossary(self, request: api.GetGlossaryRequest, call: Call) -> Message:
        glossary = self._glossaries.get(call.caller.tenant, request.name)
        return api.GetGlossaryResponse(glossary=glossary)

    async def ListGlossaries(self, request: api.ListGlossariesRequest, call: Call) -> Message:
        return api.ListGlossariesResponse(glossaries=self._glossaries.summaries(call.caller.tenant))

    async def DeleteGlossary(self, request: api.DeleteGlossaryRequest, call: Call) -> Message:
        await asyncio.shield(self._glossaries.delete(call.caller.tenant, request.name))
        return api.DeleteGlossaryResponse()

    async def SubmitFeedback(self, request: api.SubmitFeedbackRequest, call: Call) -> Message:
        return api.SubmitFeedbackResponse(bleu=await self._feedback.take(request, call))

    async def ListCanaries(self, request: api.ListCanariesRequest, call: Call) -> Message:
        return api.ListCanariesResponse(canaries=self._canaries.latest.values())

    async def AcceptBaseline(self, request: api.AcceptBaselineRequest, call: Call) -> Message:
        accepted = await asyncio.shield(self._canaries.accept(request))
        return api.AcceptBaselineResponse(canaries=accepted)

    async def ListRecords(self, request: api.ListRecordsRequest, call: Call) -> Message:
        return api.ListRecordsResponse(names=await asyncio.shield(self._records.names()))

    async def GetRecord(self, request: api.GetRecordRequest, call: Call) -> Message:
        return api.GetRecordResponse(record=self._records.get(request.name))

    async def PutRecord(self, request: api.PutRecordRequest, call: Call) -> Message:
        await asyncio.shield(self._records.put(request.record, request.validate_only))
        return api.PutRecordResponse()
