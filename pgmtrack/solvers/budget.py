"""The limits on one solve, and the report of its progress.

Searches work in short slices and settle up here in between, which is also where Ctrl-C reaches them.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from numbers import Real

from numba.core import event

from pgmtrack.errors import InputError

MEMORY_LIMIT = 4e9  # bytes
SECONDS_PER_STEP = 1e-9  # a step is about one table entry read; this is only for predictions
SLICE_STEPS = 2**25  # the most that compiled code does before it returns
_REPORT_SECONDS = 2.0

Progress = Callable[[float, float, int], None]  # seconds so far, the gap, the number of variables being searched

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def _clock() -> float:
    """Seconds that stand still while kernels compile or load, so that a first run searches as long as any other."""
    return time.perf_counter() - (_compiling.duration if _compiling.done else 0.0)


def checked_limit(name: str, value: float | None) -> float:
    """A user's limit as a number. None is no limit."""
    if value is None:
        return inf
    if not (isinstance(value, float | Real) and value >= 0):
        raise InputError(f"{name} must be a number, zero or more, and not {value!r}.")
    return value


def in_bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def print_progress(seconds: float, gap: float, variables: int) -> None:
    state = f"gap {gap:.6g}" if gap < inf else "nothing feasible yet"
    print(f"{seconds:.0f} s: searching {variables} variables, {state}. Ctrl-C stops.", file=sys.stderr, flush=True)


@dataclass
class Budget:
    """What a solver may spend. Steps count work and not time, so a limit in them gives the same answer on every run."""

    seconds: float = inf
    steps: float = inf
    memory: float = MEMORY_LIMIT  # bytes, beyond the graph itself
    progress: Progress | None = None
    _start: float = field(default_factory=_clock, init=False)
    _reported: float = field(default=0.0, init=False)

    @property
    def over(self) -> bool:
        return self.steps <= 0 or self.seconds_left <= 0

    @property
    def seconds_left(self) -> float:
        return self.seconds - (_clock() - self._start)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Time that is the caller's, and not the solver's."""
        before = _clock()
        yield
        self._start += _clock() - before

    @contextmanager
    def capped(self, steps: float) -> Iterator[None]:
        """Let a block spend no more than so many of the steps."""
        whole, self.steps = self.steps, min(self.steps, steps)
        allowed = self.steps
        try:
            yield
        finally:
            self.steps = whole - (allowed - self.steps) if allowed < inf else inf

    def spend(self, steps: float) -> None:
        self.steps -= steps

    def report(self, gap: float, variables: int) -> None:
        """Pass on the gap between bound and best score, every few seconds."""
        elapsed = _clock() - self._start
        if self.progress and elapsed - self._reported >= _REPORT_SECONDS:
            self._reported = elapsed
            self.progress(elapsed, gap, variables)
