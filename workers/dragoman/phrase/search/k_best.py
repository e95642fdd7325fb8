"""The best distinct translations in a search's forest, found lazily (Huang and Chiang, 2005).

Each node drops derivations that spell what a better one of its own already did, so the work grows
with the number of distinct translations and not with the far larger number of derivations.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from dragoman.phrase.arrays import Records
from dragoman.phrase.search.heap import NONE

_ROOT = -1

# Its cost, its edge, a rank for each tail, and the first tail that it may vary.
_Candidate = tuple[float, int, tuple[int, ...], int]


class Edge(NamedTuple):
    """One way to derive a node of the search graph."""

    score: float  # with the best derivation of each tail
    tails: Sequence[int]
    target: Sequence[int]  # words, and -1 - n for the n-th tail
    rule: int | None  # None if it applies none
    start: int
    end: int


class Derivation(NamedTuple):
    """One complete way to a node, with its score and words."""

    score: float
    words: tuple[int, ...]
    edge: Edge
    children: Sequence["Derivation"]


class _Node:
    def __init__(self, edges: Iterable[Edge]) -> None:
        self._unread = iter(edges)
        self.edges: list[Edge] = []
        self.found: list[Derivation] = []
        self.spelled: set[tuple[int, ...]] = set()
        self.heap: list[_Candidate] = []
        self.unexpanded: _Candidate | None = None
        self.read_edge()

    def read_edge(self) -> None:
        if edge := next(self._unread, None):
            heapq.heappush(self.heap, (-edge.score, len(self.edges), (0,) * len(edge.tails), 0))
            self.edges.append(edge)


def best_first(items: Records, first: int) -> Iterator[int]:
    """An item, and then its siblings, the worse ways to the same state, by falling score."""
    yield first
    following, chain = items["sibling"].item, list[int]()
    while (first := following(first)) != NONE:
        chain.append(first)
    yield from sorted(chain, key=items["score"].item, reverse=True)


def k_best(
    edges: Callable[[int], Iterable[Edge]], goals: Iterable[Edge], k: int
) -> list[Derivation]:
    """Edges come best first, and are read only as they are needed."""
    nodes = {_ROOT: _Node(goals)}

    def search(node: _Node, count: int) -> Iterator[tuple[int, int]]:
        """Yields what it needs first: a tail, and how many of its derivations."""
        while len(node.found) < count:
            if node.unexpanded:
                cost, index, ranks, first = node.unexpanded
                node.unexpanded = None
                if not any(ranks):
                    node.read_edge()
                for axis in range(first, len(ranks)):
                    tail, rank = node.edges[index].tails[axis], ranks[axis]
                    yield tail, rank + 2
                    if len(found := nodes[tail].found) > rank + 1:
                        moved = (*ranks[:axis], rank + 1, *ranks[axis + 1 :])
                        loss = found[rank].score - found[rank + 1].score
                        heapq.heappush(node.heap, (cost + loss, index, moved, axis))
            if not node.heap:
                return
            cost, index, ranks, _ = node.unexpanded = heapq.heappop(node.heap)
            edge = node.edges[index]
            for tail in edge.tails:
                yield tail, 1
            children = [
                nodes[tail].found[rank] for tail, rank in zip(edge.tails, ranks, strict=True)
            ]
            derivation = derive(-cost, edge, children)
            if derivation.words not in node.spelled:
                node.spelled.add(derivation.words)
                node.found.append(derivation)

    # A stack of our own: a long sentence is deeper than Python's.
    pending = [search(nodes[_ROOT], k)]
    while pending:
        for tail, count in pending[-1]:
            if tail not in nodes:
                nodes[tail] = _Node(edges(tail))
            if len(nodes[tail].found) < count:
                pending.append(search(nodes[tail], count))
                break
        else:
            pending.pop()
    return nodes[_ROOT].found


def derive(score: float, edge: Edge, children: Sequence[Derivation]) -> Derivation:
    words: list[int] = []
    for symbol in edge.target:
        words += children[-1 - symbol].words if symbol < 0 else (symbol,)
    return Derivation(score, tuple(words), edge, children)
