"""The layers of Marian and M2M100, whose checkpoints both follow BART's names."""

import math

import numpy as np
from numpy.typing import NDArray

from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families.family import activation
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


def read_architecture(
    checkpoint: Checkpoint, angles: NDArray[np.floating], norm_first: bool
) -> Architecture:
    """`angles` is [window, width / 2]: a position is their sines, then their cosines."""
    config, reader = checkpoint.config, _Reader(checkpoint)
    source, target = "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"
    if config.get("share_encoder_decoder_embeddings", True):
        source = target = checkpoint.first("model.shared.weight", source, target, "lm_head.weight")
    output = target = checkpoint.first(target, "lm_head.weight")
    if not config.get("tie_word_embeddings", True):
        output = "lm_head.weight"
    bias = checkpoint.read("final_logits_bias")[0] if checkpoint.has("final_logits_bias") else None
    scale = math.sqrt(config["d_model"]) if config.get("scale_embedding", norm_first) else 1.0
    positions = np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
    return Architecture(
        window=len(positions),
        norm_first=norm_first,
        source_embedding=Embedding(checkpoint.matrix(source), scale, positions),
        encoder=[reader.encoder_layer(index) for index in range(config["encoder_layers"])],
        encoder_norm=reader.norm("model.encoder.layer_norm") if norm_first else None,
        target_embedding=Embedding(checkpoint.matrix(target), scale, positions),
        decoder=[reader.decoder_layer(index) for index in range(config["decoder_layers"])],
        decoder_norm=reader.norm("model.decoder.layer_norm") if norm_first else None,
        output=Linear(checkpoint.matrix(output), bias),
        source_vocabulary_size=checkpoint.shape(source)[0],
        target_vocabulary_size=checkpoint.shape(output)[0],
    )


class _Reader:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    def encoder_layer(self, index: int) -> EncoderLayer:
        layer, heads = f"model.encoder.layers.{index}", self._heads("encoder")
        return EncoderLayer(self._self_attention(layer, heads), self._feed_forward(layer))

    def decoder_layer(self, index: int) -> DecoderLayer:
        layer, heads = f"model.decoder.layers.{index}", self._heads("decoder")
        name = f"{layer}.encoder_attn"
        linears = (self._linear(name, parts) for parts in ("q_proj", "k_proj v_proj", "out_proj"))
        cross = CrossAttention(self.norm(f"{name}_layer_norm"), heads, *linears)
        return DecoderLayer(self._self_attention(layer, heads), cross, self._feed_forward(layer))

    def norm(self, name: str) -> Norm:
        read = self._checkpoint.read
        return Norm(read(f"{name}.weight"), read(f"{name}.bias"), 1e-5)

    def _heads(self, side: str) -> Heads:
        count = self._checkpoint.config[f"{side}_attention_heads"]
        size = self._checkpoint.config["d_model"] // count
        return Heads(count, size, size**-0.5)

    def _self_attention(self, layer: str, heads: Heads) -> SelfAttention:
        name = f"{layer}.self_attn"
        linears = (self._linear(name, parts) for parts in ("q_proj k_proj v_proj", "out_proj"))
        return SelfAttention(self.norm(f"{name}_layer_norm"), heads, *linears)

    def _feed_forward(self, layer: str) -> FeedForward:
        function = activation(self._checkpoint.config["activation_function"])
        up, down = self._linear(layer, "fc1", function), self._linear(layer, "fc2")
        return FeedForward(self.norm(f"{layer}.final_layer_norm"), up, down)

    def _linear(self, name: str, parts: str, function: Activation = Activation.NONE) -> Linear:
        names = [f"{name}.{part}" for part in parts.split()]
        matrix = self._checkpoint.matrix(*(f"{each}.weight" for each in names))
        return Linear(matrix, self._checkpoint.read(*(f"{each}.bias" for each in names)), function)
