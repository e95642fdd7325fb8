"""Translates a search query: n-best translations, and weighted alternatives for each term."""

import asyncio
import math
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.resolver import Resolver
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.plan import Plan, Planner
from dragoman.gateway.routing.router import Router
from dragoman.gateway.storage.glossaries import Glossaries
from dragoman.gateway.task_groups import all_of
from dragoman.gateway.translate.detection import LanguageDetector, is_automatic
from dragoman.gateway.translate.query_weights import Limits, cap_clauses, cut, weigh_hypotheses
from dragoman.gateway.translate.texts import Texts, TextTranslator
from dragoman.gateway.usage import Served, Usage
from dragoman.jobs.job_pb2 import TASK_TERM
from dragoman.jobs.queue import MAX_BEAM_SIZE
from dragoman.sentence.edits import Edit, without_overlaps
from dragoman.sentence.links import spans_of
from dragoman.sentence.words import TOKEN
from dragoman.text.glossary import Terms, find_terms
from dragoman.text.protection import protected_spans
from dragoman.text.query import QuerySyntaxError, lucene_parts, plain_parts
from dragoman.v1 import translation_pb2 as api

MAX_QUERY_CHARACTERS, MAX_TARGETS = 2000, 16
_N_BEST = 3
# A query can do without the word table, so it waits this long at most, and this share of its time.
_WORD_TABLE_SECONDS, _WORD_TABLE_SHARE = 1.0, 0.25
_PART_NUMBER = re.compile(r"(?<![\w.,/-])(?=[\w.,/-]*\d)\w+(?:[.,/-]\w+)*")

Shares = dict[str, float]


class QueryTranslator:
    """Translates the words of a query into several languages, and leaves its syntax alone."""

    def __init__(
        self,
        texts: TextTranslator,
        detector: LanguageDetector,
        router: Router,
        planner: Planner,
        resolver: Resolver,
        glossaries: Glossaries,
    ) -> None:
        self._texts = texts
        self._detector = detector
        self._router = router
        self._planner = planner
        self._resolver = resolver
        self._glossaries = glossaries

    async def translate(
        self, request: api.TranslateQueryRequest, call: RequestContext
    ) -> Served[api.TranslateQueryResponse]:
        parts, limits = _parts(request), Limits.of(request.limits)
        texts = [part.segment.text for part in parts if part.HasField("segment")]
        targets = list(dict.fromkeys(request.target_language_codes))
        if not 0 < len(targets) <= MAX_TARGETS:
            raise invalid(
                "BAD_OPTION", f"There are {len(targets)} target languages; give 1 to {MAX_TARGETS}."
            )
        options = api.Options(n_best=min(_N_BEST, request.options.beam_size or _N_BEST))
        options.MergeFrom(request.options)
        options.format = api.FORMAT_UNSPECIFIED
        source = api.Detection(language_code=request.source_language_code, confidence=1)
        if is_automatic(source.language_code):
            [(source, _)] = await self._detector.sources([" ".join(texts)], targets, options)
        served = await all_of(
            self._into(source.language_code, Texts(texts, target, options), limits, call)
            for target in targets
        )
        translations = [each.value for each in served]
        cap_clauses(translations, limits.max_clauses - sum(len(text.split()) for text in texts))
        response = api.TranslateQueryResponse(
            query=request.query, source=source, parts=parts, translations=translations
        )
        return Served(response, Usage().plus(*(each.usage for each in served)))

    async def _into(
        self, source: str, segments: Texts, limits: Limits, call: RequestContext
    ) -> Served[api.QueryTranslation]:
        tenant, texts, options = call.caller.tenant, segments.texts, segments.options
        target = segments.target
        plan = self._planner.plan(tenant, source, target, options, api.PRIORITY_INTERACTIVE)
        glossaries = self._glossaries.chosen(tenant, options, source, target)
        overrides = [_override(glossaries, text) if plan else text for text in texts]
        wanted = [text for text, override in zip(texts, overrides, strict=True) if override is None]
        terms = {text: _terms(glossaries, text) for text in wanted}
        words = [text[a:b] for text, spans in terms.items() for a, b, fixed in spans if not fixed]
        table = await self._word_table(plan, words, options, call)
        request = api.TranslateRequest(
            texts=wanted, source_language_code=source, target_language_code=target, options=options
        )
        request.options.align |= table.value is None
        served = await self._texts.translate(request, api.PRIORITY_INTERACTIVE, call)
        results, whole = iter(served.value), api.QueryTranslation(language_code=target)
        for text, override in zip(texts, overrides, strict=True):
            if override is not None:
                only = [api.Weighted(text=override, weight=1)]
                whole.segments.add(translation=api.Translation(text=override), hypotheses=only)
                continue
            if (result := next(results)).HasField("error"):
                raise RefusalError.from_message(result.error)
            assert plan
            scoring = _scoring(plan, result.translation.engine)
            segment = _segment(text, terms[text], result.translation, scoring, table.value, limits)
            if not options.align:
                del segment.translation.links[:]
            whole.segments.append(segment)
        return Served(whole, served.usage.plus(table.usage))

    async def _word_table(
        self, plan: Plan | None, words: Sequence[str], options: api.Options, call: RequestContext
    ) -> Served[dict[str, Shares] | None]:
        """Each word's translations, or None if no model with a word table can answer now."""
        if plan is None or plan.second_leg:
            return Served(None)
        router, pair = self._router, plan.spec.route
        routes = router.routes(pair.source, pair.target, "")
        tables = [r for r in routes if router.capabilities(r).word_table and router.is_live(r)]
        if not tables:
            return Served(None)
        lookup = self._planner.for_task(
            call.caller.tenant, tables[0], TASK_TERM, options, plan.priority, MAX_BEAM_SIZE
        )
        seconds = min(_WORD_TABLE_SECONDS, _WORD_TABLE_SHARE * (call.deadline - time.monotonic()))
        try:
            async with asyncio.timeout(seconds):
                served = await self._resolver.resolve(lookup, [words], call)
        except (RefusalError, TimeoutError):
            return Served(None, Usage(misses=len(words)))
        [found] = served.value
        table = {
            word: {each.text: math.exp(each.score) for each in outcome.output.hypotheses}
            for word, outcome in found.outcomes.items()
            if isinstance(outcome, Answer)
        }
        return Served(table, served.usage)


def _scoring(plan: Plan, engine: api.Engine) -> api.Scoring:
    """What the scores mean, of the model in the plan that a result is credited to."""
    used = [each for leg in plan.legs for each in (leg, leg.fallback) if each]
    return next(each.capabilities.scoring for each in used if each.spec.route.engine == engine)


def _parts(request: api.TranslateQueryRequest) -> list[api.QueryPart]:
    if len(request.query) > MAX_QUERY_CHARACTERS:
        message = (
            f"The query has {len(request.query)} characters and the limit is {MAX_QUERY_CHARACTERS}"
        )
        raise invalid("QUERY_TOO_LONG", f"{message}; shorten it.")
    if request.syntax == api.SYNTAX_UNSPECIFIED:
        return plain_parts(request.query)
    if request.syntax != api.SYNTAX_LUCENE:
        raise invalid("BAD_OPTION", f"syntax is {request.syntax}; use plain or Lucene.")
    try:
        return lucene_parts(request.query, request.keyword_fields)
    except QuerySyntaxError as error:
        message = (
            f"The query is not valid Lucene syntax ({error}); correct it, or send it as plain."
        )
        raise invalid("BAD_QUERY_SYNTAX", message) from None


def _override(glossaries: Sequence[Terms], text: str) -> str | None:
    return next((found for each in reversed(glossaries) if (found := each.whole_query(text))), None)


def _terms(glossaries: Sequence[Terms], text: str) -> list[Edit]:
    """The spans of the terms, each with its fixed translation if it has one."""
    codes = [Edit(*match.span(), match[0]) for match in _PART_NUMBER.finditer(text)]
    words = [Edit(*match.span(), "") for match in TOKEN.finditer(text) if match[0][0].isalnum()]
    spans = without_overlaps(
        [*find_terms(glossaries, text), *protected_spans(text), *codes, *words]
    )
    return [
        span
        for span in spans
        if text[span.start - 1 : span.start] not in ("'", "’") or span.end - span.start > 2
    ]


def _segment(
    text: str,
    terms: Sequence[Edit],
    translation: api.Translation,
    scoring: api.Scoring,
    table: Mapping[str, Shares] | None,
    limits: Limits,
) -> api.SegmentTranslation:
    weighed = weigh_hypotheses(translation, scoring)
    segment = api.SegmentTranslation(translation=translation)
    del segment.translation.hypotheses[:]
    segment.hypotheses.extend(
        api.Weighted(text=each.text, weight=weight) for each, weight in weighed
    )
    for start, end, fixed in terms:
        word = text[start:end]
        if fixed:
            shares = {fixed: 1.0}
        else:
            shares = (
                _linked_words(weighed, start, end) if table is None else dict(table.get(word, {}))
            )
            if word[1:] != word[1:].lower() or (start and word.istitle() and not text.istitle()):
                shares[word] = max(shares.values(), default=1)  # written like a name or a brand
        segment.terms.add(
            text=word, alternatives=cut(shares, limits) or [api.Weighted(text=word, weight=1)]
        )
    return segment


def _linked_words(weighed: Sequence[tuple[api.Hypothesis, float]], start: int, end: int) -> Shares:
    shares: Shares = defaultdict(float)
    for hypothesis, weight in weighed:
        words = [
            hypothesis.text[c:d] for (a, b), (c, d) in spans_of(hypothesis) if a < end and b > start
        ]
        for word in words:
            shares[word] += weight / len(words)
    return shares
