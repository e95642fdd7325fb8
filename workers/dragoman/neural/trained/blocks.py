"""The layers of a trained network, on padded batches of [sentences, tokens, width].

Each reads a normalised copy of its input, and gives what is to be added to that input.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.neural.trained.description import EPSILON, REACH, Shape
from dragoman.neural.trained.positions import bias_columns


class Memory(NamedTuple):
    """The encoder's states, and which of them are not padding."""

    states: Tensor  # [sentences, tokens, width]
    real: Tensor  # [sentences, tokens]: false for padding, which comes last


def new_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, EPSILON)


def silent_linear(inputs: int, outputs: int) -> nn.Linear:
    """It starts at zero, so that a new network passes its input through unchanged."""
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(linear.weight)
    return linear


class Recurrence(nn.Module):
    """An LSTM or GRU layer.

    Each direction is a module of its own: torch's fast kernels take no packed sequences.
    """

    def __init__(self, shape: Shape, both_ways: bool) -> None:
        super().__init__()
        cell, count = nn.GRU if shape.architecture == "gru" else nn.LSTM, 1 + both_ways
        self.norm = new_norm(shape.width)
        self.directions = nn.ModuleList(
            cell(shape.width, shape.width // count, batch_first=True) for _ in range(count)
        )

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        x = self.norm(x)
        onward: Tensor = self.directions[0](x)[0]
        if len(self.directions) == 1:
            return onward
        sentences, tokens = real.shape
        places = torch.arange(tokens, device=x.device)
        mirrored = torch.where(real, real.sum(1, keepdim=True) - 1 - places, places)
        mirrored += tokens * torch.arange(sentences, device=x.device)[:, None]

        def mirror(y: Tensor) -> Tensor:
            return y.flatten(0, 1).index_select(0, mirrored.flatten()).view(y.shape)

        return torch.cat([onward, mirror(self.directions[1](mirror(x))[0])], 2)


class SelfAttention(nn.Module):
    """Self-attention, with a learned bias for each distance."""

    def __init__(self, shape: Shape, both_ways: bool) -> None:
        super().__init__()
        self.norm = new_norm(shape.width)
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.output = silent_linear(shape.width, shape.width)
        # Heads start by looking one token back, one ahead, and then ever more widely.
        heads = torch.arange(shape.heads)[:, None]
        centres = 2 * (heads % 2) - 1
        slopes = 0.25 ** (heads // 2) if both_ways else 0.4**heads
        self.distances = nn.Parameter(-slopes * (torch.arange(-REACH, REACH + 1) - centres).abs())
        self._heads, self._both_ways = shape.heads, both_ways

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        places = np.arange(x.shape[1])
        apart = places - places[:, None]
        bias = self.distances[:, torch.as_tensor(bias_columns(apart), device=x.device)]
        seen = real[:, None, None] if self._both_ways else real.new_tensor(apart <= 0)
        queries, keys, values = _by_head(self.query_key_value(self.norm(x)), 3, self._heads)
        y: Tensor = self.output(_attend(queries, keys, values, bias.where(seen, -torch.inf)))
        return y


class CrossAttention(nn.Module):
    """Attention to the encoder's states."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.norm = new_norm(shape.width)
        self.query = nn.Linear(shape.width, shape.width, bias=False)
        self.key_value = nn.Linear(shape.width, 2 * shape.width, bias=False)
        self.output = nn.Linear(shape.width, shape.width, bias=False)
        # It starts by copying from the source tokens that are most like the target's so far.
        turn = nn.init.orthogonal_(torch.empty(shape.width, shape.width))
        self.query.weight.data.copy_(0.6 * turn)
        self.key_value.weight.data.copy_(torch.cat([0.6 * turn, turn]))
        self.output.weight.data.copy_(turn.T)
        self._heads = shape.heads

    def forward(self, x: Tensor, memory: Memory) -> Tensor:
        [queries] = _by_head(self.query(self.norm(x)), 1, self._heads)
        keys, values = _by_head(self.key_value(memory.states), 2, self._heads)
        bias = queries.new_zeros(()).where(memory.real[:, None, None], -torch.inf)
        y: Tensor = self.output(_attend(queries, keys, values, bias))
        return y


class FeedForward(nn.Module):
    """Two linear layers with a ReLU between them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.norm = new_norm(shape.width)
        self.up = nn.Linear(shape.width, shape.feed_forward, bias=False)
        self.down = silent_linear(shape.feed_forward, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(self.up(self.norm(x).flatten(0, 1)).relu_())
        return y.view(x.shape)


class Pooling(nn.Module):
    """The attention of Yang et al. (2016): a weighted mean, by likeness to one learned vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width)
        self.query = nn.Parameter(torch.zeros(width))

    def forward(self, memory: Memory) -> Tensor:
        scores = (self.key(memory.states).tanh() @ self.query).where(memory.real, -torch.inf)
        mean: Tensor = (scores.softmax(1)[:, None] @ memory.states)[:, 0]
        return mean


def _by_head(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """Each part is [sentences, heads, tokens, size]."""
    return tuple(part.transpose(1, 2) for part in x.unflatten(2, (parts, heads, -1)).unbind(2))


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """`bias` is added to the scores. On a CPU, torch's fused attention is slow to train."""
    if queries.is_cuda:
        context = functional.scaled_dot_product_attention(queries, keys, values, bias)
    else:
        context = (queries * queries.shape[3] ** -0.5 @ keys.mT + bias).softmax(3) @ values
    return context.transpose(1, 2).flatten(2)
