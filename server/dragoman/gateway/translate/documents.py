"""A caller's text or HTML as sentences to translate, and their translations as one result."""

from collections.abc import Sequence

from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.errors import RefusalError
from dragoman.sentence.edits import Edit
from dragoman.sentence.links import moved
from dragoman.sentence.n_best import join_n_best
from dragoman.text.glossary import Terms, find_terms
from dragoman.text.html_blocks import FIRST_ATOM, Block, blocks_of
from dragoman.text.html_output import render
from dragoman.text.layout import Layout, lay_out
from dragoman.v1 import translation_pb2 as api


class Document:
    """One text or page, taken apart into the masked sentences that an engine will see."""

    def __init__(
        self, text: str, language: str, is_html: bool, glossaries: Sequence[Terms]
    ) -> None:
        self._text = text
        self._blocks = blocks_of(text) if is_html else None
        if self._blocks is None:
            self._layouts = [
                lay_out(text, language, find_terms(glossaries, text) if glossaries else ())
            ]
        else:
            self._layouts = [
                lay_out(block.text, language, [*_atoms(block), *find_terms(glossaries, block.text)])
                for block in self._blocks
            ]
        self.sentences = [
            unit.sent for layout in self._layouts for unit in layout.units if unit.sent
        ]
        self.needs_links = any(block.elements for block in self._blocks or ())

    def result(self, resolved: Resolved, options: api.Options) -> api.Result:
        marks: set[api.Mark] = set()
        unknown_words: dict[str, None] = {}
        cached = bool(self.sentences)
        for sentence in self.sentences:
            if isinstance(outcome := resolved.outcomes[sentence], RefusalError):
                return api.Result(error=outcome.as_message())
            cached &= outcome.cached
            if outcome.output.marks:
                marks.update(outcome.output.marks)
                unknown_words |= dict.fromkeys(outcome.output.unknown_words)
        routes = [leg.spec.route for leg in resolved.legs]
        count, target = options.n_best or 1, routes[-1].target
        parts = [
            layout.join(_finished(layout, resolved, marks), target, count)
            for layout in self._layouts
        ]
        hypotheses = parts[0] if self._blocks is None else self._as_html(self._blocks, parts, count)
        if options.n_best and hypotheses[0].links and not options.align:
            hypotheses = [api.Hypothesis(text=each.text, score=each.score) for each in hypotheses]
        translation = api.Translation(
            text=hypotheses[0].text,
            engine=resolved.plainest_leg.spec.route.engine,
            model="+".join([route.model for route in routes]),
            model_version="+".join([route.version for route in routes]),
            cached=cached,
            hypotheses=hypotheses if options.n_best else None,
            marks=sorted(marks) or None,
            fallback=resolved.fallback,
            unknown_words=list(unknown_words) or None,
            links=hypotheses[0].links if options.align else None,
            pivot_language_code=routes[0].target if len(routes) > 1 else None,
        )
        return api.Result(translation=translation)

    def _as_html(
        self, blocks: Sequence[Block], parts: Sequence[Sequence[api.Hypothesis]], count: int
    ) -> Sequence[api.Hypothesis]:
        rendered = []
        for block, hypotheses in zip(blocks, parts, strict=True):
            written = [(each, *render(block, each)) for each in hypotheses]
            rendered.append(
                [moved(h, text, block.moves.backward, moves.forward) for h, text, moves in written]
            )
        ends, starts = [0, *(block.end for block in blocks)], [block.start for block in blocks]
        gaps = [self._text[end:start] for end, start in zip(ends, [*starts, None], strict=True)]
        return join_n_best(rendered, gaps, starts, count)


def _atoms(block: Block) -> list[Edit]:
    if not block.atoms:
        return []
    return [Edit(i, i + 1, each) for i, each in enumerate(block.text) if ord(each) >= FIRST_ATOM]


def _finished(
    layout: Layout, resolved: Resolved, marks: set[api.Mark]
) -> list[Sequence[api.Hypothesis]]:
    parts: list[Sequence[api.Hypothesis]] = []
    for unit in layout.units:
        outcome = resolved.outcomes.get(unit.sent)
        hypotheses = (
            outcome.output.hypotheses if isinstance(outcome, Answer) else [unit.untranslated()]
        )
        if unit.masked or unit.recased:
            finished = [unit.finish(each) for each in hypotheses]
            _, is_complete = finished[0]
            if not is_complete:
                marks.add(api.MARK_INCOMPLETE)
            hypotheses = list({each.text: each for each, _ in finished[::-1]}.values())
            hypotheses.sort(key=lambda each: -each.score)
        parts.append(hypotheses)
    return parts
