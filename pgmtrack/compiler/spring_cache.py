"""Each spring's last coefficients, since a detector binds the same weights to every picture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from pgmtrack.compiler.forms import SpringForm
from pgmtrack.dsl.node import outside_domains, walk
from pgmtrack.dsl.weights import Key


@dataclass
class _Entry:
    keys: list[Key] | None  # the weights that the spring reads, or None if it reads data too
    last: tuple[object, np.ndarray | None] = (None, None)  # what it read, and what came of it


_entries: WeakKeyDictionary[SpringForm, _Entry] = WeakKeyDictionary()


def cached_coefficients(
    spring: SpringForm, step: np.ndarray, weights: Mapping[Key, np.ndarray], compute: Callable[[], np.ndarray | None]
) -> np.ndarray | None:
    """`compute()`, unless the cell's `step` and the values of the spring's weights are what they were the last time."""
    entry = _entries.get(spring) or _entries.setdefault(spring, _Entry(_only_weights(spring)))
    if entry.keys is None:
        return compute()
    state, last = (step.tobytes(), *(weights[key].tobytes() for key in entry.keys)), entry.last
    if state != last[0]:
        last = entry.last = state, compute()
    return last[1]


def _only_weights(spring: SpringForm) -> list[Key] | None:
    nodes = list(walk(spring.form.fillers, outside_domains))
    if spring.form.term.on_paths or any(node.op in ("input", "feature", "per_frame") for node in nodes):
        return None
    return [node.data.key for node in nodes if node.op == "weight"]
