"""torch's operations with fixed shapes, so that a whole pass is one graph.

A pass is recorded for a few counts of rows, and padded up to the next. It costs the host one
copy in, one launch, and for the decoder two copies out. All memory is taken at the start.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import triton
from torch import Tensor
from torch.nn import functional

from dragoman.neural.backends.cuda import kernels
from dragoman.neural.backends.cuda.graphs import Runtime
from dragoman.neural.backends.torch_ops import TorchOps, memory_errors
from dragoman.neural.model.layers import Floats, Heads, Linear
from dragoman.neural.model.ops import MAX_CANDIDATES, Candidates, Inputs, Pass, Row

_FIELDS = len(Row._fields)
_KEYS_AT_ONCE, _TOKENS_AT_ONCE = 32, 4096


def row_counts(most: int) -> list[int]:
    """Largest first. Small passes cost the same whatever their size, so they are further apart."""
    counts = [most]
    while counts[-1] > 4:
        counts.append(counts[-1] // (2 if counts[-1] > 64 else 4))
    return counts


class _GraphPass:
    def __init__(
        self, runtime: Runtime, device: torch.device, max_rows: int, max_keys: int, idle_slot: int
    ) -> None:
        self.replays: dict[int, Callable[[], None]] = {}
        self._runtime = runtime
        # The count of candidates, the table of rows, and then the keys.
        self._keys_start = 1 + max_rows * _FIELDS
        self._staged = runtime.host_buffer(self._keys_start + max_keys, torch.int32)
        self._results = runtime.host_buffer(max_rows * MAX_CANDIDATES * 2, torch.float32)
        self._table = self._staged.numpy()[1 : self._keys_start].reshape(-1, _FIELDS)
        self._table[:] = self._padding = np.array(Row(0, 0, idle_slot, 0, 1, 0, 1))
        inputs = self._inputs = self._staged.to(device, copy=True)
        self.wanted, self.keys = inputs[:1], inputs[self._keys_start :]
        self.table = inputs[1 : self._keys_start].view(-1, _FIELDS)
        self.best = torch.zeros_like(self._results, device=device)
        self._focus = runtime.host_buffer(max_rows, torch.float32)
        self.focus = torch.zeros_like(self._focus, device=device)
        self._wait = runtime.mark()

    def __call__(self, inputs: Inputs, meanwhile: Callable[[], None] | None = None) -> Candidates:
        count, wanted = len(inputs.rows), inputs.candidates
        padded = min(each for each in self.replays if each >= count)
        used, size = self._keys_start + len(inputs.keys), count * wanted * 2
        self._wait()  # the last copy may still be reading what is staged
        staged = self._staged.numpy()
        staged[0], staged[self._keys_start : used] = wanted, inputs.keys
        self._table[:count], self._table[count:padded] = inputs.rows, self._padding
        self._inputs[:used].copy_(self._staged[:used], non_blocking=True)
        self.replays[padded]()
        if wanted:
            self._results[:size].copy_(self.best[:size], non_blocking=True)
            self._focus[:count].copy_(self.focus[:count], non_blocking=True)
        self._wait = self._runtime.mark()
        if meanwhile:
            meanwhile()
        if not wanted:
            return Candidates([], [], [])
        self._wait()
        best = self._results.numpy()[:size].reshape(count, wanted, 2)
        return Candidates(
            best[..., 0].astype(int).tolist(), best[..., 1].tolist(), self._focus[:count].tolist()
        )


class CudaOps(TorchOps):
    """The back end for CUDA graphs. Alignment is rare, and stays with torch's own operations."""

    def __init__(self, device: str, precision: str, threads: int, runtime: Runtime) -> None:
        super().__init__(device, precision, threads)
        self._runtime = runtime
        self._recording: _GraphPass | None = None

    def new_cache(self, slots: int, heads: Heads) -> Tensor:
        self._idle_slot = slots  # where padding writes
        return super().new_cache(slots + 1, heads).zero_()

    def attend(
        self, x: Tensor, cache: Tensor, heads: Heads, *, source: bool, focus: bool = False
    ) -> Tensor:
        if not (run := self._recording):
            return super().attend(x, cache, heads, source=source, focus=focus)
        y = x.new_empty((len(x), heads.width), dtype=self._dtype)
        by_head = x.new_empty((len(x), heads.count), dtype=torch.float32) if focus else None
        table = heads.relative_bias
        kernels.attend[len(x), heads.count](
            *(x, x.stride(0), cache, run.keys, run.table),
            *((None, 0) if table is None else (self._constant(table), (table.shape[1] + 1) // 2)),
            *(y, float(heads.scale), by_head),
            FIELDS=_FIELDS,
            POSITION=Row._fields.index("position"),
            START=Row._fields.index("source_start" if source else "own_start"),
            WORDS=Row._fields.index("words_start"),
            HEADS=heads.count,
            SIZE=heads.size,
            SPAN=triton.next_power_of_2(heads.size),
            BLOCK=_KEYS_AT_ONCE,
            num_warps=2,
        )
        if by_head is not None:
            torch.mean(by_head, 1, out=run.focus[: len(x)])
        return y

    def predict(self, x: Tensor, output: Linear, penalty: Floats) -> Tensor:
        assert self._recording
        logits = functional.linear((x * output.scale).to(self._dtype), self._matrix(output.matrix))
        banned, size = self._constant(penalty), len(penalty)
        bias = torch.zeros_like(banned) if output.bias is None else self._constant(output.bias)
        kernels.top_k[(len(x),)](
            *(logits, bias, banned, self._recording.wanted, self._recording.best),
            VOCABULARY=size,
            BLOCK=min(triton.next_power_of_2(size), _TOKENS_AT_ONCE),
            num_warps=8,
        )
        return self._recording.best

    def capture(self, forward: Callable[[], Tensor | None], max_rows: int, max_keys: int) -> Pass:
        with memory_errors(), torch.no_grad():
            run = _GraphPass(self._runtime, self._device, max_rows, max_keys, self._idle_slot)
            for count in row_counts(max_rows):
                work = partial(self._forward, forward, run, count)
                run.replays[count] = self._runtime.record(work)
        return run

    def _forward(self, forward: Callable[[], object], run: _GraphPass, count: int) -> None:
        self._recording, self._columns = run, run.table[:count].T.long()
        try:
            forward()
        finally:
            self._recording = None
