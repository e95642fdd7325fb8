"""Takes plain text apart into what an engine should see, and puts the translations back."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.sentence.edits import Edit, Moves, apply_edits, without_overlaps
from dragoman.sentence.links import copied, moved
from dragoman.sentence.n_best import join_n_best
from dragoman.sentence.placeholders import CODE, Masked, mask
from dragoman.sentence.splitting import split_to_fit
from dragoman.sentence.words import is_unspaced
from dragoman.text.capitals import Recased, to_ordinary_case
from dragoman.text.normalization import normalized
from dragoman.text.protection import EMOJI, TAG, protected_spans
from dragoman.text.sentences import sentence_spans
from dragoman.v1.translation_pb2 import Hypothesis

_MAX_SENTENCE_CHARACTERS = 2000  # bounds a job and a cache entry; engines cut further
_ORNAMENT = re.compile(f"{EMOJI}|{TAG}")


class Unit(NamedTuple):
    """One sentence of a text, as an engine will see it."""

    start: int
    source: str  # as it stands in the text
    sent: str  # what an engine gets; blank if nothing is left to translate
    masked: Masked | None = None
    normalization: Moves = Moves()  # from the masked sentence to the one that is sent
    recased: Recased | None = None

    @property
    def is_changed(self) -> bool:
        return self.sent != self.source

    def finish(self, hypothesis: Hypothesis) -> tuple[Hypothesis, bool]:
        """Also tells whether all that was hidden came back in its place."""
        if hypothesis.text == self.sent:  # so it need not show what was done for the model
            text, moves = self.masked.text if self.masked else self.source, self.normalization
            hypothesis = moved(hypothesis, text, moves.backward, moves.backward)
        elif self.recased or self.normalization.old:
            text = self.recased.restore(hypothesis.text) if self.recased else hypothesis.text
            hypothesis = moved(hypothesis, text, self.normalization.backward, Moves().forward)
        return self.masked.restored(hypothesis) if self.masked else (hypothesis, True)

    def untranslated(self) -> Hypothesis:
        """In place of an engine's answer, where only codes are left."""
        assert self.masked
        return copied(self.masked.text)


class Layout(NamedTuple):
    """A text as its sentences and the gaps around them."""

    units: list[Unit]
    # Before, between and after them: white space, tags, and whatever has no letters.
    gaps: list[str]

    def join(
        self, parts: Sequence[Sequence[Hypothesis]], language: str, count: int
    ) -> Sequence[Hypothesis]:
        """Sentences that touch in the source, as in Chinese, need a space in most languages."""
        gaps = self.gaps
        if len(gaps) > 2 and not is_unspaced(language):
            gaps = [gaps[0], *(gap or " " for gap in gaps[1:-1]), gaps[-1]]
        return join_n_best(parts, gaps, [unit.start for unit in self.units], count)


def lay_out(text: str, language: str, fixed: Sequence[Edit] = ()) -> Layout:
    """`fixed` are stretches whose translations are given. They yield only to a protected span."""
    spans = protected_spans(text)
    if fixed:
        spans = without_overlaps([*fixed, *spans])
    # As letters of the same length, so that no sentence ends inside one.
    blanked = apply_edits(text, map(_blanked, spans))[0] if spans else text
    units, gaps, position, taken = [], [], 0, 0
    for start, end in sentence_spans(blanked, language, _shorten):
        first = taken
        while taken < len(spans) and spans[taken].start < end:
            end, taken = max(end, spans[taken].end), taken + 1
        start, end, inside = _without_ornaments(text, max(start, position), end, spans[first:taken])
        if unit := _unit(text[start:end], start, inside):
            units.append(unit)
            gaps.append(text[position:start])
            position = end
    gaps.append(text[position:])
    return Layout(units, gaps)


def _blanked(span: Edit) -> Edit:
    return span._replace(text="X" * (span.end - span.start))


def _shorten(sentence: str) -> list[str]:
    return split_to_fit(sentence, lambda part: len(part) <= _MAX_SENTENCE_CHARACTERS)


def _without_ornaments(
    text: str, start: int, end: int, spans: list[Edit]
) -> tuple[int, int, list[Edit]]:
    """Emoji and tags around a sentence are no part of its grammar."""

    def is_ornament(span: Edit) -> bool:
        return span.text == text[span.start : span.end] and bool(_ORNAMENT.fullmatch(span.text))

    first, last = 0, len(spans)
    while first < last and spans[first].start == start and is_ornament(spans[first]):
        start, first = end - len(text[spans[first].end : end].lstrip()), first + 1
    while first < last and spans[last - 1].end == end and is_ornament(spans[last - 1]):
        end, last = start + len(text[start : spans[last - 1].start].rstrip()), last - 1
    return start, end, spans[first:last]


def _unit(sentence: str, start: int, spans: Sequence[Edit]) -> Unit | None:
    masked = (
        mask(sentence, [Edit(a - start, b - start, new) for a, b, new in spans]) if spans else None
    )
    shown = masked.text if masked else sentence
    if not any(map(str.isalpha, CODE.sub("", shown) if masked else shown)):
        return Unit(start, sentence, "", masked) if masked else None
    usual, moves = normalized(shown)
    recased = to_ordinary_case(usual)
    return Unit(
        start, sentence, recased.text, masked, moves, None if recased.text is usual else recased
    )
