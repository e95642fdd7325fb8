"""A prefix tree of symbol sequences, as one hash table from (parent, symbol) to child."""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import brief, compiled, inline
from dragoman.phrase.arrays import Ints, Ragged, mix, offsets_of, table_size

NONE = -1


class Trie(NamedTuple):
    """A prefix tree as a hash table. The roots come first, and a child comes after its parent."""

    nodes: Ints  # [nodes, 2]: parent and symbol
    slots: Ints

    def depths(self) -> Ints:
        depths = np.zeros(len(self.nodes), np.int32)
        _measure(self.nodes, depths)
        return depths

    def sequences(self, nodes: Ints, depths: Ints) -> Ragged:
        offsets = offsets_of(depths[nodes])
        symbols = np.empty(offsets[-1], np.int32)
        _spell(self.nodes, nodes, Ragged(symbols, offsets))
        return Ragged(symbols, offsets)


@inline
def _slot(trie: Trie, parent: int, symbol: int) -> int:
    """Where the child is, or would go."""
    mask = len(trie.slots) - 1
    slot = mix(parent << 32, symbol) & mask
    while True:
        node = trie.slots[slot]
        if node == NONE or (trie.nodes[node, 0] == parent and trie.nodes[node, 1] == symbol):
            return slot
        slot = (slot + 1) & mask


@inline
def child(trie: Trie, parent: int, symbol: int) -> int:
    node: int = trie.slots[_slot(trie, parent, symbol)]
    return node


class TrieBuilder:
    """Gathers sequences into a trie."""

    def __init__(self, roots: int) -> None:
        self._roots = self._count = roots
        self._trie = Trie(np.full((roots, 2), NONE, np.int32), np.full(2, NONE, np.int32))

    def add(self, root: int, sequences: Ragged) -> Ints:
        """Gives the node of each sequence."""
        if (needed := self._count + len(sequences.values)) > len(self._trie.nodes):
            self._resize(needed + self._count // 2)
        ends = np.empty(len(sequences.offsets) - 1, np.int32)
        self._count = _insert(self._trie, self._count, root, sequences, ends)
        return ends

    def finish(self) -> Trie:
        self._resize(self._count)
        return self._trie

    def _resize(self, capacity: int) -> None:
        nodes = np.empty((capacity, 2), np.int32)
        nodes[: self._count] = self._trie.nodes[: self._count]
        self._trie = Trie(nodes, np.full(table_size(capacity), NONE, np.int32))
        _index(self._trie, self._roots, self._count)


@compiled
def _insert(trie: Trie, count: int, root: int, sequences: Ragged, ends: Ints) -> int:
    for row in range(len(ends)):
        node = root
        for index in range(sequences.offsets[row], sequences.offsets[row + 1]):
            slot = _slot(trie, node, sequences.values[index])
            if trie.slots[slot] == NONE:
                trie.nodes[count, 0], trie.nodes[count, 1] = node, sequences.values[index]
                trie.slots[slot] = count
                count += 1
            node = trie.slots[slot]
        ends[row] = node
    return count


@compiled
def _index(trie: Trie, first: int, count: int) -> None:
    for node in range(first, count):
        trie.slots[_slot(trie, trie.nodes[node, 0], trie.nodes[node, 1])] = node


@compiled
def _measure(nodes: Ints, depths: Ints) -> None:
    for node in range(len(nodes)):
        if nodes[node, 0] != NONE:
            depths[node] = depths[nodes[node, 0]] + 1


@compiled
def _spell(nodes: Ints, ends: Ints, sequences: Ragged) -> None:
    for row in range(len(ends)):
        node = ends[row]
        for index in range(sequences.offsets[row + 1] - 1, sequences.offsets[row] - 1, -1):
            sequences.values[index] = nodes[node, 1]
            node = nodes[node, 0]


@brief
def starts_a_sequence(trie: Trie, roots: int, symbol: int) -> bool:
    found = False
    for root in range(roots):
        found |= child(trie, root, symbol) != NONE
    return found
