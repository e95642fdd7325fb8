"""What every family gives the engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.base.languages import closest_language, is_language_group, language_tag, shortest_tag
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


class LanguageTokens:
    """The tokens by which a multilingual model is told a language, by their BCP-47 tags."""

    def __init__(self, by_code: Mapping[str, int]) -> None:
        """Of two codes for one tag the more exact one stays, so zh is `cmn_Hans` and not `cmn`."""
        self._tokens: dict[str, int] = {}
        for code in sorted(by_code, key=len):
            for tag in language_tags([code]):
                self._tokens[tag] = by_code[code]
        self.tags = sorted(self._tokens)

    def __getitem__(self, language: str) -> int:
        return self._tokens[closest_language(language, self.tags) or language]


def language_tags(codes: Iterable[str]) -> list[str]:
    """A model's codes in BCP-47, without those that name no language or a whole group."""
    tags = filter(None, map(language_tag, codes))
    return list(dict.fromkeys(shortest_tag(tag) for tag in tags if not is_language_group(tag)))
