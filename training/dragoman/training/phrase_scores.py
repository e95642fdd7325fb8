"""Counts, smooths and prunes phrase pairs in a database that spills to disk."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from dragoman.phrase.arrays import Ragged
from dragoman.phrase.rule_table import Rules, plain_rules
from dragoman.training.corpus import row_ranges
from dragoman.training.extraction import PLACE_BITS, Aligned, extract, spell
from dragoman.training.kneser_ney import discounts
from dragoman.training.storage import Resources, append, database, mapped

# The first four are Moses'. The others are minus: 1 / count, and each side's unlinked words.
SCORE_COUNT = 7
_PAIR = np.dtype([("place", "i8"), ("scores", "f4", 3), ("turns", "f4", 4)])
_TURNS = {
    "m0": "turns // 3 = 0",
    "s0": "turns // 3 = 1",
    "m1": "turns % 3 = 0",
    "s1": "turns % 3 = 1",
}
_PRIOR = 2.0  # how many occurrences each side's own orientations are worth to a pair
_CHUNK_TOKENS, _CHUNK_PAIRS = 100_000, 1 << 20

_log = logging.getLogger(__name__)


def score_phrases(
    aligned: Aligned,
    folder: Path,
    resources: Resources,
    max_length: int = 6,
    max_options: int = 50,
    max_pairs: int = 16_000_000,
) -> None:
    """Writes what `read_rules` reads.

    Probabilities get modified Kneser-Ney discounts. Orientations back off to those of each side
    alone (Chen, Foster and Kuhn, 2013). Past `max_pairs`, the pairs least likely to be used go.
    """
    with (
        database(folder, resources) as db,
        tqdm(desc="Scoring phrases", total=3, disable=None, leave=False) as progress,
    ):
        for statement in _count(db, aligned, max_length):
            db.execute(statement)
            progress.update()
        _write_pairs(db, folder, max_options, max_pairs)


def read_rules(aligned: Aligned, folder: Path) -> Iterator[tuple[Ragged, Rules]]:
    pairs = mapped(folder / "pairs", _PAIR)
    for first in range(0, len(pairs), _CHUNK_PAIRS):
        chunk = pairs[first : first + _CHUNK_PAIRS]
        sources, targets, links, figures = spell(aligned, chunk["place"].copy())
        backward, forward, count = chunk["scores"].T
        scores = [
            np.log(backward),
            figures[:, 0],
            np.log(forward),
            figures[:, 1],
            -1 / count,
            *-figures[:, 2:].T,
        ]
        turns = chunk["turns"].reshape(-1, 2, 2)
        reordering = np.log(np.concatenate([turns, 1 - turns.sum(2, keepdims=True)], 2)).reshape(
            -1, 6
        )
        yield (
            sources,
            plain_rules(targets, np.stack(scores, 1), links)._replace(reordering=reordering),
        )


def _count(db: Any, aligned: Aligned, max_length: int) -> Iterator[str]:
    ranges = tqdm(
        row_ranges(aligned.source, _CHUNK_TOKENS), "Extracting", disable=None, leave=False
    )
    batches = (pa.record_batch(extract(aligned, *rows, max_length)._asdict()) for rows in ranges)
    schema = pa.record_batch(extract(aligned, 0, 0, max_length)._asdict()).schema
    db.register("occurrences", pa.RecordBatchReader.from_batches(schema, batches))
    counted = ", ".join(f"count_if({test})::INT AS {name}" for name, test in _TURNS.items())
    yield f"""CREATE TABLE pairs AS
        SELECT source, target, count(*)::INT AS n, max(place) AS place, {counted}
        FROM occurrences GROUP BY source, target"""
    sums = ", ".join(f"sum({name})::INT AS {name}" for name in ("n", *_TURNS))
    for side in "source", "target":  # one that occurs once says no more than its pair does
        yield f"""CREATE TABLE {side}s AS SELECT {side}, {sums}, count(*)::INT AS kinds
            FROM pairs GROUP BY {side} HAVING sum(n) > 1"""


def _write_pairs(db: Any, folder: Path, max_options: int, max_pairs: int) -> None:
    total, *turns = db.execute(
        f"SELECT sum(n), {', '.join(f'sum({t})' for t in _TURNS)} FROM pairs"
    ).fetchall()[0]
    if total is None:
        return
    rarest = dict(db.execute("SELECT n, count(*) FROM pairs WHERE n <= 4 GROUP BY n").fetchall())
    discounted = f"(p.n - {list(discounts(rarest))}[least(p.n, 3)])"
    # A phrase's chance of being met again grows with its count, and falls with its length.
    db.execute(f"""CREATE VIEW ranked AS
        WITH crowded AS (
            SELECT source, min(best) AS worst FROM (
                SELECT source, unnest(max((n, place), {max_options})) AS best
                FROM pairs SEMI JOIN (FROM sources WHERE kinds > {max_options}) USING (source)
                GROUP BY source) GROUP BY source)
        SELECT p.*, least(p.n, 100) * 32 - (place >> 4 & 15) - (place & 15) AS worth
        FROM pairs p LEFT JOIN crowded USING (source) WHERE worst IS NULL OR (n, place) >= worst""")
    classes = db.execute(
        "SELECT worth, count(*) FROM ranked GROUP BY worth ORDER BY worth DESC"
    ).fetchall()
    sizes = np.cumsum([count for _, count in classes])
    last = max(int(sizes.searchsorted(max_pairs, "right")) - 1, 0)
    distinct = db.execute("SELECT count(*) FROM pairs").fetchall()[0][0]
    _log.info("Kept %s of %s phrase pairs", f"{sizes[last]:,}", f"{distinct:,}")

    def orientation(name: str, seen: int) -> str:
        prior = (seen + 1) / (total + 3)
        sides = (
            f"(coalesce({t}.{name}, p.{name}) + {_PRIOR * prior}) / (coalesce({t}.n, 1) + {_PRIOR})"
            for t in "st"
        )
        return f"(p.{name} + {_PRIOR} * ({' + '.join(sides)})) / (p.n + {2 * _PRIOR})"

    figures = [f"{discounted} / coalesce({side}.n, 1)" for side in "ts"] + ["p.n"]
    figures += map(orientation, _TURNS, turns)
    selected = ", ".join(f"({each})::FLOAT" for each in figures)
    rows = db.sql(f"""
        SELECT place & {(1 << PLACE_BITS) - 1} AS spot, {selected}
        FROM ranked p LEFT JOIN sources s USING (source) LEFT JOIN targets t USING (target)
        WHERE worth >= {classes[last][0]} ORDER BY spot""")
    for batch in rows.to_arrow_reader(_CHUNK_PAIRS):
        pairs, columns = (
            np.empty(len(batch), _PAIR),
            [column.to_numpy() for column in batch.columns],
        )
        pairs["place"], pairs["scores"], pairs["turns"] = (
            columns[0],
            np.stack(columns[1:4], 1),
            np.stack(columns[4:], 1),
        )
        append(folder / "pairs", pairs)
