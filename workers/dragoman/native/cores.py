"""How many cores this process may use, and how to spread work over them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Queue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    from joblib import cpu_count  # follows a container's CPU limit and the affinity mask

    return int(cpu_count(only_physical_cores=True))


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None, ahead: int = 16
) -> Iterator[Result]:
    """On threads, reading only `ahead` items for each. No result waits for the next item."""
    threads = threads or usable_cores()
    if threads == 1:
        yield from map(function, items)
        return
    pool, futures = ThreadPoolExecutor(threads), Queue[Future[Result] | None](ahead * threads)

    def read() -> None:
        try:
            for item in items:
                futures.put(pool.submit(function, item))
        except Exception as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            futures.put(failed)
        futures.put(None)

    threading.Thread(target=read, daemon=True).start()
    try:
        while future := futures.get():
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
