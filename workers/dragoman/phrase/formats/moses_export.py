"""Writes a phrase-based model as Moses' text files."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from dragoman.base.errors import SetupError
from dragoman.files.atomic import whole_folder
from dragoman.phrase import description as columns
from dragoman.phrase.description import Description
from dragoman.phrase.formats import spelling
from dragoman.phrase.formats.arpa import write_arpa
from dragoman.phrase.model import Model

_CHUNK = 1 << 18

_log = logging.getLogger(__name__)


def export_moses(model: Model, folder: Path) -> None:
    """The ini names its files by absolute path, since Moses starts from its working folder."""
    description, folder = model.description, folder.resolve()
    if description.goal:
        raise SetupError("Only phrase-based models can be exported, and this one is hierarchical.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SetupError(f"{folder} exists and is not an empty folder; choose another path.")
    if description.dialect == "joshua":
        _log.warning("Moses treats unknown words and the last jump differently from Joshua.")
    with whole_folder(folder) as draft:
        _write_files(model, draft)
        ini = _ini(description, folder, model.lm.order, len(model.table.rules.reordering) > 0)
        (draft / "moses.ini").write_text("\n".join(ini) + "\n", "utf-8")


def _write_files(model: Model, folder: Path) -> None:
    words, table = model.vocabulary.words(), model.table
    speller, nodes, depths = spelling.Speller(words), table.nodes(), table.trie.depths()
    with _gzip(folder / "lm.arpa.gz", "w") as file:
        write_arpa(model.ngrams, words, file)
    for index, each in enumerate(model.description.tables):
        rows = np.flatnonzero(table.tables == index)
        for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK)):
            rules = table.rules.take(chunk)
            sides = table.trie.sequences(nodes[chunk], depths), rules.targets
            pair = list(map(speller.phrases, sides))
            scores = spelling.numbers(np.exp(rules.scores[:, : each.score_count]))
            with _gzip(folder / f"phrase-table.{index}.gz", "a") as file:
                file.write(spelling.join([*pair, scores, spelling.links(rules.links)], " ||| "))
            if len(rules.reordering):
                with _gzip(folder / "reordering-table.gz", "a") as file:
                    orientations = spelling.numbers(np.exp(rules.reordering))
                    file.write(spelling.join([*pair, orientations], " ||| "))


def _gzip(path: Path, mode: Any) -> Any:
    return xopen(path, mode, threads=0, encoding="utf-8")


def _ini(description: Description, folder: Path, order: int, reordering: bool) -> Iterator[str]:
    weights, firsts = description.column_weights(), columns.table_columns(description.tables)
    search, factors = description.search, "input-factor=0 output-factor=0"
    per_phrase = weights[firsts[0]]
    if not np.allclose(weights[firsts[:-1]], per_phrase):
        raise SetupError("Moses has one phrase penalty, but this model's tables have several.")
    features = [
        ("UnknownWordPenalty", "", [(per_phrase - weights[columns.UNKNOWN_WORDS]) / 100]),
        ("WordPenalty", "", [-weights[columns.WORDS]]),
        ("PhrasePenalty", "", [per_phrase]),
        ("Distortion", "", [-weights[columns.DISTORTION]]),
        (
            "KENLM",
            f"factor=0 order={order} path={folder}/lm.arpa.gz",
            [weights[columns.LANGUAGE_MODEL] / columns.LN_10],
        ),
    ]
    for index, table in enumerate(description.tables):
        options = f"num-features={table.score_count} table-limit={table.limit} {factors}"
        own = list(weights[firsts[index] + 1 : firsts[index + 1]])
        features.append(
            ("PhraseDictionaryMemory", f"{options} path={folder}/phrase-table.{index}.gz", own)
        )
    if reordering:
        options = f"num-features=6 type=wbe-msd-bidirectional-fe-allff {factors}"
        own = list(weights[columns.REORDERING : columns.FIRST_TABLE])
        features.append(("LexicalReordering", f"{options} path={folder}/reordering-table.gz", own))
    kinds = [kind for kind, _, _ in features]
    names = [f"{kind}{kinds[:place].count(kind)}" for place, kind in enumerate(kinds)]
    limit = -1 if search.distortion_limit == columns.MAX_DISTORTION else search.distortion_limit
    yield "[input-factors]\n0\n\n[mapping]"
    yield from (f"{index} T {index}" for index in range(len(description.tables)))
    yield f"\n[distortion-limit]\n{limit}"
    if description.early_distortion:
        yield "\n[early-distortion-cost]\nyes"
    yield f"\n[search-algorithm]\n1\n\n[cube-pruning-pop-limit]\n{search.pop_limit}"
    yield "\n[feature]"
    for name, (kind, options, _) in zip(names, features, strict=True):
        yield f"{kind} name={name} {options}".rstrip()
    yield "\n[weight]"
    for name, (_, _, values) in zip(names, features, strict=True):
        yield " ".join([f"{name}=", *(f"{value + 0:.9g}" for value in values)])
