"""How many cores this process may use, and how to spread work over them."""

import itertools
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    from joblib import cpu_count  # follows a container's CPU limit and the affinity mask

    return int(cpu_count(only_physical_cores=True))


def run_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    consume: Callable[[Result], object],
    threads: int | None,
) -> None:
    """Each thread reads, works and consumes by turns, so no result waits for the next item.

    The first error, in the items' order, is raised once the results before it are consumed.
    """
    remaining, numbers = iter(items), itertools.count()
    reading, consuming, ended = threading.Lock(), threading.Lock(), threading.Event()
    early: dict[int, Result | Exception] = {}
    errors: list[Exception] = []
    due = 0

    def work() -> None:
        nonlocal due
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
                early[number] = outcome
                try:
                    while due in early and not errors:
                        if isinstance(result := early.pop(due), Exception):
                            raise result
                        consume(result)
                        due += 1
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
