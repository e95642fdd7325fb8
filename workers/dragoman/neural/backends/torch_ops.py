"""The plain torch back end: the float32 reference, and the base of the one for CUDA."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dragoman.neural.model.layers import (
    Activation,
    Embedding,
    Floats,
    Heads,
    Linear,
    Matrix,
    Norm,
    Recurrence,
)
from dragoman.neural.model.ops import Candidates, Inputs, OutOfMemoryError, Pass, Row

Result = TypeVar("Result")

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    Activation.NONE: lambda x: x,
    Activation.RELU: functional.relu,
    Activation.GELU: functional.gelu,
    Activation.GELU_TANH: partial(functional.gelu, approximate="tanh"),
    Activation.SILU: functional.silu,
}


class _Groups(NamedTuple):
    """Rows that attend to the same slots, padded into rectangles."""

    rows: Tensor  # [groups, queries]
    slots: Tensor  # [groups, keys]
    real_keys: Tensor  # [groups, 1, 1, keys]
    places: Tensor  # [rows]: where each row lies in `rows.flatten()`


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise OutOfMemoryError from None


class TorchOps:
    """The back end that runs torch's plain operations, on a CPU or a card.

    Matrices and the KV cache are in the given precision; sums and norms stay in float32.
    """

    cores = 1

    def __init__(self, device: str, precision: str, threads: int) -> None:
        self.precision = precision
        self._device = torch.device(device)
        self._dtype = {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
        self._matrix = cache(self._load_matrix)
        self._constants: dict[int, tuple[Floats, Tensor]] = {}
        self._groups = cache(self._find_groups)
        self._focus = torch.zeros(0)
        torch.set_num_threads(threads)

    def new_cache(self, slots: int, heads: Heads) -> Tensor:
        with memory_errors():
            return torch.empty((slots, 2 * heads.width), dtype=self._dtype, device=self._device)

    def new_store(self, slots: int, width: int) -> Tensor:
        with memory_errors():
            return torch.empty((slots, width), device=self._device)

    def put(self, store: Tensor, slot: int, vector: Floats) -> None:
        store[slot] = torch.tensor(vector)

    def embed(self, embedding: Embedding) -> Tensor:
        x = self._matrix(embedding.matrix)[self._column("token")].float() * embedding.scale
        if embedding.starts_blank:
            x *= self._column("position")[:, None] > 0
        if embedding.positions is not None:
            x += self._constant(embedding.positions)[self._column("position")]
        return x

    def norm(self, x: Tensor, norm: Norm) -> Tensor:
        gain = self._constant(norm.gain)
        if norm.bias is None:
            return functional.rms_norm(x, gain.shape, gain, norm.epsilon)
        return functional.layer_norm(x, gain.shape, gain, self._constant(norm.bias), norm.epsilon)

    def linear(
        self,
        x: Tensor,
        linear: Linear,
        *,
        norm: Norm | None = None,
        times: Tensor | None = None,
        plus: Tensor | None = None,
    ) -> Tensor:
        if norm is not None:
            x = self.norm(x, norm)
        if linear.scale != 1:
            x = x * linear.scale
        y = functional.linear(x.to(self._dtype), self._matrix(linear.matrix)).float()
        if linear.bias is not None:
            y += self._constant(linear.bias)
        y = _ACTIVATIONS[linear.activation](y)
        if times is not None:
            y *= times
        return y if plus is None else y + plus

    def write_kv(self, x: Tensor, cache: Tensor, heads: Heads) -> None:
        cache[self._column("slot")] = x[:, -2 * heads.width :].to(self._dtype)

    def attend(
        self, x: Tensor, cache: Tensor, heads: Heads, *, source: bool, focus: bool = False
    ) -> Tensor:
        groups = self._groups("source" if source else "own")
        queries = x[:, : heads.width].to(self._dtype)[groups.rows]
        queries = queries.unflatten(2, (heads.count, heads.size)).transpose(1, 2)
        remembered = cache[groups.slots].unflatten(2, (2, heads.count, heads.size))
        keys, values = remembered.permute(2, 0, 3, 1, 4)  # [groups, heads, keys, size]
        mask = groups.real_keys
        if heads.relative_bias is not None:
            table = self._constant(heads.relative_bias)
            distances = torch.arange(keys.shape[2], device=self._device)
            distances = distances - self._column("position")[groups.rows, None]
            bias = table[:, distances + table.shape[1] // 2].transpose(0, 1)
            mask = bias.masked_fill(~mask, -torch.inf).to(self._dtype).contiguous()
        if focus:
            scores = queries.float() @ keys.float().transpose(2, 3) * heads.scale
            weights = scores.masked_fill(~groups.real_keys, -torch.inf).softmax(-1).mean(1)
            places = torch.arange(keys.shape[2], device=self._device)
            is_word = (places >= self._column("words_start")[:, None]) & (
                places < self._column("words_end")[:, None]
            )
            self._focus = (weights.flatten(0, 1)[groups.places] * is_word).sum(1)
        context = functional.scaled_dot_product_attention(
            queries, keys, values, attn_mask=mask, scale=heads.scale
        )
        return context.transpose(1, 2).reshape(-1, heads.width)[groups.places].float()

    def attention_weights(
        self, x: Tensor, cache: Tensor, heads: Heads, head: int | None, plus: Tensor | None
    ) -> Tensor:
        [slots] = self._groups("source").slots  # an alignment is of one sentence
        queries = x[:, : heads.width].unflatten(1, (heads.count, heads.size))
        keys = cache[slots, : heads.width].float().unflatten(1, (heads.count, heads.size))
        weights = (torch.einsum("qhd,khd->qhk", queries, keys) * heads.scale).softmax(-1)
        weights = weights.sum(1) if head is None else weights[:, head]
        return weights if plus is None else weights + plus

    def recur(self, gates: Tensor, layer: Recurrence, states: Tensor, plus: Tensor) -> Tensor:
        size, outputs = layer.size, []
        for index, inputs in enumerate(gates.chunk(len(layer.directions), 1)):
            direction, kept = layer.directions[index], states[:, 2 * size * index :][:, : 2 * size]
            for rows, old in self._in_order(kept, step=-1 if index else 1):
                added = self.linear(old[:, :size], Linear(direction.matrix, direction.bias))
                update = _lstm if layer.is_lstm else _gru
                kept[self._column("slot")[rows]] = update(inputs[rows], added, old)
            outputs.append(kept[self._column("slot"), :size])
        return torch.cat(outputs, 1) + plus

    def ssru(self, inputs: Tensor, states: Tensor, plus: Tensor) -> Tensor:
        for rows, old in self._in_order(states, step=1):
            value, gate = inputs[rows].chunk(2, 1)
            states[self._column("slot")[rows]] = value.lerp(old, gate.sigmoid())
        return states[self._column("slot")].relu() + plus

    def _in_order(self, states: Tensor, step: int) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
        """Gives, round by round, the rows whose state before is now known, and those states."""
        positions, slots, starts, counts = (
            self._rows[:, Row._fields.index(field)]
            for field in ("position", "slot", "own_start", "own_count")
        )
        neighbours = positions - step
        is_first = (neighbours < 0) | (neighbours >= counts)
        before = np.array(self._inputs.keys)[starts + neighbours.clip(0, counts - 1)]
        waiting = np.ones(len(slots), bool)
        while waiting.any():
            ready = np.flatnonzero(waiting & (is_first | ~np.isin(before, slots[waiting])))
            old = states[before[ready]]
            old[np.flatnonzero(is_first[ready])] = 0
            yield ready, old
            waiting[ready] = False

    def add_context(self, x: Tensor, contexts: Tensor) -> Tensor:
        starts = self._rows[:, Row._fields.index("source_start")]
        return x + contexts[np.array(self._inputs.keys)[starts]]

    def predict(self, x: Tensor, output: Linear, penalty: Floats) -> Tensor:
        scores = self.linear(x, output).log_softmax(-1) + self._constant(penalty)
        best = scores.topk(self._inputs.candidates)
        return torch.stack([best.indices.float(), best.values])  # exact up to 2**24 tokens

    def capture(self, forward: Callable[[], Tensor | None], max_rows: int, max_keys: int) -> Pass:
        def run(inputs: Inputs, meanwhile: Callable[[], None] | None = None) -> Candidates:
            best = self._run(forward, inputs)
            focus = self._focus  # before `meanwhile` runs another pass
            if meanwhile:
                meanwhile()
            if best is None:
                return Candidates([], [], [])
            tokens, scores = best.cpu()
            return Candidates(tokens.long().tolist(), scores.tolist(), focus.tolist())

        return run

    def capture_rows(
        self, forward: Callable[[], Tensor], max_rows: int, max_keys: int
    ) -> Callable[[Inputs], Floats]:
        return lambda inputs: self._run(forward, inputs).cpu().numpy()

    def on_core(self, core: int) -> "TorchOps":
        return self

    def close(self) -> None:
        self._matrix.cache_clear()
        self._constants.clear()

    def _run(self, forward: Callable[[], Result], inputs: Inputs) -> Result:
        self._inputs = inputs
        self._rows = np.array(inputs.rows, np.int64)
        self._columns = torch.from_numpy(self._rows.T.copy()).to(self._device)
        self._groups.cache_clear()
        with memory_errors(), torch.no_grad():
            return forward()

    def _column(self, field: str) -> Tensor:
        return self._columns[Row._fields.index(field)]

    def _find_groups(self, side: str) -> _Groups:
        starts = self._rows[:, Row._fields.index(f"{side}_start")]
        counts = self._rows[:, Row._fields.index(f"{side}_count")]
        _, firsts, group, sizes = np.unique(
            starts << 32 | counts, return_index=True, return_inverse=True, return_counts=True
        )
        # Padding repeats the last real entry: an unwritten slot may hold NaN, which no mask hides.
        rows = firsts[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
        offsets, lengths = np.arange(counts.max()), counts[firsts, None]
        keys = np.array(self._inputs.keys, np.int64)
        slots = keys[starts[firsts, None] + np.minimum(offsets, lengths - 1)]
        places = group * rows.shape[1] + np.arange(len(starts)) - firsts[group]
        parts = rows, slots, (offsets < lengths)[:, None, None, :], places
        return _Groups(*(torch.from_numpy(part).to(self._device) for part in parts))

    def _load_matrix(self, matrix: Matrix) -> Tensor:
        return torch.tensor(matrix.read(), dtype=self._dtype, device=self._device)

    def _constant(self, array: Floats) -> Tensor:
        if id(array) not in self._constants:  # the entry holds the array, so its id stays its own
            self._constants[id(array)] = array, torch.tensor(array, device=self._device)
        return self._constants[id(array)][1]


def _lstm(inputs: Tensor, added: Tensor, old: Tensor) -> Tensor:
    """`old` and the result are a state and a cell, side by side."""
    admit, keep, new, show = (inputs + added).chunk(4, 1)
    cell = keep.sigmoid() * old.chunk(2, 1)[1] + admit.sigmoid() * new.tanh()
    return torch.cat([show.sigmoid() * cell.tanh(), cell], 1)


def _gru(inputs: Tensor, added: Tensor, old: Tensor) -> Tensor:
    reset, keep, _ = (inputs + added).sigmoid().chunk(3, 1)
    new = (inputs.chunk(3, 1)[2] + reset * added.chunk(3, 1)[2]).tanh()
    return new.lerp(old.chunk(2, 1)[0], keep).repeat(1, 2)
