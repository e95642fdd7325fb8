"""Hides stretches of a sentence behind codes that models copy, and puts them back afterwards.

Of nine forms tried on t5-small, XQ1 survived most often. Firefox's models copy it about as well as
any other; docs/benchmarks.md has the figures.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.sentence.edits import Edit, Moves, apply_edits
from dragoman.sentence.links import moved
from dragoman.v1.translation_pb2 import Hypothesis

CODE = re.compile(r"XQ([0-9]{1,6})", re.IGNORECASE)
_CODE_OR_REMNANT = re.compile(r"XQ([0-9]{1,6})|\bXQ\b", re.IGNORECASE)
_STOP = re.compile(r" [.,](?!\S)")


class Hidden(NamedTuple):
    """What one placeholder code stands for."""

    text: str  # what the code becomes
    # A code is set apart from a word that it touches. These are that word's nearest character, with
    # the added space, which goes again if the two are still together in the translation.
    before: str
    after: str


class Masked(NamedTuple):
    """A sentence with placeholder codes in it, and what is needed to put the originals back."""

    text: str
    hidden: dict[int, Hidden]
    moves: Moves

    def restored(self, hypothesis: Hypothesis) -> tuple[Hypothesis, bool]:
        """Also tells if every code was there. A missing one goes at the end, so none is lost.

        A code that the sentence never had is taken out.
        """
        translation = hypothesis.text
        if not self.hidden and "XQ" not in translation.upper():
            return hypothesis, True
        edits, missing = list[Edit](), dict(self.hidden)
        own = {match[0].upper() for match in _CODE_OR_REMNANT.finditer(self.text)}
        for match in _CODE_OR_REMNANT.finditer(translation):
            (start, end), number = match.span(), int(match[1] or -1)
            if number in self.hidden:
                text, before, after = self.hidden[number]
                start -= bool(before) and translation[start - 2 : start].casefold() == before
                end += bool(after) and translation[end : end + 2].casefold() == after
                # Models write a space after a code, even before a full stop.
                if (stop := _STOP.match(translation, end)) and match[0] + stop[0] not in self.text:
                    end += 1
                start = max(start, edits[-1].end) if edits else start
                edits.append(Edit(start, end, text if missing.pop(number, None) else ""))
            elif match[0].upper() not in own:  # the model made it up
                rest = translation[end:]
                edits.append(Edit(start, end + len(rest) - len(rest.lstrip(": ")), ""))
        end = len(translation)
        edits += [Edit(end, end, f" {each.text}") for each in missing.values()]
        text, moves = apply_edits(translation, edits)
        return moved(hypothesis, text, self.moves.backward, moves.forward), not missing


def mask(text: str, spans: Sequence[Edit]) -> Masked:
    """Each span's text is what comes back in its place. Codes already there are left alone."""
    taken = {int(number) for number in CODE.findall(text)}
    free = (number for number in range(1, len(spans) + len(taken) + 1) if number not in taken)
    hidden, edits, starts = {}, list[Edit](), {span.start for span in spans}
    for number, (start, end, replacement) in zip(free, spans, strict=False):
        left = edits[-1].text[-1] if edits and edits[-1].end == start else text[start - 1 : start]
        right = "" if end in starts else text[end : end + 1]
        before = f"{left} " if left.isalnum() else ""
        after = f" {right}" if right.isalnum() else ""
        hidden[number] = Hidden(replacement, before.casefold(), after.casefold())
        edits.append(Edit(start, end, f"{before[1:]}XQ{number}{after[:1]}"))
    masked, moves = apply_edits(text, edits)
    return Masked(masked, hidden, moves)
