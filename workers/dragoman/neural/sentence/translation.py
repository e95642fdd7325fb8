"""Translates one sentence, checks the result, and searches again in another way if it is faulty.

The work is written as generators that yield the searches they wait for, so that every try runs
in the scheduler's batch like any other sentence.
"""

import math
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from dragoman.jobs.job_pb2 import Job
from dragoman.neural.loading.tokenizer import UNKNOWN
from dragoman.neural.search.beam_search import BeamSearch, Finished
from dragoman.neural.search.scheduler import Drafter, Sentence
from dragoman.neural.sentence.focus import Calibration
from dragoman.neural.sentence.prompting import MAX_SOURCE_TOKENS, Prompter
from dragoman.neural.sentence.unknown_characters import CharacterRestorer
from dragoman.sentence.checks import MISLEADING, TranslationChecker
from dragoman.sentence.edits import Edit, without_overlaps
from dragoman.sentence.n_best import join_parts
from dragoman.sentence.placeholders import mask
from dragoman.sentence.splitting import split_to_fit
from dragoman.sentence.title_case import from_title_case, with_own_case
from dragoman.sentence.words import reading_length
from dragoman.v1 import translation_pb2 as api

Value = TypeVar("Value")
Steps = Generator[list[Sentence], None, Value]

_ANCHORED_BEAM = 4
_FEWEST_WORDS_TO_HALVE = 6
# Once it has copied a code, a model tends to go on following the source. Of five ways tried, only
# this stopped t5-small from answering hotel reviews with ones that it had learned by heart.
ANCHOR, _ANCHORS = "XQ0: ", re.compile(r"XQ0(?![0-9])\s*:?\s*", re.IGNORECASE)
_ANCHOR_DRAWS = 0.15  # of the attention that the source would otherwise get
_ADRIFT = {api.MARK_UNFINISHED, api.MARK_UNTRANSLATED, *MISLEADING}
_SURER = 3  # times less loss for each token
_MOST_TRIES = 4  # of the whole text
# How bad each fault is, for choosing among tries that all have some. Any other counts 1.
_GRAVITY = dict.fromkeys(MISLEADING, 16) | {
    api.MARK_UNFINISHED: 6,
    api.MARK_UNTRANSLATED: 4,
    api.MARK_CHANGED_AMOUNT: 3,
    api.MARK_INCOMPLETE: 2,
}


class _Attempt(NamedTuple):
    """One way to put a text to the model."""

    text: str
    hidden: tuple[Edit, ...] = ()
    is_retry: bool = False
    anchored: bool = False
    bans_repeats: bool = False


class Checked(NamedTuple):
    """The hypotheses for a text, and what the checks found in the best one."""

    hypotheses: Sequence[api.Hypothesis]
    marks: set[api.Mark]
    missing: Sequence[Edit] = ()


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
    calibration: Calibration
    restorer: CharacterRestorer
    align: Callable[[str, api.Hypothesis], api.Hypothesis] | None
    drafter: Drafter | None
    margin: float
    rivals: Sequence[str]  # the other languages that the model writes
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
        hypotheses, marks, _ = yield from self._in_its_best_case(text)
        if self.align:
            hypotheses = [self.align(text, each) for each in hypotheses]
        return Checked(hypotheses, marks)

    def _in_its_best_case(self, text: str) -> Steps[Checked]:
        """A title is read in ordinary case, unless the model knows it as a name.

        That shows in its being far surer of the translation that it makes from the title as it is.
        """
        lowered = from_title_case(text, self._languages, self.prompter.is_ordinary_word)
        if lowered == text:
            return (yield from self._checked(text))
        as_name, as_words = yield from in_parallel(
            [self._try(self._checker(text), _Attempt(text)), self._checked(lowered)]
        )
        is_surer = _SURER * as_name.hypotheses[0].score > as_words.hypotheses[0].score
        if not as_name.marks and is_surer:
            return as_name
        for hypothesis in as_words.hypotheses:
            hypothesis.text = with_own_case(hypothesis.text, text, lowered)
        return as_words

    @property
    def _languages(self) -> tuple[str, str]:
        return self.job.source_language_code, self.job.target_language_code

    def _checker(self, text: str) -> TranslationChecker:
        kept = self.restorer.unwritable_words(text)
        return TranslationChecker(text, self._languages, kept, self.rivals)

    def _checked(self, text: str, may_halve: bool = True) -> Steps[Checked]:
        """Translates the text, and while a check fails, translates it again in another way.

        The last way is as two halves. If even the best try is misleading, the text itself is given.
        """
        if not any(map(str.isalpha, text)):
            return Checked([api.Hypothesis(text=text)], set())
        checker = self._checker(text)
        attempt: _Attempt | None = _Attempt(text)
        tries: list[Checked] = []
        while attempt and len(tries) < _MOST_TRIES:
            tries.append((yield from self._try(checker, attempt)))
            attempt = _next_attempt(attempt, tries[-1])
        is_long = len(text.split()) >= _FEWEST_WORDS_TO_HALVE
        if may_halve and is_long and tries[-1].marks - {api.MARK_UNKNOWN_CHARACTER}:
            halves = split_to_fit(text, lambda part: part != text)
            joined = yield from self._in_parts(
                text, halves, partial(self._checked, may_halve=False)
            )
            # Halves may each be too short to check, so they are checked as a whole too.
            marks, missing = checker.check(joined.hypotheses[0].text, is_retry=True)
            tries.append(Checked(joined.hypotheses, joined.marks | marks, missing))
        best = min(tries, key=lambda each: _badness(each, text))
        if misleading := best.marks & MISLEADING:
            return Checked([api.Hypothesis(text=text)], {api.MARK_UNTRANSLATED, *misleading})
        return best

    def _try(self, checker: TranslationChecker, attempt: _Attempt) -> Steps[Checked]:
        """The hypotheses with no fault, or else the best one."""
        text = attempt.text
        masked, lead_in = mask(text, attempt.hidden), self.prompter.is_task_prefix(text)
        shown = masked.text.removesuffix(":") if lead_in else masked.text
        if len(self.prompter.encode(ANCHOR + shown if attempt.anchored else shown)) > min(
            self.prompter.window, 2 * MAX_SOURCE_TOKENS
        ):
            shown, attempt = text, attempt._replace(anchored=False)  # the codes took much room
        sentence = self._search_for(shown, attempt)
        yield [sentence]
        self.source_tokens += len(sentence.source)
        self.target_tokens += len(sentence.search.finished[0].tokens)
        found: dict[str, Checked] = {}
        for finished in sentence.search.finished:
            output = self.prompter.tokenizer.decode(finished.tokens)
            output = self.restorer.restore(output, shown, self.job.target_language_code)
            output = _ANCHORS.sub("", output) if attempt.anchored else output
            restored, complete = masked.restored(
                api.Hypothesis(text=_ended_as(text, output, lead_in))
            )
            output = checker.mended(restored).text.strip()
            marks, missing = checker.check(output, attempt.is_retry)
            faults = {
                api.MARK_UNKNOWN_CHARACTER: output.count(UNKNOWN) > text.count(UNKNOWN),
                api.MARK_UNFINISHED: not finished.ended,
                api.MARK_INCOMPLETE: not complete,
                api.MARK_INVENTED: output != text and self._is_invented(sentence, finished),
            }
            marks |= {mark for mark in faults if faults[mark]}
            output = output if any(map(str.isalnum, output)) else text
            hypothesis = api.Hypothesis(text=output, score=finished.score)
            found.setdefault(output, Checked([hypothesis], marks, missing))
            clean = [each.hypotheses[0] for each in found.values() if not each.marks]
            # A model that loops or echoes has lost the source, and its runners-up are made up.
            adrift = len(found) == 1 and not attempt.anchored and marks & _ADRIFT
            if adrift or len(clean) == self.job.n_best:
                break
        return Checked(clean, set()) if clean else next(iter(found.values()))

    def _search_for(self, text: str, attempt: _Attempt) -> Sentence:
        prompter, rules, (before, after) = self.prompter, self.prompter.rules, self.prompter.frame
        source = prompter.encode(text)
        if attempt.anchored:
            plain, source = source, prompter.encode(ANCHOR + text)
            before += len(source) - len(plain)
        if attempt.bans_repeats:
            rules = replace(rules, no_repeat_ngram_size=3)
        beam = max(self.job.beam_size, _ANCHORED_BEAM) if attempt.anchored else self.job.beam_size
        margin = math.inf if attempt.anchored or self.job.n_best > 1 else self.margin
        search = BeamSearch(rules, beam, prompter.output_limit(source), margin)
        context = np.frombuffer(self.job.context, "<f4") if self.job.context else None
        return Sentence(self.job.id, source, search, self.drafter, context, (before, after))

    def _is_invented(self, sentence: Sentence, hypothesis: Finished) -> bool:
        """The tokens that copy an anchor do not count, since they rightly look at it."""
        anchor = sentence.frame[0] - self.prompter.frame[0]
        # A long word may have a short translation, whose end token then weighs more.
        length = min(sentence.word_count, len(hypothesis.tokens) - anchor - 1)
        focus = sentence.focus_of(hypothesis, anchor) / (1 - _ANCHOR_DRAWS if anchor else 1)
        return self.calibration.is_invented(focus, length)


def _next_attempt(last: _Attempt, result: Checked) -> _Attempt | None:
    """Hides what the last try lost, or else anchors the model to the source, or bans repeats."""
    if not result.marks:
        return None
    attempt = last._replace(
        hidden=tuple(without_overlaps([*last.hidden, *result.missing])), is_retry=True
    )
    hides_more = len(attempt.hidden) > len(last.hidden)
    if hides_more and not result.marks & _ADRIFT:
        return attempt
    loops = last.bans_repeats or (last.anchored and api.MARK_UNFINISHED in result.marks)
    attempt = attempt._replace(anchored=True, bans_repeats=loops)
    return attempt if attempt != last else None


def _badness(result: Checked, source: str) -> tuple[int, int, float]:
    excess = abs(reading_length(result.hypotheses[0].text) - reading_length(source))
    return sum(_GRAVITY.get(mark, 1) for mark in result.marks), len(result.missing), excess


def _ended_as(source: str, output: str, lead_in: bool) -> str:
    """Models like to end a bare phrase with a full stop."""
    if source[-1].isalnum() or lead_in:
        output = re.sub(r"(?<!\.\w)\s?[.。]$", "", output)
    return output + ":" if lead_in and source[-1] == ":" and not output.endswith(":") else output
