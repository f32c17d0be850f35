"""Terms over any number of variables, which never become a table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pgmtrack.dsl.absence import both, known
from pgmtrack.dsl.expression import Expr, checked, operand
from pgmtrack.dsl.node import Node, shown_as
from pgmtrack.dsl.operators import TRUTH_VALUED
from pgmtrack.dsl.variables import Variable, are_numbers, constant, labels_of
from pgmtrack.errors import ModelError


def all_different(variables: Any, key: str | None = None, *, axis: int | None = None) -> Expr:
    """A hard constraint: no two of the variables take the same state, or the same key. Absent ones don't clash.

    Parameters
    ----------
    variables
        Variables, a field, or a list of both. They are compared by label if they have labels, and otherwise by state.
        An expression of one variable, such as `v.id`, is compared by its value, and NaN equals nothing.
    key
        The column to compare them by instead, such as a detection's id.
    axis
        For a field: a constraint along each line of this axis, in place of one over all entries.

    Returns
    -------
    Expr
        A term that is 0 or -inf. Over time, it holds in each frame.
    """
    if not (key is None or isinstance(key, str)):
        raise ModelError(f"pg.all_different takes one list, as in pg.all_different([a, b]). {key} names no column.")
    given = _listed("all_different", variables)
    labels = [own for value in given if (own := labels_of(value))]
    codes = {} if all(map(are_numbers, labels)) else {label: None for own in labels for label in own}
    numbers = {label: number for number, label in enumerate(codes)}

    def key_of(value: Expr) -> Node:
        if not isinstance(value, Variable):
            if key is not None:
                raise ModelError(f'pg.all_different reads the key "{key}" from variables, and {value} is not one.')
            return value.node
        if key is not None or (own := labels_of(value)) is None:
            return value[key or "state"].node
        return (constant([numbers[label] for label in own])[value] if numbers else constant(value)).node

    keys = [key_of(value) for value in given]
    for node in keys:
        if len(node.scope) != 1 or (node.collective and not node.on_fields):
            raise ModelError(f"In pg.all_different, {Expr(node)} must depend on exactly one variable.")
    return checked("all_different", keys, _checked_axis("all_different", axis, keys))


def count(conditions: Any, *, axis: int | None = None) -> Expr:
    """How many of the conditions hold, as in `pg.require(pg.count(v.present for v in birds) <= 3)`.

    Any function of one count is a single factor that stores no table. A condition on an absent variable does not hold.

    Parameters
    ----------
    conditions
        Comparisons or other truth values: a list of them, or one over a field.
    axis
        For a field: a count along each line of this axis, in place of one over all entries.

    Returns
    -------
    Expr
        A whole number. Over time, there is one in each frame.
    """
    nodes = []
    for condition in map(operand, _listed("count", conditions)):
        if condition.op not in {*TRUTH_VALUED, "column", "next", "feature", "gather", "select", "where", "kernel"}:
            raise ModelError(f"pg.count takes conditions, such as v == 2 or v.present, and {Expr(condition)} is none.")
        nodes.append(both(known(condition), condition))
        if nodes[-1] is not condition:
            shown_as[nodes[-1]] = condition
    return checked("count", nodes, _checked_axis("count", axis, nodes))


def _listed(function: str, values: Any) -> list[Expr]:
    values = values.values() if isinstance(values, Mapping) else values
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, Expr) else [values]
    for value in listed:
        if not isinstance(value, Expr) or not value.node.scope:
            raise ModelError(
                f"pg.{function} takes a field or a list, of variables or their expressions, not {value!r}."
            )
    return listed


def _checked_axis(function: str, axis: Any, nodes: list[Node]) -> int | None:
    if axis is not None and not (isinstance(axis, int | np.integer) and nodes and all(n.on_fields for n in nodes)):
        raise ModelError(f"The axis of pg.{function} is a whole number, and only fields have axes.")
    return None if axis is None else int(axis)
