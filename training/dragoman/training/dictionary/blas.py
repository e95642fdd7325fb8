"""Makes matrix products follow --threads and the CPU limit, and not the node's cores."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from dragoman.base.parallel import usable_cores


def blas_threads(threads: int | None) -> AbstractContextManager[object]:
    limits: AbstractContextManager[object] = threadpool_limits(threads or usable_cores(), "blas")
    return limits
