"""Reads a corpus as sections, and gives each the topic of its heading."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import read_lines
from dragoman.training.neural.examples import Section
from dragoman.training.neural.topics import Topics
from dragoman.training.parallel_text import ParallelText
from dragoman.training.storage import fingerprint


@dataclass(frozen=True)
class SectionedText:
    """With no `section_columns`, each pair is a section of its own, and has no topic."""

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
        topic_of = cache(self.topics.of)
        for (_, heading), group in groupby(rows, lambda row: tuple(map(str.strip, row[0]))):
            pairs = [(left, "" if self.is_monolingual else right) for _, (left, right) in group]
            yield Section(pairs, topic_of(heading))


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
