"""The sentences and reference translations that the canary runs."""

import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.base.languages import require_language
from dragoman.files.lines import read_aligned
from dragoman.files.tables import read_rows
from dragoman.gateway.settings import GatewaySettings, ReferenceSetSettings
from dragoman.text.detection import first_swapped
from dragoman.text.headers import find_header

MAX_SENTENCES = 10_000
BUILT_IN = "model-written"
_BUILT_IN_TARGETS = "de", "fr", "ro"


class ReferenceSet(NamedTuple):
    """Sentences of one language pair with their reference translations, ready to run."""

    name: str
    source: str
    target: str
    model: str
    sentences: Sequence[str]
    references: Sequence[str]
    digest: str


def read_reference_sets(settings: GatewaySettings) -> list[ReferenceSet]:
    if not settings.canary_seconds:
        return []
    path = Path(str(resources.files("dragoman.quality") / "model-written.tsv"))
    built_in = [
        ReferenceSetSettings(name=BUILT_IN, source="en", target=target, path=path)
        for target in _BUILT_IN_TARGETS
    ]
    sets = [_read(each) for each in settings.reference_sets or built_in]
    if len({(each.name, each.source, each.target) for each in sets}) < len(sets):
        raise SetupError("Two reference sets have the same name and pair; rename one.")
    return sets


def _read(given: ReferenceSetSettings) -> ReferenceSet:
    source, target = require_language(given.source), require_language(given.target)
    first = 0  # the row after a header
    if given.references:
        lines = enumerate(read_aligned(given.path, given.references), 1)
        rows = [(number, [" ".join(side.split()) for side in pair]) for number, pair in lines]
    else:
        rows = read_rows(given.path)
        columns, first = find_header(given.path, rows, source, target)
        if not first and (wide := next((n for n, cells in rows if any(cells[2:])), None)):
            raise SetupError(
                f"{given.path}, line {wide}: there are more than two columns; add a header row "
                f"that names {source} and {target}."
            )
        rows = [
            (number, [cells[i] if 0 <= i < len(cells) else "" for i in columns[:2]])
            for number, cells in rows[first:]
        ]
    if half := next((number for number, pair in rows if any(pair) and not all(pair)), None):
        raise SetupError(f"{given.path}, line {half}: give both a sentence and its reference.")
    rows = [(number, pair) for number, pair in rows if all(pair)]
    if not first and (number := first_swapped(rows, source, target)):
        raise SetupError(
            f"{given.path}, line {number}: the sentence reads as {target} and its reference as "
            f"{source}, here and in most rows; swap them."
        )
    pairs = [pair for _, pair in rows]
    if not 0 < len(pairs) <= MAX_SENTENCES:
        raise SetupError(f"{given.path} has {len(pairs)} sentences; give 1 to {MAX_SENTENCES}.")
    sentences, references = zip(*pairs, strict=True)
    digest = hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:16]
    return ReferenceSet(given.name, source, target, given.model, sentences, references, digest)
