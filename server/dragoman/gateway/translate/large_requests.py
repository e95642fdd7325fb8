"""Works through a large request in pieces, so that it takes little memory and holds up no one.

A piece is a few small texts or a stretch of a large one. It is translated as a request of its own,
and its result is encoded at once.
"""

import asyncio
import dataclasses
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.turns import Turns
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.plan import Planner, check_options
from dragoman.gateway.routing.router import UNSUPPORTED_PAIR, Router
from dragoman.gateway.task_groups import task_group
from dragoman.gateway.translate.budget import Budget
from dragoman.gateway.translate.detection import LanguageDetector, is_automatic, tell_detection
from dragoman.gateway.translate.joining import JoinedResult
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.gateway.translate.sections import SectionTranslator, by_section, require_readable
from dragoman.gateway.translate.texts import Texts, TextTranslator
from dragoman.gateway.translate.wire import Encoded
from dragoman.gateway.usage import Served
from dragoman.jobs.queue import MAX_BEAM_SIZE
from dragoman.sentence.words import is_unspaced
from dragoman.text.pieces import Piece, UncutBlockError, html_pieces, markdown_pieces, text_pieces
from dragoman.v1 import translation_pb2 as api

_PIECE_CHARACTERS = 4096
_PIECES_AT_ONCE = 24  # some 800 sentences of prose, which is more than a call may have in flight
_TEXT_OVERHEAD = 32  # a text costs about as much as this many characters more would
_WORKING_BYTES = 64  # for each character of a piece while it is being translated
_LINK_BYTES = 5  # in a reply, for each byte of aligned prose
_HUGE_BYTES = 1 << 20
_SAMPLE_CHARACTERS = 200_000  # of a document in sections, for detection
_CUTTERS = {api.FORMAT_HTML: html_pieces, api.FORMAT_MARKDOWN: markdown_pieces}


def reply_bytes(size: int, options: api.Options) -> int:
    """About how large the reply to a request of that many bytes will be."""
    return size * (1 + max(options.n_best, 0)) * (1 + _LINK_BYTES * options.align)


def is_large(size: int, options: api.Options) -> bool:
    return size > _piece_size(options)


def _piece_size(options: api.Options) -> int:
    """Smaller where each character makes more work."""
    work = min(options.n_best, MAX_BEAM_SIZE) * (2 if options.align else 1)
    return _PIECE_CHARACTERS // max(work // 4, 1)


class _Step(NamedTuple):
    """One piece of a request: how to get its answer, and what to do with it in its turn."""

    size: int
    ask: Callable[[RequestContext], Awaitable[Any]]
    keep: Callable[[Any], Awaitable[int]]  # gives the bytes that it adds to the reply


@dataclasses.dataclass(frozen=True)
class LargeRequests:
    """Gives the same results as the translators that it wraps, but encoded and piece by piece."""

    texts: TextTranslator
    sections: SectionTranslator
    limits: SizeLimits
    detector: LanguageDetector
    router: Router
    planner: Planner
    turns: Turns
    budget: Budget
    max_reply_bytes: int

    async def translate(
        self, request: api.TranslateRequest, priority: api.Priority, call: RequestContext
    ) -> list[Encoded]:
        """Gives an encoded Result for each text, in order."""
        errors, results = self.limits.check(request.texts), list[Encoded]()
        empty = _with_texts(request, [])
        await self.texts.translate(empty, priority, call)  # a bad pair or option fails at once
        steps = self._text_steps(empty, request.texts, errors, priority, results)
        await self._run(steps, request, call)
        return results

    async def translate_sections(
        self, request: api.TranslateSectionsRequest, call: RequestContext
    ) -> Encoded:
        """Gives an encoded TranslateSectionsResponse."""
        texts = self.limits.texts_of(request.sections)
        source, target = request.source_language_code, request.target_language_code
        options, detection = request.options, None
        if is_automatic(source):
            sample = "\n".join(text[:_SAMPLE_CHARACTERS] for text in texts)[:_SAMPLE_CHARACTERS]
            [(detection, source)] = await self.detector.sources([sample], [target], options)
        plan = self.planner.plan(call.caller.tenant, source, target, options, api.PRIORITY_BULK)
        response = Encoded()
        if plan and self.router.reads_sections(plan.spec.route):
            require_readable(request.sections)
            await self._run(
                self._section_steps(request, source, detection, response), request, call
            )
            return response
        empty = api.TranslateRequest(
            source_language_code=source, target_language_code=target, options=options
        )
        results: list[Encoded] = []
        steps = self._text_steps(empty, texts, {}, api.PRIORITY_BULK, results, detection)
        await self._run(steps, request, call)
        for section in by_section(results, request.sections):
            encoded = Encoded()
            for result in section:
                encoded.add_field(api.SectionResult.RESULTS_FIELD_NUMBER, result)
            response.add_field(api.TranslateSectionsResponse.SECTIONS_FIELD_NUMBER, encoded)
        return response

    async def classify(self, request: api.ClassifySectionsRequest, call: RequestContext) -> Encoded:
        """Gives an encoded ClassifySectionsResponse."""
        self.limits.texts_of(request.sections)
        check_options(request.options)
        require_readable(request.sections)
        if not request.sections:
            return Encoded([(await self.sections.classify(request, call)).SerializeToString()])
        response = Encoded()

        async def keep(answer: api.ClassifySectionsResponse) -> int:
            response.add(answer.SerializeToString())
            return answer.ByteSize()

        async def steps() -> AsyncIterator[_Step]:
            for sections, weight in _section_batches(request.sections, request.options):
                part = api.ClassifySectionsRequest(
                    sections=sections, language_code=request.language_code, options=request.options
                )
                yield _Step(weight, partial(self.sections.classify, part), keep)

        await self._run(steps(), request, call)
        return response

    async def _run(
        self,
        steps: AsyncIterator[_Step],
        request: api.TranslateRequest | api.TranslateSectionsRequest | api.ClassifySectionsRequest,
        call: RequestContext,
    ) -> None:
        """Has a few steps under way at a time, and keeps their answers in order."""
        total, tenant = request.ByteSize(), call.caller.tenant
        window = _PIECES_AT_ONCE * _piece_size(request.options)
        working = _WORKING_BYTES * min(total, window)
        foreseen = working + reply_bytes(total, request.options)
        running: deque[tuple[_Step, asyncio.Task[Any]]] = deque()
        of_pieces = dataclasses.replace(call, is_heavy=True, is_huge=total > _HUGE_BYTES)
        begun = kept = produced = 0

        async def ask(step: _Step, due: float) -> Any:
            await self.turns.take()
            return await step.ask(dataclasses.replace(of_pieces, due=due))

        async def keep_oldest() -> None:
            nonlocal kept, produced
            step, task = running.popleft()
            answer = await task
            await self.turns.take()
            kept, produced = kept + step.size, produced + await step.keep(answer)
            if produced > self.max_reply_bytes:
                raise invalid(
                    "REQUEST_TOO_LARGE",
                    f"The reply would have over {self.max_reply_bytes} bytes; send the request in "
                    "parts, or ask for fewer hypotheses.",
                )
            self.budget.grow(claim, working + produced)

        async with self.budget.reserve(tenant, foreseen) as claim, task_group() as group:
            started = time.monotonic()
            async for step in steps:
                begun += step.size
                # A piece falls back only if the call is behind the pace that its deadline sets.
                share = (begun + window) / total
                due = started + (call.deadline - started) * share if share < 1 else math.inf
                running.append((step, group.create_task(ask(step, due))))
                while begun - kept > window:
                    await keep_oldest()
            while running:
                await keep_oldest()

    async def _text_steps(
        self,
        empty: api.TranslateRequest,
        texts: Sequence[str],
        errors: dict[int, api.Result],
        priority: api.Priority,
        results: list[Encoded],
        detection: api.Detection | None = None,
    ) -> AsyncIterator[_Step]:
        """Steps that add each text's result to `results`. `empty` is the request less its texts."""

        async def ask(batch: Sequence[str], call: RequestContext) -> Served[list[api.Result]]:
            if detection:
                return await self._from_known(empty, batch, detection, priority, call)
            return await self.texts.translate(_with_texts(empty, batch), priority, call)

        async def keep(served: Served[list[api.Result]]) -> int:
            tell_detection(served.value, detection)
            encoded = [Encoded([each.SerializeToString()]) for each in served.value]
            results.extend(encoded)
            return sum(each.size for each in encoded)

        size = _piece_size(empty.options)
        for indices, weight in _batches([len(text) for text in texts], size):
            first = indices[0]
            if weight > 2 * size and first not in errors:
                steps = self._piece_steps(empty, texts[first], priority, results, detection)
                async for step in steps:
                    yield step
            else:
                yield _Step(weight, partial(ask, [texts[index] for index in indices]), keep)

    async def _piece_steps(
        self,
        empty: api.TranslateRequest,
        text: str,
        priority: api.Priority,
        results: list[Encoded],
        detection: api.Detection | None,
    ) -> AsyncIterator[_Step]:
        """Steps for one large text, whose language is detected once for all of its pieces."""
        options, target, request = empty.options, empty.target_language_code, _with_texts(empty, [])
        if is_detected := is_automatic(empty.source_language_code):
            [found] = await self.detector.sources([text], [target], options)
            detection, request.source_language_code = found
        joined, left = JoinedResult(options, not is_unspaced(target)), len(text)

        async def ask(piece: Piece, call: RequestContext) -> Served[list[api.Result]]:
            try:
                wanted = [piece.context + piece.text]
                return await self._from_known(request, wanted, detection, priority, call)
            except RefusalError as refusal:
                if not (is_detected and refusal.reason == UNSUPPORTED_PAIR):
                    raise
                return await _refused(refusal, call)

        async def keep(piece: Piece, served: Served[list[api.Result]]) -> int:
            nonlocal left
            [result], left = served.value, left - len(piece.text)
            joined.add(piece, result, served.usage.hits + served.usage.misses)
            if not left:
                results.append(await joined.encoded(detection, self.turns))
            return result.ByteSize() * (3 if options.align else 2) // 2  # offsets will be longer

        cut = _CUTTERS.get(options.format, text_pieces)
        uncut = len(text)
        try:
            for piece in cut(text, request.source_language_code, _piece_size(options)):
                if piece:
                    uncut -= len(piece.text)
                    yield _Step(len(piece.text), partial(ask, piece), partial(keep, piece))
                await self.turns.take()
        except UncutBlockError as error:
            refuse = partial(_refused, invalid("TEXT_TOO_LARGE", str(error)))
            yield _Step(0, refuse, partial(keep, Piece(text[-uncut:])))

    async def _from_known(
        self,
        request: api.TranslateRequest,
        texts: Sequence[str],
        detection: api.Detection | None,
        priority: api.Priority,
        call: RequestContext,
    ) -> Served[list[api.Result]]:
        """For texts whose source language was named, or was detected for all of a document."""
        detected = detection.language_code if detection else ""
        wanted = Texts(texts, request.target_language_code, request.options, detected)
        return await self.texts.from_language(request.source_language_code, wanted, priority, call)

    async def _section_steps(
        self,
        request: api.TranslateSectionsRequest,
        source: str,
        detection: api.Detection | None,
        response: Encoded,
    ) -> AsyncIterator[_Step]:
        """Steps of whole sections, for a model that reads them."""

        async def keep(served: Served[api.TranslateSectionsResponse]) -> int:
            for section in served.value.sections:
                tell_detection(section.results, detection)
            response.add(encoded := served.value.SerializeToString())
            return len(encoded)

        for sections, weight in _section_batches(request.sections, request.options):
            part = api.TranslateSectionsRequest(
                sections=sections,
                source_language_code=source,
                target_language_code=request.target_language_code,
                options=request.options,
            )
            yield _Step(weight, partial(self.sections.translate, part), keep)


async def _refused(refusal: RefusalError, _call: RequestContext) -> Served[list[api.Result]]:
    return Served([api.Result(error=refusal.as_message())])


def _batches(sizes: Sequence[int], most: int) -> Iterator[tuple[range, int]]:
    """Runs of items with their total weight, which is over `most` only for a single item."""
    first = weight = 0
    for index, size in enumerate(sizes):
        if weight and weight + size + _TEXT_OVERHEAD > most:
            yield range(first, index), weight
            first, weight = index, 0
        weight += size + _TEXT_OVERHEAD
    if weight:
        yield range(first, len(sizes)), weight


def _section_batches(
    sections: Sequence[api.Section], options: api.Options
) -> Iterator[tuple[list[api.Section], int]]:
    for indices, weight in _batches([each.ByteSize() for each in sections], _piece_size(options)):
        yield [sections[index] for index in indices], weight


def _with_texts(request: api.TranslateRequest, texts: Sequence[str]) -> api.TranslateRequest:
    return api.TranslateRequest(
        texts=texts,
        source_language_code=request.source_language_code,
        target_language_code=request.target_language_code,
        options=request.options,
    )
