"""Finds the stretches of HTML that read as running text, without changing a byte of the rest."""

import html
import re
from collections import Counter
from functools import lru_cache
from html.parser import HTMLParser
from itertools import pairwise

from dragoman.base.languages import is_language_code, same_language
from dragoman.sentence.edits import Edit
from dragoman.text.inline_runs import DEEPEST, Token, runs_of
from dragoman.text.interruption import checkpoint, find_all
from dragoman.text.markup import Attribute, Block, blocks_from


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


INLINE = _names(
    "a abbr b bdi bdo big cite code data del dfn em font i img ins kbd mark nobr q s samp small "
    "span strike strong sub sup time tt u var wbr"
)
VOID = _names("area base br col embed hr img input link meta param source track wbr")
UNTRANSLATED = _names("code kbd math pre samp script style svg textarea var xmp")
_TEXT_ATTRIBUTES = _names("alt title placeholder aria-label aria-description")
_BUTTONS = _names("button submit reset")
_DESCRIPTIONS = _names("description og:description og:title twitter:description twitter:title")
_CELL, _ITEM = {"td", "th"}, {"dd", "dt"}
# An open element that one of these start tags ends.
_ENDED_BY = {"td": _CELL | {"tr"}, "th": _CELL | {"tr"}, "tr": {"tr"}, "li": {"li"}, "dd": _ITEM}
_ENDED_BY |= {"dt": _ITEM, "option": {"option"}}
_ENDLESS_TAG = re.compile(r"""(?:[\s/=]*+(?>"[^"]*+"|'[^']*+'|[^\s/=>]++)){5000}+""")
_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")


@lru_cache(1024)
def _shared(tag: str, is_translated: bool) -> tuple[str, bool]:
    """One tuple for all equal entries, since a page may leave a million elements open."""
    return tag, is_translated


class Scanner(HTMLParser):
    """Never closed: an unfinished tag at the end would take quadratic time, and is kept."""

    def __init__(self, document: str) -> None:
        super().__init__()
        self._lines = [0, *(match.end() for match in find_all(re.compile("\n"), document))]
        self.events: list[tuple[str, int, str]] = []
        self.attributes: list[Attribute] = []
        self.languages: list[Attribute] = []  # each lang attribute; an empty one where it is due
        self._open: list[tuple[str, bool]] = []  # with whether its content is translated
        self._counts: Counter[str] = Counter()
        self._atom_depth = 0
        self.feed(document)
        self._note("break" if self.rawdata.startswith("<") or not self._translating else "text")

    @property
    def _translating(self) -> bool:
        return not self._open or self._open[-1][1]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in INLINE and tag not in VOID:
            self._imply_ends(tag)
        given = {name: (value or "").lower() for name, value in attrs}
        inside = self._translating if "translate" not in given else given["translate"] != "no"
        inside &= "notranslate" not in given.get("class", "").split()
        if inside and (given or tag == "html"):
            self._note_attributes(tag, given)
        inside &= tag not in UNTRANSLATED
        starts_atom = tag in INLINE and tag not in VOID and self._translating and not inside
        if starts_atom and not self._atom_depth:
            self._note("atom")
            self._atom_depth = len(self._open) + 1
        else:
            self._note_tag("mark" if tag in VOID else "open", tag)
        if tag not in VOID:
            self._open.append(_shared(tag, inside))
            self._counts[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").lower() for name, value in attrs}
        is_barred = given.get("translate") == "no" or "notranslate" in given.get("class", "")
        if self._translating and not is_barred:
            self._note_attributes(tag, given)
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

    def parse_starttag(self, i: int) -> int:
        """The library reads a tag in one step that holds the GIL. An endless one is left unread."""
        return -1 if _ENDLESS_TAG.match(self.rawdata, i) else super().parse_starttag(i)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """HTML has none, and the library raises on one that it does not know."""
        return self.parse_bogus_comment(i)

    def _note_attributes(self, tag: str, given: dict[str, str]) -> None:
        wanted = set(_TEXT_ATTRIBUTES) - ({"title"} if tag in ("link", "style") else set())
        # A named button's value is sent with the form, and the server may depend on it.
        if tag == "input" and given.get("type") in _BUTTONS and "name" not in given:
            wanted.add("value")
        if tag == "meta" and given.get("name", given.get("property")) in _DESCRIPTIONS:
            wanted.add("content")
        start, after_name = self._position(), len(tag) + 1
        if tag == "html" and "lang" not in given:
            self.languages.append(Attribute(start + after_name, start + after_name, ""))
        if wanted.isdisjoint(given) and "lang" not in given:
            return
        for match in _ATTRIBUTE.finditer(self.get_starttag_text() or "", after_name):
            name, value = match[1].lower(), match[2]
            if value and (name in wanted or name in ("lang", "xml:lang")):
                text = html.unescape(value[1:-1] if value[0] in "\"'" else value)
                found = Attribute(start + match.start(2), start + match.end(2), text)
                (self.attributes if name in wanted else self.languages).append(found)

    def _position(self) -> int:
        line, column = self.getpos()
        return self._lines[line - 1] + column

    def _imply_ends(self, tag: str) -> None:
        for name, _ in self._open[: -DEEPEST - 1 : -1]:
            if name == "p" or tag in _ENDED_BY.get(name, ()):
                self._close(name)
            elif name not in INLINE:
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
        self._note(kind if tag in INLINE else "break", tag)

    def _note(self, kind: str, name: str = "") -> None:
        """Each event lasts until the next, so whatever is inside an atom is not noted."""
        checkpoint()
        if not self._atom_depth:
            self.events.append((kind, self._position(), name))


class Page:
    """An HTML document or fragment, read once for its blocks of text and for its attributes."""

    def __init__(self, document: str, start: int = 0, end: int | None = None) -> None:
        """Reads the part from `start` to `end`. Offsets are in the whole document."""
        end = len(document) if end is None else end
        scanner = Scanner(document[start:end])
        self._document = document
        self._tokens = [
            Token(kind, start + at, start + following, name)
            for (kind, at, name), (_, following, _) in pairwise(
                [*scanner.events, ("", end - start, "")]
            )
        ]
        self.attributes, self._languages = (
            [Attribute(start + a, start + b, text) for a, b, text in found]
            for found in (scanner.attributes, scanner.languages)
        )

    def blocks(self) -> list[Block]:
        return blocks_from(self._document, runs_of(self._document, self._tokens))

    def language_edits(self, source: str, target: str) -> list[Edit]:
        """Declares the target language wherever the source language was declared."""
        return [
            Edit(start, end, f'"{target}"' if start < end else f' lang="{target}"')
            for start, end, code in self._languages
            if start == end or (is_language_code(code) and same_language(code, source))
        ]

    def attribute_edit(self, attribute: Attribute, text: str) -> Edit:
        quote = "'" if self._document[attribute.start] == "'" else '"'
        escaped = html.escape(text, quote=False).replace(quote, html.escape(quote))
        return Edit(attribute.start, attribute.end, f"{quote}{escaped}{quote}")
