"""A form with its slots filled: the factor kind whose entries are computed when asked for, never stored."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from pgmtrack.compiler.arithmetic import LEAD, by_state
from pgmtrack.compiler.forms import LONGEST_TUPLE, Form, Shape, Slot, is_tuple
from pgmtrack.compiler.kernel_cache import compiled
from pgmtrack.dsl import printing
from pgmtrack.dsl.node import Node
from pgmtrack.errors import ModelError
from pgmtrack.graph.factor import COSTLY, Factor
from pgmtrack.jit.threads import in_chunks

_ENTRIES_AT_ONCE = 1024  # keeps a row's accumulators in cache


def slot_array(slot: Slot, field: np.ndarray, lead: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """A field in the layout that generated code reads, with a value for each of `lead` (types, places)."""
    if slot.axis is None and field.ndim == LEAD and not slot.whole:  # a plain number, as most are
        return field[:, 0].astype(dtype)
    flat = by_state(field, lead)
    if not slot.whole:
        flat = flat.transpose(0, *range(2, flat.ndim), 1)
    elif not is_tuple(flat.shape[2:]):
        dtype = field.dtype  # a kernel gets its images as they are
    elif field.dtype.kind != "f":
        dtype = np.dtype(np.int64)  # fit to index with, and signed, so that a difference does not wrap
    return np.ascontiguousarray(flat, dtype)


def _item(slot: Slot, array: np.ndarray) -> Shape:
    """What the code depends on. Of an array that a kernel takes whole, that is the number of axes."""
    if not slot.whole:
        return array.shape[1:-1]
    return array.shape[2:] if is_tuple(array.shape[2:]) else (LONGEST_TUPLE + 1,) * (array.ndim - 2)


def invalid_score(term: Node) -> ModelError:
    return ModelError(
        f"The term {printing.text(term)} is NaN or +inf for some states, or an index in it is out of range. "
        "Check its inputs for missing values, and guard a division, root or logarithm with pg.where or pg.maximum."
    )


@dataclass(frozen=True, eq=False)
class Filled:
    """A form, ready to run on `sizes` states of its variables in any of `frames` frames."""

    form: Form
    slots: tuple[np.ndarray, ...]
    sizes: tuple[int, ...]
    frames: int
    dtype: np.dtype
    spring: bool = False

    @property
    def module(self) -> ModuleType:
        return compiled(self.form, tuple(map(_item, self.form.slots, self.slots)), self.dtype, self.spring)

    @property
    def cost(self) -> float:
        """The time of one entry."""
        return self.form.cost * (self.frames if self.form.term.on_paths else 1)

    @property
    def is_steady(self) -> bool:
        """Whether every frame has the same table."""
        return not self.form.term.timed or all(len(slot) == 1 for slot in self.slots)

    def runner(self, name: str, first: int) -> Callable[[np.ndarray, int, int, Any], bool]:
        """A function of (out, start, stop, given) that runs one of the module's on some rows."""
        function = getattr(self.module, name)

        def run(out: np.ndarray, start: int, stop: int, given: Any) -> bool:
            try:
                return function(out, start, stop, first, self.frames, self.sizes, given, *self.slots)
            except NumbaError as error:
                raise ModelError(f"numba can't compile a kernel in {printing.text(self.form.term)}:\n{error}") from None

        return run

    def values(self, count: int) -> np.ndarray:
        """Every entry in `count` frames, (count, *sizes). A spring's have the five coefficients in front."""
        return self._fill(count, 0, None)[0]

    def tables(self, count: int, first: int = 0, out: np.ndarray | None = None) -> np.ndarray:
        """The `values` from frame `first` on, which must be scores."""
        out, valid = self._fill(count, first, out)
        if not valid:
            raise invalid_score(self.form.term)
        return out

    def _fill(self, count: int, first: int, out: np.ndarray | None) -> tuple[np.ndarray, bool]:
        rows = count * math.prod(self.sizes[:-1])
        shape = (5,) * self.spring + (count, *self.sizes)
        out = np.empty(shape, self.dtype) if out is None else out
        lines, run = out.reshape(-1, rows, self.sizes[-1]), self.runner("table", first)
        return out, all(in_chunks(lambda start, stop: run(lines, start, stop, 0), rows, out.size * self.cost))

    def checked(self, scores: np.ndarray, ceiling: float = math.inf) -> np.ndarray:
        top = scores.max(initial=-np.inf)
        if not top < np.inf:
            raise invalid_score(self.form.term)
        if top > ceiling:
            raise ModelError(f"A kernel in {printing.text(self.form.term)} left its declared range. Widen it.")
        return scores


@dataclass(frozen=True, eq=False)
class Generated(Factor):
    """A filled form in one frame. `ceiling` is an upper bound on its entries, or +inf if none is known."""

    variables: tuple[int, ...]
    filled: Filled
    frame: int
    ceiling: float

    @property
    def scope(self) -> tuple[int, ...]:
        return self.variables

    @property
    def shape(self) -> tuple[int, ...]:
        return self.filled.sizes

    @property
    def dtype(self) -> np.dtype:
        return self.filled.dtype

    @property
    def kind(self) -> str:
        return "generated"

    @property
    def cost(self) -> float:
        # Without a ceiling no entry can be skipped, so a solver should not take it for one that is worth sparing.
        return math.prod(self.shape) * min(self.filled.cost, COSTLY - 1 if self.ceiling == math.inf else math.inf)

    @cached_property
    def _entries(self) -> Callable[[np.ndarray, int, int, Any], bool]:
        return self.filled.runner("entries", self.frame)

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        given = np.empty((len(states), *np.broadcast(*states).shape), np.int64)
        for axis, chosen in enumerate(states):
            given[axis] = chosen
        out = np.empty(given.shape[1:], self.dtype)
        flat, given = out.reshape(-1), given.reshape(len(states), out.size)

        def fill(start: int, stop: int) -> None:
            for at in range(start, stop, _ENTRIES_AT_ONCE):
                piece = slice(at, min(at + _ENTRIES_AT_ONCE, stop))
                self._entries(flat[piece], 0, 1, tuple(given[:, piece]))

        in_chunks(fill, out.size, out.size * self.filled.cost)
        return self.filled.checked(out, self.ceiling)

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        unused = np.empty(0, self.dtype)
        given = tuple(unused if i == axis else np.array(scores, self.dtype) for i, scores in enumerate(incoming))
        run = self.filled.runner(f"message{axis}", self.frame)

        def best_of(start: int, stop: int) -> np.ndarray:
            out = np.full(self.shape[axis], -np.inf, self.dtype)
            run(out, start, stop, given)
            return out

        parts = in_chunks(best_of, math.prod(self.shape) // self.shape[axis], math.prod(self.shape) * self.filled.cost)
        return self.filled.checked(np.maximum.reduce(parts))

    def table(self) -> np.ndarray:
        return self.filled.tables(1, self.frame)[0]

    def bound(self) -> float:
        return self.ceiling if self.ceiling < np.inf else self._largest

    @cached_property
    def _largest(self) -> float:
        return float(self.message(0, [np.zeros(size, self.dtype) for size in self.shape]).max())
