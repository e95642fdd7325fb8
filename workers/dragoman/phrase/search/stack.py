"""Stack decoding with cube pruning; also `monotone` and `swap`, which only allow fewer moves.

Stack n holds hypotheses that cover n source words. Those with the same coverage and last position
form a group, best first. A group and a span's options are the two sides of a grid, and a stack is
filled with the best cells of all the grids that lead to it.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dragoman.native.compiling import compiled, inline
from dragoman.phrase.arrays import Floats, Ints, Record, Records, mix, table_size
from dragoman.phrase.description import SearchSettings
from dragoman.phrase.rule_table import MAX_RULE_LENGTH
from dragoman.phrase.search.heap import (
    NONE,
    Heap,
    heapify,
    insert_in_order,
    new_heap,
    pop,
    push,
    sink,
)
from dragoman.phrase.search.options import estimate_futures
from dragoman.phrase.search.scoring import (
    Problem,
    closing_score,
    cover,
    distortion,
    has_options,
    join_score,
    may_follow,
)

HYPOTHESIS = np.dtype(
    [
        ("score", "f8"),
        ("covered", "i8"),
        ("gap", "i2"),
        ("end", "i2"),
        ("state", "i4"),
        ("option", "i4"),
        ("parent", "i4"),
        ("next", "i4"),  # in its group
        ("sibling", "i4"),  # a worse way to the same state
    ]
)
# A cell of a grid, which becomes a hypothesis if it is popped.
_CELL = np.dtype(
    [
        ("score", "f8"),
        ("covered", "i8"),
        ("jump", "f4"),  # the weighted distortion, which is the same all over a grid
        ("future", "f4"),
        ("gap", "i4"),
        ("state", "i4"),
        ("parent", "i4"),
        ("option", "i4"),
        ("first", "i4"),  # the grid's options
        ("last", "i4"),
    ]
)


class _Search(NamedTuple):
    pop_limit: int
    beam_width: float
    keep_siblings: bool
    futures: Floats
    hypotheses: Records
    heads: Ints  # each group's best hypothesis
    first_heads: Ints  # by stack
    cells: Records
    heap: Heap
    seen: Ints  # two hash tables, whose entries from earlier stacks count as empty
    groups: Ints


class Stacks(NamedTuple):
    """The arrays that one stack search fills."""

    hypotheses: Records
    goal: int  # in which all complete translations are recombined
    score: float  # these three are of the best
    options: list[int]
    words: list[int]


def search_stacks(problem: Problem, settings: SearchSettings, n_best: bool) -> Stacks:
    length, pops = problem.length, settings.pop_limit
    futures = np.zeros((length + 1, length + 1), np.float32)
    search = _Search(
        pops,
        settings.beam_width,
        n_best,
        futures,
        hypotheses=np.empty(length * pops + 2, HYPOTHESIS),
        heads=np.empty(length * pops + 2, np.int32),
        first_heads=np.zeros(length + 2, np.int32),
        cells=np.empty(2 * pops + 2, _CELL),
        heap=new_heap(2 * pops + 2),
        seen=np.zeros(table_size(2 * pops), np.int32),
        groups=np.zeros(table_size(2 * pops), np.int32),
    )
    options, words = np.empty(length, np.int32), np.empty(length * MAX_RULE_LENGTH, np.int32)
    goal, score, first_option, first_word = _run(problem, search, options, words)
    best = options[first_option:].tolist(), words[first_word:].tolist()
    return Stacks(search.hypotheses, goal, score, *best)


@inline
def _future(problem: Problem, search: _Search, covered: int, gap: int, end: int) -> float:
    """The best that the uncovered words could score, and the jumps that reaching them must cost."""
    total, position = 0.0, gap
    jumps = abs(end - gap) if gap < problem.length else 0
    while covered:
        free = trailing_zeros(covered)
        taken = trailing_zeros(~(covered >> free))
        total += search.futures[position, position + free]
        position, covered = position + free + taken, covered >> (free + taken)
        jumps += taken if position < problem.length else 0
    if not problem.costs.early_distortion:
        total += min(problem.costs.distortion, 0.0) * jumps
    return total + search.futures[position, problem.length]  # type: ignore[no-any-return]


@inline
def _score(problem: Problem, search: _Search, cell: Record, parent: int, option: int) -> float:
    """Moves a cell to a place in its grid, and gives its priority."""
    before = search.hypotheses[parent]
    score, state = join_score(problem, before["option"], before["state"], option)
    score += before["score"] + cell["jump"]
    if cell["gap"] == problem.length:
        score += closing_score(problem, state, problem.options[option]["end"])
    cell["parent"], cell["option"], cell["score"], cell["state"] = parent, option, score, state
    return score + cell["future"]  # type: ignore[no-any-return]


@inline
def _corner(
    problem: Problem, search: _Search, cell: Record, head: int, start: int, end: int
) -> float:
    best = search.hypotheses[head]
    covered, gap = cover(best["covered"], best["gap"], start, end)
    jump = distortion(problem.costs, best["gap"], best["end"], start, end)
    cell["covered"], cell["gap"], cell["jump"] = covered, gap, problem.costs.distortion * jump
    cell["future"] = _future(problem, search, covered, gap, end)
    cell["first"] = problem.spans[start, end - start - 1, 0]
    cell["last"] = problem.spans[start, end - start - 1, 1]
    return _score(problem, search, cell, head, cell["first"])


@inline
def _seed(problem: Problem, search: _Search, stack: int) -> int:
    """Heaps the corners of the grids. Only the best `pop_limit` of them could ever be popped."""
    heap, size, spare = search.heap, 0, 0
    for length in range(1, min(stack, problem.spans.shape[1]) + 1):
        groups = search.first_heads[stack - length], search.first_heads[stack - length + 1]
        for head in search.heads[groups[0] : groups[1]]:
            best = search.hypotheses[head]
            covered, gap = best["covered"], best["gap"]
            latest = min(gap + max(problem.costs.limit - length, 0), problem.length - length)
            for start in range(gap, latest + 1):
                end = start + length
                if not has_options(problem, start, length):
                    continue
                if not may_follow(problem, covered, gap, best["end"], start, end):
                    continue
                key = -_corner(problem, search, search.cells[spare], head, start, end)
                if size < search.pop_limit:
                    heap.keys[size], heap.values[size] = key, spare
                    size = spare = size + 1
                    if size == search.pop_limit:
                        heapify(heap, size)  # worst on top, for now
                elif key < heap.keys[0]:
                    worst = heap.values[0]
                    sink(heap, size, 0, key, spare)
                    spare = worst
    for place in range(size):
        heap.keys[place] = -heap.keys[place]
    heapify(heap, size)
    return size


@inline
def _same_future(problem: Problem, one: Record, other: Record) -> bool:
    return one["gap"] == problem.length or (
        _same_group(one, other)
        and one["state"] == other["state"]
        and problem.options[one["option"]]["trace"] == problem.options[other["option"]]["trace"]
    )


@inline
def _same_group(one: Record, other: Record) -> bool:
    same_words = one["covered"] == other["covered"] and one["gap"] == other["gap"]
    return same_words and one["end"] == other["end"]  # type: ignore[no-any-return]


@inline
def _group_hash(hypothesis: Record) -> int:
    return mix(mix(0, hypothesis["covered"]), hypothesis["gap"] << 16 | hypothesis["end"])


@inline
def _accept(problem: Problem, search: _Search, cell: Record, first: int, count: int) -> int:
    """Makes a hypothesis of a cell, or recombines it. Gives the new count of hypotheses."""
    new, option = search.hypotheses[count], problem.options[cell["option"]]
    new["score"], new["covered"], new["gap"] = cell["score"], cell["covered"], cell["gap"]
    new["end"], new["state"], new["option"] = option["end"], cell["state"], cell["option"]
    new["parent"], new["next"], new["sibling"] = cell["parent"], NONE, NONE
    mask = len(search.seen) - 1
    slot = mix(_group_hash(new), cell["state"] << 32 ^ option["trace"]) & mask
    if cell["gap"] == problem.length:
        slot = 0
    while search.seen[slot] >= first:
        old = search.hypotheses[search.seen[slot]]
        if _same_future(problem, old, new):
            if new["score"] > old["score"]:
                old["score"], new["score"] = new["score"], old["score"]
                old["option"], new["option"] = new["option"], old["option"]
                old["parent"], new["parent"] = new["parent"], old["parent"]
            if not search.keep_siblings:
                return count
            new["sibling"], old["sibling"], new["gap"] = old["sibling"], count, NONE
            return count + 1
        slot = (slot + 1) & mask
    search.seen[slot] = count
    return count + 1


@inline
def _fill(problem: Problem, search: _Search, size: int, first: int) -> int:
    """Each cell leads to the one with the next option; the first of a row, to the next row."""
    heap, cells, count, fresh = search.heap, search.cells, first, search.pop_limit + 1
    best = heap.keys[0]
    for _ in range(search.pop_limit):
        if size == 0 or heap.keys[0] < best - search.beam_width:
            break
        best, index = max(best, heap.keys[0]), heap.values[0]
        cell = cells[index]
        count = _accept(problem, search, cell, first, count)
        parent, option = cell["parent"], cell["option"]
        below = search.hypotheses[parent]["next"] if option == cell["first"] else NONE
        if below != NONE:
            cells[fresh] = cell
        if option + 1 < cell["last"]:
            sink(heap, size, 0, _score(problem, search, cell, parent, option + 1), index)
        else:
            pop(heap, size)
            size -= 1
        if below != NONE:
            push(heap, size, _score(problem, search, cells[fresh], below, option), fresh)
            size, fresh = size + 1, fresh + 1
    return count


@inline
def _group(search: _Search, stack: int, first: int, count: int) -> None:
    """Hypotheses came roughly best first, so going backwards most go to the head of their list."""
    hypotheses, heads, mask = search.hypotheses, search.heads, len(search.groups) - 1
    first_group = groups = search.first_heads[stack]
    for index in range(count - 1, first - 1, -1):
        new = hypotheses[index]
        if new["gap"] == NONE:
            continue
        slot = _group_hash(new) & mask
        while search.groups[slot] >= first_group:
            if _same_group(hypotheses[heads[search.groups[slot]]], new):
                break
            slot = (slot + 1) & mask
        if search.groups[slot] < first_group:
            search.groups[slot], heads[groups] = groups, NONE
            groups += 1
        group = search.groups[slot]
        heads[group] = insert_in_order(hypotheses, heads[group], index)
    search.first_heads[stack + 1] = groups


@inline
def _trace_back(
    problem: Problem, search: _Search, index: int, options: Ints, words: Ints
) -> tuple[int, int]:
    """Fills both arrays from their ends, and gives where it got to."""
    first_option, first_word = len(options), len(words)
    while index:
        first_option -= 1
        options[first_option] = search.hypotheses[index]["option"]
        option, index = problem.options[options[first_option]], search.hypotheses[index]["parent"]
        for place in range(option["stop"] - 1, option["rest"] - 1, -1):
            first_word -= 1
            words[first_word] = problem.targets[place]
        if option["word"] >= 0:
            first_word -= 1
            words[first_word] = option["word"]
    return first_option, first_word


@compiled
def _run(
    problem: Problem, search: _Search, options: Ints, words: Ints
) -> tuple[int, float, int, int]:
    estimate_futures(problem.options, problem.spans, search.futures)
    empty = search.hypotheses[0]
    empty["score"], empty["covered"], empty["gap"], empty["end"] = 0, 0, 0, 0
    empty["state"], empty["option"] = problem.lm.begin, 0
    empty["parent"], empty["next"], empty["sibling"] = NONE, NONE, NONE
    search.heads[0], search.first_heads[1] = 0, 1
    first = count = 1
    for stack in range(1, problem.length + 1):
        first = count
        count = _fill(problem, search, _seed(problem, search, stack), first)
        _group(search, stack, first, count)
    first_option, first_word = _trace_back(problem, search, first, options, words)
    return first, search.hypotheses[first]["score"], first_option, first_word
