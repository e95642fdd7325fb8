"""T5 1.0, T5 1.1, Flan-T5 and MADLAD-400: relative positions, RMS norms, and a task prefix."""

import math
import re
from typing import Any

import numpy as np

from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families.family import (
    Family,
    LanguageTokens,
    Prompt,
    activation,
    generation_config,
)
from dragoman.neural.loading.tokenizer import Tokenizer, from_sentencepiece, from_tokenizer_json
from dragoman.neural.model.generation import GenerationRules
from dragoman.neural.model.layers import (
    Activation,
    Architecture,
    CrossAttention,
    DecoderLayer,
    Embedding,
    EncoderLayer,
    FeedForward,
    Heads,
    Linear,
    Norm,
    SelfAttention,
)

_DEFAULTS: dict[str, Any] = {"decoder_start_token_id": 0, "eos_token_id": 1}
_TASK = re.compile(r"translation_([a-z]+)_to_([a-z]+)")
_LANGUAGE_TOKEN = re.compile(r"<2([a-z]{2,3}(?:_[A-Za-z]{2,4})*)>")


def load(checkpoint: Checkpoint) -> Family:
    path = checkpoint.folder / "spiece.model"
    pieces = (
        from_sentencepiece(path)
        if path.exists()
        else from_tokenizer_json(checkpoint.folder / "tokenizer.json")
    )
    tags = [piece for piece in pieces.ids if piece.startswith("<2") and piece.endswith(">")]
    tokenizer = Tokenizer(pieces, language_tokens=tags)
    named = (match for tag in tags if (match := _LANGUAGE_TOKEN.fullmatch(tag)))
    languages = LanguageTokens({match[1]: pieces.ids[match[0]] for match in named})
    config = _DEFAULTS | generation_config(checkpoint)
    tasks = {
        (match[1], match[2]): task
        for name, task in (config.get("task_specific_params") or {}).items()
        if (match := _TASK.fullmatch(name))
    }

    def prompt(source: str, target: str) -> Prompt:
        task = config | tasks.get((source, target), {})
        end = tokenizer.ids["</s>"]
        # MADLAD-400 reads "<2de> text", in which the first space is a token of its own.
        before = (pieces.ids["▁"], languages[target]) if languages.tags else ()
        rules, prefix = GenerationRules.from_config(task), task.get("prefix") or ""
        return Prompt(rules, after=(end,), before=before, prefix=prefix)

    directions = [([source], [target]) for source, target in tasks]
    if languages.tags:
        directions.append((languages.tags, languages.tags))
    architecture = _Reader(checkpoint).architecture()
    return Family(architecture, tokenizer, GenerationRules.from_config(config), directions, prompt)


class _Reader:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._config = checkpoint.config
        self._window: int = self._config.get("n_positions") or 512

    def architecture(self) -> Architecture:
        checkpoint, config = self._checkpoint, self._config
        names = ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]
        if config.get("tie_word_embeddings") is not False:
            names.append("lm_head.weight")
        shared = checkpoint.first(*names)
        output = checkpoint.first("lm_head.weight", shared)
        scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings") is not False)
        embedding = Embedding(checkpoint.matrix(shared))
        return Architecture(
            window=self._window,
            norm_first=True,
            source_embedding=embedding,
            encoder=self._encoder(),
            encoder_norm=self._norm("encoder.final_layer_norm"),
            target_embedding=embedding,
            decoder=self._decoder(),
            decoder_norm=self._norm("decoder.final_layer_norm"),
            output=Linear(
                checkpoint.matrix(output), scale=config["d_model"] ** -0.5 if scaled else 1
            ),
            source_vocabulary_size=checkpoint.shape(shared)[0],
            target_vocabulary_size=checkpoint.shape(output)[0],
        )

    def _encoder(self) -> list[EncoderLayer]:
        heads = self._relative_heads("encoder")
        blocks = [f"encoder.block.{index}.layer" for index in range(self._config["num_layers"])]
        return [
            EncoderLayer(
                self._self_attention(f"{block}.0", heads), self._feed_forward(f"{block}.1")
            )
            for block in blocks
        ]

    def _decoder(self) -> list[DecoderLayer]:
        heads = self._relative_heads("decoder")
        count = self._config.get("num_decoder_layers") or self._config["num_layers"]
        return [
            DecoderLayer(
                self._self_attention(f"{block}.0", heads),
                self._cross_attention(f"{block}.1", Heads(heads.count, heads.size, 1.0)),
                self._feed_forward(f"{block}.2"),
            )
            for block in (f"decoder.block.{index}.layer" for index in range(count))
        ]

    def _self_attention(self, layer: str, heads: Heads) -> SelfAttention:
        name, norm = f"{layer}.SelfAttention", self._norm(f"{layer}.layer_norm")
        return SelfAttention(norm, heads, self._linear(name, "q k v"), self._linear(name, "o"))

    def _cross_attention(self, layer: str, heads: Heads) -> CrossAttention:
        name, norm = f"{layer}.EncDecAttention", self._norm(f"{layer}.layer_norm")
        return CrossAttention(norm, heads, *(self._linear(name, p) for p in ("q", "k v", "o")))

    def _feed_forward(self, layer: str) -> FeedForward:
        name, norm = f"{layer}.DenseReluDense", self._norm(f"{layer}.layer_norm")
        kind = self._config.get("feed_forward_proj", "relu")
        function = activation("gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-"))
        down = self._linear(name, "wo")
        if not kind.startswith("gated-"):
            return FeedForward(norm, self._linear(name, "wi", function), down)
        return FeedForward(
            norm, self._linear(name, "wi_0", function), down, self._linear(name, "wi_1")
        )

    def _linear(self, name: str, parts: str, function: Activation = Activation.NONE) -> Linear:
        matrix = self._checkpoint.matrix(*(f"{name}.{part}.weight" for part in parts.split()))
        return Linear(matrix, activation=function)

    def _norm(self, name: str) -> Norm:
        epsilon = self._config.get("layer_norm_epsilon", 1e-6)
        return Norm(self._checkpoint.read(f"{name}.weight"), None, epsilon)

    def _relative_heads(self, side: str) -> Heads:
        """Near distances have a bucket each; far ones share buckets that widen logarithmically."""
        name = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        table = self._checkpoint.read(name)  # [buckets, heads]
        distance = np.arange(1 - self._window, self._window)
        span = len(table) // 2 if side == "encoder" else len(table)
        near, size = span // 2, np.abs(distance)
        farthest = self._config.get("relative_attention_max_distance", 128)
        # In float32, as in training: distances that fall on a bucket's edge depend on it.
        growth = np.log(np.maximum(size, 1).astype(np.float32) / near) / math.log(farthest / near)
        far = np.minimum(near + (growth * (span - near)).astype(int), span - 1)
        bucket = np.where(size < near, size, far)
        if side == "encoder":
            bucket += span * (distance > 0)
        bias = np.ascontiguousarray(table[bucket].T)
        return Heads(self._config["num_heads"], self._config["d_kv"], 1.0, bias)
