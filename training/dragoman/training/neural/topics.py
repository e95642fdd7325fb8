"""Groups the headings of sections into topics."""

import re
from pathlib import Path
from typing import NamedTuple

from dragoman.pool.errors import SetupError
from dragoman.text.tables import read_rows

_BUILT_IN = {"biography": Path(__file__).with_name("biography_topics.tsv")}
_ANY = "*"


class Topics(NamedTuple):
    """With no rules, each heading is a topic of its own."""

    rules: tuple[tuple[str, str], ...] = ()  # the words that a heading holds, and its topic

    @classmethod
    def read(cls, name: str) -> "Topics":
        rows = [row for row in read_rows(_BUILT_IN.get(name, Path(name))) if row[1][0][:1] != "#"]
        rules = []
        for line, cells in rows:
            if len(cells) < 2 or not (_words(cells[0]) or cells[0] == _ANY) or not cells[1]:
                raise SetupError(f"{name}, line {line}: give a heading's words, and then a topic.")
            if (_words(cells[0]), cells[1].lower()) != ("heading", "topic"):
                rules.append((_words(cells[0]) or _ANY, cells[1].lower()))
        if not rules:
            raise SetupError(f"{name} is empty; give a heading's words and a topic in each row.")
        return cls(tuple(rules))

    def of(self, heading: str) -> str | None:
        """By the first rule that fits the innermost of the headings, which a bar separates."""
        if not self.rules:
            return " ".join(heading.lower().split()) or None
        for part in reversed(heading.split("|")):
            padded = f" {_words(part)} "
            for words, topic in self.rules:
                if f" {words} " in padded:
                    return topic
        return dict(self.rules).get(_ANY)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
