"""Shares a CPU's cores between sentences: all on one small batch, or a batch for each.

Cores that share a pass wait for each other and trade activations, which costs a fifth of their
time. That is worth it only while there is too little work to keep each busy alone.
"""

import itertools
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from dragoman.neural.model.ops import Capacity
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.search.kv_slots import KvSlots
from dragoman.neural.search.scheduler import Scheduler, Sentence, WaitingSentences

_ROWS_FOR_A_CORE = 12  # with fewer, a core of its own would wait on memory


class CoreThreads:
    """A thread for each core, which steps any model's batch with that core's twin of the model."""

    def __init__(self, count: int) -> None:
        self.count = count
        own, numbers = threading.local(), itertools.count()
        self._own = own
        self._threads = ThreadPoolExecutor(
            count, "core", lambda: setattr(own, "core", next(numbers))
        )

    def step(self, scheduler: Scheduler, model: Transformer[Any]) -> Future[list[Sentence]]:
        return self._threads.submit(lambda: scheduler.step(model=model.on_core(self._own.core)))

    def close(self) -> None:
        self._threads.shutdown()


class PerCoreScheduler(WaitingSentences):
    """A Scheduler for each core behind the interface of one.

    Steps stay in flight between calls, so no core waits for another. A scheduler is touched from
    here only while it has none.
    """

    def __init__(
        self, model: Transformer[Any], capacity: Capacity, slots: KvSlots, cores: CoreThreads
    ) -> None:
        super().__init__(capacity)
        self._model = model
        self._cores = cores
        self._shards = [Scheduler(model, capacity, slots) for _ in range(cores.count)]
        self._in_flight: dict[Future[list[Sentence]], Scheduler] = {}
        self._finished: list[Sentence] = []

    @property
    def size(self) -> int:
        """The sentences in the largest batch."""
        return max(each.size for each in self._shards)

    @property
    def is_idle(self) -> bool:
        shards = (each.is_idle for each in self._shards)
        return not (self.waiting or self._in_flight or self._finished) and all(shards)

    def drop(self, key: Hashable) -> None:
        super().drop(key)
        wait(self._in_flight)  # their results are taken by the next step
        for shard in self._shards:
            shard.drop(key)

    def step(self, meanwhile: Callable[[], None] | None = None) -> list[Sentence]:
        first, *others = self._shards
        rows = sum([each.rows for each in self._shards])
        rows += sum([each.search.size for each in list(self.waiting)[: self._capacity.target_rows]])
        wanted = min(rows // _ROWS_FOR_A_CORE, len(self._shards))
        if wanted > 1:
            self._launch(self._shards[:wanted], rows / wanted)
        elif not self._in_flight:
            if all(map(first.take_over, others)):
                self._fill(first, rows)
                return first.step(meanwhile)
            self._launch([], 0)
        if meanwhile:
            meanwhile()
        ended = wait(self._in_flight, return_when=FIRST_COMPLETED).done
        errors = []
        for future in ended:
            del self._in_flight[future]
            if error := future.exception():
                errors.append(error)
            else:
                self._finished += future.result()
        if errors:
            raise errors[0]
        if wanted > 1:
            self._launch(self._shards[:wanted], rows / wanted)
        done, self._finished = self._finished, []
        return done

    def _launch(self, open_shards: Sequence[Scheduler], share: float) -> None:
        for shard in self._shards:
            if shard not in self._in_flight.values():
                if shard in open_shards:
                    self._fill(shard, share)
                if not shard.is_idle:
                    self._in_flight[self._cores.step(shard, self._model)] = shard

    def _fill(self, shard: Scheduler, share: float) -> None:
        while self.waiting and shard.rows < share and shard.has_room_for(self.waiting[0]):
            shard.add(self.waiting.popleft())
