"""The allocator of the KV cache, which holds one token's keys and values in each slot."""

import heapq
import threading


class KvSlots:
    """Hands out the KV cache's free slots, lowest first, so memory is touched only as needed."""

    def __init__(self) -> None:
        self._returned: list[int] = []
        self._touched = 0
        self._lock = threading.Lock()

    def take(self, count: int) -> list[int]:
        with self._lock:
            if count == 1 and self._returned:
                return [heapq.heappop(self._returned)]
            slots = [heapq.heappop(self._returned) for _ in range(min(count, len(self._returned)))]
            first, self._touched = self._touched, self._touched + count - len(slots)
            slots += range(first, self._touched)
        return slots

    def give_back(self, slots: list[int]) -> None:
        with self._lock:
            for slot in slots:
                heapq.heappush(self._returned, slot)
        slots.clear()
