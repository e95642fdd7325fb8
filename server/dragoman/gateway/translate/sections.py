"""Documents given as sections.

A model that reads sections first reads each one whole, which gives its topic and a context vector.
Each sentence then goes with that vector, which is so part of its cache key.
"""

import base64
import math
from collections.abc import Sequence
from itertools import islice
from typing import TypeVar

from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.resolver import Resolved, Resolver, Sentences
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.plan import Plan, Planner, check_options
from dragoman.gateway.routing.router import Route, Router
from dragoman.gateway.task_groups import all_of
from dragoman.gateway.translate.detection import LanguageDetector, is_automatic, tell_detection
from dragoman.gateway.translate.documents import Document, Languages
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.gateway.translate.texts import Texts, TextTranslator
from dragoman.gateway.translate.threads import run_by_size
from dragoman.gateway.usage import Served
from dragoman.jobs.job_pb2 import TASK_SECTION, Output
from dragoman.v1 import translation_pb2 as api

Item = TypeVar("Item")

MAX_SECTION_CHARACTERS = 100_000  # a worker reads a section in one step, while others wait


class SectionTranslator:
    """Translates documents section by section, and tells each section's topic."""

    def __init__(
        self,
        texts: TextTranslator,
        limits: SizeLimits,
        detector: LanguageDetector,
        router: Router,
        planner: Planner,
        resolver: Resolver,
    ) -> None:
        self._texts = texts
        self._limits = limits
        self._detector = detector
        self._router = router
        self._planner = planner
        self._resolver = resolver

    async def translate(
        self, request: api.TranslateSectionsRequest, call: RequestContext
    ) -> Served[api.TranslateSectionsResponse]:
        sections, options = request.sections, request.options
        source, target = request.source_language_code, request.target_language_code
        texts = self._limits.texts_of(sections)
        readings, detection = [Output()] * len(sections), None
        if is_automatic(source):
            [(detection, source)] = await self._detector.sources(
                ["\n".join(texts)], [target], options
            )
        plan = self._planner.plan(call.caller.tenant, source, target, options, api.PRIORITY_BULK)
        is_read = plan is not None and self._router.reads_sections(plan.spec.route)
        if is_read:
            require_readable(sections)

        async def resolve_in_context(
            plan: Plan, sentences: Sequence[Sentences], call: RequestContext
        ) -> Served[list[Resolved]]:
            grouped = by_section(sentences, sections)
            read = await self._read(plan.spec.route, grouped, options, call)
            readings[:] = read.value
            served = await all_of(
                self._resolver.resolve(_within(plan, reading), section, call)
                for reading, section in zip(readings, grouped, strict=True)
            )
            usage = read.usage.plus(*(each.usage for each in served))
            return Served([text for each in served for text in each.value], usage)

        resolve = resolve_in_context if is_read else None
        wanted = Texts(texts, target, options, detection.language_code if detection else "")
        served = await self._texts.follow_plan(plan, wanted, call, resolve)
        tell_detection(served.value, detection)
        response = api.TranslateSectionsResponse()
        for results, reading in zip(by_section(served.value, sections), readings, strict=True):
            response.sections.add(results=results, topic=_topic(reading))
        return Served(response, served.usage)

    async def classify(
        self, request: api.ClassifySectionsRequest, call: RequestContext
    ) -> api.ClassifySectionsResponse:
        texts, options = self._limits.texts_of(request.sections), request.options
        check_options(options)
        require_readable(request.sections)
        route = self._router.section_reader(request.language_code, options.model)
        languages = Languages(route.source, route.source, route.source)
        sentences = await run_by_size(
            sum(map(len, texts)),
            lambda: [Document(text, languages, options.format).sentences for text in texts],
        )
        read = await self._read(route, by_section(sentences, request.sections), options, call)
        return api.ClassifySectionsResponse(
            topics=[_topic(reading) or api.Topic() for reading in read.value],
            model=route.model,
            model_version=route.version,
        )

    async def _read(
        self,
        route: Route,
        sections: Sequence[Sequence[Sentences]],
        options: api.Options,
        call: RequestContext,
    ) -> Served[list[Output]]:
        """Has a worker read each section whole. One with no sentences gives an empty output."""
        tenant = call.caller.tenant
        plan = self._planner.for_task(tenant, route, TASK_SECTION, options, api.PRIORITY_BULK)
        wholes = [
            "\n".join(" ".join(sentence.split()) for text in section for sentence in text)
            for section in sections
        ]
        served = await self._resolver.resolve(plan, [list(filter(None, wholes))], call)
        outputs, [found] = {"": Output()}, served.value
        for whole, outcome in found.outcomes.items():
            if isinstance(outcome, RefusalError):
                raise outcome
            outputs[whole] = outcome.output
        return Served([outputs[whole] for whole in wholes], served.usage)


def require_readable(sections: Sequence[api.Section]) -> None:
    for number, section in enumerate(sections, 1):
        if (size := sum(map(len, section.texts))) > MAX_SECTION_CHARACTERS:
            raise invalid(
                "SECTION_TOO_LARGE",
                f"Section {number} has {size} characters and the limit is "
                f"{MAX_SECTION_CHARACTERS}; split it.",
            )


def by_section(items: Sequence[Item], sections: Sequence[api.Section]) -> list[list[Item]]:
    remaining = iter(items)
    return [list(islice(remaining, len(section.texts))) for section in sections]


def _within(plan: Plan, reading: Output) -> Plan:
    context = base64.b64encode(reading.context).decode()
    return plan._replace(spec=plan.spec._replace(context=context))


def _topic(reading: Output) -> api.Topic | None:
    best = reading.hypotheses[0] if reading.hypotheses else None
    return api.Topic(name=best.text, probability=math.exp(best.score)) if best else None
