"""Evidence: holding variables to a state, or to a set of states."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, overload

import numpy as np

from pgmtrack.errors import InputError, unknown
from pgmtrack.graph.arrays import as_array, from_torch
from pgmtrack.graph.building import PACKED_CELLS
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables

_MAY_HOLD_TEXT = (str, list, tuple, set, np.ndarray)


@overload
def clamp(graph: FactorGraph, allowed: Mapping[Any, Any]) -> FactorGraph: ...
@overload
def clamp(graph: Alternatives, allowed: Mapping[Any, Any]) -> Alternatives: ...
def clamp(graph: FactorGraph | Alternatives, allowed: Mapping[Any, Any]) -> FactorGraph | Alternatives:
    """The graph with every other state of these variables forbidden. Variables and states keep their indices.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`. It is left as it is.
    allowed
        For each variable, a state index, a collection of them, or a mask of its states. A label that is text, as in a
        model or a BIF file, serves as an index. A variable of a model over time is `(name, frame)`, and an entry of a
        field `(name, row, column)` or the like. A whole field or series takes a state for each entry, or a mask shaped
        (*entries, states). A continuous variable takes its values, with NaN for those left free.

    Returns
    -------
    FactorGraph or Alternatives
        Whichever was given.
    """
    if not isinstance(allowed, Mapping):
        raise InputError(f"Clamping takes {{variable: states}}, and not a {type(allowed).__name__}.")
    if isinstance(graph, GaussianGraph):
        return graph.clamped(allowed)  # type: ignore[return-value]
    if isinstance(graph, Alternatives):
        return Alternatives(tuple(clamp(member, allowed) for member in graph.graphs))
    masks = allowed_states(graph.variables, {key: _unlabelled(graph, key, own) for key, own in allowed.items()})
    unaries = [(index, np.where(mask, 0, -np.inf).astype(graph.dtype)) for index, mask in masks]
    if len(graph.tables.ungrouped.values) > PACKED_CELLS * len(unaries):  # not worth copying the tables for
        return replace(graph, factors=(*graph.factors, *(Dense((index,), scores) for index, scores in unaries)))
    indices = np.array([index for index, _ in unaries], np.int64)
    sizes, values = graph.variables.sizes[indices], np.concatenate([np.empty(0), *(scores for _, scores in unaries)])
    added = Tables(np.arange(len(indices) + 1), indices, sizes.cumsum() - sizes, values)
    tables = Tables.join([graph.tables.ungrouped, added], graph.dtype)
    return replace(graph, tables=tables.with_groups(graph.tables.groups))


def _unlabelled(graph: FactorGraph, key: Hashable, states: Any) -> Any:
    """With a model's labels that are text as their states' indices."""
    index = graph.variables.get(key)
    if graph.source is None or index is None or not np.size(index) or not isinstance(states, _MAY_HOLD_TEXT):
        return states
    if isinstance(states, np.ndarray) and states.dtype.kind not in "OU":
        return states
    given, first = np.array(list(states) if isinstance(states, set) else states, object), int(np.ravel(index)[0])
    if not any(isinstance(own, str) for own in given.flat):
        return states
    labels = graph.source.column(first, "label", np.arange(graph.variables.sizes[first]))[0].tolist()
    if stray := [own for own in given.flat if own not in labels]:
        raise InputError(unknown(f"label of {key!r} called", stray[0], dict.fromkeys(labels)))
    return np.reshape([labels.index(own) for own in given.flat], given.shape).tolist()


def allowed_states(variables: Variables, allowed: Mapping[Any, Any]) -> Iterator[tuple[int, np.ndarray]]:
    """The index of each variable that `clamp` is given, and the mask of the states that it allows."""
    for key, states in allowed.items():
        try:
            index = variables.find(key)
        except KeyError as error:
            raise InputError(error.args[0]) from None
        if isinstance(index, int):
            yield index, _mask(variables, index, key, from_torch(states))
        else:
            masks = _masks(variables.sizes[index], key, as_array(states))
            held = ~masks.all(axis=-1)
            yield from zip(index[held].tolist(), masks[held], strict=True)


def _masks(sizes: np.ndarray, key: Hashable, states: np.ndarray) -> np.ndarray:
    """For the entries of a field or the frames of a series, (*entries, states)."""
    each = np.arange(sizes.max(initial=0))
    if states.shape == sizes.shape and np.isin(states, each).all():
        return states[..., None] == each
    if states.shape != (*sizes.shape, len(each)) or states.dtype != bool:
        raise InputError(
            f"Variable {key!r} has a state from 0 to {len(each) - 1} in every frame, or entry of a field. Give them "
            f"in the shape {sizes.shape}, or a mask in the shape {(*sizes.shape, len(each))}. Or clamp one of them, as "
            "(name, frame) or (name, row, column)."
        )
    return states


def _mask(variables: Variables, index: int, key: Hashable, states: Any) -> np.ndarray:
    size, labels = variables.sizes[index], variables.labels.get(index, ())
    listed = list(states) if np.iterable(states) and not isinstance(states, str) else [states]
    for state in listed if labels else ():
        if isinstance(state, int | np.integer) and str(state) in labels and labels.index(str(state)) != state:
            raise InputError(
                f'For {key!r}, {state} is ambiguous: the state named "{state}" has the index '
                f'{labels.index(str(state))}. Give the state\'s name as text, such as "{state}".'
            )
    try:
        chosen = np.array([labels.index(state) if state in labels else state for state in listed])
    except ValueError:  # nested to different depths
        chosen = np.array([None])
    if chosen.dtype == bool and chosen.shape == (size,):
        return chosen
    if len(chosen) and (chosen.ndim > 1 or chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= size):
        known = ", ".join(labels) or f"0 to {size - 1}"
        raise InputError(f"Variable {key!r} can't be clamped to {states!r}. Its states are {known}.")
    mask = np.zeros(size, bool)
    mask[chosen.astype(np.int64)] = True
    return mask
