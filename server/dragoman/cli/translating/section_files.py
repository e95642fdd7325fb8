"""Documents as JSON Lines: each is an object whose `sections` are texts, lists or objects."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TextIO

from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.base.parallel import run_in_order
from dragoman.cli.translating.results import as_dict, note_on
from dragoman.client import Section, TranslationError
from dragoman.files.json_lines import as_json_line, read_records
from dragoman.files.lines import is_regular, require_text

_IN_FLIGHT = 8  # documents
_THE_DOCUMENTS_FAULT = {
    "TOO_MANY_TEXTS",
    "TEXT_TOO_LARGE",
    "REQUEST_TOO_LARGE",
    "SECTION_TOO_LARGE",
}


class Document(NamedTuple):
    """One line of the input, with the sections that it holds."""

    record: dict[str, Any] | None  # a blank line has none
    sections: list[dict[str, Any]]  # each with `sentences` or `text`

    @property
    def texts(self) -> list[list[str]]:
        return [each.get("sentences", [each.get("text")]) for each in self.sections]


def holds_sections(path: str) -> bool:
    """By the first record of a file that can be read twice."""
    records = read_records(path) if is_regular(path) else ()
    first = next((record for _, record in records if record is not None), None)
    return first is not None and "sections" in first and "text" not in first


def read_documents(path: str) -> tuple[Iterable[Document], int | None]:
    """With their number, if that can be known. A regular file's faults are found first."""
    total = sum(1 for _ in _documents(path)) if is_regular(path) else None
    return _documents(path), total


def _documents(path: str) -> Iterator[Document]:
    for place, record in read_records(path):
        if record is None:
            yield Document(None, [])
            continue
        if not isinstance(record.get("sections"), list):
            raise SetupError(f"{place} has no list of sections; fix it.")
        document = Document(record, list(map(_as_object, record["sections"])))
        for number, texts in enumerate(document.texts, 1):
            if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
                raise SetupError(f"{place} has no text or sentences in section {number}; fix it.")
            require_text("".join(texts), place)
        yield document


def _as_object(section: object) -> dict[str, Any]:
    if isinstance(section, dict):
        return section
    return {"text" if isinstance(section, str) else "sentences": section}


def write_documents(
    documents: Iterable[Document],
    answer: Callable[[list[list[str]]], list[Section]],
    output: TextIO,
    as_json: bool,
    **bar: Any,
) -> int:
    """In order. A text or document that fails is written as it was. Gives how many did."""
    failures = written = 0

    def ask(document: Document) -> tuple[Document, list[Section] | TranslationError]:
        try:
            return document, answer(document.texts)
        except TranslationError as error:
            if error.reason not in _THE_DOCUMENTS_FAULT:
                raise
            return document, error

    def write(answered: tuple[Document, list[Section] | TranslationError]) -> None:
        nonlocal failures, written
        (document, sections), written = answered, written + 1
        record = document.record
        if isinstance(sections, TranslationError):
            failures, notes = failures + 1, [str(sections)]
        else:
            results = [result for section in sections for result in section.results]
            failures += sum(result.error is not None for result in results)
            notes = list(filter(None, map(note_on, results)))
            pairs = zip(document.sections, document.texts, sections, strict=True)
            record = record and record | {"sections": [_filled(*each, as_json) for each in pairs]}
        for note in notes:
            tqdm.write(f"Line {written}: {note}", sys.stderr)
        output.write(as_json_line(record) + "\n" if record else "\n")
        progress.update()

    with tqdm(unit=" documents", **bar) as progress:
        run_in_order(ask, documents, write, _IN_FLIGHT)
    return failures


def _filled(
    given: dict[str, Any], texts: list[str], section: Section, as_json: bool
) -> dict[str, Any]:
    done = [
        as_dict(result) if as_json else text if result.error else result.text
        for text, result in zip(texts, section.results, strict=False)
    ]
    filled = given.copy()
    if done:
        filled |= {"sentences": done} if "sentences" in given else {"text": done[0]}
    if topic := section.topic:
        filled |= {"topic": topic.name, "topic_probability": round(topic.probability, 4)}
    return filled
