"""Tables on a device: those that are held there, and those that are computed there from a formula."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from math import inf, prod

import numpy as np
import torch
from torch import Tensor

from pgmtrack.device.factor import OnDevice, is_worth_moving
from pgmtrack.device.tensors import blocks, combined, fetch, has_room, precision, upload
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.semiring import MAX, SUM, Semiring

Formula = Callable[[Sequence[Tensor]], Tensor]  # the entries at states that have equally many axes, and broadcast


class DeviceTable(OnDevice):
    """A `Factor` whose messages are dense products, a block of its first variable's states at a time."""

    semirings = (MAX, SUM)

    def __init__(
        self, device: torch.device, scope: Sequence[int], shape: Sequence[int], dtype: np.dtype, kind: str = "dense"
    ) -> None:
        self.device, self.scope, self.shape, self.dtype, self.kind = device, tuple(scope), tuple(shape), dtype, kind
        self.cost = float(prod(shape))

    def at(self, states: Sequence[Tensor]) -> Tensor:
        """A `Formula`."""
        raise NotImplementedError

    def rows(self, some: slice) -> Tensor:
        """The entries with some states of the first variable."""
        return self.at(self._mesh([some, *[slice(None)] * (len(self.shape) - 1)]))

    def _mesh(self, spans: Sequence[slice]) -> list[Tensor]:
        ranges = [range(size)[span] for size, span in zip(self.shape, spans, strict=True)]
        states = [torch.arange(own.start, own.stop, device=self.device) for own in ranges]
        return [_along(own, axis, len(states)) for axis, own in enumerate(states)]

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        shape = np.broadcast_shapes(*map(np.shape, states))
        given = [upload(np.array(own, np.int64, ndmin=max(len(shape), 1)), self.device) for own in states]
        return fetch(self.at(given).contiguous()).reshape(shape)

    def table(self) -> np.ndarray:
        parts = [fetch(self.rows(some)) for some in blocks(self.shape[0], self.cost)]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def bound(self) -> float:
        return torch.stack([self.rows(some).amax() for some in blocks(self.shape[0], self.cost)]).amax().item()

    def message(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring = MAX) -> np.ndarray:
        return fetch(self.send(axis, self._uploaded(axis, incoming, semiring), semiring))

    def _uploaded(self, axis: int, incoming: Sequence[np.ndarray], semiring: Semiring) -> list[Tensor]:
        dtype = semiring.precision(self.dtype)
        return [upload(np.zeros(1) if at == axis else own, self.device, dtype) for at, own in enumerate(incoming)]

    def send(self, axis: int, incoming: Sequence[Tensor], semiring: Semiring) -> Tensor:
        dtype, parts = precision(semiring.precision(self.dtype)), []
        for some in blocks(self.shape[0], self.cost):
            rows, vectors = self.rows(some), [incoming[0][some], *incoming[1:]]
            before, after = (_joint(own, dtype, self.device) for own in (vectors[:axis], vectors[axis + 1 :]))
            block = rows.reshape(len(before), -1, len(after))
            parts.append(combined(_with_sides, (0, 2), semiring, block.numel(), block, before, after))
        if len(parts) == 1 or axis == 0:
            return torch.cat(parts) if len(parts) > 1 else parts[0]
        return reduce(torch.maximum if semiring is MAX else torch.logaddexp, parts)

    def argmax(self, axis: int, state: int, incoming: Sequence[np.ndarray]) -> tuple[int, ...]:
        spans = [slice(state, state + 1) if at == axis else slice(None) for at in range(len(self.shape))]
        scores = self.at(self._mesh(spans))
        others = _joint(self._uploaded(axis, incoming, MAX), scores.dtype, self.device)
        best = np.unravel_index(int((scores.flatten() + others).argmax()), tuple(scores.shape))
        return tuple(state if at == axis else int(own) for at, own in enumerate(best))

    def restricted(self, states: Sequence[np.ndarray]) -> "DeviceTable | None":
        """The table at some states of each variable, still on the device; or None, if that is small."""
        if not is_worth_moving(prod(map(len, states))):
            return None
        kept = [upload(own, self.device) for own in states]

        def formula(chosen: Sequence[Tensor]) -> Tensor:
            return self.at([own[at] for own, at in zip(kept, chosen, strict=True)])

        return ComputedTable(self.device, self.scope, [*map(len, states)], self.dtype, self.kind, formula)

    def times(self, power: float) -> "DeviceTable":
        def formula(states: Sequence[Tensor]) -> Tensor:
            return power * self.at(states).double()

        return ComputedTable(self.device, self.scope, self.shape, np.dtype(np.float64), self.kind, formula)


class HeldTable(DeviceTable):
    """A tensor that was made on the device. It is fetched once, if a solver asks for the whole of it."""

    def __init__(self, scope: Sequence[int], values: Tensor, dtype: np.dtype) -> None:
        super().__init__(values.device, scope, values.shape, dtype)
        self.values = values.to(precision(dtype))

    def at(self, states: Sequence[Tensor]) -> Tensor:
        return self.values[tuple(states)]

    def rows(self, some: slice) -> Tensor:
        return self.values[some]

    def table(self) -> np.ndarray:
        return self._fetched

    @cached_property
    def _fetched(self) -> np.ndarray:
        return fetch(self.values)


class UploadedTable(DeviceTable):
    """A table that goes to the device for its first message. Single entries are still read from the original."""

    def __init__(self, device: torch.device, original: Dense, load: Callable[[], Tensor]) -> None:
        super().__init__(device, original.scope, original.shape, original.dtype)
        self.original, self._load = original, load

    def at(self, states: Sequence[Tensor]) -> Tensor:
        return self._load()[tuple(states)]

    def rows(self, some: slice) -> Tensor:
        return self._load()[some]

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return self.original.entries(states)

    def table(self) -> np.ndarray:
        return self.original.table()


class ComputedTable(DeviceTable):
    """A formula's table. Its first message stores it, if there is room; otherwise each one computes it afresh.

    `width` is the cells that one entry takes to compute. `invalid` is raised if an entry is NaN or +inf. A few entries
    are computed by the `original`, if there is one, which is sooner done.
    """

    def __init__(
        self,
        device: torch.device,
        scope: Sequence[int],
        shape: Sequence[int],
        dtype: np.dtype,
        kind: str,
        formula: Formula,
        width: int = 1,
        invalid: Callable[[], Exception] | None = None,
        original: Factor | None = None,
    ) -> None:
        super().__init__(device, scope, shape, dtype, kind)
        self._formula, self._width, self._invalid, self._original = formula, width, invalid, original
        self._values: Tensor | None = None

    def at(self, states: Sequence[Tensor]) -> Tensor:
        if self._values is not None:
            return self._values[tuple(states)]
        shape = np.broadcast_shapes(*(own.shape for own in states))
        out = torch.empty(shape, dtype=precision(self.dtype), device=self.device)
        for some in blocks(len(out), out.numel() * self._width):
            out[some] = self._formula([own[some] if len(own) > 1 else own for own in states])
        if self._invalid and out.numel() and not out.amax() < inf:
            raise self._invalid()
        return out

    def rows(self, some: slice) -> Tensor:
        if self._values is None and has_room(self.device, self.cost * self.dtype.itemsize):
            self._values = super().rows(slice(None))
        return super().rows(some) if self._values is None else self._values[some]

    def entries(self, states: Sequence[np.ndarray]) -> np.ndarray:
        if self._original and not is_worth_moving(np.broadcast(*states).size * self._width):
            return self._original.entries(states)
        return super().entries(states)


def _along(vector: Tensor, axis: int, axes: int) -> Tensor:
    return vector.reshape([-1 if own == axis else 1 for own in range(axes)])


def _joint(vectors: Sequence[Tensor], dtype: torch.dtype, device: torch.device) -> Tensor:
    """The flat outer sum."""
    if not vectors:
        return torch.zeros(1, dtype=dtype, device=device)
    return reduce(lambda total, vector: (total[:, None] + vector).flatten(), vectors).to(dtype)


def _with_sides(block: Tensor, before: Tensor, after: Tensor) -> Tensor:
    return block + after + before[:, None, None]
