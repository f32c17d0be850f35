"""A graph's variables: their sizes, and the way from a user's name to an index."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from pgmtrack.errors import unknown

Value = TypeVar("Value")


@dataclass(frozen=True)
class SeriesNames(Sequence[Hashable]):
    """`(name, frame)` for all the names in each frame, made only when asked for."""

    names: tuple[Hashable, ...]
    frames: int

    def __len__(self) -> int:
        return len(self.names) * self.frames

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        frame, at = divmod(range(len(self))[index], len(self.names))
        return self.names[at], frame

    def __iter__(self) -> Iterator[Hashable]:
        return ((name, frame) for frame in range(self.frames) for name in self.names)


@dataclass(frozen=True, eq=False)
class FieldNames(Sequence[Hashable]):
    """Some `plain` names, and then `(name, *index)` for each entry of each field, made only when asked for."""

    plain: Sequence[Hashable]
    fields: Mapping[Hashable, np.ndarray]

    def __len__(self) -> int:
        return len(self.plain) + sum(indices.size for indices in self.fields.values())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        for name, indices in self.fields.items():
            if indices.size and 0 <= (at := index - indices.flat[0]) < indices.size:
                return (name, *map(int, np.unravel_index(at, indices.shape)))
        return self.plain[index]

    def __iter__(self) -> Iterator[Hashable]:
        yield from self.plain
        for name, indices in self.fields.items():
            yield from ((name, *index) for index in np.ndindex(indices.shape))


@dataclass(frozen=True, eq=False)
class Variables:
    """Variables 0..n-1 with the names that users know them by.

    A model over time has one variable per frame, named `(name, frame)`; the bare name stands for the whole `series`.
    A field has one per entry, named `(name, row, column)` or the like; the bare name stands for them all.
    """

    names: Sequence[Hashable]
    sizes: np.ndarray  # (variables,), int64
    series: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    labels: Mapping[int, Sequence[str]] = field(default_factory=dict)  # the names of states, where a file gave them

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each variable's states begin, and the last one's end, in an array of all states."""
        starts = np.zeros(len(self.sizes) + 1, np.int64)
        self.sizes.cumsum(out=starts[1:])
        return starts

    @property
    def fields(self) -> Mapping[Hashable, np.ndarray]:
        """The variables of each field, in its shape. They are numbered in C order, after all others."""
        return self.names.fields if isinstance(self.names, FieldNames) else {}

    def with_field(self, name: Hashable, sizes: np.ndarray) -> "Variables":
        """These variables and then an array of new ones, with these numbers of states."""
        indices = np.arange(len(self), len(self) + sizes.size).reshape(sizes.shape)
        names = FieldNames(self._plain, {**self.fields, name: indices})
        return replace(self, names=names, sizes=np.concatenate([self.sizes, sizes.ravel()]))

    @property
    def _plain(self) -> Sequence[Hashable]:
        return self.names.plain if isinstance(self.names, FieldNames) else self.names

    def part(self, values: np.ndarray, index: int | np.ndarray) -> np.ndarray:
        """Of a value for all states, those of one variable, or of an array of like ones: (*index.shape, states)."""
        if isinstance(index, int):
            return values[self.span(index)]
        return values[self.starts[index][..., None] + np.arange(self.sizes[index].max(initial=0))]

    def span(self, index: int) -> slice:
        """One variable's part of an array of all states."""
        return slice(self.starts[index], self.starts[index + 1])

    def count(self, chosen: np.ndarray) -> np.ndarray:
        """How many states of each variable a mask of all states chooses."""
        return np.add.reduceat(chosen, self.starts[:-1], dtype=np.int64)

    def totals(self, scores: np.ndarray) -> np.ndarray:
        """Each variable's largest score, from the scores of all states, in float64."""
        return np.maximum.reduceat(scores, self.starts[:-1]).astype(np.float64)

    def favourites(self, scores: np.ndarray) -> np.ndarray:
        """Each variable's best state, from the scores of all states."""
        tops = np.flatnonzero(scores == self.totals(scores).repeat(self.sizes))
        return tops[tops.searchsorted(self.starts[:-1])] - self.starts[:-1]

    @cached_property
    def _indices(self) -> dict[Hashable, int | np.ndarray]:
        listed = () if isinstance(self._plain, SeriesNames) else self._plain
        return {**{name: index for index, name in enumerate(listed)}, **self.series, **self.fields}

    def find(self, key: Hashable) -> int | np.ndarray:
        """The index of a name or of a DSL variable; for a series or a field, an array of them."""
        if (index := self.get(key)) is None:
            known = [*(self.series or self._plain), *self.fields]
            raise KeyError(unknown("variable", getattr(key, "name", key), known))
        return index

    def get(self, key: Hashable) -> int | np.ndarray | None:
        """As `find`, with None for an unknown name."""
        name = key if key in self._indices else getattr(key, "name", key)
        if name in self._indices:
            return self._indices[name]
        whole = getattr(name[0], "name", name[0]) if isinstance(name, tuple) and name else None
        if isinstance(name, tuple) and whole in self.fields:
            with suppress(IndexError):
                found = self.fields[whole][name[1:]]
                return found if found.ndim else int(found)
        match name:
            case (_, int() | np.integer() as frame) if 0 <= frame < len(self.series.get(whole, ())):
                return int(self.series[whole][frame])
        return None


class ByName(dict[Any, Value]):
    """A value for each variable's name. The variable itself is a key too."""

    def __getitem__(self, key: Any) -> Value:
        return super().__getitem__(getattr(key, "name", key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(getattr(key, "name", key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(getattr(key, "name", key), default)


@dataclass(frozen=True, eq=False, repr=False)
class ByVariable(Mapping[Any, Any]):
    """A value per variable, looked up by name. A series or a field gives an array: (frames, ...), (*shape, ...)."""

    variables: Variables
    value: Callable[[Any], Any]  # of an index, or of an array of them

    def __getitem__(self, key: Hashable) -> Any:
        return self.value(self.variables.find(key))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.variables.names)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        names = [*self.variables._plain, *self.variables.fields]
        return repr({name: self[name] for name in names})
