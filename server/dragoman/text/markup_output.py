"""Writes a block's translation as markup, with each inline tag on the words that match its own."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dragoman.sentence.edits import Edit, Moves, apply_edits
from dragoman.sentence.links import spans_of
from dragoman.sentence.words import TOKEN
from dragoman.text.interruption import checkpoint
from dragoman.text.markup import FIRST_ATOM, Atom, Block, Element
from dragoman.v1.translation_pb2 import Hypothesis

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_MARKDOWN_SIGNS = "\\`*_[]<>|~"
# What would start a list, a heading or a quotation, at the start of a line of Markdown.
_MARKDOWN_OPENING = re.compile(r"\d{1,9}(?=[.)](?: |$))|(?=[-+=](?: |$)|#{1,6}(?: |$))")
_NO_BREAK = re.compile(r"[\u00a0\u202f]")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"(?<!\w)\w*\Z"), re.compile(r"\w{0,40}")
_OUTSIDE_TAGS = re.compile(r"<[^<>]*>|\]\([^()]*\)|([^<\]]+)")
_DECISIVE = 100.0
_Insertion = tuple[int, str]


class Rendered(NamedTuple):
    """A block's translation with its markup."""

    text: str
    moves: Moves  # from the plain translation
    is_faithful: bool  # no element that had words is left without any


def render(
    block: Block, translation: Hypothesis, respell: Callable[[str], str] = lambda text: text
) -> Rendered:
    """Only the block's own tags are markup; every character of the translation stays text.

    `respell` is given the text of each figure that was kept whole.
    """
    text = _with_no_break_spaces(translation.text, block.text)
    spellings = _escapes(block) | {
        key: value
        for key, value in block.references.items()
        if (len(key) == 1 and not key.isspace()) or key in "\u00a0\u202f"
    }
    special = re.compile(f"[{re.escape(''.join(spellings))}\U000f0000-\U000fffff]")
    for index, atom in enumerate(block.atoms):
        spellings[chr(FIRST_ATOM + index)] = _respelled(atom, respell)
    edits = [
        Edit(*match.span(), spellings.get(match[0], match[0])) for match in special.finditer(text)
    ]
    opening = _MARKDOWN_OPENING.match(text) if block.is_markdown else None
    if opening and not (_MARKDOWN_OPENING.match(block.text) or text[opening.end()] in spellings):
        edits.append(Edit(opening.end(), opening.end() + 1, "\\" + text[opening.end()]))
    is_faithful = True
    if block.elements:
        projection = _Projection(block.text, translation)
        edits += [Edit(at, at, tag) for at, tag in projection.place(block.elements, 0, len(text))]
        is_faithful = projection.is_faithful
    return Rendered(*apply_edits(text, sorted(edits, key=lambda edit: edit[:2])), is_faithful)


def _escapes(block: Block) -> dict[str, str]:
    """In Markdown, a sign that the source could leave bare, as in snake_case, stays bare."""
    if not block.is_markdown:
        return _ESCAPES
    return {sign: f"\\{sign}" for sign in _MARKDOWN_SIGNS if sign not in block.text}


def _respelled(atom: Atom, respell: Callable[[str], str]) -> str:
    if not atom.is_figure:
        return atom.source
    return _OUTSIDE_TAGS.sub(lambda found: respell(found[1]) if found[1] else found[0], atom.source)


def _with_no_break_spaces(text: str, source: str) -> str:
    """Engines write plain spaces, so these go back beside a neighbour that is still there."""
    if "\u00a0" not in source and "\u202f" not in source:
        return text
    position, edits = 0, []
    for match in _NO_BREAK.finditer(source):
        checkpoint()
        word = _WORD_BEFORE.search(source[max(match.start() - 40, 0) : match.start()])
        following = _WORD_AFTER.match(source, match.end())
        assert word and following
        before, space, after = word[0], match[0], following[0]
        for needle, offset in (f"{before} ", len(before)), (f" {after}", 0):
            if len(needle) > 1 and (found := text.find(needle, position, position + 2000)) >= 0:
                edits.append(Edit(found + offset, position := found + offset + 1, space))
                break
    return apply_edits(text, edits)[0]


class _Projection:
    def __init__(self, source: str, translation: Hypothesis) -> None:
        self.is_faithful = True
        self._source, self._text = source, translation.text
        self._words = [match.span() for match in TOKEN.finditer(self._text)]
        self._starts = [start for start, _ in self._words]
        self._origins: list[list[tuple[int, int]]] = [[] for _ in self._words]
        for origin, (start, end) in spans_of(translation):
            for word in range(bisect_left(self._starts, start), bisect_left(self._starts, end)):
                self._origins[word].append(origin)
        self._by_origin = sorted(
            (o[1], word) for word, each in enumerate(self._origins) for o in each
        )
        self._content = len(source) - len(source.lstrip()), len(source.rstrip())

    def place(self, elements: Sequence[Element], low: int, high: int) -> Iterator[_Insertion]:
        """Siblings, within [low, high) of the translation, in the order in which to write them."""
        taken: set[int] = set()
        worded = [index for index, element in enumerate(elements) if self._has_words(element)]
        # An element with no links chooses last, so that it takes no word from one that has some.
        worded.sort(key=lambda index: not self._linked_words(elements[index]))
        spans = {index: self._span(elements[index], low, high, taken) for index in worded}
        claimed = sorted(span for span in spans.values() if span[0] < span[1])
        latest = low
        for index, element in enumerate(elements):
            if index not in spans or spans[index][0] == spans[index][1]:  # these keep their order
                point = self._after(element.start) if element.trails else self._point(element.start)
                point = min(max(point, latest), high)
                inside = bisect_right(claimed, (point, -1)) - 1
                latest = max(point, claimed[inside][1]) if inside >= 0 else point
                spans[index] = latest, latest
        for index in sorted(spans, key=lambda index: (spans[index], index)):
            element, (start, end) = elements[index], spans[index]
            yield start, element.opening
            yield from self.place(element.children, start, end)
            yield end, element.closing

    def _has_words(self, element: Element) -> bool:
        return bool(self._source[element.start : element.end].strip())

    def _has_letters(self, element: Element) -> bool:
        return any(map(str.isalpha, self._source[element.start : element.end]))

    def _linked_words(self, element: Element) -> list[int]:
        ends = (
            bisect_right(self._by_origin, (each, 1 << 62)) for each in (element.start, element.end)
        )
        return [word for _, word in self._by_origin[slice(*ends)]]

    def _span(self, element: Element, low: int, high: int, taken: set[int]) -> tuple[int, int]:
        """The run of free words with the most links into the element, less those elsewhere."""
        first, stop = bisect_left(self._starts, low), bisect_left(self._starts, high)
        if element.start <= self._content[0] and element.end >= self._content[1] and first < stop:
            return self._starts[first], self._words[stop - 1][1]
        checkpoint()
        near = [word for word in self._linked_words(element) if first <= word < stop]
        if not near:  # take the word at its place
            near = [
                min(max(bisect_left(self._starts, self._point(element.start)), first), stop - 1)
            ]
        best, run = (0.0, 0, 0), (0.0, 0)
        for word in range(max(min(near), first), max(near) + 1):
            gain = 1.0 if len(near) == 1 else self._gain(element, word)
            if word in taken or run[0] <= 0:
                run = 0.0, word + (word in taken)
            if word not in taken:
                run = run[0] + gain, run[1]
                best = max(best, (run[0], run[1], word + 1), key=lambda each: each[0])
        taken.update(range(*best[1:]))
        self.is_faithful &= bool(best[0]) or not self._has_letters(element)
        return (self._starts[best[1]], self._words[best[2] - 1][1]) if best[0] else (low, low)

    def _gain(self, element: Element, word: int) -> float:
        if not self._origins[word]:
            return -0.01
        inside = any(
            start < element.end and end > element.start for start, end in self._origins[word]
        )
        if ord(self._text[self._starts[word]]) >= FIRST_ATOM:  # which must not change its parent
            return _DECISIVE if inside else -_DECISIVE * len(self._words)
        return 1.0 if inside else -0.6

    def _after(self, position: int) -> int:
        """Where the match ends of the source word that ends here."""
        last = bisect_right(self._by_origin, (position, 1 << 62)) - 1
        if position >= self._content[1] or last < 0:
            return self._point(position)
        return self._words[self._by_origin[last][1]][1]

    def _point(self, position: int) -> int:
        """Where a place in the source lies in the translation: before the next word's match."""
        if position <= self._content[0]:
            return position
        if position >= self._content[1]:
            return len(self._text) - (len(self._source) - position)
        following = bisect_right(self._by_origin, (position, 1 << 62))
        if following < len(self._by_origin):
            return self._starts[self._by_origin[following][1]]
        share = bisect_left(self._starts, len(self._text) * position // len(self._source))
        return self._starts[share] if share < len(self._starts) else len(self._text)
