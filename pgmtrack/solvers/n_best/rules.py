"""When two states of one variable overlap. Two poses overlap if all their variables do (Park 2014, equation 4.3).

A rule must be symmetric, and every state must overlap itself. A path overlaps another if it does in every frame.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np

from pgmtrack.errors import InputError, guarded
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.n_best.kernels.overlap import ALWAYS, BOXES, EQUAL, LISTED, NEAR

CHECKED_STATES = 256  # a predicate on so few states is checked on every pair; on more, on the pairs that are read
NOWHERE = np.array([-1e9, -1e9, 1 - 1e9, 1 - 1e9])  # stands for a shape with a NaN, which overlaps only its like


@dataclass(frozen=True)
class Equal:
    """A state overlaps only itself."""


@dataclass(frozen=True)
class Within:
    """States overlap if their points are at most `radius` apart."""

    radius: float
    column: str = "xy"

    def __post_init__(self) -> None:
        if not 0 <= self.radius < inf:
            raise InputError(f"Within({self.radius}) is not reflexive, or not finite. Give a radius of 0 or more.")


@dataclass(frozen=True)
class IoU:
    """States overlap if the intersection over union of their boxes (left, top, right, bottom) exceeds `threshold`."""

    threshold: float = 0.5
    column: str = "box"

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < 1:
            raise InputError(
                f"IoU({self.threshold}) needs a threshold from 0 to below 1. From 1 on it is not reflexive: no box "
                "would overlap itself."
            )


@dataclass(frozen=True)
class Intersect(IoU):
    """States overlap if their boxes share any area."""

    threshold: float = field(default=0.0, init=False, repr=False)


@dataclass(frozen=True)
class Predicate:
    """States overlap if `test(a, b)` is true of their values in `column` or, without one, of their indices."""

    test: Callable[[Any, Any], Any]
    column: str | None = None


Rule = Equal | Within | IoU | Predicate | np.ndarray | Callable[[Any, Any], Any]
Overlap = Mapping[Any, Rule] | Rule | None


@dataclass(frozen=True, eq=False)
class Rules:
    """The rules of one graph, by variable index."""

    graph: FactorGraph
    kinds: np.ndarray  # (variables,), as in `kernels.overlap`
    limits: np.ndarray  # (variables,): a radius or a threshold
    columns: Mapping[int, str]  # of the rules on points and boxes
    listed: Mapping[int, np.ndarray | Predicate]
    distinct: bool = False  # poses overlap only if they are one assignment of one graph

    def shapes(self, kept: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The points or boxes (states, frames, 4) of the states `kept`, which `starts` divides by variable."""
        spans = {variable: slice(starts[variable], starts[variable + 1]) for variable in self.columns}
        columns = {v: _column(self.graph, v, name, kept[spans[v]]) for v, name in self.columns.items()}
        shapes = np.zeros((len(kept), max(map(len, columns.values()), default=0), 4))
        for variable, column in columns.items():
            values, is_box = np.atleast_3d(column), self.kinds[variable] == BOXES
            if values.dtype.kind not in "biuf" or values.ndim > 3 or not 4 * is_box <= values.shape[2] <= 4:
                need = "left, top, right and bottom" if is_box else "up to 4 numbers"
                raise InputError(
                    f'{_about(self.graph, variable)} needs {need} in the column "{self.columns[variable]}".'
                )
            shapes[spans[variable], :, : values.shape[2]] = values.swapaxes(0, 1)
        if not np.isfinite(shapes).all():
            shapes[~np.isfinite(shapes).all(axis=2)] = NOWHERE
        flat = (shapes[..., 2] <= shapes[..., 0]) | (shapes[..., 3] <= shapes[..., 1])
        for state in np.flatnonzero(flat.any(axis=1) & (self.kinds == BOXES).repeat(np.diff(starts)))[:1]:
            raise InputError(
                f"{_about(self.graph, starts.searchsorted(state, 'right') - 1)} is not reflexive: the box of state "
                f"{kept[state]} has no area. Boxes are (left, top, right, bottom)."
            )
        return shapes

    def row(self, variable: int, origin: tuple[FactorGraph, int, int], states: np.ndarray) -> np.ndarray:
        """Whether each of a listed variable's states overlaps `origin`: a graph, one of its variables and a state."""
        rule, (graph, index, state) = self.listed[variable], origin
        if isinstance(rule, np.ndarray):
            return rule[state, states]
        (own,), others = _values(graph, index, rule, np.array([state])), _values(self.graph, variable, rule, states)
        about = _about(self.graph, variable)
        if not _test(about, rule, [own], [own]).all():
            raise _not_reflexive(about, state)
        forward, backward = _test(about, rule, [own], others)[0], _test(about, rule, others, [own])[:, 0]
        for at in np.flatnonzero(forward != backward)[:1]:
            raise _not_symmetric(about, state, states[at])
        return forward


def resolve(graphs: Sequence[FactorGraph], overlap: Overlap) -> list[Rules]:
    """Each graph's rules, checked. A single rule is for every variable, and None asks for distinct assignments."""
    if overlap is None:
        return [replace(rules, distinct=True) for rules in resolve(graphs, Equal())]
    if not isinstance(overlap, Mapping):
        return [_rules(graph, [(np.arange(len(graph.variables)), overlap)]) for graph in graphs]
    chosen: list[list[tuple[np.ndarray, Rule]]] = [[] for _ in graphs]
    for key, rule in overlap.items():
        misses = []
        for graph, own in zip(graphs, chosen, strict=True):
            try:
                own.append((np.atleast_1d(graph.variables.find(key)), rule))
            except KeyError as error:
                misses.append(error.args[0])
        if len(misses) == len(graphs):
            raise InputError(f"overlap: {misses[0]}")
    return [_rules(graph, own) for graph, own in zip(graphs, chosen, strict=True)]


def _rules(graph: FactorGraph, chosen: list[tuple[np.ndarray, Rule]]) -> Rules:
    sizes = graph.variables.sizes
    kinds, limits = np.full(len(sizes), ALWAYS), np.zeros(len(sizes))
    columns: dict[int, str] = {}
    listed: dict[int, np.ndarray | Predicate] = {}
    for variables, rule in chosen:
        if isinstance(rule, type):
            raise InputError(f"overlap needs a rule and not its class. Write pg.{rule.__name__}(...).")
        for variable in variables[kinds[variables] != ALWAYS][:1]:
            raise InputError(f"{_about(graph, variable)} is given twice. Keep one.")
        if isinstance(rule, Equal):
            kinds[variables] = EQUAL
        elif isinstance(rule, Within | IoU):
            kinds[variables] = NEAR if isinstance(rule, Within) else BOXES
            limits[variables] = rule.radius if isinstance(rule, Within) else rule.threshold
            columns |= dict.fromkeys(variables.tolist(), rule.column)
        else:
            kinds[variables] = LISTED
            for size in np.unique(sizes[variables]).tolist():
                alike = variables[sizes[variables] == size].tolist()
                listed |= dict.fromkeys(alike, _listed(_about(graph, alike[0]), rule, size))
    return Rules(graph, kinds, limits, columns, listed)


def _listed(about: str, rule: Any, size: int) -> np.ndarray | Predicate:
    if callable(rule):
        rule = Predicate(rule)
    if isinstance(rule, Predicate):
        if rule.column is not None or size > CHECKED_STATES:
            return rule
        rule = _test(about, rule, range(size), range(size))
    table = np.asarray(rule, object if isinstance(rule, list) else None)
    if table.shape != (size, size) or not (table.dtype == bool or np.isin(table, (0, 1)).all()):
        given = f"{table.dtype} shaped {table.shape}" if table.ndim else repr(rule)
        raise InputError(
            f"{about} must be a {size} x {size} array of booleans, a predicate of two states, or one of pg.Equal, "
            f"Within, Intersect and IoU, and not {given}."
        )
    table = table.astype(bool, copy=False)
    for state in np.flatnonzero(~table.diagonal())[:1]:
        raise _not_reflexive(about, state)
    for a, b in np.argwhere(table != table.T)[:1]:
        raise _not_symmetric(about, a, b)
    return table


def _column(graph: FactorGraph, variable: int, name: str, states: np.ndarray) -> np.ndarray:
    if graph.source is None:
        raise InputError(
            f'{_about(graph, variable)} reads the column "{name}", and a graph of bare tables has none. Give a '
            "K x K array of booleans, or a predicate of two state indices."
        )
    return graph.source.column(variable, name, states)


def _values(graph: FactorGraph, variable: int, rule: Predicate, states: np.ndarray) -> list[Any]:
    if rule.column is None:
        return states.tolist()
    column = _column(graph, variable, rule.column, states)
    return list(column[0] if len(column) == 1 else column.swapaxes(0, 1))


def _test(about: str, rule: Predicate, firsts: Sequence[Any], seconds: Sequence[Any]) -> np.ndarray:
    found = guarded(about, lambda: [[bool(rule.test(a, b)) for b in seconds] for a in firsts])
    return np.array(found, bool).reshape(len(firsts), len(seconds))


def _about(graph: FactorGraph, variable: Any) -> str:
    return f"The overlap rule of variable {graph.variables.names[variable]!r}"


def _not_reflexive(about: str, state: int) -> InputError:
    return InputError(
        f"{about} is not reflexive: state {state} does not overlap itself, so its pose would never leave."
    )


def _not_symmetric(about: str, a: int, b: int) -> InputError:
    return InputError(f"{about} is not symmetric: it differs for states ({a}, {b}) and ({b}, {a}). Make both agree.")
