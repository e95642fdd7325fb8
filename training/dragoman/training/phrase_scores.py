"""Counts, smooths and prunes phrase pairs in a database that spills to disk."""

import logging
from collections.abc import Callable, Iterator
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
_SUMS = ", ".join(f"sum({name})" for name in ("n", *_TURNS))
_PRIOR = 2  # how many occurrences each side's own orientations are worth to a pair
_CHUNK_TOKENS, _CHUNK_PAIRS = 100_000, 1 << 20

_Run = Callable[[str], list[tuple[Any, ...]]]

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
    # One large join or grouping to a statement: several at once would not keep within the memory.
    with (
        database(folder, resources) as db,
        tqdm(desc="Scoring phrases", total=9, disable=None, leave=False) as progress,
    ):

        def run(statement: str) -> list[tuple[Any, ...]]:
            rows: list[tuple[Any, ...]] = db.execute(statement).fetchall()
            progress.update()
            return rows

        _register_occurrences(db, aligned, max_length)
        _count(run)
        tallies = run(f"SELECT least(n, 5), count(*), {_SUMS} FROM pairs GROUP BY ALL")
        if tallies:
            _prune(run, max_options, max_pairs, sum(row[1] for row in tallies))
            _write_pairs(db, folder, tallies)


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
        rest = np.maximum(1 - turns.sum(2, keepdims=True), 1e-7)  # float32 can round it away
        reordering = np.log(np.concatenate([turns, rest], 2)).reshape(-1, 6)
        yield (
            sources,
            plain_rules(targets, np.stack(scores, 1), links)._replace(reordering=reordering),
        )


def _register_occurrences(db: Any, aligned: Aligned, max_length: int) -> None:
    ranges = row_ranges(aligned.source, _CHUNK_TOKENS)
    batches = (
        pa.record_batch(extract(aligned, *rows, max_length)._asdict())
        for rows in tqdm(ranges, "Extracting", disable=None, leave=False)
    )
    schema = pa.record_batch(extract(aligned, 0, 0, max_length)._asdict()).schema
    db.register("occurrences", pa.RecordBatchReader.from_batches(schema, batches))


def _count(run: _Run) -> None:
    counted = ", ".join(f"count_if({test})::INT AS {name}" for name, test in _TURNS.items())
    run(f"""CREATE TABLE pairs AS
        SELECT source, target, count(*)::INT AS n, max(place) AS place, {counted}
        FROM occurrences GROUP BY source, target""")
    for side in "source", "target":  # one that occurs once says no more than its pair does
        sums = ", ".join(f"sum({name})::INT AS {side}_{name}" for name in ("n", *_TURNS))
        run(f"""CREATE TABLE {side}s AS
            SELECT {side}, {sums} FROM pairs GROUP BY {side} HAVING sum(n) > 1""")


def _prune(run: _Run, max_options: int, max_pairs: int, distinct: int) -> None:
    """Leaves in `pairs` those to keep, with the counts of their two sides."""
    run(f"""CREATE TABLE crowded AS
        SELECT source, max((n, place), {max_options})[-1] AS worst
        FROM pairs SEMI JOIN (FROM sources WHERE source_n > {max_options}) USING (source)
        GROUP BY source""")
    allowed = "pairs LEFT JOIN crowded USING (source) WHERE (worst IS NULL OR (n, place) >= worst)"
    # A pair's chance of being met again grows with its count, and falls with its length.
    worth = "least(n, 100) * 32 - (place >> 4 & 15) - (place & 15)"
    classes = run(f"SELECT {worth}, count(*) FROM {allowed} GROUP BY ALL ORDER BY ALL DESC")
    sizes = np.cumsum([count for _, count in classes])
    last = max(int(sizes.searchsorted(max_pairs, "right")) - 1, 0)
    _log.info("Kept %s of %s phrase pairs", f"{sizes[last]:,}", f"{distinct:,}")
    run(f"""CREATE OR REPLACE TABLE pairs AS
        SELECT pairs.* FROM {allowed} AND {worth} >= {classes[last][0]}""")
    for side in "source", "target":
        run(f"""CREATE OR REPLACE TABLE pairs AS
            SELECT * EXCLUDE ({side}) FROM pairs LEFT JOIN {side}s USING ({side})""")


def _write_pairs(db: Any, folder: Path, tallies: list[tuple[Any, ...]]) -> None:
    """Each tally is a count, the number of pairs that have it, and their sums."""
    discounted = (
        f"(n - {list(discounts({row[0]: row[1] for row in tallies}))}[least(n, 3)]::DOUBLE)"
    )
    total, *turns = (sum(column) for column in list(zip(*tallies, strict=True))[2:])

    def orientation(name: str, seen: int) -> str:
        prior = f"{_PRIOR * (seen + 1) / (total + 3)}::DOUBLE"
        sides = (
            f"(coalesce({side}_{name}, {name}) + {prior}) / (coalesce({side}_n, 1) + {_PRIOR})"
            for side in ("source", "target")
        )
        return f"({name} + {_PRIOR} * ({' + '.join(sides)})) / (n + {2 * _PRIOR})"

    figures = [f"{discounted} / coalesce({side}_n, 1)" for side in ("target", "source")]
    figures += "n", *map(orientation, _TURNS, turns)
    selected = ", ".join(f"({each})::FLOAT" for each in figures)
    spot = f"place & {(1 << PLACE_BITS) - 1}"
    rows = db.sql(f"SELECT {spot} AS spot, {selected} FROM pairs ORDER BY spot")
    for batch in rows.to_arrow_reader(_CHUNK_PAIRS):
        pairs, columns = np.empty(len(batch), _PAIR), [each.to_numpy() for each in batch.columns]
        pairs["place"] = columns[0]
        pairs["scores"], pairs["turns"] = np.stack(columns[1:4], 1), np.stack(columns[4:], 1)
        append(folder / "pairs", pairs)
