"""Cuts a large text, page or Markdown file into pieces that translate as they would in the whole.

Each cutter reads only a little ahead. It yields None where it has read on without finding a cut,
so that its caller can pause.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.text.html_blocks import INLINE, Scanner
from dragoman.text.layout import lay_out

_LOOKAHEADS = 256, 4096  # characters past a piece's size in which to find a sentence's start
_UNBROKEN = re.compile(r"[!-~]*")  # such as a URL
_LONG_PARAGRAPH = 4096  # one over this is cut between sentences, and one over four times anywhere
_FEED = 8192
_CONTEXT_DEPTH = 32  # the outermost and the innermost open elements that a piece is told of
_WORD = "word"  # stands for the text before a tag, whose sentence may end just after it
_OPEN_REFERENCE = re.compile(r"&#?\w*$")

MOST_BLOCK_PARTS = 20_000  # in a stretch of Markdown that cannot be cut; the parser holds them all
_LINE = re.compile(r".*\n?")
_ENCLOSED = re.compile(
    r"[ >]*(?:[-*+] +|\d+[.)] +)?(?P<fence>`{3,}(?=[^`]*$)|~{3,})"
    r"| {0,3}<(?:(?P<tag>pre|script|style|textarea)\b|!--)",
    re.IGNORECASE,
)
_BLOCK_START = re.compile(r"(?:#{1,6}|[-*+]|\d{1,9}[.)]) +[^\s*-]")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-:| >\t]+\s*")
_TABLE_ROW = re.compile(r"\||(?:\w|:?--).*\|")  # at the left margin
_LABEL = r"\[([^\[\]\n]{1,200})\]"


class UncutBlockError(ValueError):
    """A document has a block that is too large to read whole, with no place to cut it."""


class Piece(NamedTuple):
    """A stretch of a document. The pieces' texts, joined, are the document."""

    text: str
    context: str = ""  # markup to put before it, which a translation gives back unchanged
    touches_next: bool = False  # the next sentence follows with no space, as in Chinese


def text_pieces(text: str, language: str, size: int) -> Iterator[Piece | None]:
    """Cuts after a line break if there is one, and otherwise between sentences."""
    start = 0
    while len(text) - start > 2 * size:
        end, touches = text.rfind("\n", start + size // 2, start + size) + 1, False
        if not end:
            end, touches = _cut_in_line(text, start, language, size)
        yield Piece(text[start:end], touches_next=touches)
        start = end
    if start < len(text):
        yield Piece(text[start:])


def _cut_in_line(text: str, start: int, language: str, size: int) -> tuple[int, bool]:
    for lookahead in _LOOKAHEADS:
        starts = _sentence_starts(text[start : start + size + lookahead], language)
        if fitting := [each for each in starts if each[0] <= size]:
            return start + fitting[-1][0], fitting[-1][1]
    if starts:
        return start + starts[0][0], starts[0][1]
    rest = _UNBROKEN.match(text, start + size)
    assert rest
    return rest.end(), False


def _sentence_starts(text: str, language: str) -> list[tuple[int, bool]]:
    """Where each sentence but the first starts, and whether it touches the one before."""
    units, gaps = lay_out(text, language)
    return [(unit.start, not gap) for unit, gap in zip(units[1:], gaps[1:], strict=False)]


def html_pieces(page: str, language: str, size: int) -> Iterator[Piece | None]:
    """Cuts before a block's start tag. A piece's context opens the elements that it is inside."""
    cutter = _PageCutter(page, language, size)
    while cutter.read_on():
        yield from (*cutter.pieces, None)
        cutter.pieces.clear()
    yield cutter.rest()


class _PageCutter(Scanner):
    """Follows a page's structure as the translator's scanner does, but notes only where to cut."""

    def __init__(self, page: str, language: str, size: int) -> None:
        self.pieces: list[Piece] = []
        self._page, self._language, self._size = page, language, size
        self._read = self._start = self._paragraph = 0
        self._context = ""
        super().__init__("")

    def read_on(self) -> bool:
        """Without line breaks the parser's column is an offset. Without & it buffers no text."""
        more = self._page[self._read : self._read + max(_FEED, len(self.rawdata))]
        self._read += len(more)
        self.feed(more.replace("\n", " ").replace("&", "_"))
        return bool(more)

    def rest(self) -> Piece:
        return Piece(self._page[self._start :], self._context)

    def handle_data(self, data: str) -> None:
        here = self.getpos()[1]
        is_long = here + len(data) - self._paragraph > _LONG_PARAGRAPH
        if not (self._translating and is_long and here + len(data) - self._start >= self._size):
            return
        if not self._open or self._open[-1][0] not in INLINE or self._is_overdue(here + len(data)):
            text = self._page[here : here + len(data)]
            flat = re.sub(r"[\t\n\r\f]", " ", text)
            for after_word, touches in _sentence_starts(_WORD + flat, self._language):
                start = after_word - len(_WORD)
                if not _OPEN_REFERENCE.search(text, max(start - 40, 0), start):
                    self._cut(here + start, touches)
        if self._is_overdue(here) and not _OPEN_REFERENCE.search(self._page, here - 40, here):
            self._cut(here)

    def _note_tag(self, kind: str, tag: str) -> None:
        here = self.getpos()[1]
        if tag not in INLINE:
            self._paragraph = here
        if (tag not in INLINE and kind != "close") or self._is_overdue(here):
            self._cut(here)

    def _note(self, kind: str, name: str = "") -> None:
        if kind == "atom" and self._is_overdue(here := self.getpos()[1]):
            self._cut(here)

    def _note_attributes(self, tag: str, given: dict[str, str]) -> None:
        """They have no bearing on where to cut."""

    def _is_overdue(self, offset: int) -> bool:
        return offset - self._start > 4 * max(_LONG_PARAGRAPH, self._size)

    def _cut(self, offset: int, touches: bool = False) -> None:
        if offset - self._start < self._size or self._atom_depth:
            return
        self.pieces.append(Piece(self._page[self._start : offset], self._context, touches))
        self._start, self._context, outer = offset, "", True
        depth, elements = _CONTEXT_DEPTH, self._open
        for name, translated in elements[:depth] + elements[max(depth, len(elements) - depth) :]:
            if outer and not translated and name in INLINE:  # it would be kept whole, and move
                self._context += "<div translate=no>"
            name = "div" if name == "html" else name  # which would be given a language
            self._context += f"<{name} translate={'yes' if translated else 'no'}>"
            outer = translated
        self._context += "<br>"


def markdown_pieces(text: str, language: str, size: int) -> Iterator[Piece | None]:
    """Cuts before a block at the left margin, or inside a long table or fenced code block.

    A piece's context defines the links that it uses, and opens the block that it starts in.
    """
    labels = {label.casefold() for label in re.findall(rf"\n {{0,3}}{_LABEL}:", "\n" + text)}
    for stretch, is_prose in _markdown_stretches(text, size):
        if not is_prose and sum(map(stretch.text.count, "\n\r|<")) > MOST_BLOCK_PARTS:
            raise UncutBlockError(
                f"A Markdown block has over {MOST_BLOCK_PARTS} lines, cells and tags; split it."
            )
        is_long = is_prose and len(stretch.text) > 4 * max(_LONG_PARAGRAPH, size)
        for piece in text_pieces(stretch.text, language, size) if is_long else [stretch]:
            if piece is None or not piece.text:
                yield None
                continue
            used = {each.casefold() for each in re.findall(_LABEL, piece.text)} & labels
            has_front_matter = piece.text.startswith(("---", "+++", "\ufeff"))
            links = "" if has_front_matter else "".join(f"[{each}]: #\n\n" for each in used)
            yield piece._replace(context=links + piece.context)


def _markdown_stretches(text: str, size: int) -> Iterator[tuple[Piece, bool]]:
    """Each with whether it is free of code, raw HTML and tables. An empty one marks a pause."""
    start, is_prose, after_blank, in_html = 0, True, False, False
    closing: re.Pattern[str] | None = None  # of the code, HTML or front matter that we are inside
    context = opening = ""  # open the block that the stretch starts in, and the one that we are in
    for number, found in enumerate(_LINE.finditer(text)):
        line, length = found[0], found.start() - start
        if number % 1024 == 1023:
            yield Piece(""), True
        if not closing and not _TABLE_ROW.match(line):
            opening = ""
        if opening and line and length >= max(_LONG_PARAGRAPH, size):
            yield Piece(text[start : found.start()], context), False
            start, context, length = found.start(), opening, 0
        if closing:
            closing, opening = (None, "") if closing.search(line) else (closing, opening)
            continue
        starts_block = (after_blank and line[:1].isalpha()) or _BLOCK_START.match(line)
        if starts_block and not in_html and length >= size:
            yield Piece(text[start : found.start()], context), is_prose
            start, context, is_prose = found.start(), "", True
        after_blank = not line.strip()
        in_html = not after_blank and (in_html or line.lstrip().startswith("<"))
        if not number and (rule := line.strip("\ufeff \r\n")) in ("---", "+++"):
            closing = re.compile(rf"^(?:{re.escape(rule)}|\.\.\.)\s*$")
        elif opened := _ENCLOSED.match(line):
            closing = _closing(opened)
            closing = None if not opened["fence"] and closing.search(line) else closing
            opening = f"{opened[0]}\n" if opened[0] == opened["fence"] and not in_html else ""
        is_table = bool(_TABLE_RULE.fullmatch(line))
        if is_table and _TABLE_ROW.match(line) and not (opening or in_html):
            opening = re.sub("[-:]", "0", line) + line  # under a header with no words
        is_prose &= not (closing or is_table or line.startswith(("    ", "\t")))
    yield Piece(text[start:], context), is_prose


def _closing(opened: re.Match[str]) -> re.Pattern[str]:
    if fence := opened["fence"]:
        return re.compile(rf"^[ >]*{fence[0]}{{{len(fence)},}}\s*$")
    return re.compile(f"</{opened['tag']}>" if opened["tag"] else "-->", re.IGNORECASE)
