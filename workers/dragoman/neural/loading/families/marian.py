"""Marian, as in Helsinki-NLP/opus-mt: one pair, or a `>>xxx<<` token that picks the target."""

import re

import numpy as np

from dragoman.neural.loading.checkpoint import Checkpoint, read_json
from dragoman.neural.loading.families.bart_layers import read_architecture
from dragoman.neural.loading.families.family import Family, Prompt, by_language, generation_config
from dragoman.neural.loading.tokenizer import Tokenizer, from_sentencepiece
from dragoman.neural.model.generation import GenerationRules

_LANGUAGE_TOKEN = re.compile(r">>([\w-]+)<<")


def load(checkpoint: Checkpoint) -> Family:
    folder, config = checkpoint.folder, checkpoint.config
    settings = checkpoint.optional_json("tokenizer_config.json")
    ids = read_json(folder / "vocab.json")
    tokens = {match[0]: match[1] for piece in ids if (match := _LANGUAGE_TOKEN.fullmatch(piece))}
    target_ids = read_json(folder / "target_vocab.json") if settings.get("separate_vocabs") else ids
    tokenizer = Tokenizer(
        from_sentencepiece(folder / "source.spm")._replace(ids=ids),
        from_sentencepiece(folder / "target.spm")._replace(ids=target_ids),
        tokens,
    )
    rules = GenerationRules.from_config(generation_config(checkpoint))
    target_tokens = by_language({code: ids[token] for token, code in tokens.items()})
    sources = _languages(settings.get("source_lang"))
    targets = list(target_tokens) or _languages(settings.get("target_lang"))

    def prompt(source: str, target: str) -> Prompt:
        before = (target_tokens[target],) if target_tokens else ()
        return Prompt(rules, before=before, after=(ids["</s>"],))

    frequencies = 10000.0 ** (-np.arange(0, config["d_model"], 2) / config["d_model"])
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
    architecture = read_architecture(checkpoint, angles, norm_first=False)
    directions = [(sources, targets)] if sources and targets else []
    return Family(architecture, tokenizer, rules, directions, prompt)


def _languages(names: str | None) -> list[str]:
    """Several are joined by `+`."""
    return list(by_language(dict.fromkeys((names or "").split("+"), 0)))
