"""A graph's variables: their sizes, and the way from a user's name to an index."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pgmtrack.errors import unknown


@dataclass(frozen=True, eq=False)
class Variables:
    """Variables 0..n-1 with the names that users know them by.

    A model over time has one variable per frame, named `(name, frame)`; the bare name stands for the whole `series`.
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

    def span(self, index: int) -> slice:
        """One variable's part of an array of all states."""
        return slice(self.starts[index], self.starts[index + 1])

    def count(self, chosen: np.ndarray) -> np.ndarray:
        """How many states of each variable a mask of all states chooses."""
        return np.add.reduceat(chosen, self.starts[:-1], dtype=np.int64)

    def totals(self, scores: np.ndarray, summing: bool = False) -> np.ndarray:
        """Each variable's largest score or, if summing, its log-sum-exp; from the scores of all states, in float64."""
        tops = np.maximum.reduceat(scores, self.starts[:-1]).astype(np.float64)
        if not summing or not np.isfinite(tops).all():
            return tops
        return tops + np.log(np.add.reduceat(np.exp(scores - tops.repeat(self.sizes)), self.starts[:-1]))

    @cached_property
    def _indices(self) -> dict[Hashable, int | np.ndarray]:
        return {**{name: index for index, name in enumerate(self.names)}, **self.series}

    def find(self, key: Hashable) -> int | np.ndarray:
        """The index of a name or of a DSL variable; for a series, its index in every frame."""
        name = key if key in self._indices else getattr(key, "name", key)
        if name not in self._indices:
            raise KeyError(unknown("variable", name, self.series or self.names))
        return self._indices[name]


@dataclass(frozen=True, eq=False, repr=False)
class ByVariable(Mapping[Any, Any]):
    """A value per variable, looked up by name. A series gives its values stacked, (frames, ...)."""

    variables: Variables
    value: Callable[[int], Any]

    def __getitem__(self, key: Hashable) -> Any:
        index = self.variables.find(key)
        return self.value(index) if isinstance(index, int) else np.array([self.value(i) for i in index])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.variables.names)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        return repr(dict(self))
