"""What a worker tells gateways about a neural model, which it can do before it loads the model."""

import hashlib
import importlib.metadata
import json
from collections.abc import Sequence
from functools import cache

from dragoman.base.errors import SetupError
from dragoman.base.languages import require_language
from dragoman.v1 import translation_pb2 as api
from dragoman.worker.settings import ModelSettings

Directions = Sequence[tuple[Sequence[str], Sequence[str]]]  # each has sources and targets

_release = cache(importlib.metadata.version)


def announcement(
    name: str, version: str, precision: str, directions: Directions, beam_size: int
) -> api.Model:
    return api.Model(
        name=name,
        version=version,
        engine=api.ENGINE_NEURAL,
        precision=precision,
        directions=[
            api.Direction(source_language_codes=sources, target_language_codes=targets)
            for sources, targets in directions
        ],
        capabilities=api.Capabilities(
            default_beam_size=beam_size, n_best=True, alignment=True, scoring=api.SCORING_PER_TOKEN
        ),
    )


def served_directions(model: ModelSettings, own: Directions) -> Directions:
    """The pairs that the settings state, or else the model's own."""
    if model.prefix is not None and len(model.pairs) != 1:
        raise SetupError(f"A prefix is for one pair; give {model.path} exactly one in pairs.")
    if not (model.pairs or own):
        raise SetupError(
            f"{model.path} does not say which languages it translates; "
            'list them in the config file, as in pairs = ["en-de"].'
        )
    stated = (
        map(require_language, pair.split(">" if ">" in pair else "-")) for pair in model.pairs
    )
    return [([source], [target]) for source, target in stated] or own


def model_version(digest: str, model: ModelSettings, precision: str) -> str:
    """Covers all that can change a translation, apart from the request."""
    facts = digest, model.pairs, model.prefix, _release("dragoman")
    return f"{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]}-{precision}"
