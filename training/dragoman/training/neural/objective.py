"""The loss of a group of examples: that of its translations plus that of its topics."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dragoman.neural.trained.description import PAD, START
from dragoman.neural.trained.network import Network
from dragoman.phrase.arrays import Longs, Ragged
from dragoman.training.neural.batches import Group
from dragoman.training.neural.examples import NO_TOPIC, Examples

_TOPIC_WEIGHT = 8  # a section's label counts as this many target tokens
_SAMPLED = 1280  # tokens that compete with a group's own in a sampled softmax


class Outcome(NamedTuple):
    """The loss on one group of examples."""

    loss: Tensor  # summed
    weight: int  # of the loss, in target tokens
    sections: Tensor | None  # their vectors


class Objective:
    """Computes the training loss of a network."""

    def __init__(self, network: Network, examples: Examples) -> None:
        self._network, self._examples = network, examples
        self._device = network.embedding.weight.device
        self.smoothing = 0.0
        self.chances: Tensor | None = None  # of each token to be sampled; None for a full softmax

    def __call__(self, group: Group) -> Outcome:
        network, examples = self._network, self._examples
        memories = [network.encode(self._padded(examples.source, rows)) for rows in group.parts]
        loss, weight, vectors = torch.zeros((), device=self._device), 0, None
        if group.sections is not None:
            pooled = torch.cat([network.sections.words(memory) for memory in memories])
            firsts = examples.starts[group.sections]
            sizes = (examples.starts[group.sections + 1] - firsts).tolist()
            in_order = pooled[np.argsort(np.concatenate(group.parts))]
            vectors = network.sections(in_order, sizes, network.dropout)
            topics = examples.topics[group.sections]
            loss = _TOPIC_WEIGHT * functional.cross_entropy(
                network.sections.topics(vectors).float(),
                self._tensor(topics),
                ignore_index=NO_TOPIC,
                reduction="sum",
            )
            weight = _TOPIC_WEIGHT * int((topics != NO_TOPIC).sum())
        states, wanted = [], []
        for rows, memory in zip(group.parts, memories, strict=True):
            tokens = self._padded(examples.target, rows)
            if not tokens.shape[1]:
                continue
            own = None if vectors is None else vectors[firsts.searchsorted(rows, "right") - 1]
            read = functional.pad(tokens[:, :-1], (1, 0), value=START)
            states.append(network.decode(read, memory, own).flatten(0, 1))
            wanted.append(tokens.flatten())
            weight += int((examples.target.offsets[rows + 1] - examples.target.offsets[rows]).sum())
        if states:
            loss = loss + self._word_loss(torch.cat(states), torch.cat(wanted))
        return Outcome(loss, weight, vectors)

    def _word_loss(self, states: Tensor, wanted: Tensor) -> Tensor:
        if self.chances is None:
            logits = self._network.logits(states)
        else:
            # Each sampled token stands for those like it that were left out, which keeps the
            # softmax's sum unbiased. PAD stays in column 0.
            chances = self.chances.index_fill(0, wanted, 1)
            chances[PAD] = 1
            drawn = torch.rand_like(chances) < chances
            columns, wanted = drawn.nonzero()[:, 0], (drawn.cumsum(0) - 1)[wanted]
            prior = self._network.prior[columns] - chances[columns].log()
            logits = functional.linear(states, self._network.embedding(columns), prior)
        return functional.cross_entropy(
            logits.float(),
            wanted,
            ignore_index=PAD,
            reduction="sum",
            label_smoothing=self.smoothing,
        )

    def _padded(self, side: Ragged, rows: Longs) -> Tensor:
        starts, ends = side.offsets[rows, None], side.offsets[rows + 1, None]
        places = starts + np.arange((ends - starts).max())
        return self._tensor(np.where(places < ends, side.values.take(places, mode="clip"), PAD))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)


def sampling_chances(counts: Tensor) -> Tensor | None:
    """From each token's count in the targets. A small vocabulary gains nothing by sampling."""
    if len(counts) < 3 * _SAMPLED:
        return None
    shares = (counts + 1) ** 0.5
    return (shares * (_SAMPLED / shares.sum())).clamp(max=1)
