"""The executors that commands use: processes on this machine, or the workers of a Dask scheduler."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any
from warnings import warn

from pgmtrack.errors import InputError, PgmtrackError
from pgmtrack.jit.threads import THREAD_SETTINGS, thread_count

CONNECT_SECONDS = 10


def usable_cores() -> int:
    from loky import cpu_count  # which knows a container's quota

    return min(thread_count(), cpu_count())


def _hold_interrupts() -> None:
    """Ctrl-C is for the main thread alone. A process inherits this from the thread that starts it."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _end_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent. The system closes the parent's end however it dies, and only that wakes the worker."""

    def wait() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class Processes(ThreadPoolExecutor):
    """Worker processes with so many threads each. Each is a pool of its own, so a crash costs only the call at hand.

    They are loky's, which unlike Python's own take an environment and don't run the main script again.
    """

    def __init__(self, count: int, threads: int) -> None:
        super().__init__(count, initializer=_hold_interrupts)
        # loky would take the growth from a short video to a long one for a leak.
        self._environment = dict.fromkeys(THREAD_SETTINGS, str(threads)) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        self._lifeline, self._own_end = Pipe(duplex=False)
        self._pools = [self._new_pool() for _ in range(count)]
        self._idle: SimpleQueue[int] = SimpleQueue()
        for index in range(count):
            self._idle.put(index)

    def submit(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        return super().submit(self._call, function, *args, **options)

    def __exit__(self, *exception: object) -> None:
        """End the calls in progress too, so that Ctrl-C does not wait for a long video."""
        self.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _call(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        index = self._idle.get()
        try:
            return self._pools[index].submit(function, *args, **options).result()
        except BrokenExecutor:
            self._pools[index] = self._new_pool()
            raise PgmtrackError("Its process crashed or was killed. If memory ran out, try fewer --jobs.") from None
        finally:
            self._idle.put(index)

    def _new_pool(self) -> Any:
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(1, initializer=_end_with_parent, initargs=(self._lifeline,), env=self._environment)


@contextmanager
def dask_workers(address: str) -> Iterator[Any]:
    """A client of a running `dask scheduler`, which serves as an executor."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "pgmtrack[cluster]"') from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs a lost scheduler as tracebacks
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Can't reach a Dask scheduler at {address} ({error}). Give the address that `dask scheduler` prints."
        ) from None
    with client:
        threads = client.nthreads().values()
        if not threads:
            warn(f"The scheduler has no workers yet, so this waits for `dask worker {address}`.", stacklevel=1)
        elif max(threads) > 1:
            warn(
                "A process takes one input at a time, so its other threads are idle. "
                "Start workers with --nworkers CORES --nthreads 1.",
                stacklevel=1,
            )
        yield client
