import threading

import numpy as np

from dragoman.neural.backends.cpu import tape


def test_a_helper_that_is_just_leaving_still_joins_the_next_replay(monkeypatch):
    threads, arrived, may_leave = tape.KernelThreads(2), threading.Semaphore(0), threading.Event()
    monkeypatch.setattr(tape, "_help", lambda board: (arrived.release(), may_leave.wait()))
    nothing = np.empty((0, 2), np.int64)
    try:
        threads.replay(nothing, 1)
        assert arrived.acquire(timeout=30)
        threads.replay(nothing, 1)
        may_leave.set()
        assert arrived.acquire(timeout=30)
    finally:
        may_leave.set()
        threads.close()
