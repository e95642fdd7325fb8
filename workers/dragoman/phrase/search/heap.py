"""Ways to keep things best first: a binary heap in two arrays, and a sorted linked list."""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import inline
from dragoman.phrase.arrays import Doubles, Ints, Records

NONE = -1


class Heap(NamedTuple):
    """A binary heap in two preallocated arrays."""

    keys: Doubles
    values: Ints


def new_heap(capacity: int) -> Heap:
    return Heap(np.empty(capacity), np.empty(capacity, np.int32))


@inline
def push(heap: Heap, size: int, key: float, value: int) -> None:
    """`size` is the size before."""
    place = size
    while place > 0 and heap.keys[(place - 1) >> 1] < key:
        parent = (place - 1) >> 1
        heap.keys[place], heap.values[place] = heap.keys[parent], heap.values[parent]
        place = parent
    heap.keys[place], heap.values[place] = key, value


@inline
def sink(heap: Heap, size: int, place: int, key: float, value: int) -> None:
    """Puts an entry at `place`, instead of the one there, and lets it sink."""
    while 2 * place + 1 < size:
        below = 2 * place + 1
        below += below + 1 < size and heap.keys[below + 1] > heap.keys[below]
        if heap.keys[below] <= key:
            break
        heap.keys[place], heap.values[place] = heap.keys[below], heap.values[below]
        place = below
    heap.keys[place], heap.values[place] = key, value


@inline
def pop(heap: Heap, size: int) -> None:
    """Removes the top. `size` is the size before."""
    sink(heap, size - 1, 0, heap.keys[size - 1], heap.values[size - 1])


@inline
def heapify(heap: Heap, size: int) -> None:
    for place in range(size // 2 - 1, -1, -1):
        sink(heap, size, place, heap.keys[place], heap.values[place])


@inline
def insert_in_order(items: Records, head: int, index: int) -> int:
    """Into a list that is linked by `next`, best `score` first. Gives the list's head."""
    before, after = NONE, head
    while after != NONE and items[after]["score"] > items[index]["score"]:
        before, after = after, items[after]["next"]
    items[index]["next"] = after
    if before == NONE:
        return index
    items[before]["next"] = index
    return head
