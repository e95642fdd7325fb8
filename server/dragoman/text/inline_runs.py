"""Groups a document's tokens into runs that read as one text, and finds what must stay whole."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dragoman.sentence.edits import apply_edits
from dragoman.text.interruption import checkpoint
from dragoman.text.protection import protected_spans

DEEPEST = 64  # inline tags nested deeper than this end a run of text
_MOST_TOKENS = 20_000  # in one run, which keeps its atoms within the private-use plane
_LONGEST_KEPT = 2000  # characters
_SEPARATOR = re.compile(r"[\s|/·•>»›–—-]*")
_FIGURE = re.compile(r"[\d$¢-¥₠-₿%]")
_SHORT_SCRIPT = 3  # letters in a superscript or subscript that is a sign, and not a word
# What a superscript or subscript belongs to: a number, a formula or a symbol, but not a word.
_BASE = re.compile(r"(?<![\w&#])(?:[$£€]?\d[\d.,]{0,20}|(?:[A-Z][a-z]?\d{0,2}){1,6}|[a-z]{1,2})\Z")
_FORMULA_END = re.compile(r"(?:[A-Z][a-z]?){1,6}(?!\w)")


class Token(NamedTuple):
    """One tag, comment or stretch of text in a document."""

    # One of: text; space (a line break within a paragraph); open; close; mark (a tag with no
    # content, or a comment); atom (kept whole); break (it ends a run).
    kind: str
    start: int
    end: int
    name: str = ""  # of a tag; for text, "pre" if its white space counts
    rewritten: str = ""  # how a closing tag must be written once its content has changed


def runs_of(document: str, tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Between breaks. Within a run, every opening tag has its closing one."""
    tokens, run = list(_with_neighbours_apart(document, tokens)), list[Token]()
    for token, is_break in zip(tokens, _breaks(tokens), strict=True):
        if not is_break:
            run.append(token)
        elif run:
            yield run
            run = []
    yield from [run] if run else []


def _with_neighbours_apart(document: str, tokens: Sequence[Token]) -> Iterator[Token]:
    """Adds a break between elements that stand side by side, as in a menu, and are no sentence.

    Those are links with only a separator between them, and elements whose words would run together.
    """
    between: list[Token] = []  # since the last words
    last = ""  # their last character
    for token in tokens:
        text = html.unescape(document[token.start : token.end]) if token.kind == "text" else ""
        if token.kind not in ("atom", "break") and _SEPARATOR.fullmatch(text):
            between.append(token)
            continue
        checkpoint()
        tags = [(each.kind, each.name) for each in between]
        kinds = [kind for kind, _ in tags]
        if last and text and "close" in kinds and "open" in kinds[kinds.index("close") :]:
            touch = not {"text", "space"} & set(kinds) and last.islower() and text[0].isupper()
            if touch or (("close", "a") in tags and ("open", "a") in tags):
                at = kinds.index("open", kinds.index("close"))
                between.insert(at, Token("break", between[at].start, between[at].start))
        yield from [*between, token]
        between, last = [], text[-1:]
    yield from between


def _breaks(tokens: Sequence[Token]) -> list[bool]:
    """A tag that does not pair up is a break too: words that moved past it would change parent."""
    breaks, unclosed, size = [each.kind in ("break", "open") for each in tokens], list[int](), 0
    for index, token in enumerate(tokens):
        size += 1
        if size > _MOST_TOKENS and token.kind != "text":
            breaks[index], unclosed, size = True, [], 0
        elif token.kind == "open" and len(unclosed) < DEEPEST:
            unclosed.append(index)
        elif token.kind == "close" and unclosed and tokens[unclosed[-1]].name == token.name:
            breaks[unclosed.pop()] = False
        elif token.kind in ("break", "open", "close"):
            breaks[index], unclosed, size = True, [], 0
    return breaks


def kept_whole(document: str, run: Sequence[Token]) -> list[Token]:
    """Makes an atom of each element that has no words: a price, an exponent, a split address."""
    tokens: list[Token] = []
    unclosed: list[tuple[int, str]] = []  # where each begins in `tokens`, and its text so far
    for token in run:
        text = ""
        if token.kind == "open":
            unclosed.append((len(tokens), ""))
        elif token.kind == "close":
            first, text = unclosed.pop()
            if name := _reason_to_keep(text, token.name):
                token = Token("atom", tokens[first].start, token.end, name)
                del tokens[first:]
        elif unclosed and token.kind != "mark":
            text = document[token.start : token.end] if token.kind == "text" else " "
        tokens.append(token)
        if unclosed and text:
            unclosed[-1] = unclosed[-1][0], (unclosed[-1][1] + text)[: _LONGEST_KEPT + 1]
    return _joined(document, tokens)


def _reason_to_keep(text: str, tag: str) -> str | None:
    if len(text) > _LONGEST_KEPT or not (text := html.unescape(text).strip()):
        return None
    letters = sum(map(str.isalpha, text))
    if tag in ("sup", "sub") and letters <= _SHORT_SCRIPT:
        return "script"
    if not letters:
        return "figure" if _FIGURE.search(text) else None
    if " " in text:
        return None
    rest, _ = apply_edits(text, (span._replace(text="") for span in protected_spans(text)))
    return None if any(map(str.isalpha, rest)) else "address"


def _joined(document: str, tokens: list[Token]) -> list[Token]:
    """Joins an exponent to its base, and figures to those beside them, so that none can move."""
    joined: list[Token] = []
    for token in tokens:
        before = joined[-1] if joined else Token("break", 0, 0)
        text = (
            document[max(before.start, before.end - 30) : before.end] if _is_script(token) else ""
        )
        if before.kind == "text" and (base := _BASE.search(text)):
            token = token._replace(start=before.end - len(base[0]))
            joined[-1:] = [before._replace(end=token.start)] if token.start > before.start else []
        elif _is_script(token) and before.kind in ("text", "close") and text[-1:].strip():
            token = token._replace(kind="mark", name="footnote")  # it follows its word
        is_after_script = token.kind == "text" and _is_script(before)
        if is_after_script and (rest := _FORMULA_END.match(document, token.start, token.end)):
            joined[-1], token = before._replace(end=rest.end()), token._replace(start=rest.end())
        if token.kind == "atom" and token.name in ("figure", "script"):
            is_gap = len(joined) > 1 and document[joined[-1].start : joined[-1].end] == " "
            at = len(joined) - 1 - is_gap
            if at >= 0 and joined[at].kind == "atom" and joined[at].name in ("figure", "script"):
                token = joined[at]._replace(end=token.end)
                del joined[at:]
        if token.start < token.end:
            joined.append(token)
    return joined


def _is_script(token: Token) -> bool:
    return token.kind == "atom" and token.name == "script"


def split_at_tags(run: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Cuts a run at every tag. An element that holds only text keeps its tags."""
    start = 0
    for index, token in enumerate(run):
        if token.kind == "open":
            is_outer = start < index and run[start].kind == "open"
            yield run[start + is_outer : index]
            start = index
        elif token.kind == "close":
            is_innermost = start < index and run[start].kind == "open"
            yield run[start : index + is_innermost]
            start = index + 1
    yield run[start:]
