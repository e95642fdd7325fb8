"""Reads sentence pairs from two aligned files, a TSV or a TMX file, plain or compressed."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from xopen import xopen

from dragoman.base.errors import SetupError
from dragoman.base.languages import language_tag
from dragoman.files.lines import count_lines, is_regular, read_lines, require_equal_lengths
from dragoman.text.detection import first_swapped

Pair = tuple[str, str]

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING = {"bpt", "ept", "it", "ph", "ut"}  # TMX elements that hold codes, not text
_SAMPLE = 10_000
_LINES_IN_A_CELL = 20


@dataclass(frozen=True)
class ParallelText:
    """The files of a parallel corpus, and how to read its pairs."""

    paths: tuple[Path, ...]  # two aligned files, or one with both sides
    source: str
    target: str
    columns: tuple[int, int] | None = None  # of a TSV with more than two, counted from 1

    def __iter__(self) -> Iterator[Pair]:
        """Pair n is from line n, or from a TMX file's unit n. A missing side is blank."""
        if len(self.paths) == 2:
            return zip(read_lines(self.paths[0]), read_lines(self.paths[1]), strict=True)
        return self._tmx() if self.is_tmx else self._tsv()

    def place(self, side: int, number: int) -> str:
        path = self.paths[side % len(self.paths)]
        return f"{path}, {'unit' if self.is_tmx else 'line'} {number}"

    def check(self) -> int:
        """Reads everything once, so that a fault is found before the long work. Gives the count."""
        for path in self.paths:
            if not is_regular(path):
                raise SetupError(f"{path} is read more than once; give a file, not a pipe.")
        if len(self.paths) == 2:
            counts = [count_lines(path) or 0 for path in self.paths]
            require_equal_lengths(self.paths[0], self.paths[1], *counts)
        count = counts[0] if len(self.paths) == 2 else sum(1 for _ in self)
        whole = ((n, pair) for n, pair in enumerate(self, 1) if all(map(str.strip, pair)))
        if not (sample := list(islice(whole, _SAMPLE))):
            side = int(any(source.strip() for source, _ in self))
            language = (self.source, self.target)[side]
            raise SetupError(
                f"{self.place(side, 1)}: the {language} side is empty here, and no pair has both "
                "sides; check the files and the languages."
            )
        if number := first_swapped(sample, self.source, self.target):
            raise SetupError(
                f"{self.place(0, number)}: the source reads as {self.target} and the target as "
                f"{self.source}, here and in most pairs; swap the sides, or --from and --to."
            )
        return count

    @property
    def is_tmx(self) -> bool:
        return len(self.paths) == 1 and ".tmx" in [each.lower() for each in self.paths[0].suffixes]

    def _tsv(self) -> Iterator[Pair]:
        first, second = self.columns or (1, 2)
        has_tabs = False
        rows = _whole_rows(read_lines(self.paths[0]), max(first, second))
        for number, (line, is_joined) in enumerate(rows, 1):
            cells = line.split("\t")
            has_tabs = has_tabs or len(cells) > 1
            if line.strip() and not has_tabs:
                raise SetupError(
                    f"{self.place(0, number)}: there is no tab; save the file with tabs between "
                    "its columns, or give two files."
                )
            if not self.columns and any(map(str.strip, cells[2:])):
                raise SetupError(
                    f"{self.place(0, number)}: there are {len(cells)} columns; name the two to "
                    "use, as in --columns 1 2."
                )
            cells += [""] * max(first, second)
            yield unquoted(cells[first - 1], cells[second - 1], surely=is_joined)

    def _tmx(self) -> Iterator[Pair]:
        try:
            with xopen(self.paths[0], "rb", threads=0) as file:
                body = None
                for event, element in ElementTree.iterparse(file, ("start", "end")):
                    name = element.tag.rpartition("}")[2]
                    if event == "start" and name == "body":
                        body = element
                    elif event == "end" and name == "tu" and body is not None:
                        yield _segment(element, self.source), _segment(element, self.target)
                        body.clear()
        except (ElementTree.ParseError, OSError, EOFError, LookupError, ValueError) as error:
            raise SetupError(f"Cannot read {self.paths[0]} ({error}); check the file.") from error


def _whole_rows(lines: Iterator[str], columns: int) -> Iterator[tuple[str, bool]]:
    """Joins the lines of a quoted cell with line breaks in it, and leaves blank lines after them.

    A corpus may have a stray quote anywhere, so lines are joined only if they make just one row.
    """
    ahead = deque[str]()
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        is_joined = False
        if line.count('"') % 2 and line.rpartition("\t")[2].startswith('"'):
            ahead.extend(islice(lines, _LINES_IN_A_CELL - len(ahead)))
            joined = line
            for index, following in enumerate(ahead):
                cells = (joined := f"{joined} {following}").split("\t")
                if len(cells) > columns:
                    break
                quoted = [cell for cell in cells if cell.startswith('"')]
                if len(cells) == columns and all(map(_QUOTED.fullmatch, quoted)):
                    line, is_joined = joined, True
                    for taken in range(index + 1):
                        ahead[taken] = ""
                    break
        columns = max(columns, line.count("\t") + 1)
        yield line, is_joined


def unquoted(*cells: str, surely: bool = False) -> Pair:
    """Spreadsheets quote a cell that has quotes in it, or every cell. Corpora quote none."""
    found = [cell.startswith('"') and _QUOTED.fullmatch(cell) for cell in cells]
    surely = surely or all(found)
    source, target = (
        quoted[1].replace('""', '"') if quoted and (surely or '""' in quoted[1]) else cell
        for cell, quoted in zip(cells, found, strict=True)
    )
    return source, target


def _segment(unit: ElementTree.Element, language: str) -> str:
    for variant in unit.iterfind("{*}tuv"):
        tag = language_tag(variant.get(_LANGUAGE) or variant.get("lang") or "") or ""
        segment = variant.find("{*}seg")
        if segment is not None and f"{tag}-".startswith(f"{language}-"):
            return " ".join("".join(_text(segment)).split())
    return ""


def _text(element: ElementTree.Element) -> Iterator[str]:
    yield element.text or ""
    for inner in element:
        if inner.tag.rpartition("}")[2] not in _FORMATTING:
            yield from _text(inner)
        yield inner.tail or ""
