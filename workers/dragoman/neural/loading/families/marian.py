"""Marian, as in Helsinki-NLP/opus-mt: one pair, or a `>>xxx<<` token that picks the target."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from dragoman.neural.loading.checkpoint import Checkpoint, optional_json, read_json
from dragoman.neural.loading.families.bart_layers import read_architecture
from dragoman.neural.loading.families.family import (
    Family,
    LanguageTokens,
    Prompt,
    generation_config,
    language_tags,
)
from dragoman.neural.loading.tokenizer import Pieces, Tokenizer, with_own_ids
from dragoman.neural.model.generation import GenerationRules

_LANGUAGE_TOKEN = re.compile(r">>([\w-]+)<<")
_SIGN = re.compile(r"[^\w\s\x00-\x7f]")  # punctuation and symbols beyond ASCII


def load(checkpoint: Checkpoint) -> Family:
    config, rules = checkpoint.config, GenerationRules.from_config(generation_config(checkpoint))
    tokenizer = read_tokenizer(checkpoint.folder)
    sources, targets, target_tokens = read_languages(checkpoint.folder, tokenizer)

    def prompt(source: str, target: str) -> Prompt:
        before = (target_tokens[target],) if target_tokens.tags else ()
        return Prompt(rules, before=before, after=(tokenizer.ids["</s>"],))

    frequencies = 10000.0 ** (-np.arange(0, config["d_model"], 2) / config["d_model"])
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
    architecture = read_architecture(checkpoint, angles, norm_first=False)
    directions = [(sources, targets)] if sources and targets else []
    return Family(architecture, tokenizer, rules, directions, prompt)


def read_tokenizer(folder: Path) -> Tokenizer:
    ids = target_ids = read_json(folder / "vocab.json")
    if optional_json(folder / "tokenizer_config.json").get("separate_vocabs"):
        target_ids = read_json(folder / "target_vocab.json")
    source = _with_plain_punctuation(with_own_ids(folder / "source.spm", ids))
    target = with_own_ids(folder / "target.spm", target_ids)
    return Tokenizer(source, target, list(filter(_LANGUAGE_TOKEN.fullmatch, ids)))


def read_languages(
    folder: Path, tokenizer: Tokenizer
) -> tuple[list[str], list[str], LanguageTokens]:
    """The source and target languages, and the tokens that choose among several targets."""
    settings, ids = optional_json(folder / "tokenizer_config.json"), tokenizer.ids
    tokens = LanguageTokens({m[1]: ids[m[0]] for m in map(_LANGUAGE_TOKEN.fullmatch, ids) if m})
    sources, targets = (
        language_tags((settings.get(side) or "").split("+"))
        for side in ("source_lang", "target_lang")
    )
    if not sources:  # a group, whose members only the training's own record lists
        sources = language_tags(optional_json(folder / "metadata.json").get("src_constituents", []))
    if "zh" in sources:  # OPUS's Chinese is in both scripts
        sources = list(dict.fromkeys([*sources, "zh-Hant"]))
    return sources, tokens.tags or targets, tokens


def _with_plain_punctuation(pieces: Pieces) -> Pieces:
    """OPUS-MT's training text had its curly quotes and East Asian punctuation made plain.

    Any other punctuation that the vocabulary lacks is normalised as Moses would.
    """
    from sacremoses import MosesPunctNormalizer

    moses = MosesPunctNormalizer()

    @lru_cache(1024)
    def plain(character: str) -> str:
        replaced: str = moses.replace_unicode_punct(character)
        if replaced == character and character not in pieces.ids:
            # The zeros keep it from trimming white space at the ends.
            replaced = moses.normalize(f"0{character}0")[1:-1]
        return replaced

    return pieces._replace(split=lambda text: pieces.split(_SIGN.sub(lambda m: plain(m[0]), text)))
