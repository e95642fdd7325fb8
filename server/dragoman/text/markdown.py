"""Finds the running text in Markdown, without changing a byte of the rest.

markdown-it parses the document. It gives lines for blocks and no offsets within them, so its inline
rules are made to note where they stop, and the tokens are then laid end to end.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import unescapeAll
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token as Parsed

from dragoman.sentence.edits import Edit
from dragoman.text.html_blocks import INLINE, UNTRANSLATED, VOID, Page
from dragoman.text.inline_runs import Token, runs_of
from dragoman.text.interruption import checkpoint, windows
from dragoman.text.markup import Attribute, Block, blocks_from

Rule = Callable[[StateInline, bool], bool]

_FRONT_MATTER = re.compile(
    r"\ufeff?(---|\+\+\+)[ \t]*\r?\n(?![ \t]*\r?\n)(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)",
    re.DOTALL,
)
_LINE_END = re.compile(r"\r\n?|\n")
_TAG_NAME = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
# GitHub's check boxes, alerts and footnotes, which CommonMark reads as text.
_LABEL = re.compile(r"\[[ xX]\](?= )|\[![A-Za-z]{1,20}\]|\[\^[^\]\s]{1,50}\]:")
_FOOTNOTE = re.compile(r"\[\^[^\]\s]{1,50}\]|\{#[\w-]{1,100}\}")  # or a heading's id
_ATOMS = frozenset({"code_inline", "image"})
_LONGEST_INLINE = 1 << 14  # characters that are parsed at once, which bounds the parser's time


class MarkdownPage:
    """A Markdown document, read once for its blocks of text and for its attributes."""

    def __init__(self, document: str) -> None:
        self._document = document
        self._tokens: list[Token] = []
        self._html: list[Page] = []
        self._owners: dict[Attribute, Page] = {}  # of the attributes that are in HTML tags
        self.attributes: list[Attribute] = []
        self._environment: dict[str, Any] = {}  # holds the link references
        front = _FRONT_MATTER.match(document)
        self._position = start = front.end() if front else int(document.startswith("\ufeff"))
        self._lines = [
            start,
            *(m.end() for m in _LINE_END.finditer(document, start)),
            len(document),
        ]
        before = ""
        for block in _parser().parse(document[start:], self._environment):
            if block.map and block.type == "html_block":
                self._add_html(self._lines[block.map[0]], self._lines[block.map[1]], is_block=True)
            elif block.map and block.type == "inline":
                is_cell = before in ("td_open", "th_open")
                content = block.content.replace("|", "\\|") if is_cell else block.content
                self._add_inline(content, *block.map)
            before = block.type

    def blocks(self) -> list[Block]:
        runs = runs_of(self._document, self._tokens)
        own = blocks_from(self._document, runs, is_markdown=True)
        inner = [block for page in self._html for block in page.blocks()]
        return sorted([*own, *inner], key=lambda block: block.start)

    def language_edits(self, source: str, target: str) -> list[Edit]:
        return [edit for page in self._html for edit in page.language_edits(source, target)]

    def attribute_edit(self, attribute: Attribute, text: str) -> Edit:
        if page := self._owners.get(attribute):
            return page.attribute_edit(attribute, text)
        return Edit(attribute.start, attribute.end, re.sub(r"[\\`*\[\]<|]", r"\\\g<0>", text))

    def _add_html(self, start: int, end: int, is_block: bool) -> None:
        page = Page(self._document, start, end)
        self._html += [page] if is_block else []
        self.attributes += page.attributes
        self._owners |= dict.fromkeys(page.attributes, page)

    def _add_inline(self, content: str, first_line: int, end_line: int) -> None:
        if not (place := self._placer(content, first_line, end_line)):
            return
        label = _LABEL.match(content)
        skipped = label.end() if label else 0
        for first, last in windows(content[skipped:], _LONGEST_INLINE):
            for token in _inline_tokens(
                content, skipped + first, skipped + last, self._environment
            ):
                start, end = place(token.start), place(token.end)
                self._tokens.append(token._replace(start=start, end=end))
                source = content[token.start : token.end]
                if token.name == "image" and (
                    alt := re.match(r"!\[([^\[\]\n]+)\](?=\(|\[[^\]])", source)
                ):
                    self.attributes.append(
                        Attribute(start + 2, start + alt.end(1), unescapeAll(alt[1]))
                    )
                elif token.kind != "text" and source.startswith("<") and "=" in source:
                    self._add_html(start, end, is_block=False)
        self._tokens.append(Token("break", self._position, self._position))

    def _placer(self, content: str, first_line: int, end_line: int) -> Callable[[int], int] | None:
        """Maps offsets in a block's content, which lacks indents and markers, to the document."""
        lines, shifts = content.split("\n"), []
        starts = [0, *accumulate(len(line) + 1 for line in lines)]
        for number, line in zip(range(first_line, end_line), lines, strict=False):
            text = line.lstrip(" \t")
            earliest = max(self._position, self._lines[number])
            found = self._document.find(text, earliest, self._lines[number + 1])
            if found < 0:  # the parser replaced a NUL character; the block stays as it is
                return None
            self._position = found + len(text)
            shifts.append(found - (len(line) - len(text)) - starts[number - first_line])
        return lambda at: at + shifts[min(bisect_right(starts, at), len(shifts)) - 1]


def count_elements(text: str) -> int:
    """How many emphasised stretches a parser finds in one paragraph."""
    parser = _parser()
    pieces = (text[start:end] for start, end in windows(text, _LONGEST_INLINE))
    parsed = (token for each in pieces for token in parser.inline.parse(each, parser, {}, []))
    return sum(token.type in ("em_open", "strong_open", "s_open") for token in parsed)


def _inline_tokens(content: str, start: int, end: int, environment: dict[str, Any]) -> list[Token]:
    parser, position = _parser(), start
    tokens: list[Token] = []
    links: list[int] = []  # where the text of each open link starts
    for parsed in parser.inline.parse(content[start:end], parser, environment, []):
        size = len(parsed.content if parsed.type == "text" else parsed.markup)
        size = 1 if parsed.type == "link_open" else size
        stop = start + parsed.meta["end"] if "end" in parsed.meta else position + size
        token = Token(*_kind_and_name(parsed, position, stop))
        if parsed.type == "link_open":
            links.append(stop)
        elif parsed.type == "link_close":
            label = content[links.pop() : position]
            if parsed.markup == "autolink":
                token = Token("atom", tokens[-2].start, stop)
                del tokens[-2:]
            elif content[position:stop] in ("]", "][]"):  # its text is also its label
                token = token._replace(rewritten=f"][{' '.join(label.split())}]")
        tokens += _with_footnotes(content, token) if parsed.type == "text" else [token]
        position = stop
    return _with_code_whole([token for token in tokens if token.start < token.end])


def _kind_and_name(parsed: Parsed, start: int, end: int) -> tuple[str, int, int, str]:
    kind, name = "text", ""
    if parsed.type in _ATOMS:
        kind, name = "atom", parsed.type
    elif parsed.type in ("softbreak", "hardbreak"):
        kind = "space" if parsed.type == "softbreak" else "break"
    elif parsed.nesting:
        kind = "open" if parsed.nesting > 0 else "close"
        name = "a" if parsed.tag == "a" else parsed.markup
    elif parsed.type == "html_inline":
        tag = _TAG_NAME.match(parsed.content)
        name = tag[2].lower() if tag else "wbr"
        if name not in INLINE:
            kind = "break"
        elif not tag or name in VOID or parsed.content.endswith("/>"):
            kind = "mark"
        else:
            kind = "close" if tag[1] else "open"
    return kind, start, end, name


def _with_footnotes(content: str, text: Token) -> Iterator[Token]:
    start = text.start
    for match in _FOOTNOTE.finditer(content, text.start, text.end):
        yield Token("text", start, match.start())
        yield Token("mark" if match[0][0] == "[" else "break", *match.span(), "footnote")
        start = match.end()
    yield Token("text", start, text.end)


def _with_code_whole(tokens: list[Token]) -> list[Token]:
    """Makes an atom of each HTML element such as `kbd`."""
    kept: list[Token] = []
    opened: dict[str, int] = {}
    for token in tokens:
        if token.kind == "open" and token.name in UNTRANSLATED:
            opened.setdefault(token.name, len(kept))
        elif token.kind == "close" and token.name in opened:
            first = opened[token.name]
            token = Token("atom", kept[first].start, token.end)
            opened = {name: at for name, at in opened.items() if at < first}
            del kept[first:]
        kept.append(token)
    return kept


@cache
def _parser() -> MarkdownIt:
    """Its `parse` finds blocks only."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.core.ruler.enableOnly(["normalize", "block"])
    parser.block.ruler.before("table", "checkpoint", lambda *_: bool(checkpoint()))  # type: ignore[func-returns-value]
    for name in "newline", "escape", "link", "image", "autolink", "html_inline", "entity":
        parser.inline.ruler.at(name, _noting_its_end(getattr(rules_inline, name)))
    parser.inline.ruler.at("backticks", _noting_its_end(rules_inline.backtick))
    return parser


def _noting_its_end(rule: Rule) -> Rule:
    def noting(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        is_match = rule(state, silent)
        if is_match and len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return is_match

    return noting
