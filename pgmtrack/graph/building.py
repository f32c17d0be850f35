"""A graph from plain arrays, checked, with a constant amount of Python per table."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from math import inf
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmtrack.errors import InputError, unknown
from pgmtrack.graph.arrays import as_array
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor import Factor
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.tables import Tables
from pgmtrack.graph.variables import Variables

PACKED_CELLS = 2**16  # copying this many cells takes about as long as the Python around one message
_HIGHEST = {"f": 2.0**100, "d": 2.0**960}  # by precision: the sum of any number of such scores is finite
_FLOAT32_RANGE = 32  # scores up to this many times their differences round by about 1e-6 of those
_SAMPLED_CELLS = 2**12


def from_tables(
    sizes: Sequence[int] | Mapping[Any, int], factors: Iterable[tuple[Sequence[Any], ArrayLike] | Factor]
) -> FactorGraph:
    """A graph from plain arrays of scores.

    Parameters
    ----------
    sizes
        Each variable's number of states: a list, for variables 0..n-1, or {name: size}.
    factors
        Pairs of a tuple of variables and an array with one axis for each. Scores are natural logs, with -inf for what
        is forbidden. An array used twice is stored once. Large arrays are not copied, so leave them unchanged.
        A `Factor` of your own may stand in a pair's place. Its scope counts the variables from 0, in their order.

    Returns
    -------
    FactorGraph
        In float32 if all factors are such tables and it holds their sums closely enough, and otherwise in float64.
    """
    if not isinstance(sizes, Collection):
        raise InputError(f"sizes is a list of each variable's number of states, or {{name: size}}, and not {sizes!r}.")
    names: Sequence[Hashable] = list(sizes) if isinstance(sizes, Mapping) else range(len(sizes))
    counts = _counts(names, sizes.values() if isinstance(sizes, Mapping) else sizes)
    scopes, uses, arrays, own = _gather(dict(zip(names, range(len(names)), strict=True)), counts, factors)
    single = not own and {array.dtype.char for array in arrays} == {"f"} and _float32_serves(arrays)
    dtype = np.dtype(np.float32 if single else np.float64)

    cells, used = np.array([array.size for array in arrays], np.int64), np.array(uses, np.int64)
    large = cells > PACKED_CELLS * np.bincount(used)
    whole = {number: arrays[number].astype(dtype, copy=False) for number in large.nonzero()[0].tolist()}
    values = np.concatenate([np.empty(0)] + [a.ravel() for n, a in enumerate(arrays) if n not in whole], dtype=dtype)
    highest = _HIGHEST[dtype.char]
    if not all(array.max(initial=0) <= highest for array in (values, *whole.values())):
        at = next(at for at, number in enumerate(uses) if not float(arrays[number].max(initial=0)) <= highest)
        position = [position for position in range(len(uses) + len(own)) if position not in own][at]
        raise InputError(
            f"{_name(position, [names[v] for v in scopes[at]])} holds NaN or +inf, or a score above "
            f"{highest:.2g}. Scores are natural logs: finite, or -inf for what is forbidden."
        )

    dense: tuple[Dense, ...] = ()
    if whole:
        dense = tuple(Dense(scope, whole[n]) for scope, n in zip(scopes, uses, strict=True) if n in whole)
        scopes = [scope for scope, n in zip(scopes, uses, strict=True) if n not in whole]
        used, cells[large] = used[~large[used]], 0
    tables = Tables(
        starts=np.array([0, *map(len, scopes)], np.int64).cumsum(),
        variables=np.fromiter(chain.from_iterable(scopes), np.int64),
        offsets=(cells.cumsum() - cells)[used],
        values=values,
    )
    return FactorGraph(Variables(names, np.array(counts, np.int64)), tables, (*dense, *own.values()))


def _float32_serves(arrays: Sequence[np.ndarray]) -> bool:
    """Whether no offset or penalty is so large that sums in float32 would blur the differences within a table.

    A table's differences are taken to be the narrowest range that holds a quarter of its distinct scores.
    """
    largest, finest = 0.0, inf
    for array in arrays:
        sample = np.unique(array.flat[:: array.size // _SAMPLED_CELLS | 1])
        sample = sample[np.isfinite(sample)].astype(np.float64)
        if quarter := (len(sample) + 2) // 4:
            finest = min(finest, (sample[quarter:] - sample[:-quarter]).min())
        lowest = array.min(initial=0)
        lowest = lowest if lowest > -inf else array.min(initial=0, where=array > -inf)
        largest = max(largest, array.max(initial=0), -lowest)
        if largest > _FLOAT32_RANGE * finest:
            return False
    return True


def _counts(names: Sequence[Hashable], sizes: Iterable[int]) -> list[int]:
    counts = []
    for name, size in zip(names, sizes, strict=True):
        if not hasattr(size, "__index__") or size < 0:
            raise InputError(f"Variable {name!r} needs a whole number of states, and not {size!r}.")
        counts.append(index(size))
    return counts


def _gather(
    indices: dict[Hashable, int], counts: list[int], factors: Iterable[Any]
) -> tuple[list[list[int]], list[int], list[np.ndarray], dict[int, Factor]]:
    """Each table's variables and the number of its array; the distinct arrays; and other factors, by position."""
    own: dict[int, Factor] = {}
    scopes: list[list[int]] = []
    uses: list[int] = []
    arrays: list[np.ndarray] = []
    numbers: dict[int, int] = {}
    given: list[Any] = [*(factors.items() if isinstance(factors, Mapping) else factors)]  # alive, so ids stay distinct
    for position, factor in enumerate(given):
        if type(factor) is not tuple and hasattr(factor, "entries"):
            own[position] = _fitting(factor, position, counts)
            continue
        try:
            names, table = factor
            if type(names) is not tuple:
                _require_order(names, indices)
            scope = [indices[name] for name in names]
            number = numbers.setdefault(id(table), len(arrays))
            if number == len(arrays):
                arrays.append(table if type(table) is np.ndarray else _plain(table))
        except KeyError as error:
            raise InputError(f"{_name(position, names)}: {unknown('variable', error.args[0], indices)}") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"Factor {position} must be (tuple of variables, array of scores): {error}.") from None
        array, shape = arrays[number], tuple([counts[variable] for variable in scope])
        if array.shape != shape or array.dtype.kind not in "fiu":
            raise InputError(
                f"{_name(position, names)} needs real numbers shaped {shape}, "
                f"and has {array.dtype} shaped {array.shape}."
            )
        if len(scope) > 1 and len(set(scope)) < len(scope):
            raise InputError(f"{_name(position, names)} names a variable twice. Give the table's diagonal instead.")
        scopes.append(scope)
        uses.append(number)
    return scopes, uses, arrays, own


def _fitting(factor: Factor, position: int, counts: list[int]) -> Factor:
    scope = factor.scope
    if len(set(scope)) < len(scope) or not all(isinstance(v, int | np.integer) and 0 <= v < len(counts) for v in scope):
        raise InputError(f"The scope of factor {position} must be distinct indices below {len(counts)}, not {scope}.")
    if tuple(factor.shape) != (shape := tuple(counts[variable] for variable in scope)):
        raise InputError(f"{_name(position, scope)} needs the shape {shape}, and has {factor.shape}.")
    return factor


def _require_order(names: Any, indices: dict[Hashable, int]) -> None:
    if isinstance(names, set | frozenset) and len(names) > 1:
        raise TypeError("a set doesn't say which axis is which variable")
    if isinstance(names, str) and len(names) > 1 and names in indices:
        raise TypeError(f"for one variable, write ({names!r},)")


def _plain(table: ArrayLike) -> np.ndarray:
    if isinstance(table, np.ndarray) and np.ma.is_masked(table):
        raise TypeError("to forbid the masked entries, write table.filled(-np.inf)")
    return as_array(table)


def _name(position: int, names: Iterable[Hashable]) -> str:
    return f"Factor {position} on ({', '.join(map(str, names))})"
