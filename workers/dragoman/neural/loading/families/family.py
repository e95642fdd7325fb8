"""What every family gives the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.base.languages import language_tag
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.tokenizer import Tokenizer
from dragoman.neural.model.generation import GenerationRules
from dragoman.neural.model.layers import Activation, Architecture

_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELU_TANH,
    "gelu_pytorch_tanh": Activation.GELU_TANH,
    "silu": Activation.SILU,
    "swish": Activation.SILU,
}


@dataclass(frozen=True)
class Prompt:
    """The model reads `before`, the tokens of `prefix` and the sentence, then `after`."""

    rules: GenerationRules
    after: tuple[int, ...]
    before: tuple[int, ...] = ()
    prefix: str = ""


@dataclass(frozen=True)
class Family:
    """A checkpoint in the engine's own terms: layers, a tokenizer, languages and prompts."""

    architecture: Architecture
    tokenizer: Tokenizer
    rules: GenerationRules
    directions: Sequence[tuple[Sequence[str], Sequence[str]]]  # sources and targets, in BCP-47
    prompt: Callable[[str, str], Prompt]  # raises KeyError for a language that it cannot name
    beam_size: int = 4  # for a request that names none


def activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise SetupError(f"The activation {name} is not supported; use {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]


def generation_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """Older checkpoints keep these settings in config.json."""
    newer = checkpoint.optional_json("generation_config.json")
    return checkpoint.config | {key: value for key, value in newer.items() if value is not None}


def by_language(tokens: dict[str, int]) -> dict[str, int]:
    """From codes to tokens, with the codes in BCP-47."""
    return {tag: token for code, token in tokens.items() if (tag := language_tag(code))}
