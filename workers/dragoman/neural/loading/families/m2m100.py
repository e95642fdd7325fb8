"""M2M100 and NLLB: one token names the source language, and the output starts with the target's."""

import math
import re
from dataclasses import replace

import numpy as np

from dragoman.neural.loading.checkpoint import Checkpoint, read_json
from dragoman.neural.loading.families.bart_layers import read_architecture
from dragoman.neural.loading.families.family import (
    Family,
    LanguageTokens,
    Prompt,
    generation_config,
)
from dragoman.neural.loading.tokenizer import (
    Pieces,
    Tokenizer,
    from_tokenizer_json,
    with_own_ids,
)
from dragoman.neural.model.generation import GenerationRules

_LANGUAGE_TOKEN = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}")
# M2M100's language tokens follow its vocabulary in this order, which a checkpoint need not record.
_LANGUAGES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu
        ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
        ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr
        uk ur uz vi wo xh yi yo zh zu
    """,
    "wmt21": "en ha is ja cs ru zh de",
}


def load(checkpoint: Checkpoint) -> Family:
    config = checkpoint.config
    pieces = _pieces(checkpoint)
    tokens = list(filter(_LANGUAGE_TOKEN.fullmatch, pieces.ids))
    languages = LanguageTokens({token.strip("_"): pieces.ids[token] for token in tokens})
    rules = GenerationRules.from_config(generation_config(checkpoint))
    language_last = checkpoint.optional_json("tokenizer_config.json").get("legacy_behaviour")

    def prompt(source: str, target: str) -> Prompt:
        into_target, end = replace(rules, forced_first=languages[target]), pieces.ids["</s>"]
        if language_last:
            return Prompt(into_target, after=(end, languages[source]))
        return Prompt(into_target, before=(languages[source],), after=(end,))

    # In float32, as in training. Positions are counted from just after the padding token's id.
    half = config["d_model"] // 2
    frequencies = np.exp(np.arange(half, dtype=np.float32) * (-math.log(10000) / (half - 1)))
    positions = np.arange(config["max_position_embeddings"], dtype=np.float32)
    angles = np.outer(positions + config["pad_token_id"] + 1, frequencies)
    return Family(
        read_architecture(checkpoint, angles, norm_first=True),
        Tokenizer(pieces, language_tokens=tokens),
        rules,
        [(languages.tags, languages.tags)] if languages.tags else [],
        prompt,
    )


def _pieces(checkpoint: Checkpoint) -> Pieces:
    folder = checkpoint.folder
    if not (folder / "vocab.json").exists():  # NLLB
        return from_tokenizer_json(folder / "tokenizer.json")
    ids = read_json(folder / "vocab.json")
    listing = checkpoint.optional_json("tokenizer_config.json").get("language_codes", "m2m100")
    added = {f"__{code}__": len(ids) + i for i, code in enumerate(_LANGUAGES[listing].split())}
    return with_own_ids(folder / "sentencepiece.bpe.model", added | ids)
