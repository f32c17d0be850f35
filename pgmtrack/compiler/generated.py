"""A form with its slots filled: the factor kind whose entries are computed when asked for, never stored."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.core.errors import NumbaError

from pgmtrack.compiler.arithmetic import LEAD, by_state
from pgmtrack.compiler.emit_torch import TorchSource, torch_source
from pgmtrack.compiler.forms import LONGEST_TUPLE, Form, Shape, Slot, is_tuple
from pgmtrack.compiler.kernel_cache import compiled
from pgmtrack.device.factor import is_worth_moving
from pgmtrack.dsl import printing
from pgmtrack.dsl.node import Node
from pgmtrack.errors import ModelError
from pgmtrack.graph.factor import COSTLY, Factor
from pgmtrack.jit.threads import in_chunks

Result = TypeVar("Result")

_ENTRIES_AT_ONCE = 1024  # keeps a row's accumulators in cache
_DOUBLE = np.dtype(np.float64)
_CELLS_AT_ONCE = 2e8  # a kernel does not see Ctrl-C, so it gets about a tenth of a second's work


def slot_array(slot: Slot, array: np.ndarray, lead: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """A state array in the layout that generated code reads, with a value for each of `lead` (types, places)."""
    if slot.axis is None and array.ndim == LEAD and not slot.whole:  # a plain number, as most are
        return array[:, 0].astype(dtype)
    flat = by_state(array, lead)
    if not slot.whole:
        flat = flat.transpose(0, *range(2, flat.ndim), 1)
    elif not is_tuple(flat.shape[2:]):
        dtype = array.dtype  # a kernel gets its images as they are
    elif array.dtype.kind != "f":
        dtype = np.dtype(np.int64)  # fit to index with, and signed, so that a difference does not wrap
    return np.ascontiguousarray(flat, dtype)


def _item(slot: Slot, array: np.ndarray) -> Shape:
    """What the code depends on. Of an array that a kernel takes whole, that is the number of axes."""
    if not slot.whole:
        return array.shape[1:-1]
    return array.shape[2:] if is_tuple(array.shape[2:]) else (LONGEST_TUPLE + 1,) * (array.ndim - 2)


class ScoreError(ModelError):
    """A score is NaN or +inf, or too large for the graph's precision."""


def invalid_score(term: Node) -> ScoreError:
    return ScoreError(
        f"The term {printing.text(term)} is NaN or +inf for some states, or an index in it is out of range. "
        "Check its inputs for missing values, and guard a division, root or logarithm with pg.where or pg.maximum."
    )


def _in_turns(work: Callable[[int, int], Result], count: int, cells: float) -> Iterator[Result]:
    """`in_chunks`, for a part of the range at a time."""
    turns = int(min(count, 1 + cells // _CELLS_AT_ONCE))
    for turn in range(turns):
        first, last = count * turn // turns, count * (turn + 1) // turns
        yield from in_chunks(partial(_shifted, work, first), last - first, cells / turns)


def _shifted(work: Callable[[int, int], Result], first: int, start: int, stop: int) -> Result:
    return work(first + start, first + stop)


@dataclass(frozen=True, eq=False)
class Filled:
    """A form, ready to run on `sizes` states of its variables in any of `frames` frames. It computes in `dtype`."""

    form: Form
    slots: tuple[np.ndarray, ...]
    sizes: tuple[int, ...]
    frames: int
    dtype: np.dtype

    @property
    def module(self) -> ModuleType:
        return compiled(self.form, tuple(map(_item, self.form.slots, self.slots)), self.dtype)

    @property
    def cost(self) -> float:
        """The time of one entry."""
        return self.form.cost * (self.frames if self.form.term.on_paths else 1)

    @property
    def for_device(self) -> TorchSource | None:
        """Its source for torch, if it can have one and is large enough to gain by it."""
        if not is_worth_moving(math.prod(self.sizes) * (self.frames if self.form.term.on_paths else 1)):
            return None
        return torch_source(self.form, tuple(map(_item, self.form.slots, self.slots)))

    def runner(self, name: str, first: int) -> Callable[[np.ndarray, int, int, Any], bool]:
        """A function of (out, start, stop, given) that runs one of the module's on some rows."""
        function = getattr(self.module, name)

        def run(out: np.ndarray, start: int, stop: int, given: Any) -> bool:
            try:
                return function(out, start, stop, first, self.frames, self.sizes, given, *self.slots)
            except NumbaError as error:
                raise ModelError(f"numba can't compile a kernel in {printing.text(self.form.term)}:\n{error}") from None

        return run

    def fill(self, out: np.ndarray, first: int = 0) -> bool:
        """Write the entries (frames, *sizes) from frame `first` on, and say whether all of them are scores."""
        lines, run = out.reshape(-1, self.sizes[-1]), self.runner("table", first)
        return all([*_in_turns(lambda start, stop: run(lines, start, stop, 0), len(lines), out.size * self.cost)])

    def tables(self, out: np.ndarray, first: int = 0) -> np.ndarray:
        """`out`, filled with scores."""
        if not self.fill(out, first):
            raise invalid_score(self.form.term)
        return out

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
    dtype: np.dtype = _DOUBLE

    @property
    def scope(self) -> tuple[int, ...]:
        return self.variables

    @property
    def shape(self) -> tuple[int, ...]:
        return self.filled.sizes

    @property
    def kind(self) -> str:
        return "generated"

    @property
    def cost(self) -> float:
        # Without a ceiling no entry can be skipped, so a solver should not take it for one that is worth sparing.
        return math.prod(self.shape) * min(self.filled.cost, COSTLY - 1 if self.ceiling == math.inf else math.inf)

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        given = np.empty((len(states), *np.broadcast(*states).shape), np.int64)
        for axis, chosen in enumerate(states):
            given[axis] = chosen
        out = np.empty(given.shape[1:], self.dtype)
        flat, given = out.reshape(-1), given.reshape(len(states), out.size)
        run = self.filled.runner("entries", self.frame)

        def fill(start: int, stop: int) -> None:
            for at in range(start, stop, _ENTRIES_AT_ONCE):
                piece = slice(at, min(at + _ENTRIES_AT_ONCE, stop))
                run(flat[piece], 0, 1, tuple(given[:, piece]))

        list(_in_turns(fill, out.size, out.size * self.filled.cost))
        return self.filled.checked(out, self.ceiling)

    def message(self, axis: int, incoming: Sequence[np.ndarray]) -> np.ndarray:
        dtype = np.promote_types(self.dtype, self.filled.dtype)
        given = tuple(np.array(() if i == axis else scores, dtype) for i, scores in enumerate(incoming))
        run = self.filled.runner(f"message{axis}", self.frame)

        def best_of(start: int, stop: int) -> np.ndarray:
            out = np.full(self.shape[axis], -np.inf, dtype)
            run(out, start, stop, given)
            return out

        parts = _in_turns(best_of, math.prod(self.shape) // self.shape[axis], math.prod(self.shape) * self.filled.cost)
        return self.filled.checked(reduce(np.maximum, parts).astype(self.dtype, copy=False))

    def table(self) -> np.ndarray:
        return self.filled.tables(np.empty(self.shape, self.dtype), self.frame)

    def on_device(self, device: Any) -> Factor:
        filled = self.filled
        if (source := filled.for_device) is None:
            return self
        from pgmtrack.device.formulas import formula
        from pgmtrack.device.tables import ComputedTable

        frames = slice(None) if filled.form.term.on_paths else slice(self.frame, self.frame + 1)
        pairs = zip(filled.form.slots, filled.slots, strict=True)
        slots = [(slot.axis, array[frames] if len(array) > 1 else array) for slot, array in pairs]
        width, invalid = source.width(filled.frames), partial(invalid_score, filled.form.term)
        entries = formula(source.text, slots, filled.frames, width, device)
        return ComputedTable(device, self.scope, self.shape, self.dtype, self.kind, entries, width, invalid, self)

    def bound(self) -> float:
        return self.ceiling if self.ceiling < np.inf else self._largest

    @cached_property
    def _largest(self) -> float:
        return float(self.message(0, [np.zeros(size, self.dtype) for size in self.shape]).max())
