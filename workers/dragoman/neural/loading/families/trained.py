"""The models that `dragoman train neural` makes."""

import numpy as np

from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families.family import Family, Prompt
from dragoman.neural.loading.tokenizer import Tokenizer, from_sentencepiece
from dragoman.neural.model.generation import GenerationRules
from dragoman.neural.model.layers import (
    Activation,
    Architecture,
    CrossAttention,
    DecoderLayer,
    Direction,
    Embedding,
    EncoderLayer,
    FeedForward,
    Heads,
    Linear,
    Matrix,
    Norm,
    Recurrence,
    SelfAttention,
)
from dragoman.neural.trained import description as format
from dragoman.neural.trained.description import WINDOW, Description, Shape
from dragoman.neural.trained.positions import bias_columns, sinusoids


def load(checkpoint: Checkpoint) -> Family:
    description = Description.of(checkpoint.config, checkpoint.folder)
    tokenizer = Tokenizer(from_sentencepiece(checkpoint.folder / format.VOCABULARY_FILE))
    banned = format.PAD, format.UNKNOWN, format.START
    rules = GenerationRules(format.START, frozenset([format.END]), banned=banned)
    architecture = _Reader(checkpoint, description.shape).architecture(bool(description.topics))
    directions = [([description.source], [description.target or ""])]
    prompt = Prompt(rules, after=(format.END,))
    return Family(architecture, tokenizer, rules, directions, lambda source, target: prompt)


class _Reader:
    def __init__(self, checkpoint: Checkpoint, shape: Shape) -> None:
        self._checkpoint, self._shape = checkpoint, shape

    def architecture(self, reads_sections: bool) -> Architecture:
        """The projections to and from the embeddings are multiplied into the tables."""
        read, shape = self._checkpoint.read, self._shape
        encoder = [f"encoder.layers.{index}" for index in range(shape.encoder_layers)]
        decoder = [f"decoder.layers.{index}" for index in range(shape.decoder_layers)]
        output = Matrix("output", lambda: read("embedding.weight") @ read("exit.weight"))
        size = self._checkpoint.shape("embedding.weight")[0]
        return Architecture(
            window=WINDOW,
            norm_first=True,
            source_embedding=self._embedding("encoder"),
            encoder=[EncoderLayer(self._own(each), self._feed_forward(each)) for each in encoder],
            encoder_norm=self._norm("encoder"),
            target_embedding=self._embedding("decoder"),
            decoder=[
                DecoderLayer(self._own(each), self._cross(each), self._feed_forward(each))
                for each in decoder
            ],
            decoder_norm=self._norm("decoder"),
            output=Linear(output, read("prior")),
            source_vocabulary_size=size,
            target_vocabulary_size=size,
            takes_context=reads_sections,
        )

    def _embedding(self, side: str) -> Embedding:
        read, shape = self._checkpoint.read, self._shape
        table = Matrix(side, lambda: read("embedding.weight") @ read(f"{side}.entry.weight").T)
        positions = None if shape.is_recurrent else sinusoids(shape.width)
        return Embedding(table, shape.embedding**0.5, positions)

    def _own(self, layer: str) -> SelfAttention | Recurrence:
        name, checkpoint = f"{layer}.own", self._checkpoint
        if not self._shape.is_recurrent:
            columns = bias_columns(np.arange(1 - WINDOW, WINDOW))
            heads = self._heads(checkpoint.read(f"{name}.distances")[:, columns])
            linears = self._linear(f"{name}.query_key_value"), self._linear(f"{name}.output")
            return SelfAttention(self._norm(name), heads, *linears)
        both_ways = layer.startswith("encoder") and self._shape.bidirectional
        cells = [f"{name}.directions.{index}" for index in range(1 + both_ways)]
        inputs = Linear(
            checkpoint.matrix(*(f"{cell}.weight_ih_l0" for cell in cells)),
            checkpoint.read(*(f"{cell}.bias_ih_l0" for cell in cells)),
        )
        directions = [
            Direction(checkpoint.matrix(f"{at}.weight_hh_l0"), checkpoint.read(f"{at}.bias_hh_l0"))
            for at in cells
        ]
        size = self._shape.width // len(cells)
        return Recurrence(self._norm(name), inputs, directions, size)

    def _cross(self, layer: str) -> CrossAttention:
        name = f"{layer}.cross"
        linears = (self._linear(f"{name}.{part}") for part in ("query", "key_value", "output"))
        return CrossAttention(self._norm(name), self._heads(), *linears)

    def _feed_forward(self, layer: str) -> FeedForward | None:
        name = f"{layer}.feed_forward"
        if not self._shape.feed_forward:
            return None
        up = self._linear(f"{name}.up", Activation.RELU)
        return FeedForward(self._norm(name), up, self._linear(f"{name}.down"))

    def _heads(self, relative_bias: np.ndarray | None = None) -> Heads:
        size = self._shape.width // self._shape.heads
        return Heads(self._shape.heads, size, size**-0.5, relative_bias)

    def _norm(self, owner: str) -> Norm:
        read = self._checkpoint.read
        return Norm(read(f"{owner}.norm.weight"), read(f"{owner}.norm.bias"), format.EPSILON)

    def _linear(self, name: str, activation: Activation = Activation.NONE) -> Linear:
        return Linear(self._checkpoint.matrix(f"{name}.weight"), None, activation)
