"""Translates one sentence, checks the result, and searches again in another way if it is faulty.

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
from dragoman.neural.model.generation import GenerationRules
from dragoman.neural.search.beam_search import BeamSearch
from dragoman.neural.search.scheduler import Drafter, Sentence
from dragoman.neural.sentence.prompting import MAX_SOURCE_TOKENS, Prompter
from dragoman.neural.sentence.unknown_characters import CharacterRestorer
from dragoman.sentence.checks import TranslationChecker
from dragoman.sentence.edits import Edit, without_overlaps
from dragoman.sentence.n_best import join_parts
from dragoman.sentence.placeholders import mask
from dragoman.sentence.splitting import split_to_fit
from dragoman.v1 import translation_pb2 as api

Value = TypeVar("Value")
Steps = Generator[list[Sentence], None, Value]

_SECOND_BEAM = 4
_FEWEST_WORDS_TO_HALVE = 6
# Once it has copied a code, a model tends to go on following the source. Of five ways tried, only
# this stopped t5-small from answering hotel reviews with ones that it had learned by heart.
ANCHOR, _ANCHORS = "XQ0: ", re.compile(r"XQ0(?![0-9])\s*:?\s*", re.IGNORECASE)
_ADRIFT = {api.MARK_UNFINISHED, api.MARK_UNTRANSLATED}


class _Attempt(NamedTuple):
    beam: int
    rules: GenerationRules
    hidden: Sequence[Edit]
    anchored: bool


class Checked(NamedTuple):
    """The hypotheses for a text, and the marks that the checks gave the best one."""

    hypotheses: Sequence[api.Hypothesis]
    marks: set[api.Mark]  # of the first


def in_parallel(works: Sequence[Steps[Value]]) -> Steps[list[Value]]:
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
class SentenceTranslator:
    """Translates one sentence, checks the result, and retries if a check fails."""

    job: Job
    prompter: Prompter
    restorer: CharacterRestorer
    align: Callable[[str, api.Hypothesis], api.Hypothesis] | None
    drafter: Drafter | None
    margin: float
    source_tokens: int = 0
    target_tokens: int = 0

    def run(self) -> Steps[Checked]:
        """A lead-in that reads like the model's task prefix is translated apart from the rest."""
        pieces = self.prompter.split_at_task_prefixes(self.job.text)
        texts = [part for piece in pieces for part in split_to_fit(piece, self.prompter.fits)]
        return (yield from self._in_parts(self.job.text, texts, self._aligned))

    def _in_parts(
        self, whole: str, texts: Sequence[str], translate: Callable[[str], Steps[Checked]]
    ) -> Steps[Checked]:
        results = yield from in_parallel([translate(text) for text in texts])
        joined = join_parts(
            whole,
            texts,
            [each.hypotheses for each in results],
            self.job.n_best,
            self.job.target_language_code,
        )
        return Checked(joined, set().union(*(each.marks for each in results)))

    def _aligned(self, text: str) -> Steps[Checked]:
        hypotheses, marks = yield from self._checked(text)
        if self.align:
            hypotheses = [self.align(text, each) for each in hypotheses]
        return Checked(hypotheses, marks)

    def _checked(self, text: str) -> Steps[Checked]:
        """Translates the text, and while a check fails, translates it again in another way.

        The second try has a short prefix that keeps the model on the source, and hides what the
        first one lost. The third also bans repeats. The last takes the text as two halves.
        """
        if not any(map(str.isalpha, text)):
            return Checked([api.Hypothesis(text=text)], set())
        languages = self.job.source_language_code, self.job.target_language_code
        checker = TranslationChecker(text, languages, self.restorer.unwritable_words(text))

        def lost(result: Checked) -> list[Edit]:
            return checker.check(result.hypotheses[0].text).missing

        attempt = _Attempt(self.job.beam_size, self.prompter.rules, [], anchored=False)
        tries = [(yield from self._try(text, checker, attempt))]
        while tries[-1].marks and len(tries) < 3:
            loops = len(tries) > 1 and api.MARK_UNFINISHED in tries[-1].marks
            if len(tries) > 1 and not (loops or lost(tries[-1])):
                break
            rules = replace(attempt.rules, no_repeat_ngram_size=3) if loops else attempt.rules
            hidden = without_overlaps([*attempt.hidden, *lost(tries[-1])])
            attempt = _Attempt(max(attempt.beam, _SECOND_BEAM), rules, hidden, anchored=True)
            tries.append((yield from self._try(text, checker, attempt)))
        is_long = len(text.split()) >= _FEWEST_WORDS_TO_HALVE
        if is_long and tries[-1].marks - {api.MARK_UNKNOWN_CHARACTER}:
            halves = split_to_fit(text, lambda part: part != text)
            tries.append((yield from self._in_parts(text, halves, self._checked)))
        return min(tries, key=lambda each: (len(each.marks), len(lost(each)), _excess(each, text)))

    def _try(self, text: str, checker: TranslationChecker, attempt: _Attempt) -> Steps[Checked]:
        """The hypotheses with no fault, or else the best one."""
        masked, lead_in = mask(text, attempt.hidden), self.prompter.is_task_prefix(text)
        wording = masked.text.removesuffix(":") if lead_in else masked.text
        if attempt.anchored:
            wording = ANCHOR + wording
        source = self.prompter.encode(wording)
        if len(source) > min(self.prompter.window, 2 * MAX_SOURCE_TOKENS):  # codes took much room
            source = self.prompter.encode(wording := text)
        margin = math.inf if attempt.anchored or self.job.n_best > 1 else self.margin
        search = BeamSearch(attempt.rules, attempt.beam, self.prompter.output_limit(source), margin)
        context = np.frombuffer(self.job.context, "<f4") if self.job.context else None
        yield [Sentence(self.job.id, source, search, self.drafter, context)]
        self.source_tokens += len(source)
        self.target_tokens += len(search.finished[0].tokens)
        found: dict[str, Checked] = {}
        for score, tokens, ended in search.finished:
            output = self.prompter.tokenizer.decode(tokens)
            output = self.restorer.restore(output, wording, self.job.target_language_code)
            output = _ANCHORS.sub("", output) if attempt.anchored else output
            restored, complete = masked.restored(
                api.Hypothesis(text=_ended_as(text, output, lead_in))
            )
            faults = {
                api.MARK_UNKNOWN_CHARACTER: restored.text.count(UNKNOWN) > text.count(UNKNOWN),
                api.MARK_UNFINISHED: not ended,
                api.MARK_INCOMPLETE: not complete,
            }
            marks = checker.check(restored.text).marks | {mark for mark in faults if faults[mark]}
            output = restored.text if any(map(str.isalnum, restored.text)) else text
            found.setdefault(output, Checked([api.Hypothesis(text=output, score=score)], marks))
            clean = [each.hypotheses[0] for each in found.values() if not each.marks]
            # A model that loops or echoes has lost the source, and its runners-up are made up.
            adrift = len(found) == 1 and not attempt.anchored and marks & _ADRIFT
            if adrift or len(clean) == self.job.n_best:
                break
        return Checked(clean, set()) if clean else next(iter(found.values()))


def _excess(result: Checked, source: str) -> int:
    return abs(len(result.hypotheses[0].text) - len(source))


def _ended_as(source: str, output: str, lead_in: bool) -> str:
    """Models like to end a bare phrase with a full stop."""
    if source[-1].isalnum() or lead_in:
        output = re.sub(r"(?<!\.\w)\s?[.。]$", "", output)
    return output + ":" if lead_in and source[-1] == ":" and not output.endswith(":") else output
