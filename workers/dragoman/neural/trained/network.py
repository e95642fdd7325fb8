"""One network for every architecture: a word encoder, with a decoder, a section reader or both.

The names of its parameters are the names in a model's weights file.
"""

import os
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dragoman.neural.trained import blocks
from dragoman.neural.trained.blocks import Memory
from dragoman.neural.trained.description import PAD, Description, Shape
from dragoman.neural.trained.positions import sinusoids

# torch keeps a CPU kernel for each shape that it has met, and nearly every batch has a new one.
# With room for 1,024, its two caches take up to gigabytes, and slow each pass.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "8")


class Layer(nn.Module):
    """One layer of an encoder or a decoder."""

    def __init__(self, shape: Shape, in_decoder: bool) -> None:
        super().__init__()
        both_ways = not in_decoder and (shape.bidirectional or not shape.is_recurrent)
        self.own = (blocks.Recurrence if shape.is_recurrent else blocks.SelfAttention)(
            shape, both_ways
        )
        self.cross = blocks.CrossAttention(shape) if in_decoder else None
        self.feed_forward = blocks.FeedForward(shape) if shape.feed_forward else None

    def forward(self, x: Tensor, real: Tensor, memory: Memory | None, dropout: float) -> Tensor:
        x = x + functional.dropout(self.own(x, real), dropout)
        if self.cross:
            x = x + functional.dropout(self.cross(x, memory), dropout)
        if self.feed_forward:
            x = x + functional.dropout(self.feed_forward(x), dropout)
        return x


class Stack(nn.Module):
    """The layers of an encoder or a decoder, with their entry and final norm."""

    positions: Tensor | None

    def __init__(self, shape: Shape, is_decoder: bool) -> None:
        super().__init__()
        count = shape.decoder_layers if is_decoder else shape.encoder_layers
        self.entry = nn.Linear(shape.embedding, shape.width, bias=False)
        nn.init.eye_(self.entry.weight)
        self.layers = nn.ModuleList(Layer(shape, is_decoder) for _ in range(count))
        self.norm = blocks.new_norm(shape.width)
        positions = None if shape.is_recurrent else torch.tensor(sinusoids(shape.width))
        self.register_buffer("positions", positions, persistent=False)
        self._scale = shape.embedding**0.5

    def forward(self, words: Tensor, real: Tensor, memory: Memory | None, dropout: float) -> Memory:
        x = self.entry(functional.dropout(words, dropout)) * self._scale
        if self.positions is not None:
            x = x + self.positions[: x.shape[1]]
        for layer in self.layers:
            x = layer(x, real, memory, dropout)
        return Memory(self.norm(x), real)


class SectionReader(nn.Module):
    """The upper half of a hierarchical attention network."""

    def __init__(self, shape: Shape, topics: int) -> None:
        super().__init__()
        self.words = blocks.Pooling(shape.width)
        self.recurrence = blocks.Recurrence(shape, both_ways=True)
        self.sentences = blocks.Pooling(shape.width)
        self.topics = nn.Linear(shape.width, topics)

    def forward(self, sentences: Tensor, sizes: Sequence[int], dropout: float) -> Tensor:
        """From the vectors of consecutive sections' sentences, to a vector for each section."""
        x = pad_sequence(list(functional.dropout(sentences, dropout).split(list(sizes))), True)
        real = (torch.arange(x.shape[1]) < torch.tensor(sizes)[:, None]).to(x.device)
        vectors = self.sentences(Memory(x + self.recurrence(x, real), real))
        return functional.dropout(vectors, dropout)


class Network(nn.Module):
    """A whole trainable model. Both languages and the output share one table of embeddings."""

    def __init__(self, description: Description) -> None:
        super().__init__()
        shape, topics = description.shape, len(description.topics)
        self.dropout = 0.0
        self.embedding = nn.Embedding(description.vocabulary, shape.embedding)
        nn.init.normal_(self.embedding.weight, std=shape.embedding**-0.5)
        self.encoder = Stack(shape, is_decoder=False)
        if description.target:
            self.decoder = Stack(shape, is_decoder=True)
            self.exit = nn.Linear(shape.width, shape.embedding, bias=False)
            nn.init.eye_(self.exit.weight).data.mul_(0.3)
            self.prior = nn.Parameter(torch.zeros(description.vocabulary))
        if topics:
            self.sections = SectionReader(shape, topics)
        if topics and description.target:
            self.context = blocks.silent_linear(shape.width, shape.width)

    def encode(self, tokens: Tensor) -> Memory:
        memory: Memory = self.encoder(self.embedding(tokens), tokens != PAD, None, self.dropout)
        return memory

    def decode(self, tokens: Tensor, memory: Memory, sections: Tensor | None = None) -> Tensor:
        """What `logits` takes, after each token. `sections` has a vector for each sentence."""
        x = self.decoder(self.embedding(tokens), tokens != PAD, memory, self.dropout).states
        y: Tensor = self.exit(x if sections is None else x + self.context(sections)[:, None])
        return y

    def logits(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.embedding.weight, self.prior)
