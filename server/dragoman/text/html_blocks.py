"""Finds the stretches of HTML that read as running text, without changing a byte of the rest."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from dragoman.sentence.edits import Edit, Moves, apply_edits

_INLINE = frozenset(
    [
        "a",
        "abbr",
        "b",
        "bdi",
        "bdo",
        "big",
        "cite",
        "code",
        "data",
        "del",
        "dfn",
        "em",
        "font",
        "i",
        "img",
        "ins",
        "kbd",
        "mark",
        "nobr",
        "q",
        "s",
        "samp",
        "small",
        "span",
        "strike",
        "strong",
        "sub",
        "sup",
        "time",
        "tt",
        "u",
        "var",
        "wbr",
    ]
)
_VOID = frozenset(
    [
        "area",
        "base",
        "br",
        "col",
        "embed",
        "hr",
        "img",
        "input",
        "link",
        "meta",
        "param",
        "source",
        "track",
        "wbr",
    ]
)
_UNTRANSLATED = frozenset(
    ["code", "kbd", "math", "samp", "script", "style", "svg", "textarea", "var", "xmp"]
)
_CELL, _ITEM = {"td", "th"}, {"dd", "dt"}
# An open element that one of these start tags ends.
_ENDED_BY = {"td": _CELL | {"tr"}, "th": _CELL | {"tr"}, "tr": {"tr"}, "li": {"li"}, "dd": _ITEM}
_ENDED_BY |= {"dt": _ITEM, "option": {"option"}}
_DEEPEST = 64  # inline tags nested deeper than this end a run of text
FIRST_ATOM, _MOST_ATOMS = 0xF0000, 0xFFFE  # private-use characters stand for what is kept whole
_REFERENCE = r"&(?:#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z][a-zA-Z0-9]{1,31};?)"
_SPECIAL = re.compile(rf"{_REFERENCE}|[\U000f0000-\U000fffff]|[ \t\n\r\f]{{2,}}|[\t\n\r\f]")


class Token(NamedTuple):
    """One tag, comment or run of text in a page."""

    kind: str  # text, open, close, mark (a tag with no content, or a comment), atom or break
    start: int
    end: int
    name: str = ""  # for text, "pre" if its white space counts


@dataclass
class Element:
    """An inline element, or with no closing tag a mark. Its span is in the block's plain text."""

    opening: str
    start: int
    end: int
    closing: str = ""
    children: list["Element"] = field(default_factory=list)


class Block(NamedTuple):
    """A paragraph of a page as plain text, with the inline markup that was taken out of it."""

    start: int  # in the document
    end: int
    text: str  # plain
    moves: Moves  # from the block's HTML to its plain text
    elements: list[Element]
    atoms: list[str]  # the HTML that each private-use character stands for
    references: dict[str, str]  # how the source spelled characters that it did not write out


class _Scanner(HTMLParser):
    """Never closed: an unfinished tag at the end would take quadratic time, and is kept."""

    def __init__(self, document: str) -> None:
        super().__init__()
        self._lines = [0, *(match.end() for match in re.finditer("\n", document))]
        self.events: list[tuple[str, int, str]] = []
        self._open: list[tuple[str, bool]] = []  # with whether its content is translated
        self._counts: Counter[str] = Counter()
        self._atom_depth = 0
        self.feed(document)
        self._note("break" if self.rawdata.startswith("<") or not self._translating else "text")

    @property
    def _translating(self) -> bool:
        return not self._open or self._open[-1][1]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in _INLINE and tag not in _VOID:
            self._imply_ends(tag)
        given = {name: (value or "").lower() for name, value in attrs}
        inside = self._translating if "translate" not in given else given["translate"] != "no"
        inside &= tag not in _UNTRANSLATED and "notranslate" not in given.get("class", "").split()
        starts_atom = tag in _INLINE and tag not in _VOID and self._translating and not inside
        if starts_atom and not self._atom_depth:
            self._note("atom")
            self._atom_depth = len(self._open) + 1
        else:
            self._note_tag("mark" if tag in _VOID else "open", tag)
        if tag not in _VOID:
            self._open.append((tag, inside))
            self._counts[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note_tag("mark", tag)

    def handle_endtag(self, tag: str) -> None:
        ends_atom = (
            0 < self._atom_depth <= len(self._open) and self._open[self._atom_depth - 1][0] == tag
        )
        self._close(tag)
        if not ends_atom:
            self._note_tag("close", tag)

    def handle_data(self, data: str) -> None:
        self._note("text" if self._translating else "break", "pre" * (self._counts["pre"] > 0))

    def handle_comment(self, data: str) -> None:
        self._note_tag("mark", "wbr")

    def handle_decl(self, decl: str) -> None:
        self._note("break")

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """HTML has none, and the library raises on one that it does not know."""
        return self.parse_bogus_comment(i)

    def _imply_ends(self, tag: str) -> None:
        for name, _ in self._open[: -_DEEPEST - 1 : -1]:
            if name == "p" or tag in _ENDED_BY.get(name, ()):
                self._close(name)
            elif name not in _INLINE:
                return

    def _close(self, tag: str) -> None:
        while self._counts[tag]:
            name = self._open.pop()[0]
            self._counts[name] -= 1
            if name == tag:
                break
        if len(self._open) < self._atom_depth:
            self._atom_depth = 0

    def _note_tag(self, kind: str, tag: str) -> None:
        self._note(kind if tag in _INLINE else "break", tag)

    def _note(self, kind: str, name: str = "") -> None:
        """Each event lasts until the next, so whatever is inside an atom is not noted."""
        if not self._atom_depth:
            line, column = self.getpos()
            self.events.append((kind, self._lines[line - 1] + column, name))


def runs_of_text(document: str) -> Iterator[list[Token]]:
    """Between breaks. Within a run, every opening tag has its closing one."""
    events, run = _Scanner(document).events, list[Token]()
    ends = [start for _, start, _ in events[1:]] + [len(document)]
    for (kind, start, name), end, is_break in zip(events, ends, _breaks(events), strict=False):
        if is_break:
            yield from [run] if run else []
            run = []
        else:
            run.append(Token(kind, start, end, name))
    yield from [run] if run else []


def _breaks(events: list[tuple[str, int, str]]) -> list[bool]:
    """A tag that does not pair up is a break too: words that moved past it would change parent."""
    breaks, unclosed, atoms = [kind in ("break", "open") for kind, _, _ in events], list[int](), 0
    for index, (kind, _, name) in enumerate(events):
        atoms += kind == "atom"
        if kind == "open" and len(unclosed) < _DEEPEST:
            unclosed.append(index)
        elif kind == "close" and unclosed and events[unclosed[-1]][2] == name:
            breaks[unclosed.pop()] = False
        elif kind in ("break", "open", "close") or atoms > _MOST_ATOMS // 2:
            breaks[index], unclosed, atoms = True, [], 0
    return breaks


def blocks_of(document: str) -> list[Block]:
    blocks = (
        _block(document, run) for run in runs_of_text(document) if _has_letters(document, run)
    )
    return [block for block in blocks if len(block.atoms) <= _MOST_ATOMS]


def _has_letters(document: str, run: list[Token]) -> bool:
    texts = (html.unescape(document[each.start : each.end]) for each in run if each.kind == "text")
    return any(any(map(str.isalpha, text)) for text in texts)


def _block(document: str, run: list[Token]) -> Block:
    first, raw = run[0].start, document[run[0].start : run[-1].end]
    edits: list[Edit] = []
    atoms: list[str] = []
    references: dict[str, str] = {}

    def atom(kept: str) -> str:
        atoms.append(kept)
        return chr(FIRST_ATOM + min(len(atoms) - 1, _MOST_ATOMS))

    for kind, start, end, name in run:
        start, end = start - first, end - first
        if kind != "text":
            edits.append(Edit(start, end, atom(raw[start:end]) if kind == "atom" else ""))
            continue
        for match in _SPECIAL.finditer(raw, start, end):
            if match[0].isspace():
                # Space at either end of a block is no part of a sentence, so it can stay as it is.
                at_edge = match.start() == 0 or match.end() == len(raw)
                edits += [] if name or at_edge else [Edit(*match.span(), " ")]
            elif max(plain := html.unescape(match[0]) or "\ufffd") >= chr(FIRST_ATOM):
                edits.append(Edit(*match.span(), atom(match[0])))
            elif plain != match[0]:
                edits.append(Edit(*match.span(), plain))
                references.setdefault(plain, match[0] if match[0].endswith(";") else match[0] + ";")
    text, moves = apply_edits(raw, edits)
    places = {old[0] + first: new[0] for old, new in zip(*moves, strict=True)}
    return Block(
        first, run[-1].end, text, moves, _elements(document, run, places), atoms, references
    )


def _elements(document: str, run: list[Token], places: dict[int, int]) -> list[Element]:
    unclosed = [Element("", 0, 0)]
    for kind, start, end, _ in run:
        if kind == "close":
            element = unclosed.pop()
            element.end, element.closing = places[start], document[start:end]
        elif kind in ("open", "mark"):
            element = Element(document[start:end], places[start], places[start])
            unclosed[-1].children.append(element)
            unclosed += [element] if kind == "open" else []
    return unclosed[0].children


def pieces_of(document: str, size: int) -> Iterator[str]:
    """Pieces of about that many characters, which translate as they would in the whole."""
    start = 0
    for run in runs_of_text(document):
        is_plain = all(token.name != "pre" for token in run) and _has_letters(document, run)
        if run[0].start - start >= size and is_plain and run[0].kind == "text":
            yield document[start : run[0].start]
            start = run[0].start
    yield document[start:]
