"""The operations of the int8 back end. Each one records kernel calls on a tape."""

import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dragoman.base.errors import SetupError
from dragoman.neural.backends.cpu import attention, gemm, quantize, recurrence, sketch, vocabulary
from dragoman.neural.backends.cpu.quantize import BLOCK, BLOCK_BYTES, STRIP, TILE_ROWS, padded
from dragoman.neural.backends.cpu.scratch import Arena, Scratch, sparse
from dragoman.neural.backends.cpu.simd import LANES
from dragoman.neural.backends.cpu.tape import KernelThreads, Tape
from dragoman.neural.backends.cpu.weights import Weights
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
from dragoman.neural.model.ops import MAX_ALIGNED, MAX_CANDIDATES, Candidates, Inputs, Pass, Row

_NULL: Any = None
_FEW_ROWS = 16  # up to here, handing out more parts than threads costs more than it balances


@dataclass(eq=False)
class Buffer:
    """The int8 back end's tensor: a fixed array that recorded kernels read and write."""

    array: NDArray[Any]  # [rows or slots, stride]
    width: int
    is_sparse: bool = False  # mostly zeros, as after a ReLU

    @property
    def stride(self) -> int:
        return int(self.array.shape[1])


class _Pass:
    """A tape, with the fixed arrays that its kernels read their inputs from."""

    def __init__(self, threads: KernelThreads, max_rows: int, max_keys: int) -> None:
        self.tape = Tape()
        self.max_rows, self.max_keys = max_rows, max_keys
        self.rows = np.zeros(1, np.int64)
        self.candidates = np.zeros(1, np.int64)
        self.table = np.zeros(max_rows * len(Row._fields), np.int32)
        self.keys = np.zeros(max_keys, np.int32)
        self.tokens = np.zeros((max_rows, MAX_CANDIDATES), np.int32)
        self.scores = np.zeros((max_rows, MAX_CANDIDATES), np.float32)
        self.focus = np.zeros(max_rows, np.float32)
        self._threads = threads
        self._calls = cache(self.tape.calls)

    def column(self, field: str) -> NDArray[np.int32]:
        return self.table[Row._fields.index(field) :]

    def __call__(self, inputs: Inputs, meanwhile: Callable[[], None] | None = None) -> Candidates:
        rows, count = len(inputs.rows), inputs.candidates
        self.rows[0], self.candidates[0] = rows, count
        self.table[: rows * len(Row._fields)] = list(chain.from_iterable(inputs.rows))
        self.keys[: len(inputs.keys)] = inputs.keys
        threads = self._threads.count
        parts = threads * (2 if threads > 1 and rows > _FEW_ROWS else 1)
        self._threads.replay(self._calls(), parts, meanwhile)
        return Candidates(
            self.tokens[:rows, :count].tolist(),
            self.scores[:rows, :count].tolist(),
            self.focus[:rows].tolist(),
        )


class CpuOps:
    """The int8 back end. Its operations compute nothing, but record kernel calls to replay."""

    precision = "int8"

    def __init__(self, weights: Weights, scratch: Scratch, kernel: str | None = None) -> None:
        supported = gemm.supported_kernels()
        if kernel is not None and kernel not in supported:
            raise SetupError(f"This CPU cannot run the {kernel} kernel; use {supported[0]}.")
        self.kernel = kernel or supported[0]
        self.cores = scratch.threads.count
        self._weights = weights
        self._scratch = scratch
        self._stores: Counter[object] = Counter()

    def new_cache(self, slots: int, heads: Heads) -> Buffer:
        _require_whole_vectors(heads.size)
        return self._store((slots, 2 * heads.width), np.uint16)

    def new_store(self, slots: int, width: int) -> Buffer:
        return self._store((slots, width), np.float32)

    def put(self, store: Buffer, slot: int, vector: Floats) -> None:
        store.array[slot] = vector

    def embed(self, embedding: Embedding) -> Buffer:
        run, table = self._pass, self._weights(vocabulary.quantize_rows, embedding.matrix)
        y = self._floats(table.levels.shape[1])
        arguments = vocabulary.EmbedArguments(
            rows=run.rows,
            tokens=run.column("token"),
            positions=run.column("position"),
            levels=table.levels,
            scales=table.scales * np.float32(embedding.scale),
            width=y.width,
            position_table=_or_null(embedding.positions),
            starts_blank=int(embedding.starts_blank),
            y=y.array,
            stride=y.stride,
        )
        run.tape.record(vocabulary.embed_kernel, arguments)
        return y

    def norm(self, x: Buffer, norm: Norm) -> Buffer:
        y = self._floats(x.width)
        self._record_norm(x, norm, y=y.array, levels=_NULL, scales=_NULL, sums=_NULL, quads=_NULL)
        return y

    def linear(
        self,
        x: Buffer,
        linear: Linear,
        *,
        norm: Norm | None = None,
        times: Buffer | None = None,
        plus: Buffer | None = None,
    ) -> Buffer:
        packed = self._weights(quantize.pack, linear.matrix)
        if packed.inputs != x.width:
            raise _misfit(linear.matrix)
        blocks = padded(x.width, BLOCK) // BLOCK
        levels = self._buffer(blocks * BLOCK_BYTES, np.int8)
        scales, sums = self._buffer(1, np.float32), self._buffer(1, np.int32)
        listed = self._buffer(quantize.list_size(blocks), np.int32) if x.is_sparse else None
        quads = listed.array if listed else _NULL
        self._record_norm(
            x, norm, y=_NULL, levels=levels.array, scales=scales.array, sums=sums.array, quads=quads
        )
        y = self._floats(len(packed.scales))
        y.is_sparse = linear.activation == Activation.RELU
        bias = np.zeros_like(packed.scales) if linear.bias is None else linear.bias
        arguments = gemm.LinearArguments(
            rows=self._pass.rows,
            levels=levels.array,
            row_scales=scales.array,
            row_sums=sums.array,
            quads=quads,
            weights=packed.weights,
            blocks=blocks,
            scales=_lengthened(_scaled(packed.scales, linear.scale), y.stride),
            bias=_lengthened(bias, y.stride),
            activation=int(linear.activation),
            times=times.array if times else _NULL,
            plus=plus.array if plus else _NULL,
            y=y.array,
            stride=y.stride,
        )
        self._pass.tape.record(gemm.KERNELS[self.kernel][0], arguments)
        return y

    def write_kv(self, x: Buffer, cache: Buffer, heads: Heads) -> None:
        arguments = attention.WriteKvArguments(
            rows=self._pass.rows,
            slots=self._pass.column("slot"),
            x=x.array[:, x.width - cache.width :],
            stride=x.stride,
            cache=cache.array,
            width=cache.width,
        )
        self._pass.tape.record(attention.write_kv_kernel, arguments)

    def attend(
        self, x: Buffer, cache: Buffer, heads: Heads, *, source: bool, focus: bool = False
    ) -> Buffer:
        y, side = self._floats(heads.width), "source" if source else "own"
        noted = self._pass.focus if focus else _NULL
        return self._record_attention(
            x, cache, heads, side, y, first_shown=0, end_shown=0, plus=_NULL, focus=noted
        )

    def attention_weights(
        self, x: Buffer, cache: Buffer, heads: Heads, head: int | None, plus: Buffer | None
    ) -> Buffer:
        y, before = self._floats(MAX_ALIGNED), plus.array if plus else _NULL
        first, end = (0, heads.count) if head is None else (head, head + 1)
        return self._record_attention(
            x, cache, heads, "source", y, first_shown=first, end_shown=end, plus=before, focus=_NULL
        )

    def _record_attention(
        self, x: Buffer, cache: Buffer, heads: Heads, side: str, y: Buffer, **mode: Any
    ) -> Buffer:
        run = self._pass
        bias, bias_stride = _NULL, 0
        if heads.relative_bias is not None:
            table = np.ascontiguousarray(np.pad(heads.relative_bias, ((0, 0), (0, LANES))))
            bias, bias_stride = table[:, heads.relative_bias.shape[1] // 2 :], table.shape[1]
        arguments = attention.AttendArguments(
            rows=run.rows,
            positions=run.column("position"),
            starts=run.column(f"{side}_start"),
            counts=run.column(f"{side}_count"),
            keys=run.keys,
            x=x.array,
            x_stride=x.stride,
            cache=cache.array,
            heads=heads.count,
            size=heads.size,
            scale=float(heads.scale),
            bias=bias,
            bias_stride=bias_stride,
            y=y.array,
            y_stride=y.stride,
            fetch=int(run.max_keys > run.max_rows),
            words_starts=run.column("words_start"),
            words_ends=run.column("words_end"),
            **mode,
        )
        run.tape.record(attention.attend_kernel, arguments)
        return y

    def recur(self, gates: Buffer, layer: Recurrence, states: Buffer, plus: Buffer) -> Buffer:
        run, size, y = self._pass, layer.size, self._floats(plus.width)
        for index, direction in enumerate(layer.directions):
            table = self._weights(vocabulary.quantize_rows, direction.matrix)
            if table.levels.shape != (gates.width // len(layer.directions), size):
                raise _misfit(direction.matrix)
            arguments = recurrence.RecurArguments(
                rows=run.rows,
                positions=run.column("position"),
                slots=run.column("slot"),
                starts=run.column("own_start"),
                counts=run.column("own_count"),
                keys=run.keys,
                step=-1 if index else 1,
                size=size,
                gate_count=len(table.levels) // size,
                gates=gates.array[:, index * len(table.levels) :],
                gates_stride=gates.stride,
                levels=table.levels,
                scales=table.scales,
                bias=direction.bias,
                states=states.array[:, 2 * index * size :],
                states_stride=states.stride,
                plus=plus.array[:, index * size :],
                y=y.array[:, index * size :],
                y_stride=y.stride,
            )
            run.tape.record(recurrence.recur_kernel, arguments)
        return y

    def ssru(self, inputs: Buffer, states: Buffer, plus: Buffer) -> Buffer:
        run, y = self._pass, self._floats(plus.width)
        arguments = recurrence.SsruArguments(
            rows=run.rows,
            positions=run.column("position"),
            slots=run.column("slot"),
            starts=run.column("own_start"),
            keys=run.keys,
            width=states.width,
            inputs=inputs.array,
            inputs_stride=inputs.stride,
            states=states.array,
            plus=plus.array,
            y=y.array,
            y_stride=y.stride,
        )
        run.tape.record(recurrence.ssru_kernel, arguments)
        return y

    def add_context(self, x: Buffer, contexts: Buffer) -> Buffer:
        run, y = self._pass, self._floats(x.width)
        arguments = recurrence.ContextArguments(
            rows=run.rows,
            starts=run.column("source_start"),
            keys=run.keys,
            contexts=contexts.array,
            width=x.width,
            x=x.array,
            y=y.array,
            stride=y.stride,
        )
        run.tape.record(recurrence.context_kernel, arguments)
        return y

    def predict(self, x: Buffer, output: Linear, penalty: Floats) -> Buffer:
        run, table = self._pass, self._weights(vocabulary.quantize_rows, output.matrix)
        rough = self._weights(sketch.make_sketch, output.matrix)
        if table.levels.shape[1] != x.width:
            raise _misfit(output.matrix)
        bias = np.zeros_like(penalty) if output.bias is None else output.bias
        # A few banned tokens keep their share of the softmax; many would crowd out the others.
        hidden = bias + penalty if np.count_nonzero(penalty) > MAX_CANDIDATES // 8 else bias
        estimates, peaks, facts = self._estimate(x, rough, output.scale, hidden)
        arguments = vocabulary.TopArguments(
            rows=run.rows,
            wanted=run.candidates,
            x=x.array,
            x_stride=x.stride,
            width=x.width,
            estimates=estimates.array,
            padded_tokens=estimates.stride,
            facts=facts.array,
            peaks=peaks.array,
            errors=rough.errors,
            peak_errors=rough.errors.reshape(-1, sketch.TOKENS // LANES, LANES).max(1),
            levels=table.levels,
            scales=_scaled(table.scales, output.scale),
            bias=np.ascontiguousarray(bias, np.float32),
            penalty=penalty,
            found=self._sparse((run.max_rows, estimates.stride), np.int32),
            logits=self._sparse((run.max_rows, estimates.stride + LANES), np.float32),
            tokens=run.tokens,
            scores=run.scores,
        )
        run.tape.record(vocabulary.top_kernel, arguments)
        return Buffer(run.scores, MAX_CANDIDATES)

    def _estimate(
        self, x: Buffer, rough: sketch.Sketch, scale: float, bias: Floats
    ) -> tuple[Buffer, Buffer, Buffer]:
        run, inputs, tokens = self._pass, len(rough.means), len(rough.scales)
        tables, facts = self._buffer(4 * inputs, np.int8), self._buffer(sketch.FACTS, np.float32)
        estimates = self._buffer(tokens, np.uint16)
        peaks = self._buffer(tokens // sketch.TOKENS * LANES, np.uint16)
        shared: Any = {"rows": run.rows, "tables": tables.array, "facts": facts.array}
        first = sketch.TableArguments(
            x=x.array,
            x_stride=x.stride,
            width=x.width,
            inputs=inputs,
            scale=float(scale),
            means=rough.means,
            spreads=rough.spreads,
            rotation=sketch.ROTATION,
            patterns=sketch.PATTERNS,
            **shared,
        )
        second = sketch.EstimateArguments(
            inputs=inputs,
            signs=rough.signs,
            scales=rough.scales,
            bias=_lengthened(bias, tokens, -np.inf),
            estimates=estimates.array,
            peaks=peaks.array,
            tokens=tokens,
            **shared,
        )
        run.tape.record(sketch.table_kernel, first)
        run.tape.record(sketch.estimate_kernel, second)
        return estimates, peaks, facts

    def capture(self, forward: Callable[[], Buffer | None], max_rows: int, max_keys: int) -> Pass:
        self._pass = _Pass(self._scratch.threads, max_rows, max_keys)
        forward()
        return self._pass

    def capture_rows(
        self, forward: Callable[[], Buffer], max_rows: int, max_keys: int
    ) -> Callable[[Inputs], Floats]:
        run = self._pass = _Pass(self._scratch.threads, max_rows, max_keys)
        result = forward().array  # copied out at once, so other passes may use the buffer too

        def read(inputs: Inputs) -> Floats:
            run(inputs)
            return result[: len(inputs.rows)].copy()

        return read

    def on_core(self, core: int) -> "CpuOps":
        return CpuOps(self._weights, self._scratch.cores[core], self.kernel)

    def close(self) -> None:
        """The scratch is shared, and its owner closes it."""

    def _store(self, shape: tuple[int, int], dtype: type[np.generic]) -> Buffer:
        """Every model's nth store of a shape is the same memory. They hold different slots."""
        self._stores[shape, dtype] += 1
        key = shape, dtype, self._stores[shape, dtype]
        return Buffer(self._scratch.kept(key, lambda: Arena().array(shape, dtype)), shape[1])

    def _sparse(self, shape: tuple[int, int], dtype: type[Any]) -> NDArray[Any]:
        return self._scratch.kept((shape, dtype), lambda: sparse(shape, dtype))

    def _record_norm(self, x: Buffer, norm: Norm | None, **outputs: NDArray[Any]) -> None:
        _require_whole_vectors(x.width)
        arguments = quantize.NormArguments(
            rows=self._pass.rows,
            x=x.array,
            stride=x.stride,
            width=x.width,
            gain=_or_null(norm.gain if norm else None),
            bias=_or_null(norm.bias if norm else None),
            epsilon=float(norm.epsilon if norm else 0),
            **outputs,
        )
        self._pass.tape.record(quantize.norm_kernel, arguments)

    def _floats(self, width: int) -> Buffer:
        buffer = self._buffer(padded(width, STRIP), np.float32)
        buffer.width = width
        return buffer

    def _buffer(self, stride: int, dtype: type[np.generic]) -> Buffer:
        """Once the forward pass lets go of a buffer no later call reads it, so it is used again."""
        shape = padded(self._pass.max_rows, TILE_ROWS), stride
        buffer = Buffer(self._scratch.borrow(shape, dtype), stride)
        weakref.finalize(buffer, self._scratch.give_back, buffer.array)
        return buffer


def _scaled(scales: Floats, factor: float) -> Floats:
    return scales if factor == 1 else scales * np.float32(factor)


def _lengthened(vector: Floats, size: int, filler: float = 0.0) -> Floats:
    if len(vector) == size:
        return np.ascontiguousarray(vector, np.float32)
    return np.pad(vector, (0, size - len(vector)), constant_values=filler).astype(np.float32)


def _misfit(matrix: Matrix) -> SetupError:
    return SetupError(f"The shape of {matrix.name} does not fit the model's config.")


def _or_null(array: Floats | None) -> Floats:
    return np.ascontiguousarray(array, np.float32) if array is not None else _NULL


def _require_whole_vectors(size: int) -> None:
    if size % LANES:
        raise SetupError(
            f"int8 needs layer and head sizes that are multiples of {LANES}, and this model has "
            f"{size}; use --precision float32."
        )
