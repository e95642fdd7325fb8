"""The model families. Each turns a checkpoint into layers, a tokenizer and prompts."""

from pathlib import Path

from dragoman.base.errors import SetupError
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import firefox, m2m100, marian, t5, trained
from dragoman.neural.loading.families.family import Family
from dragoman.neural.loading.marian_binary import MarianCheckpoint, find_marian_files
from dragoman.neural.trained.description import MODEL_TYPE

_LOADERS = {"t5": t5.load, "marian": marian.load, "m2m_100": m2m100.load, MODEL_TYPE: trained.load}


def open_checkpoint(folder: Path) -> Checkpoint | MarianCheckpoint:
    files = find_marian_files(folder)
    return MarianCheckpoint(files) if files else Checkpoint(folder)


def load_family(checkpoint: Checkpoint | MarianCheckpoint) -> Family:
    if isinstance(checkpoint, MarianCheckpoint):
        return firefox.load(checkpoint)
    kind = checkpoint.config.get("model_type")
    if kind not in _LOADERS:
        raise SetupError(
            f"{checkpoint.folder} holds a model of type {kind}; use T5, Marian, M2M100 or NLLB."
        )
    try:
        family = _LOADERS[kind](checkpoint)
    except KeyError as error:
        raise SetupError(
            f"The config or vocabulary in {checkpoint.folder} lacks {error}; copy the whole model."
        ) from error
    model, rules = family.architecture, family.rules
    named = [rules.start_token, rules.forced_first or 0, *rules.end_tokens, *rules.banned]
    if (
        max(family.tokenizer.ids.values()) >= model.source_vocabulary_size
        or max(named) >= model.target_vocabulary_size
    ):
        raise SetupError(
            f"The tokenizer or config in {checkpoint.folder} has tokens that the weights lack; "
            "use the files that the model was trained with."
        )
    return family
