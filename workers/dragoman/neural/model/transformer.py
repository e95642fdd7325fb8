"""The forward pass of every model family, written once over a back end's operations."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Generic

import numpy as np

from dragoman.neural.model.layers import (
    Architecture,
    CrossAttention,
    FeedForward,
    Floats,
    Linear,
    Norm,
    Recurrence,
    SelfAttention,
    Ssru,
)
from dragoman.neural.model.ops import MAX_ALIGNED, Capacity, Inputs, Ops, Tensor


class Transformer(Generic[Tensor]):
    """A model's passes on one back end, and the KV cache that they share.

    `encode` is the prefill, which fills the slots of source tokens. `decode` takes one step for
    every row. Banned tokens are never proposed; with `renormalize`, the others share their
    probability.
    """

    def __init__(
        self,
        model: Architecture,
        ops: Ops[Tensor],
        capacity: Capacity,
        slots: int,
        banned: Sequence[int] = (),
        renormalize: bool = False,
    ) -> None:
        self._model = model
        self._ops = ops
        widths = [layer.cross_attention.heads.width for layer in model.decoder]
        self._caches = [ops.new_cache(slots, each.cross_attention.heads) for each in model.decoder]
        # What a layer keeps of its own tokens: keys and values, or else its recurrent state.
        self._pasts = self._caches
        if model.is_recurrent:
            vectors = 1 if isinstance(model.decoder[0].attention, Ssru) else 2  # with a cell
            self._pasts = [ops.new_store(slots, vectors * width) for width in widths]
        self._contexts = ops.new_store(slots, widths[0]) if model.takes_context else None
        self._penalty = np.zeros(model.target_vocabulary_size, np.float32)
        self._penalty[list(banned)] = -np.inf
        self._output = model.output
        if renormalize:
            bias = self._penalty if model.output.bias is None else model.output.bias + self._penalty
            self._output = replace(model.output, bias=bias)
        self._capacity = capacity
        self._twins: dict[int, Transformer[Tensor]] = {}
        self.has_alignment_head = model.alignment_head is not None
        self._capture()

    def on_core(self, core: int) -> "Transformer[Tensor]":
        """A twin that runs on one core, at the same time as those on the others."""
        if core not in self._twins:
            twin = copy.copy(self)
            twin._ops, twin._twins = self._ops.on_core(core), {}
            twin._capture()
            self._twins[core] = twin
        return self._twins[core]

    @cached_property
    def cross_attention(self) -> Callable[[Inputs], Floats]:
        """Gives the attention of each row to its source, for alignment. Few calls need it."""
        return self._ops.capture_rows(self._cross_attention, MAX_ALIGNED, 2 * MAX_ALIGNED)

    def set_context(self, first_source_slot: int, vector: Floats) -> None:
        assert self._contexts is not None
        self._ops.put(self._contexts, first_source_slot, vector)

    def _capture(self) -> None:
        ops, capacity = self._ops, self._capacity
        self.encode = ops.capture(self._encode, capacity.source_rows, capacity.source_rows)
        self.decode = ops.capture(self._decode, capacity.target_rows, capacity.slots)

    def _encode(self) -> None:
        model, ops = self._model, self._ops
        x = ops.embed(model.source_embedding)
        for layer in model.encoder:
            # These keys are needed for one layer only, so they borrow the slots that the
            # decoder's view of the source is about to fill.
            is_recurrent = isinstance(layer.attention, Recurrence)
            borrowed = self._pasts[0] if is_recurrent else self._caches[0]
            x = self._attend_to_self(x, layer.attention, borrowed)
            x = self._feed_forward(x, layer.feed_forward)
        for reader, cache in zip(model.decoder, self._caches, strict=True):
            cross = reader.cross_attention
            key_value = ops.linear(x, cross.key_value, norm=model.encoder_norm)
            ops.write_kv(key_value, cache, cross.heads)

    def _decode(self) -> Tensor:
        model, ops = self._model, self._ops
        x = ops.embed(model.target_embedding)
        watched = model.decoder[self._aligning_layers()[-1]]
        for layer, past, cache in zip(model.decoder, self._pasts, self._caches, strict=True):
            x = self._attend_to_self(x, layer.attention, past)
            x = self._attend_to_source(x, layer.cross_attention, cache, focus=layer is watched)
            x = self._feed_forward(x, layer.feed_forward)
        x = ops.norm(x, model.decoder_norm) if model.decoder_norm else x
        x = x if self._contexts is None else ops.add_context(x, self._contexts)
        return ops.predict(x, self._output, self._penalty)

    def _aligning_layers(self) -> range:
        """The one with a head that was trained for alignment, or else the second sixth of them.

        Those follow the word that the decoder has just read (Chen et al., 2020), more closely than
        higher layers follow the word that it is about to write.
        """
        if trained := self._model.alignment_head:
            return range(trained.layer, trained.layer + 1)
        count = max(len(self._model.decoder) // 3, 1)
        return range(count // 2, count)

    def _cross_attention(self) -> Tensor:
        model, ops, seen = self._model, self._ops, None
        first, count = (layers := self._aligning_layers()).start, layers.stop
        head = model.alignment_head.head if model.alignment_head else None
        x = ops.embed(model.target_embedding)
        for index, layer in enumerate(model.decoder[:count]):
            x = self._attend_to_self(x, layer.attention, self._pasts[index])
            cross, cache = layer.cross_attention, self._caches[index]
            if index >= first:
                query = self._enter(x, cross.query, cross.norm)
                seen = ops.attention_weights(query, cache, cross.heads, head, seen)
            if index + 1 < count:
                x = self._feed_forward(self._attend_to_source(x, cross, cache), layer.feed_forward)
        assert seen is not None
        return seen

    def _attend_to_self(
        self, x: Tensor, layer: SelfAttention | Recurrence | Ssru, cache: Tensor
    ) -> Tensor:
        if isinstance(layer, Ssru):
            total = self._ops.ssru(self._enter(x, layer.inputs, layer.norm), cache, x)
            return total if self._model.norm_first else self._ops.norm(total, layer.norm)
        if isinstance(layer, Recurrence):
            return self._ops.recur(self._enter(x, layer.inputs, layer.norm), layer, cache, x)
        projected = self._enter(x, layer.query_key_value, layer.norm)
        self._ops.write_kv(projected, cache, layer.heads)
        context = self._ops.attend(projected, cache, layer.heads, source=False)
        return self._leave(context, layer.output, layer.norm, x)

    def _attend_to_source(
        self, x: Tensor, layer: CrossAttention, cache: Tensor, focus: bool = False
    ) -> Tensor:
        query = self._enter(x, layer.query, layer.norm)
        context = self._ops.attend(query, cache, layer.heads, source=True, focus=focus)
        return self._leave(context, layer.output, layer.norm, x)

    def _feed_forward(self, x: Tensor, layer: FeedForward | None) -> Tensor:
        if layer is None:
            return x
        gate = self._enter(x, layer.gate, layer.norm) if layer.gate else None
        return self._leave(self._enter(x, layer.up, layer.norm, gate), layer.down, layer.norm, x)

    def _enter(self, x: Tensor, linear: Linear, norm: Norm, gate: Tensor | None = None) -> Tensor:
        return self._ops.linear(
            x, linear, norm=norm if self._model.norm_first else None, times=gate
        )

    def _leave(self, x: Tensor, linear: Linear, norm: Norm, residual: Tensor) -> Tensor:
        total = self._ops.linear(x, linear, plus=residual)
        return total if self._model.norm_first else self._ops.norm(total, norm)
