"""What an encoder-decoder model is made of, apart from any checkpoint or device.

These values only describe. They hash by identity, so that a back end can keep its own prepared
form of each, and a matrix is read from disk only when a back end asks for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Activation(IntEnum):
    """The function applied to a linear layer's result."""

    NONE = 0
    RELU = 1
    GELU = 2
    GELU_TANH = 3
    SILU = 4


@dataclass(frozen=True, eq=False)
class Matrix:
    """A weight matrix that has not been read yet."""

    name: str  # unique in its model
    read: Callable[[], Floats]  # [outputs, inputs]


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear layer: `activation(scale * (x @ matrix.T) + bias)`."""

    matrix: Matrix
    bias: Floats | None = None
    activation: Activation = Activation.NONE
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Norm:
    """Layer norm, or RMS norm where there is no bias."""

    gain: Floats
    bias: Floats | None
    epsilon: float


@dataclass(frozen=True, eq=False)
class Embedding:
    """Turns a token into its scaled row of a matrix, plus a vector for its position."""

    matrix: Matrix  # [vocabulary, width]
    scale: float = 1.0
    positions: Floats | None = None  # [window, width]
    starts_blank: bool = False  # the first position has no token, whatever it is given


@dataclass(frozen=True, eq=False)
class Heads:
    """The number and size of an attention layer's heads."""

    count: int
    size: int
    scale: float  # multiplies each query-key product
    # [count, 2 * window - 1], by key position - query position + window - 1
    relative_bias: Floats | None = None

    @property
    def width(self) -> int:
        return self.count * self.size


@dataclass(frozen=True, eq=False)
class SelfAttention:
    """Attention of each token to the others on its own side."""

    norm: Norm
    heads: Heads
    query_key_value: Linear
    output: Linear


@dataclass(frozen=True, eq=False)
class Direction:
    """One direction of an LSTM or GRU: what the last state adds to the gates, in torch's order."""

    matrix: Matrix  # [gates * size, size]
    bias: Floats


@dataclass(frozen=True, eq=False)
class Recurrence:
    """An LSTM or a GRU, in the place of self-attention. A second direction reads backwards."""

    norm: Norm
    inputs: Linear  # gives each direction's gates, side by side
    directions: Sequence[Direction]
    size: int  # of one direction's state

    @property
    def is_lstm(self) -> bool:
        return len(self.directions[0].bias) == 4 * self.size


@dataclass(frozen=True, eq=False)
class Ssru:
    """The simpler simple recurrent unit (Kim et al., 2019), in the place of self-attention.

    Its state is `f * state + (1 - f) * value` for a gate `f`, and its output is the state's ReLU.
    """

    norm: Norm
    inputs: Linear  # gives the value, and beside it the gate before its sigmoid


@dataclass(frozen=True, eq=False)
class CrossAttention:
    """Attention of each target token to the source."""

    norm: Norm
    heads: Heads
    query: Linear
    key_value: Linear
    output: Linear


@dataclass(frozen=True, eq=False)
class FeedForward:
    """Two linear layers, with an optional gate between them."""

    norm: Norm
    up: Linear
    down: Linear
    gate: Linear | None = None  # multiplies the result of `up`


@dataclass(frozen=True, eq=False)
class EncoderLayer:
    """One layer of the encoder."""

    attention: SelfAttention | Recurrence
    feed_forward: FeedForward | None


@dataclass(frozen=True, eq=False)
class DecoderLayer:
    """One layer of the decoder."""

    attention: SelfAttention | Recurrence | Ssru
    cross_attention: CrossAttention
    feed_forward: FeedForward | None


class AlignmentHead(NamedTuple):
    """A head of cross-attention that was trained to follow the word about to be written."""

    layer: int
    head: int


@dataclass(frozen=True, eq=False)
class Architecture:
    """A whole encoder-decoder model."""

    window: int  # the most positions on either side
    norm_first: bool  # before each sublayer, or else after its residual sum
    source_embedding: Embedding
    encoder: Sequence[EncoderLayer]
    encoder_norm: Norm | None
    target_embedding: Embedding
    decoder: Sequence[DecoderLayer]
    decoder_norm: Norm | None
    output: Linear
    source_vocabulary_size: int
    target_vocabulary_size: int
    takes_context: bool = False  # a vector for each sentence, added to what `output` reads
    alignment_head: AlignmentHead | None = None

    @property
    def is_recurrent(self) -> bool:
        return not isinstance(self.decoder[0].attention, SelfAttention)
