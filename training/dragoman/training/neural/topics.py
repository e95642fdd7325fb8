"""Groups the headings of sections into topics."""

import unicodedata
from pathlib import Path
from typing import NamedTuple

import regex

from dragoman.base.errors import SetupError
from dragoman.files.tables import read_rows

_BUILT_IN = {"biography": Path(__file__).with_name("biography_topics.tsv")}
_ANY = "*"
_HEADER = ["heading", "topic"]


class Topics(NamedTuple):
    """Groups headings into topics. With no rules, each heading is a topic of its own."""

    rules: tuple[tuple[str, str], ...] = ()  # the words that a heading holds, and its topic

    @classmethod
    def read(cls, name: str) -> "Topics":
        rows = [row for row in read_rows(_BUILT_IN.get(name, Path(name))) if row[1][0][:1] != "#"]
        order = -1 if rows and list(map(words_of, rows[0][1][:2])) == _HEADER[::-1] else 1
        rules = []
        for line, cells in rows:
            heading, topic = [*cells, ""][:2][::order]
            if not (words_of(heading) or heading == _ANY) or not topic:
                raise SetupError(f"{name}, line {line}: give a heading's words, and then a topic.")
            if [words_of(heading), words_of(topic)] != _HEADER:
                rules.append((words_of(heading) or _ANY, topic.lower()))
        if not rules:
            raise SetupError(f"{name} is empty; give a heading's words and a topic in each row.")
        return cls(tuple(rules))

    def of(self, heading: str) -> str | None:
        """By the first rule that fits the innermost of the headings, which a bar separates."""
        if not self.rules:
            return words_of(heading) or None
        for part in reversed(heading.split("|")):
            padded = f" {words_of(part)} "
            for words, topic in self.rules:
                if f" {words} " in padded:
                    return topic
        return dict(self.rules).get(_ANY)


def words_of(text: str) -> str:
    return " ".join(regex.findall(r"\w+", unicodedata.normalize("NFKC", text).lower()))
