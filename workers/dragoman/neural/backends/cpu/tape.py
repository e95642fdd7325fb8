"""A recorded list of kernel calls, and the threads that replay it without the GIL.

Each call is cut into parts, and each part has a ticket. A thread takes the next ticket once every
part of the calls before it is done. Nobody waits for a helper that has taken nothing, so a helper
that is asleep, or has lost its core, only fails to help.
"""

import struct
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numpy.typing import NDArray

from dragoman.native.compiling import compiled, inline
from dragoman.neural.backends.cpu.compiler import Kernel, compile_kernel, instruction
from dragoman.neural.backends.cpu.simd import I64, at

# The shared board. Its counters only grow, and lie on cache lines of their own.
_NEXT, _DONE, _END, _START, _PARTS, _CALLS = 0, 16, 32, 33, 34, 35
_SPINS_PER_YIELD = 256
_IDLE_YIELDS = 4000  # a few milliseconds: longer than the pause between two steps

_yield_core = types.ExternalFunction("sched_yield", numba.int32())


class Tape:
    """A recorded list of kernel calls, which keeps alive all that they point to."""

    def __init__(self) -> None:
        self._calls: list[tuple[int, int]] = []  # the addresses of a kernel and of its arguments
        self._held: list[object] = []  # everything that those addresses point into

    def record(self, kernel: Kernel, arguments: tuple[Any, ...]) -> None:
        words = np.frombuffer(b"".join(map(_word, arguments)), np.int64).copy()
        self._held += [arguments, words]
        self._calls.append((compile_kernel(kernel, type(arguments)).address, words.ctypes.data))

    def calls(self) -> NDArray[np.int64]:
        """Valid while this tape lives."""
        return np.array(self._calls, np.int64)


class KernelThreads:
    """Replays tapes on the calling thread and on its helper threads."""

    def __init__(self, threads: int) -> None:
        self.count = threads
        self._board = np.zeros(64, np.int64)
        self._board[_PARTS] = 1
        _lead(
            self._board, np.empty((0, 2), np.int64), 1, True
        )  # compiled now, not at the first request
        _help(self._board)
        self._closed = False
        self._alarms = [threading.Event() for _ in range(threads - 1)]
        self._helpers = [
            threading.Thread(target=self._stand_by, args=[alarm], name="kernels", daemon=True)
            for alarm in self._alarms
        ]
        for helper in self._helpers:
            helper.start()

    def replay(
        self, calls: NDArray[np.int64], parts: int, meanwhile: Callable[[], None] | None = None
    ) -> None:
        """The helpers begin, and this thread joins them once it has done `meanwhile`."""
        self._wake()
        if meanwhile:
            _lead(self._board, calls, parts, False)
            try:
                meanwhile()
            finally:
                _lead(self._board, calls[:0], parts, True)
        else:
            _lead(self._board, calls, parts, True)

    def close(self) -> None:
        self._closed = True
        self._wake()
        for helper in self._helpers:
            helper.join()

    def _wake(self) -> None:
        for alarm in self._alarms:
            if not alarm.is_set():
                alarm.set()

    def _stand_by(self, alarm: threading.Event) -> None:
        while not self._closed:
            alarm.wait()
            alarm.clear()  # first, or a call made while this thread waits for the GIL is lost
            _help(self._board)


def _word(value: Any) -> bytes:
    if isinstance(value, float):
        return struct.pack("d", value)
    return struct.pack("q", value.ctypes.data if isinstance(value, np.ndarray) else value or 0)


def _cell(builder: Any, board: Any, index: Any) -> Any:
    return at(builder, builder.inttoptr(board, I64.as_pointer()), index, I64)


@instruction(numba.int64, numba.int64, numba.int64)
def _read(builder: Any, board: Any, index: Any) -> Any:
    return builder.load_atomic(_cell(builder, board, index), "acquire", 8)


@instruction(numba.void, numba.int64, numba.int64, numba.int64)
def _add(builder: Any, board: Any, index: Any, amount: Any) -> None:
    builder.atomic_rmw("add", _cell(builder, board, index), amount, "acq_rel")


@instruction(numba.boolean, numba.int64, numba.int64)
def _take(builder: Any, board: Any, ticket: Any) -> Any:
    following = builder.add(ticket, I64(1))
    swap = builder.cmpxchg(_cell(builder, board, _NEXT), ticket, following, "acq_rel", "acquire")
    return builder.extract_value(swap, 1)


@instruction(numba.void, numba.int64, numba.int64, numba.int64, numba.int64)
def _call(builder: Any, kernel: Any, *arguments: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [I64, I64, I64])
    builder.call(builder.inttoptr(kernel, signature.as_pointer()), arguments)


@inline
def _do_one_part(board: int) -> bool:
    ticket = _read(board, _NEXT)
    if ticket >= _read(board, _END):
        return False
    # If the ticket can still be taken, its replay has not ended, and these were that replay's.
    start, parts, calls = _read(board, _START), _read(board, _PARTS), _read(board, _CALLS)
    call, part = divmod(ticket - start, parts)
    if _read(board, _DONE) < ticket - part or not _take(board, ticket):
        return False
    _call(_read(calls, 2 * call), _read(calls, 2 * call + 1), part, parts)
    _add(board, _DONE, 1)
    return True


@inline
def _work_while_open(board: int) -> None:
    spins = 0
    while _read(board, _DONE) < _read(board, _END):
        spins = 0 if _do_one_part(board) else spins + 1
        if spins > _SPINS_PER_YIELD:
            _yield_core()
            spins = 0


@compiled
def _lead(board: NDArray[np.int64], calls: NDArray[np.int64], parts: int, stay: bool) -> None:
    _work_while_open(board.ctypes.data)  # an earlier replay that was left to the helpers
    board[_START], board[_PARTS], board[_CALLS] = board[_END], parts, calls.ctypes.data
    _add(board.ctypes.data, _END, len(calls) * parts)
    if stay:
        _work_while_open(board.ctypes.data)


@compiled
def _help(board: NDArray[np.int64]) -> None:
    """Returns once there has been nothing to do for a while."""
    address, idle = board.ctypes.data, 0
    while idle < _IDLE_YIELDS:
        idle = 0 if _read(address, _DONE) < _read(address, _END) else idle + 1
        _work_while_open(address)
        _yield_core()
