"""Documents given as sections.

A model that reads sections first reads each one whole, which gives its topic and a context vector.
Each sentence then goes with that vector, which is so part of its cache key.
"""

import asyncio
import base64
import math
from collections.abc import Sequence
from itertools import chain, islice, repeat
from typing import TypeVar

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.plan import Order, Recipe, check_options
from dragoman.gateway.routing.router import Route
from dragoman.gateway.task_groups import all_of
from dragoman.gateway.translate.detection import is_automatic
from dragoman.gateway.translate.documents import Document
from dragoman.gateway.translate.texts import Translator
from dragoman.jobs.job_pb2 import TASK_SECTION, Output
from dragoman.v1 import translation_pb2 as api

Item = TypeVar("Item")

MAX_SECTION_CHARACTERS = 100_000  # a worker reads a section in one step, while others wait


async def translate_sections(
    translator: Translator, request: api.TranslateSectionsRequest, call: Call
) -> api.TranslateSectionsResponse:
    sections, options = request.sections, request.options
    source, target = request.source_language_code, request.target_language_code
    texts, readings, detection = _texts(translator, sections), [Output()] * len(sections), None
    if is_automatic(source):
        [detection] = await translator.detect_source([" ".join(texts)], [target], options)
        source = detection.language_code
    order = translator.planner.order(call.caller.tenant, source, target, options, api.PRIORITY_BULK)
    if is_read := order is not None and translator.router.reads_sections(order.recipe.route):
        _require_readable(sections)
    resolve = translator.resolver.resolve

    async def in_context(
        order: Order, sentences: Sequence[Sequence[str]], _: Call
    ) -> list[Resolved]:
        grouped = _by_section(sentences, sections)
        reading = _reading(call, order.recipe.route, options)
        readings[:] = await _read(translator, reading, grouped, call)
        works = map(resolve, (_within(order, each) for each in readings), grouped, repeat(call))
        return list(chain.from_iterable(await all_of(works)))

    results = await translator.carry_out(
        order, target, texts, options, call, in_context if is_read else resolve
    )
    for result in results:
        if detection and result.HasField("translation"):
            result.translation.detection.CopyFrom(detection)
    answers = zip(_by_section(results, sections), readings, strict=True)
    return api.TranslateSectionsResponse(
        sections=[api.SectionResult(results=some, topic=_topic(read)) for some, read in answers],
    )


async def classify_sections(
    translator: Translator, request: api.ClassifySectionsRequest, call: Call
) -> api.ClassifySectionsResponse:
    texts, options = _texts(translator, request.sections), request.options
    check_options(options)
    _require_readable(request.sections)
    route = translator.router.reader(request.language_code, options.model)
    is_html = options.format == api.FORMAT_HTML
    sentences = await asyncio.to_thread(
        lambda: [Document(text, route.source, is_html, ()).sentences for text in texts]
    )
    grouped = _by_section(sentences, request.sections)
    readings = await _read(translator, _reading(call, route, options), grouped, call)
    return api.ClassifySectionsResponse(
        topics=[_topic(reading) or api.Topic() for reading in readings],
        model=route.model,
        model_version=route.version,
    )


def _texts(translator: Translator, sections: Sequence[api.Section]) -> list[str]:
    """A section cannot do without one of its texts, so one that is too large fails the call."""
    texts = [text for section in sections for text in section.texts or [""]]
    for result in translator.check_size(texts).values():
        raise invalid(result.error.reason, result.error.message)
    return [text for section in sections for text in section.texts]


def _require_readable(sections: Sequence[api.Section]) -> None:
    for number, section in enumerate(sections, 1):
        if (size := sum(map(len, section.texts))) > MAX_SECTION_CHARACTERS:
            raise invalid(
                "SECTION_TOO_LARGE",
                f"Section {number} has {size} characters and the limit is "
                f"{MAX_SECTION_CHARACTERS}; split it.",
            )


def _by_section(items: Sequence[Item], sections: Sequence[api.Section]) -> list[list[Item]]:
    remaining = iter(items)
    return [list(islice(remaining, len(section.texts))) for section in sections]


def _reading(call: Call, route: Route, options: api.Options) -> Order:
    recipe = Recipe(call.caller.tenant, route, 0, 1, TASK_SECTION)
    return Order(recipe, False, options.priority or api.PRIORITY_BULK, not options.no_store)


async def _read(
    translator: Translator, order: Order, sections: Sequence[Sequence[Sequence[str]]], call: Call
) -> list[Output]:
    """Each section is given as its texts' sentences. One that has none gives an empty output."""
    wholes = ["\n".join(" ".join(s.split()) for text in each for s in text) for each in sections]
    [found] = await translator.resolver.resolve(order, [list(filter(None, wholes))], call)
    outputs = {"": Output()}
    for whole, outcome in found.outcomes.items():
        if isinstance(outcome, RefusalError):
            raise outcome
        outputs[whole] = outcome.output
    return [outputs[whole] for whole in wholes]


def _within(order: Order, reading: Output) -> Order:
    context = base64.b64encode(reading.context).decode()
    return order._replace(recipe=order.recipe._replace(context=context))


def _topic(reading: Output) -> api.Topic | None:
    best = reading.hypotheses[0] if reading.hypotheses else None
    return api.Topic(name=best.text, probability=math.exp(best.score)) if best else None
