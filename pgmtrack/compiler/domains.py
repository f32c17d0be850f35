"""Domains at bind: building them from what was declared, and reading their columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pgmtrack.dsl import printing
from pgmtrack.dsl.absence import PRESENT
from pgmtrack.dsl.node import Node
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.arrays import as_array
from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.graph.states import PADDING, States


def label_states(labels: tuple[Hashable, ...]) -> States:
    numbers = all(isinstance(label, int | float | np.number) for label in labels)
    return States(label=np.array([labels]) if numbers else np.fromiter(labels, object)[None])


def grid_states(node: Node, maps: Any) -> Grid:
    """The grid on a pyramid, or on a plain map with cells of one pixel."""
    if not isinstance(maps, Pyramid):
        array = as_array(maps)
        if array.ndim not in (2, 3) or array.dtype.kind not in "biuf":
            raise ModelError(
                f"pg.grid needs a Pyramid, or an array (rows, columns) or (rows, columns, channels), and "
                f"{printing.text(node.args[0])} is a {type(maps).__name__} of shape {array.shape}."
            )
        level = np.atleast_3d(array)[None].astype(np.result_type(array, np.float32), copy=False)
        maps = Pyramid((level,), np.zeros((1, 2)), np.ones((1, 2)))
    return Grid(maps, node.data)


def checked_states(variable: Node, domain: Any) -> States:
    if not isinstance(domain, States):
        raise ModelError(
            f'The domain of "{variable.data.name}", {printing.text(variable.args[0])}, is a {type(domain).__name__}. '
            "Give pg.States(xy=points), with points shaped (frames, states, 2), or declare it with pg.grid."
        )
    return domain


def with_absence(domain: States) -> States:
    """One more state, the last. It repeats the first one's columns, which no term reads and every index allows."""
    count, rows = domain.count, min(domain.frames, 1)
    columns = {"state": np.arange(count)[None][:rows], **domain}
    for name, column in columns.items():
        filler = column[:, :1] if count else np.zeros((len(column), 1, *column.shape[2:]), column.dtype)
        columns[name] = np.concatenate([column, filler], axis=1)
    return States(**columns | {PRESENT: (np.arange(count + 1) < count)[None][:rows]})


def padding_scores(domain: States) -> np.ndarray:
    """(frames, states): -inf for the states that only fill up ragged candidates, and otherwise 0."""
    return np.where(domain[PADDING] & domain.get(PRESENT, True), -np.inf, 0)


def blanked(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A column with NaN where its variable is absent; or with -1, False or None, as its type allows."""
    blank = {"f": np.nan, "i": -1, "u": -1, "b": False}.get(values.dtype.kind)
    present = present.reshape(present.shape + (1,) * (values.ndim - present.ndim))
    return np.where(present, values.astype(np.int64) if values.dtype.kind == "u" else values, blank)  # type: ignore[arg-type]


def column_array(variable: Node, domain: States, name: str) -> np.ndarray:
    """A column for all states."""
    if name in domain:
        return domain[name][:, None]
    if name == "type":
        return np.arange(variable.data.types)[None, :, None]
    if name == "state":
        return np.arange(domain.count)[None, None]
    if name == PRESENT:
        return np.ones((1, 1, 1), bool)
    if name == "xy" and ("x" in domain or "y" in domain):
        raise ModelError(
            f'In a term, .x and .y are the entries of a column xy, which "{variable.data.name}" lacks. '
            "Give xy=np.stack([x, y], axis=-1) in place of the columns x and y, or name them otherwise."
        )
    raise ModelError(unknown(f'column of "{variable.data.name}" called', name, [*domain, "state", "type"]))


def cells(grid: Grid, xy: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Pixels as (column, row) of a grid's places on the given levels."""
    level = np.minimum(level, len(grid.origins) - 1)
    # Rounded, so that a whole number of cells is exactly that in a comparison.
    return np.round((xy - grid.origins[level]) / grid.pyramid.steps[level], 6)
