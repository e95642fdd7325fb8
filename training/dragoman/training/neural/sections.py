"""Reads a corpus as sections, and gives each the topic of its heading."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines
from dragoman.training.neural.examples import Section
from dragoman.training.neural.topics import Topics, words_of
from dragoman.training.parallel_text import ParallelText
from dragoman.training.storage import fingerprint

_HEADER_NAMES = {"heading", "section", "topic", "label"}


@dataclass(frozen=True)
class SectionedText:
    """A corpus read as sections. With no `section_columns`, each pair is a section of its own."""

    text: ParallelText
    section_columns: tuple[int, int] | None = None  # the document's and the heading's, from 1
    topics: Topics = field(default_factory=Topics)
    is_monolingual: bool = False

    def check(self) -> None:
        if self.section_columns and (len(self.text.paths) > 1 or self.text.is_tmx):
            raise SetupError(f"{self.text.paths[0]} has no headings; give sections as one TSV.")
        self.text.check()

    def identity(self) -> object:
        """All that its sections depend on."""
        text = self.text
        layout = text.source, text.target, text.columns, self.section_columns, self.is_monolingual
        return fingerprint(*text.paths), layout, self.topics.rules

    def __iter__(self) -> Iterator[Section]:
        if not self.section_columns:
            yield from (Section([pair]) for pair in self.text if any(map(str.strip, pair)))
            return
        places = replace(self.text, columns=self.section_columns)
        rows = (row for row in zip(places, self.text, strict=True) if row[1][0].strip())
        topic_of, plain = cache(self.topics.of), lru_cache(8)(words_of)
        groups = groupby(rows, lambda row: tuple(map(plain, row[0])))
        for number, ((_, name), group) in enumerate(groups):
            headings, pairs = zip(*group, strict=True)
            if number or len(pairs) > 1 or name not in _HEADER_NAMES:
                pairs = tuple((left, "") for left, _ in pairs) if self.is_monolingual else pairs
                yield Section(pairs, topic_of(headings[0][1]))


def monolingual_sections(
    path: Path,
    language: str,
    column: int | None,
    section_columns: tuple[int, int] | None,
    topics: Topics,
) -> SectionedText:
    """By default its columns are the document, the heading and the sentence."""
    if not (column and section_columns):
        first = next(filter(str.strip, read_lines(path)), "").rstrip()
        if (count := first.count("\t") + 1) > 3:
            raise SetupError(
                f"{path} has {count} columns; name those to use with --column and "
                "--section-columns."
            )
    text = ParallelText((path,), language, language, (column or 3, column or 3))
    return SectionedText(text, section_columns or (1, 2), topics, is_monolingual=True)
