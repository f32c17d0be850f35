"""Threads for kernels, which release the GIL. `NUMBA_NUM_THREADS` sets how many, or else `OMP_NUM_THREADS`.

A plain pool, unlike numba's `prange`, doubles no compile time and is safe in a process that forks or runs threads.
"""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

CELLS_PER_THREAD = 400_000  # less work than this takes about as long as waking a thread
THREAD_SETTINGS = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


@cache
def thread_count() -> int:
    """By default one for each core that the process may use. Dask sets `OMP_NUM_THREADS` in its workers."""
    asked = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal():
        return max(1, int(asked))
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(max(1, thread_count() - 1), thread_name_prefix="pgmtrack")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For matrix products beside other threads' work. After each product, BLAS's own threads spin and slow those."""
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def ahead(work: Callable[[], Result]) -> Future[Result] | None:
    """Begin work whose result will probably be wanted, if there is a thread to spare."""
    return _pool(os.getpid()).submit(work) if thread_count() > 1 else None


def in_chunks(work: Callable[[int, int], Result], count: int, cells: float) -> list[Result]:
    """`work(start, stop)` over the pieces of `range(count)`, side by side if the `cells` of work in all repay it."""
    chunks = int(min(thread_count(), count, cells // CELLS_PER_THREAD))
    if chunks <= 1:
        return [work(0, count)]
    spans = [(count * i // chunks, count * (i + 1) // chunks) for i in range(chunks)]
    futures = [_pool(os.getpid()).submit(work, *span) for span in spans[1:]]
    first = work(*spans[0])
    # Doing a piece that no thread has begun also keeps nested calls from waiting on each other.
    return [first, *(work(*s) if f.cancel() else f.result() for f, s in zip(futures, spans[1:], strict=True))]
