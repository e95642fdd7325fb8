"""Translates a search query: n-best translations, and weighted alternatives for each term."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.plan import Order, Recipe
from dragoman.gateway.task_groups import all_of
from dragoman.gateway.translate.detection import is_automatic
from dragoman.gateway.translate.query_weights import Limits, cap_clauses, cut, weigh_hypotheses
from dragoman.gateway.translate.texts import Translator
from dragoman.jobs.job_pb2 import TASK_TERM
from dragoman.jobs.queue import MAX_BEAM_SIZE
from dragoman.sentence.edits import WORD, Edit, without_overlaps
from dragoman.sentence.links import spans_of
from dragoman.text.glossary import Terms, find_terms
from dragoman.text.protection import protected_spans
from dragoman.text.query import QuerySyntaxError, lucene_parts, plain_parts
from dragoman.v1 import translation_pb2 as api

MAX_QUERY_CHARACTERS, MAX_TARGETS = 2000, 16
_N_BEST = 3
_PART_NUMBER = re.compile(r"(?<![\w.,/-])(?=[\w.,/-]*\d)\w+(?:[.,/-]\w+)*")

Shares = dict[str, float]


async def translate_query(
    translator: Translator, request: api.TranslateQueryRequest, call: Call
) -> api.TranslateQueryResponse:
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
        [source] = await translator.detect_source([" ".join(texts)], targets, options)
    translations = await all_of(
        _into(translator, source.language_code, t, texts, options, limits, call) for t in targets
    )
    cap_clauses(translations, limits.max_clauses - sum(len(text.split()) for text in texts))
    return api.TranslateQueryResponse(
        query=request.query, source=source, parts=parts, translations=translations
    )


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


async def _into(
    translator: Translator,
    source: str,
    target: str,
    texts: Sequence[str],
    options: api.Options,
    limits: Limits,
    call: Call,
) -> api.QueryTranslation:
    tenant = call.caller.tenant
    order = translator.planner.order(tenant, source, target, options, api.PRIORITY_INTERACTIVE)
    glossaries = translator.glossaries.chosen(tenant, options, source, target)
    overrides = [_override(glossaries, text) if order else text for text in texts]
    wanted = [text for text, override in zip(texts, overrides, strict=True) if override is None]
    terms = {text: _terms(glossaries, text) for text in wanted}
    words = [text[a:b] for text, spans in terms.items() for a, b, fixed in spans if not fixed]
    table = await _word_table(translator, order, words, call) if order else None
    request = api.TranslateRequest(
        texts=wanted, source_language_code=source, target_language_code=target, options=options
    )
    request.options.align |= table is None
    results = iter(await translator.translate(request, api.PRIORITY_INTERACTIVE, call))
    whole = api.QueryTranslation(language_code=target)
    for text, override in zip(texts, overrides, strict=True):
        if override is not None:
            only = [api.Weighted(text=override, weight=1)]
            whole.segments.add(translation=api.Translation(text=override), hypotheses=only)
            continue
        if (result := next(results)).HasField("error"):
            raise RefusalError.from_message(result.error)
        whole.segments.append(_segment(text, terms[text], result.translation, table, limits))
        if not options.align:
            del whole.segments[-1].translation.links[:]
    return whole


def _override(glossaries: Sequence[Terms], text: str) -> str | None:
    return next((found for each in reversed(glossaries) if (found := each.whole_query(text))), None)


def _terms(glossaries: Sequence[Terms], text: str) -> list[Edit]:
    """The spans of the terms, each with its fixed translation if it has one."""
    codes = [Edit(*match.span(), match[0]) for match in _PART_NUMBER.finditer(text)]
    words = [Edit(*match.span(), "") for match in WORD.finditer(text) if match[0][0].isalnum()]
    spans = without_overlaps(
        [*find_terms(glossaries, text), *protected_spans(text), *codes, *words]
    )
    return [
        span
        for span in spans
        if text[span.start - 1 : span.start] not in ("'", "’") or span.end - span.start > 2
    ]


async def _word_table(
    translator: Translator, order: Order, words: Sequence[str], call: Call
) -> dict[str, Shares] | None:
    """None if no pack for this pair can answer now."""
    route = order.recipe.route
    pack = (
        None
        if order.onward
        else translator.router.routes(route.source, route.target, "").get(api.ENGINE_PHRASE)
    )
    if pack is None or not translator.router.is_live(pack):
        return None
    recipe = Recipe(call.caller.tenant, pack, 0, MAX_BEAM_SIZE, TASK_TERM)
    lookup = Order(recipe, False, order.priority, order.store)
    try:
        [found] = await translator.resolver.resolve(lookup, [words], call)
    except RefusalError:
        return None
    return {
        word: {each.text: math.exp(each.score) for each in outcome.output.hypotheses}
        for word, outcome in found.outcomes.items()
        if isinstance(outcome, Answer)
    }


def _segment(
    text: str,
    terms: Sequence[Edit],
    translation: api.Translation,
    table: Mapping[str, Shares] | None,
    limits: Limits,
) -> api.SegmentTranslation:
    weighed = weigh_hypotheses(translation)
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
