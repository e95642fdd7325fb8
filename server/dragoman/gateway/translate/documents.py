"""A caller's text, HTML or Markdown as sentences to translate, and their translations as one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dragoman.base.languages import same_language
from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.dispatch.dispatcher import Outcome
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.errors import RefusalError
from dragoman.sentence.amount_checks import respelled
from dragoman.sentence.edits import Edit, Moves, apply_edits, without_overlaps
from dragoman.sentence.links import copied, moved
from dragoman.sentence.n_best import join_n_best
from dragoman.text.detection import sentence_language
from dragoman.text.glossary import Terms, find_terms
from dragoman.text.html_blocks import Page
from dragoman.text.interruption import checkpoint, windows
from dragoman.text.layout import Layout, Unit, lay_out
from dragoman.text.markdown import MarkdownPage, count_elements
from dragoman.text.markup import FIRST_ATOM, Block, split_block
from dragoman.text.markup_output import Rendered, render
from dragoman.v1 import translation_pb2 as api

Hypotheses = Sequence[api.Hypothesis]


class Languages(NamedTuple):
    """The languages of one document."""

    source: str  # of the sentences that its plan translates
    target: str
    usual: str  # of a sentence that gives no clear sign of its own

    @property
    def pair(self) -> tuple[str, str]:
        return self.source, self.target


def read_page(text: str, format: api.Format) -> Page | MarkdownPage | None:
    if format == api.FORMAT_HTML:
        return Page(text)
    return MarkdownPage(text) if format == api.FORMAT_MARKDOWN else None


class Document:
    """One text or page, taken apart into the masked sentences that an engine will see.

    `sentences` are in the source language. Those in the target language stay as they are. Those in
    any other are listed in `foreign`; they stay too, marked, unless `result` is given outcomes.
    """

    def __init__(
        self, text: str, languages: Languages, format: api.Format, glossaries: Sequence[Terms] = ()
    ) -> None:
        self._text = text
        self._languages = languages
        self._format = format
        self._glossaries = glossaries
        self._page = read_page(text, format)
        self._blocks = self._page.blocks() if self._page else []
        self._unfaithful: set[int] = set()  # blocks whose tags could not be placed
        self._is_fragmented = False
        self._spoken: dict[str, str] = {}  # the language of each sentence
        texts = {each.text for each in self._page.attributes} if self._page else set()
        self._attributes = {each: self._lay_out(" ".join(each.split())) for each in sorted(texts)}
        self._layouts = (
            list(map(self._lay_out_block, self._blocks)) if self._page else [self._lay_out(text)]
        )
        self._sort_sentences()
        self.needs_links = any(block.elements for block in self._blocks)

    @property
    def has_misplaced_tags(self) -> bool:
        """Whether the last result left an element without words, as when two became one word."""
        return bool(self._unfaithful)

    def split_at_misplaced_tags(self) -> None:
        """Cuts at its tags each block in which that happened, for a second try.

        Each part is then translated apart, which reads less well, but keeps words in their tags.
        """
        if not self._unfaithful:
            return
        parts: list[tuple[Block, Layout]] = []
        for index, (block, layout) in enumerate(zip(self._blocks, self._layouts, strict=True)):
            if index in self._unfaithful:
                parts += [
                    (each, self._lay_out_block(each)) for each in split_block(self._text, block)
                ]
            else:
                parts.append((block, layout))
        self._blocks, self._layouts = [each for each, _ in parts], [each for _, each in parts]
        self._unfaithful, self._is_fragmented = set(), True
        self._sort_sentences()

    def result(
        self, resolved: Resolved, options: api.Options, foreign: Mapping[str, Outcome]
    ) -> api.Result:
        outcomes = {sentence: resolved.outcomes[sentence] for sentence in self.sentences}
        others = [sentence for sentences in self.foreign.values() for sentence in sentences]
        outcomes |= {sentence: foreign[sentence] for sentence in others if sentence in foreign}
        marks = set() if all(each in foreign for each in others) else {api.MARK_UNTRANSLATED}
        answers: dict[str, Answer] = {}
        for sentence, outcome in outcomes.items():
            if isinstance(outcome, RefusalError):
                return api.Result(error=outcome.as_message())
            answers[sentence] = outcome
            marks.update(outcome.output.marks)
        unknown_words = [word for each in answers.values() for word in each.output.unknown_words]
        hypotheses = self._put_together(answers, options.n_best or 1, marks)
        if options.n_best and hypotheses[0].links and not options.align:
            hypotheses = [api.Hypothesis(text=each.text, score=each.score) for each in hypotheses]
        routes = [leg.spec.route for leg in resolved.legs]
        translation = api.Translation(
            text=hypotheses[0].text,
            engine=resolved.plainest_leg.spec.route.engine,
            model="+".join([route.model for route in routes]),
            model_version="+".join([route.version for route in routes]),
            cached=bool(answers) and all(each.cached for each in answers.values()),
            hypotheses=hypotheses if options.n_best else None,
            marks=sorted(marks) or None,
            fallback=resolved.fallback,
            unknown_words=list(dict.fromkeys(unknown_words)) or None,
            links=hypotheses[0].links if options.align else None,
            pivot_language_code=routes[0].target if len(routes) > 1 else None,
        )
        return api.Result(translation=translation)

    def _lay_out(self, text: str, atoms: Sequence[Edit] = ()) -> Layout:
        terms = [
            Edit(start + term.start, start + term.end, term.text)
            for start, end in (windows(text) if self._glossaries else ())
            for term in find_terms(self._glossaries, text[start:end])
        ]
        return lay_out(text, self._languages.usual, [*atoms, *terms])

    def _lay_out_block(self, block: Block) -> Layout:
        places = enumerate(block.text if block.atoms else "")
        atoms = [Edit(i, i + 1, each) for i, each in places if ord(each) >= FIRST_ATOM]
        return self._lay_out(block.text, atoms)

    def _sort_sentences(self) -> None:
        source, target, usual = self._languages
        self.sentences: list[str] = []
        self.foreign: defaultdict[str, list[str]] = defaultdict(list)  # by language
        for layout in *self._layouts, *self._attributes.values():
            for sentence in (unit.sent for unit in layout.units if unit.sent):
                checkpoint()
                if sentence not in self._spoken:
                    self._spoken[sentence] = sentence_language(sentence, usual, target)
                if same_language(language := self._spoken[sentence], source):
                    self.sentences.append(sentence)
                elif not same_language(language, target):
                    self.foreign[language].append(sentence)

    def _put_together(
        self, answers: Mapping[str, Answer], count: int, marks: set[api.Mark]
    ) -> Hypotheses:
        def joined(layout: Layout, count: int) -> Hypotheses:
            parts = [_finished(unit, answers, marks) for unit in layout.units]
            return layout.join(parts, self._languages.target, count)

        parts = [joined(layout, count) for layout in self._layouts]
        if self._page is None:
            return parts[0]
        rendered = [self._rendered(index, each) for index, each in enumerate(parts)]
        if self._is_fragmented:
            marks.add(api.MARK_FRAGMENTED)
        ends, starts = (
            [0, *(each.end for each in self._blocks)],
            [each.start for each in self._blocks],
        )
        gaps = [self._text[end:start] for end, start in zip(ends, [*starts, None], strict=True)]
        wholes = join_n_best(rendered, gaps, starts, count)
        if not (self._attributes or self._page.language_edits(*self._languages.pair)):
            return wholes
        values = {text: joined(layout, 1)[0].text for text, layout in self._attributes.items()}
        return [self._with_attributes(each, values) for each in wholes]

    def _rendered(self, index: int, hypotheses: Hypotheses) -> Hypotheses:
        """Alternatives whose tags cannot be placed are left out."""
        block, found = self._blocks[index], list[api.Hypothesis]()
        for hypothesis in hypotheses:
            written = render(block, hypothesis, self._respelled)
            if not self._is_faithful(block, written):
                if found:
                    continue
                self._unfaithful.add(index)
            found.append(
                moved(hypothesis, written.text, block.moves.backward, written.moves.forward)
            )
        return found

    def _is_faithful(self, block: Block, written: Rendered) -> bool:
        """In Markdown, whether a sign counts as emphasis depends on the characters beside it."""
        if written.is_faithful and block.is_markdown and block.elements:
            source = self._text[block.start : block.end]
            return count_elements(written.text) == count_elements(source)
        return written.is_faithful

    def _respelled(self, text: str) -> str:
        return apply_edits(text, respelled(text, self._languages.pair))[0]

    def _with_attributes(self, whole: api.Hypothesis, values: Mapping[str, str]) -> api.Hypothesis:
        """Tags may have moved, so the attributes are found again in the translation."""
        page = read_page(whole.text, self._format)
        assert page
        edits = page.language_edits(*self._languages.pair)
        for attribute in page.attributes:
            if values.get(attribute.text, attribute.text) != attribute.text:
                edits.append(page.attribute_edit(attribute, values[attribute.text]))
        text, moves = apply_edits(whole.text, without_overlaps(edits))
        return moved(whole, text, Moves().forward, moves.forward)


def _finished(unit: Unit, answers: Mapping[str, Answer], marks: set[api.Mark]) -> Hypotheses:
    checkpoint()
    if unit.sent and unit.sent not in answers:
        return [copied(unit.source)]
    hypotheses = answers[unit.sent].output.hypotheses if unit.sent else [unit.untranslated()]
    if not (unit.is_changed or unit.masked):
        return hypotheses
    (best, is_complete), *others = map(unit.finish, hypotheses)
    if not is_complete:
        marks.add(api.MARK_INCOMPLETE)
    distinct = {best.text: best}
    for other, is_complete in others:
        if is_complete:
            distinct.setdefault(other.text, other)
    return list(distinct.values())
