"""A text's commonest n-grams and its words' probabilities, and the files of both."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.files.lines import read_lines, split_tokens
from dragoman.training.corpus import row_ranges, rows_between
from dragoman.training.dictionary.monolingual import Text
from dragoman.training.dictionary.pairs import read_number
from dragoman.training.parallel_text import unquoted
from dragoman.training.storage import Resources, database

USUAL_SIZES = 50_000, 100_000, 100_000
_CHUNK_TOKENS, _MEMORY_BYTES = 1 << 19, 2_000_000_000


def top_ngrams(
    text: Text, sizes: Sequence[int] = USUAL_SIZES, threads: int | None = None
) -> dict[str, float]:
    """The commonest `sizes[n - 1]` of each length n, with their counts over the text's length.

    Every token of an n-gram has a letter, so none runs over a number or a punctuation mark.
    Equal counts go by the order in which the text first has the words.
    """
    lettered = np.array([any(map(str.isalpha, word)) for word in text.words])
    found, total = {}, len(text.sentences.values)
    with database(text.folder, Resources(threads or usable_cores(), _MEMORY_BYTES)) as db:
        for n, size in enumerate(tqdm(sizes, "Counting", disable=None, leave=False), 1):
            schema = pa.schema({f"w{place}": pa.int32() for place in range(n)})
            batches = (pa.record_batch(each, schema) for each in _windows(text, lettered, n))
            db.register("windows", pa.RecordBatchReader.from_batches(schema, batches))
            rows = db.execute(f"""SELECT *, count(*) AS n FROM windows GROUP BY ALL
                ORDER BY n DESC, {", ".join(schema.names)} LIMIT {int(size)}""").fetchall()
            for *words, count in rows:
                found[" ".join(text.words[word] for word in words)] = count / total
    return found


def _windows(text: Text, lettered: Any, n: int) -> Iterator[list[Any]]:
    for rows in row_ranges(text.sentences, _CHUNK_TOKENS):
        words, offsets = rows_between(text.sentences, *rows)
        room = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(words))
        starts = np.flatnonzero(room >= n)
        for place in range(n):
            starts = starts[lettered[words[starts + place]]]
        yield [words[starts + place] for place in range(n)]


def word_probabilities(text: Text) -> dict[str, float]:
    """Of every token, the commonest first."""
    order = np.argsort(-text.counts, kind="stable")[: np.count_nonzero(text.counts)]
    shares = text.counts[order] / len(text.sentences.values)
    return dict(zip((text.words[word] for word in order), shares.tolist(), strict=True))


def write_probabilities(probabilities: Mapping[str, float], file: TextIO) -> None:
    file.writelines(f"{phrase}\t{share:.6g}\n" for phrase, share in probabilities.items())


def read_phrases(path: Path) -> list[str]:
    """One a line. Anything after a tab is ignored."""
    if not (phrases := [phrase for _, phrase, _ in _rows(path)]):
        raise SetupError(f"{path} has no phrases; give one to a line.")
    return phrases


def read_probabilities(path: Path) -> dict[str, float]:
    """Lines of `token<TAB>probability`. A repeated token keeps its first."""
    found: dict[str, float] = {}
    for number, token, rest in _rows(path):
        place = f"{path}, line {number}"
        if not rest:
            raise SetupError(f"{place}: there is no tab; write a token, a tab and a probability.")
        if (probability := read_number(rest, place)) > 1:
            raise SetupError(f"{place}: {rest} is over 1; divide the counts by their total.")
        found.setdefault(token, probability)
    if not found:
        raise SetupError(f"{path} is empty; write a token, a tab and a probability on each line.")
    return found


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(read_lines(path), 1):
        first, _, rest = line.strip(" \t").partition("\t")
        first, rest = unquoted(first, rest)
        if phrase := " ".join(split_tokens(first)):
            yield number, phrase, rest
