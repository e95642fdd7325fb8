"""Turns the tokens of HTML or Markdown into blocks: running text, with its inline markup apart."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.sentence.edits import Edit, Moves, apply_edits
from dragoman.text.inline_runs import Token, kept_whole, split_at_tags
from dragoman.text.interruption import checkpoint, find_all

FIRST_ATOM, _MOST_ATOMS = 0xF0000, 0xFFFE  # private-use characters stand for what is kept whole
_REFERENCE = r"&(?:#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z][a-zA-Z0-9]{1,31};?)"
_SPACE_OR_ATOM = r"[\U000f0000-\U000fffff]|[ \t\n\r\f]{2,}|[\t\n\r\f]"
_IN_HTML = re.compile(f"{_REFERENCE}|{_SPACE_OR_ATOM}")
_IN_MARKDOWN = re.compile(rf"\\[!-/:-@\[-`{{-~]|{_REFERENCE}(?<=;)|{_SPACE_OR_ATOM}")


@dataclass
class Element:
    """An inline element, or with no closing tag a mark. Its span is in the block's plain text."""

    opening: str
    start: int
    end: int
    closing: str = ""
    children: list["Element"] = field(default_factory=list)
    trails: bool = False  # it is a mark that belongs to the word before it


class Atom(NamedTuple):
    """Markup that a translation keeps whole, such as a piece of code or a price in its tags."""

    source: str
    is_figure: bool = False  # it has no letters, and its numbers may be written another way


class Block(NamedTuple):
    """A paragraph of a page as plain text, with the inline markup that was taken out of it."""

    start: int  # in the document
    end: int
    text: str  # plain
    moves: Moves  # from the block's markup to its plain text
    elements: list[Element]
    atoms: list[Atom]  # what each private-use character stands for
    references: dict[str, str]  # how the source spelled characters that it did not write out
    tokens: Sequence[Token]
    is_markdown: bool


class Attribute(NamedTuple):
    """Text inside markup, such as an image's description."""

    start: int  # in the document, with any quotes
    end: int
    text: str  # plain


def blocks_from(
    document: str, runs: Iterable[Sequence[Token]], is_markdown: bool = False
) -> list[Block]:
    """One for each run that has anything to translate."""
    blocks = []
    for run in runs:
        checkpoint()
        if _has_letters(document, tokens := kept_whole(document, run)):
            blocks.append(_block(document, tokens, is_markdown))
    return [block for block in blocks if len(block.atoms) <= _MOST_ATOMS]


def split_block(document: str, block: Block) -> list[Block]:
    """Blocks that each lie in one element, for when the whole cannot be translated as one."""
    return blocks_from(document, split_at_tags(block.tokens), block.is_markdown)


def _has_letters(document: str, run: Sequence[Token]) -> bool:
    texts = (html.unescape(document[each.start : each.end]) for each in run if each.kind == "text")
    return any(any(map(str.isalpha, text)) for text in texts)


def _block(document: str, run: Sequence[Token], is_markdown: bool) -> Block:
    first, raw = run[0].start, document[run[0].start : run[-1].end]
    edits: list[Edit] = []
    atoms: list[Atom] = []
    references: dict[str, str] = {}

    def atom(kept: str, is_figure: bool = False) -> str:
        atoms.append(Atom(kept, is_figure))
        return chr(FIRST_ATOM + min(len(atoms) - 1, _MOST_ATOMS))

    def in_text(start: int, end: int, keeps_space: bool) -> Iterator[Edit]:
        for match in find_all(_IN_MARKDOWN if is_markdown else _IN_HTML, raw[start:end]):
            spelled, span = match[0], (start + match.start(), start + match.end())
            plain = spelled[1:] if spelled[0] == "\\" else html.unescape(spelled) or "\ufffd"
            if spelled.isspace():
                # Space at either end of a block is no part of a sentence, so it can stay as it is.
                if not (keeps_space or span[0] == 0 or span[1] == len(raw)):
                    yield Edit(*span, " ")
            elif max(plain) >= chr(FIRST_ATOM):
                yield Edit(*span, atom(spelled))
            elif plain != spelled:
                yield Edit(*span, plain)
                is_whole = spelled[0] == "\\" or spelled.endswith(";")
                references.setdefault(plain, spelled if is_whole else f"{spelled};")

    for token in run:
        start, end = token.start - first, token.end - first
        if token.kind == "text":
            edits += in_text(start, end, keeps_space=token.name == "pre")
        elif token.kind == "atom":
            edits.append(Edit(start, end, atom(raw[start:end], token.name == "figure")))
        else:
            edits.append(Edit(start, end, " " if token.kind == "space" else ""))
    text, moves = apply_edits(raw, edits)
    places = {old[0] + first: new[0] for old, new in zip(*moves, strict=True)}
    elements = _elements(document, run, places)
    return Block(first, run[-1].end, text, moves, elements, atoms, references, run, is_markdown)


def _elements(document: str, run: Sequence[Token], places: dict[int, int]) -> list[Element]:
    unclosed = [Element("", 0, 0)]
    for token in run:
        if token.kind == "close":
            element = unclosed.pop()
            element.end = places[token.start]
            element.closing = token.rewritten or document[token.start : token.end]
        elif token.kind in ("open", "mark"):
            place = places[token.start]
            element = Element(document[token.start : token.end], place, place)
            element.trails = token.name == "footnote"
            unclosed[-1].children.append(element)
            unclosed += [element] if token.kind == "open" else []
    return unclosed[0].children
