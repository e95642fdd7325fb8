"""How many cores this process may use, and how to spread work over them."""

import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    from joblib import cpu_count  # follows a container's CPU limit and the affinity mask

    return int(cpu_count(only_physical_cores=True))


class ReorderBuffer(Generic[Result]):
    """Takes results that are numbered from 0 and arrive in any order, and gives them in order."""

    def __init__(self) -> None:
        self._early: dict[int, Result] = {}
        self._next = 0

    def add(self, number: int, result: Result) -> list[Result]:
        """Gives the results that are now due."""
        self._early[number], due = result, []
        while self._next in self._early:
            due.append(self._early.pop(self._next))
            self._next += 1
        return due


def run_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    consume: Callable[[Result], object],
    threads: int | None,
) -> None:
    """An ordered parallel map.

    Each thread reads, works and consumes by turns. So no result waits for the next item of a slow
    pipe, as it would with `Executor.map` or joblib, which read ahead before they give anything.
    The first error, in the items' order, is raised once the results before it are consumed.
    """
    remaining, numbers = iter(items), itertools.count()
    reading, consuming, ended = threading.Lock(), threading.Lock(), threading.Event()
    outcomes = ReorderBuffer[Result | Exception]()
    errors: list[Exception] = []

    def work() -> None:
        outcome: Result | Exception | None = None
        while not (ended.is_set() or isinstance(outcome, Exception)):
            try:
                with reading:
                    number = next(numbers)
                    item = next(remaining)
                outcome = function(item)
            except Exception as error:
                outcome = error
            with consuming:
                if errors:
                    return
                try:
                    for result in outcomes.add(number, outcome):
                        if isinstance(result, Exception):
                            raise result
                        consume(result)
                except Exception as error:
                    errors.append(error)
                    ended.set()

    workers = [threading.Thread(target=work, daemon=True) for _ in range(threads or usable_cores())]
    for worker in workers:
        worker.start()
    try:
        ended.wait()
    finally:
        ended.set()
        for worker in workers:
            worker.join(1)  # one may be waiting for input that never comes
    if not isinstance(errors[0], StopIteration):
        raise errors[0]
