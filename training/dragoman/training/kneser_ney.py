"""An interpolated modified Kneser-Ney language model (Chen and Goodman, 1998).

It follows KenLM's choices: discounts come from the unpruned counts, pruning goes by raw counts and
hands all of an n-gram's mass to the back-off, and unigrams are interpolated with the uniform.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from dragoman.phrase.arrays import Floats, Ints, Ragged
from dragoman.phrase.language_model import Ngrams, collect_ngrams
from dragoman.phrase.vocabulary import BEGIN, END, UNKNOWN
from dragoman.training.corpus import row_ranges, rows_between
from dragoman.training.storage import Resources, database

_PAD = -1  # before <s>, so that every token ends an n-gram of the highest order
_FALLBACK = 0.5, 1.0, 1.5
_CHUNK_TOKENS, _CHUNK_NGRAMS = 1 << 19, 1 << 20


def discounts(rarest: Mapping[int, int]) -> tuple[float, ...]:
    """For counts of 1, 2 and more, from how many things occur 1 to 4 times."""
    n = [rarest.get(count, 0) for count in range(5)]
    if not all(n[1:4]):
        return _FALLBACK
    found = tuple(k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3))
    return found if all(0 < each < k for k, each in enumerate(found, 1)) else _FALLBACK


def estimate(
    sentences: Ragged,
    folder: Path,
    resources: Resources,
    order: int = 5,
    prune: Sequence[int] = (0, 0, 1),
) -> Ngrams:
    """Leaves out n-grams seen at most `prune[n - 1]` times. The last figure holds from there."""
    floors = [0, *(prune[min(n, len(prune)) - 1] for n in range(2, order + 1))]
    with database(folder, resources) as db:
        batches = (
            _windows(rows_between(sentences, *rows), order)
            for rows in row_ranges(sentences, _CHUNK_TOKENS)
        )
        schema = pa.schema({name: pa.int32() for name in _words(order)})
        db.register("windows", pa.RecordBatchReader.from_batches(schema, batches))
        db.execute("""CREATE TABLE seen AS
            SELECT *, count(*) AS raw, count(*) AS n FROM windows GROUP BY ALL""")
        for n in tqdm(range(order, 0, -1), "Language model", disable=None, leave=False):
            _discount(db, n, floors[n - 1])
            if n > 1:  # a shorter n-gram counts the words before it, unless it starts a sentence
                db.execute(f"""CREATE OR REPLACE TABLE seen AS
                    SELECT {", ".join(_words(n - 1))}, sum(raw)::BIGINT AS raw,
                        if(w{n - 2} = {BEGIN}, sum(raw), count(*))::BIGINT AS n
                    FROM seen GROUP BY {", ".join(_words(n - 1))}""")
        return collect_ngrams(_interpolate(db, order))


def _words(n: int) -> list[str]:
    """Columns are numbered back from the last word, so a suffix keeps its names."""
    return [f"w{back}" for back in range(n - 1, -1, -1)]


def _windows(sentences: Ragged, order: int) -> Any:
    words = np.insert(sentences.values, sentences.offsets[1:], END)
    starts = sentences.offsets[:-1] + np.arange(len(sentences.lengths))
    positions = np.arange(len(words)) - np.repeat(starts, sentences.lengths + 1)
    columns = {}
    for back, name in zip(range(order - 1, -1, -1), _words(order), strict=True):
        outside = np.where(positions == back - 1, BEGIN, _PAD).astype(np.int32)
        columns[name] = np.where(positions >= back, np.roll(words, back), outside)
    return pa.record_batch(columns)


def _discount(db: Any, n: int, floor: int) -> None:
    """Makes `kept_n`: each n-gram's own share, and the share that its context leaves over."""
    real = f"(FROM seen WHERE w{n - 1} <> {_PAD})"
    rarest = dict(db.execute(f"SELECT n, count(*) FROM {real} WHERE n <= 4 GROUP BY n").fetchall())
    cut = f"{list(discounts(rarest))}[least(n, 3)]::DOUBLE"
    words, context = ", ".join(_words(n)), "".join(f"{name}, " for name in _words(n)[:-1])
    db.execute(f"""CREATE OR REPLACE TABLE totals AS
        SELECT {context} sum(n)::DOUBLE AS total, sum(if(raw > {floor}, n - {cut}, 0)) AS spent
        FROM {real} GROUP BY ALL HAVING spent > 0""")
    db.execute(f"""CREATE TABLE kept_{n} AS
        SELECT {words}, (n - {cut}) / total AS own, 1 - spent / total AS rest
        FROM {real} {"NATURAL" if context else "CROSS"} JOIN totals WHERE raw > {floor}""")


def _interpolate(db: Any, order: int) -> Iterator[tuple[Ints, Floats, Floats]]:
    db.execute(f"INSERT INTO kept_1 SELECT {UNKNOWN}, 0, any_value(rest) FROM kept_1")
    db.execute("CREATE TABLE model AS SELECT w0, own + rest / count(*) OVER () AS p FROM kept_1")
    db.execute(f"INSERT INTO model VALUES ({BEGIN}, 1)")
    for n in range(1, order + 1):
        words, backoffs = ", ".join(_words(n)), "(SELECT 1 AS rest) ON true"
        if n > 1:
            db.execute(f"""CREATE OR REPLACE TABLE model AS
                SELECT {words}, own + rest * p AS p FROM kept_{n} NATURAL JOIN model""")
        if n < order:
            shifted = ", ".join(f"w{back + 1} AS w{back}" for back in range(n))
            backoffs = f"""(SELECT {shifted}, max(rest) AS rest FROM kept_{n + 1} GROUP BY ALL)
                USING ({words})"""
        rows = db.sql(f"""SELECT {words}, log10(p)::FLOAT, log10(coalesce(rest, 1))::FLOAT
            FROM model LEFT JOIN {backoffs} ORDER BY {words}""")
        for batch in rows.to_arrow_reader(_CHUNK_NGRAMS):
            *columns, probabilities, weights = (column.to_numpy() for column in batch.columns)
            yield np.stack(columns, 1), probabilities, weights
