"""Continuous batching: at every step finished sentences leave and waiting ones join."""

import heapq
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dragoman.neural.beam_search import BeamSearch
from dragoman.neural.ops import MAX_CANDIDATES, Capacity, Inputs
from dragoman.neural.transformer import Transformer


class Slots:
    """The cache's free slots. The lowest go first, so that memory is touched only as needed."""

    def __init__(self) -> None:
        self._returned: list[int] = []
        self._touched = 0

    def take(self, count: int) -> list[int]:
        slots = [heapq.heappop(self._returned) for _ in range(min(count, len(self._returned)))]
        first, self._touched = self._touched, self._touched + count - len(slots)
        slots += range(first, self._touched)
        return slots

    def give_back(self, slots: list[int]) -> None:
        for slot in slots:
            heapq.heappush(self._returned, slot)
        slots.clear()


@dataclass(eq=False)
class Sentence:
    key: Hashable
    source: Sequence[int]
    search: BeamSearch
    source_slots: list[int] = field(default_factory=list)
    target_slots: list[int] = field(default_factory=list)

    @property
    def most_slots(self) -> int:
        return len(self.source) + self.search.size * self.search.max_tokens


class Scheduler:
    """Starts a sentence only if its longest possible search fits the budget, so none is evicted."""

    def __init__(self, model: Transformer[Any], capacity: Capacity, slots: Slots) -> None:
        self.waiting: deque[Sentence] = deque()
        self.running: list[Sentence] = []
        self._model = model
        self._capacity = capacity
        self._slots = slots

    def add(self, sentence: Sentence, first: bool = False) -> None:
        capacity = self._capacity
        if (
            sentence.most_slots > capacity.slots
            or len(sentence.source) > capacity.source_rows
            or sentence.search.size > capacity.target_rows
        ):
            raise ValueError("the sentence would not fit even an empty batch")
        self.waiting.insert(0 if first else len(self.waiting), sentence)

    def drop(self, key: Hashable) -> None:
        self.waiting = deque(sentence for sentence in self.waiting if sentence.key != key)
        self._release([sentence for sentence in self.running if sentence.key == key])

    def step(self) -> list[Sentence]:
        """Writes one more token of every running sentence, and gives those that are done."""
        if self.waiting and (joining := self._admit()):
            self._encode(joining)
        if self.running:
            self._decode()
        done = [sentence for sentence in self.running if not sentence.search.beams]
        self._release(done)
        return done

    def _admit(self) -> list[Sentence]:
        source_rows = self._capacity.source_rows
        rows = self._capacity.target_rows - sum(each.search.size for each in self.running)
        slots = self._capacity.slots - sum(each.most_slots for each in self.running)
        joining = []
        while self.waiting:
            source_rows -= len(self.waiting[0].source)
            rows -= self.waiting[0].search.size
            slots -= self.waiting[0].most_slots
            if min(source_rows, rows, slots) < 0:
                break
            joining.append(self.waiting.popleft())
        self.running += joining
        return joining

    def _encode(self, sentences: list[Sentence]) -> None:
        rows: list[tuple[int, ...]] = []
        keys: list[int] = []
        for sentence in sentences:
            slots = sentence.source_slots = self._slots.take(len(sentence.source))
            rows += [
                (token, position, slots[position], len(keys), len(slots), 0, 0)
                for position, token in enumerate(sentence.source)
            ]
            keys += slots
        self._model.encode(Inputs(rows, keys))

    def _decode(self) -> None:
        rows: list[tuple[int, ...]] = []
        keys: list[int] = []
        for sentence in self.running:
            source = len(keys), len(sentence.source_slots)
            keys += sentence.source_slots
            slots = self._slots.take(len(sentence.search.beams))
            sentence.target_slots += slots
            for beam, slot in zip(sentence.search.beams, slots, strict=True):
                position = len(beam.slots)
                rows.append((beam.tokens[-1], position, slot, len(keys), position + 1, *source))
                keys += beam.slots
                keys.append(slot)
        wanted = min(max(sentence.search.wanted for sentence in self.running), MAX_CANDIDATES)
        tokens, scores = self._model.decode(Inputs(rows, keys, wanted))
        end = 0
        for sentence in self.running:
            start, end = end, end + len(sentence.search.beams)
            slots = sentence.target_slots[start - end :]
            sentence.search.advance(slots, tokens[start:end], scores[start:end])

    def _release(self, sentences: list[Sentence]) -> None:
        for sentence in sentences:
            self.running.remove(sentence)
            self._slots.give_back(sentence.source_slots)
            self._slots.give_back(sentence.target_slots)
