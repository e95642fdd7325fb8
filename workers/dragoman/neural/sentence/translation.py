"""Translates one sentence, checks the result, and searches again another way if it is faulty.

The work is written as generators that yield the searches they wait for, so that every try runs
in the scheduler's batch like any other sentence.
"""

import math
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from dragoman.jobs.job_pb2 import Job
from dragoman.neural.loading.tokenizer import UNKNOWN
from dragoman.neural.search.beam_search import BeamSearch
from dragoman.neural.search.generation import Rules
from dragoman.neural.search.scheduler import Drafter, Sentence
from dragoman.neural.sentence.prompting import MAX_SOURCE_TOKENS, Prompter
from dragoman.neural.sentence.unknown_characters import Restorer
from dragoman.sentence.checks import Inspector
from dragoman.sentence.edits import Edit, without_overlaps
from dragoman.sentence.n_best import join_parts
from dragoman.sentence.placeholders import mask
from dragoman.sentence.splitting import split_to_fit
from dragoman.v1 import translation_pb2 as api

Value = TypeVar("Value")
Work = Generator[list[Sentence], None, Value]

_SECOND_BEAM = 4
_FEWEST_WORDS_TO_HALVE = 6
# Once it has copied a code, a model tends to go on following the source. Of five ways tried, only
# this stopped t5-small from answering hotel reviews with ones that it had learned by heart.
ANCHOR, _ANCHORS = "XQ0: ", re.compile(r"XQ0(?![0-9])\s*:?\s*", re.IGNORECASE)
_ADRIFT = {api.MARK_UNFINISHED, api.MARK_UNTRANSLATED}


class _Way(NamedTuple):
    beam: int
    rules: Rules
    hidden: Sequence[Edit]
    anchored: bool


class Result(NamedTuple):
    hypotheses: Sequence[api.Hypothesis]
    marks: set[api.Mark]  # of the first


def together(works: Sequence[Work[Value]]) -> Work[list[Value]]:
    values: dict[int, Value] = {}
    while True:
        wanted = []
        for index, work in enumerate(works):
            try:
                wanted += next(work) if index not in values else []
            except StopIteration as end:
                values[index] = end.value
        if len(values) == len(works):
            return [values[index] for index in range(len(works))]
        yield wanted


@dataclass
class Translation:
    """Of one job."""

    job: Job
    prompter: Prompter
    restorer: Restorer
    align: Callable[[str, api.Hypothesis], api.Hypothesis] | None
    drafter: Drafter | None
    margin: float
    source_tokens: int = 0
    target_tokens: int = 0

    def run(self) -> Work[Result]:
        """A lead-in that reads like an order to the model is translated apart from the rest."""
        pieces = self.prompter.without_orders(self.job.text)
        texts = [part for piece in pieces for part in split_to_fit(piece, self.prompter.fits)]
        return (yield from self._in_parts(self.job.text, texts, self._aligned))

    def _in_parts(
        self, whole: str, texts: Sequence[str], translate: Callable[[str], Work[Result]]
    ) -> Work[Result]:
        results = yield from together([translate(text) for text in texts])
        joined = join_parts(whole, texts, [each.hypotheses for each in results], self.job.n_best)
        return Result(joined, set().union(*(each.marks for each in results)))

    def _aligned(self, text: str) -> Work[Result]:
        hypotheses, marks = yield from self._checked(text)
        if self.align:
            hypotheses = [self.align(text, each) for each in hypotheses]
        return Result(hypotheses, marks)

    def _checked(self, text: str) -> Work[Result]:
        """As it is; then anchored, with what it lost hidden; then with no repeats; then halved."""
        if not any(map(str.isalpha, text)):
            return Result([api.Hypothesis(text=text)], set())
        languages = self.job.source_language_code, self.job.target_language_code
        inspector = Inspector(text, languages, self.restorer.unwritable_words(text))

        def lost(result: Result) -> list[Edit]:
            return inspector.missing(result.hypotheses[0].text)

        way = _Way(self.job.beam_size, self.prompter.rules, [], anchored=False)
        tries = [(yield from self._try(text, inspector, way))]
        while tries[-1].marks and len(tries) < 3:
            loops = len(tries) > 1 and api.MARK_UNFINISHED in tries[-1].marks
            if len(tries) > 1 and not (loops or lost(tries[-1])):
                break
            rules = replace(way.rules, no_repeat_ngram_size=3) if loops else way.rules
            hidden = without_overlaps([*way.hidden, *lost(tries[-1])])
            way = _Way(max(way.beam, _SECOND_BEAM), rules, hidden, anchored=True)
            tries.append((yield from self._try(text, inspector, way)))
        is_long = len(text.split()) >= _FEWEST_WORDS_TO_HALVE
        if is_long and tries[-1].marks - {api.MARK_UNKNOWN_CHARACTER}:
            halves = split_to_fit(text, lambda part: part != text)
            tries.append((yield from self._in_parts(text, halves, self._checked)))
        return min(tries, key=lambda each: (len(each.marks), len(lost(each)), _excess(each, text)))

    def _try(self, text: str, inspector: Inspector, way: _Way) -> Work[Result]:
        """The hypotheses with no fault, or else the best one."""
        masked, lead_in = mask(text, way.hidden), self.prompter.is_order(text)
        wording = ANCHOR * way.anchored + masked.text.removesuffix(":" * lead_in)
        source = self.prompter.encode(wording)
        if len(source) > min(self.prompter.window, 2 * MAX_SOURCE_TOKENS):  # codes took much room
            source = self.prompter.encode(wording := text)
        margin = math.inf if way.anchored or self.job.n_best > 1 else self.margin
        search = BeamSearch(way.rules, way.beam, self.prompter.output_limit(source), margin)
        context = np.frombuffer(self.job.context, "<f4") if self.job.context else None
        yield [Sentence(self.job.id, source, search, self.drafter, context)]
        self.source_tokens += len(source)
        self.target_tokens += len(search.finished[0].tokens)
        found: dict[str, Result] = {}
        for score, tokens, ended in search.finished:
            output = self.prompter.tokenizer.decode(tokens)
            output = self.restorer.restore(output, wording, self.job.target_language_code)
            output = _ANCHORS.sub("", output) if way.anchored else output
            restored, complete = masked.restored(
                api.Hypothesis(text=_ended_as(text, output, lead_in))
            )
            faults = {
                api.MARK_UNKNOWN_CHARACTER: restored.text.count(UNKNOWN) > text.count(UNKNOWN),
                api.MARK_UNFINISHED: not ended,
                api.MARK_INCOMPLETE: not complete,
            }
            marks = inspector.marks(restored.text) | {mark for mark in faults if faults[mark]}
            output = restored.text if any(map(str.isalnum, restored.text)) else text
            found.setdefault(output, Result([api.Hypothesis(text=output, score=score)], marks))
            clean = [each.hypotheses[0] for each in found.values() if not each.marks]
            # A model that loops or echoes has lost the source, and its runners-up are made up.
            adrift = len(found) == 1 and not way.anchored and marks & _ADRIFT
            if adrift or len(clean) == self.job.n_best:
                break
        return Result(clean, set()) if clean else next(iter(found.values()))


def _excess(result: Result, source: str) -> int:
    return abs(len(result.hypotheses[0].text) - len(source))


def _ended_as(source: str, output: str, lead_in: bool) -> str:
    """Models like to end a bare phrase with a full stop."""
    if source[-1].isalnum() or lead_in:
        output = re.sub(r"(?<!\.\w)\s?[.。]$", "", output)
    return output + ":" if lead_in and source[-1] == ":" and not output.endswith(":") else output
