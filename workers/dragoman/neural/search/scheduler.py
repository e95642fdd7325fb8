"""Continuous batching: at every step finished sentences leave and waiting ones join."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dragoman.neural.model.layers import Floats
from dragoman.neural.model.ops import MAX_CANDIDATES, Capacity, Inputs, OutOfMemoryError
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.search.beam_search import BeamSearch, Finished
from dragoman.neural.search.kv_slots import KvSlots

Drafter = Callable[[Sequence[int], Sequence[int]], Sequence[int]]  # from the source and the output


@dataclass(eq=False)
class Sentence:
    """One search in the scheduler, with the slots of the KV cache that it holds."""

    key: Hashable
    source: Sequence[int]
    search: BeamSearch
    drafter: Drafter | None = None
    context: Floats | None = None  # for a model that takes one
    frame: tuple[int, int] = (0, 0)  # how many tokens stand before and after the source's words
    focus: dict[int, float] = field(default_factory=dict)  # of each row so far, by its slot
    source_slots: list[int] = field(default_factory=list)
    target_slots: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.most_slots = len(self.source) + self.search.size * self.search.max_tokens

    @property
    def word_count(self) -> int:
        return len(self.source) - sum(self.frame)

    def focus_of(self, hypothesis: Finished, skipped: int = 0) -> float:
        """The mean share of attention on the source's own words, from the token after `skipped`."""
        slots = hypothesis.slots[skipped:] or hypothesis.slots
        return sum([self.focus[slot] for slot in slots]) / len(slots)

    def check_fits(self, capacity: Capacity) -> None:
        if (
            self.most_slots > capacity.slots
            or len(self.source) > capacity.source_rows
            or self.search.size > capacity.target_rows
        ):
            raise ValueError("the sentence would not fit even an empty batch")


class WaitingSentences:
    """The sentences that a scheduler has not started yet."""

    def __init__(self, capacity: Capacity) -> None:
        self.waiting: deque[Sentence] = deque()
        self._capacity = capacity

    def add(self, sentence: Sentence, first: bool = False) -> None:
        sentence.check_fits(self._capacity)
        self.waiting.insert(0 if first else len(self.waiting), sentence)

    def drop(self, key: Hashable) -> None:
        self.waiting = deque(sentence for sentence in self.waiting if sentence.key != key)


class Scheduler(WaitingSentences):
    """Advances a batch of searches. It starts one only if its longest outcome fits the budget."""

    def __init__(self, model: Transformer[Any], capacity: Capacity, slots: KvSlots) -> None:
        super().__init__(capacity)
        self.running: list[Sentence] = []
        self._model = model
        self._slots = slots
        self._most_running: float = capacity.target_rows  # less, after memory has run out

    @property
    def size(self) -> int:
        return len(self.running)

    @property
    def is_idle(self) -> bool:
        return not (self.running or self.waiting)

    @property
    def rows(self) -> int:
        """The most that its sentences, running or waiting, could need at once."""
        return sum([each.search.size for each in [*self.running, *self.waiting]])

    def has_room_for(self, *sentences: Sentence) -> bool:
        held, capacity = [*self.running, *self.waiting, *sentences], self._capacity
        return (
            sum([each.search.size for each in held]) <= capacity.target_rows
            and sum([each.most_slots for each in held]) <= capacity.slots
        )

    def take_over(self, other: "Scheduler") -> bool:
        """Moves all of another's sentences here, if they fit."""
        if other.is_idle or not self.has_room_for(*other.running, *other.waiting):
            return other.is_idle
        self.running, other.running = self.running + other.running, []
        self.waiting, other.waiting = self.waiting + other.waiting, deque()
        return True

    def drop(self, key: Hashable) -> None:
        super().drop(key)
        self._release([sentence for sentence in self.running if sentence.key == key])

    def step(
        self, meanwhile: Callable[[], None] | None = None, model: Transformer[Any] | None = None
    ) -> list[Sentence]:
        """Writes at least one more token of every running sentence, and gives those that are done.

        `meanwhile` may be called while the device works, and may add sentences.
        """
        joining = self._admit() if self.waiting else []
        try:
            if joining:
                self._prefill(joining, model or self._model)
                joining = []
            if self.running:
                self._decode(meanwhile, model or self._model)
        except OutOfMemoryError:
            if len(self.running) == 1:
                raise
            self._shrink(len(joining))
        self._most_running += 0.01
        done = [sentence for sentence in self.running if not sentence.search.beams]
        self._release(done)
        return done

    def _admit(self) -> list[Sentence]:
        capacity, running = self._capacity, self.running
        source_rows, joining = 0, list[Sentence]()
        rows = sum([each.search.size for each in running])
        slots = sum([each.most_slots for each in running])
        while self.waiting and len(running) + 1 <= self._most_running:
            source_rows += len(self.waiting[0].source)
            rows += self.waiting[0].search.size
            slots += self.waiting[0].most_slots
            if (
                slots > capacity.slots
                or rows > capacity.target_rows
                or source_rows > capacity.source_rows
            ):
                break
            joining.append(self.waiting.popleft())
            running.append(joining[-1])
        return joining

    def _shrink(self, unencoded: int) -> None:
        """The newest half, and any that were not encoded, start again later."""
        self._most_running = len(self.running) // 2
        evicted = self.running[min(len(self.running) // 2, len(self.running) - unencoded) :]
        self._release(evicted)
        for sentence in reversed(evicted):
            sentence.search.restart()
            sentence.focus.clear()
            self.waiting.appendleft(sentence)

    def _prefill(self, sentences: list[Sentence], model: Transformer[Any]) -> None:
        rows: list[tuple[int, ...]] = []
        keys: list[int] = []
        for sentence in sentences:
            slots = sentence.source_slots = self._slots.take(len(sentence.source))
            rows += [
                (token, position, slots[position], len(keys), len(slots), 0, 0, 0, 0)
                for position, token in enumerate(sentence.source)
            ]
            keys += slots
            if sentence.context is not None:
                model.set_context(slots[0], sentence.context)
        model.encode(Inputs(rows, keys))

    def _decode(self, meanwhile: Callable[[], None] | None, model: Transformer[Any]) -> None:
        rows: list[tuple[int, ...]] = []
        keys: list[int] = []
        for sentence in self.running:
            size, (before, after) = len(sentence.source_slots), sentence.frame
            source = len(keys), size, before, size - after
            keys += sentence.source_slots
            slots = self._slots.take(len(sentence.search.beams))
            sentence.target_slots += slots
            for beam, slot in zip(sentence.search.beams, slots, strict=True):
                position = len(beam.slots)
                rows.append((beam.tokens[-1], position, slot, len(keys), position + 1, *source))
                keys += beam.slots
                keys.append(slot)
        draft = self._draft() if len(rows) == 1 else ()
        spare = self._slots.take(len(draft))
        try:
            for token, slot in zip(draft, spare, strict=True):
                _, position, _, start, count, *_ = rows[-1]
                rows.append((token, position + 1, slot, start, count + 1, *source))
                keys.append(slot)
            wanted = min(max([each.search.wanted for each in self.running]), MAX_CANDIDATES)
            tokens, scores, focus = model.decode(Inputs(rows, keys, wanted), meanwhile)
            end = 0
            for sentence in self.running:
                start, end = end, end + len(sentence.search.beams)
                slots = sentence.target_slots[start - end :]
                sentence.focus.update(zip(slots, focus[start:end], strict=True))
                sentence.search.advance(slots, tokens[start:end], scores[start:end])
            # Where the draft was right, its row is the very one that the next step would have run.
            for row, token in enumerate(draft, 1):
                if [beam.tokens[-1] for beam in sentence.search.beams] != [token]:
                    break
                sentence.target_slots.append(spare.pop(0))
                sentence.focus[sentence.target_slots[-1]] = focus[row]
                sentence.search.advance(sentence.target_slots[-1:], [tokens[row]], [scores[row]])
        finally:
            self._slots.give_back(spare)

    def _draft(self) -> Sequence[int]:
        """A step with one row waits on memory, so a few more rows cost little."""
        [sentence] = self.running
        search = sentence.search
        if sentence.drafter is None or search.rules.depend_on_history:
            return ()
        written = search.beams[0].tokens
        return sentence.drafter(sentence.source, written)[: search.max_tokens - len(written)]

    def _release(self, sentences: list[Sentence]) -> None:
        for sentence in sentences:
            self.running.remove(sentence)
            self._slots.give_back(sentence.source_slots)
            self._slots.give_back(sentence.target_slots)
