"""`check_factor`: all that a kind of factor offers, against its own entries.

Where there are too many entries, most states are forbidden by the incoming scores, and the rest are enumerated.
"""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np
from scipy.stats import binom

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.messages import draw, send
from pgmtrack.graph.semiring import MAX, SUM, Semiring
from pgmtrack.testing.trials import Broken

Vectors = list[np.ndarray]

_MOST_WORK = 2**21  # entries, times the square of the number of variables
_STATES_TRIED = 6  # by `argmax`, for each message
_DRAWS, _FALSE_ALARM = 4000, 1e-9
_STYLES: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "random": lambda rng, n: rng.normal(size=n),
    "partly forbidden": lambda rng, n: np.where(rng.random(n) < 0.4, -inf, rng.normal(size=n)),
    "tied": lambda rng, n: rng.integers(2, size=n),
    "widely spread": lambda rng, n: 1000 * rng.normal(size=n),
    "best at the end": lambda rng, n: rng.normal(size=n) + 50 * (np.arange(n) == n - 1),
    "far below zero": lambda rng, n: rng.normal(size=n) - 1e4,
    "nearly tied": lambda rng, n: rng.integers(2, size=n) + 1e-7 * rng.normal(size=n),
    "all but one forbidden": lambda rng, n: np.where(np.arange(n) == rng.integers(n), rng.normal(), -inf),
    "far above zero": lambda rng, n: 5 * rng.normal(size=n) + 1e3,
    "huge": lambda rng, n: 1e9 * rng.normal(size=n) - 1e13,
    "zero": lambda rng, n: np.zeros(n),
    "all forbidden": lambda rng, n: np.full(n, -inf),
}


def check_factor(factor: Factor | Callable[[np.random.Generator], Factor], examples: int = 36, seed: int = 0) -> None:
    """Raise `AssertionError` if a factor's table, bound, messages, `argmax`, samples or `times` belie its entries.

    Parameters
    ----------
    factor
        A `Factor`, or a function that makes one from a NumPy generator, so that each example has another shape.
    examples
        How many sets of incoming scores to try, each along up to three axes. They go through twelve styles.
    seed
        Another one gives other scores.
    """
    rng = np.random.default_rng(seed)
    for example in range(examples):
        made: Any = factor if hasattr(factor, "entries") else factor(rng)
        style, where = list(_STYLES)[example % len(_STYLES)], ""
        try:
            if made is not factor or not example:
                _check_entries(made, rng)
            for axis in rng.permutation(len(made.shape))[:3].tolist() if all(made.shape) else ():
                states = _some_states(made.shape, rng, axis)
                incoming = [np.full(size, -inf) for size in made.shape]
                for scores, own in zip(incoming, states, strict=True):
                    scores[own] = _STYLES[style](rng, len(own)).astype(made.dtype)
                incoming[axis] = _STYLES["partly forbidden"](rng, made.shape[axis])  # which it has to ignore
                where = f"\n\nThe incoming scores were {style}:\naxis = {axis}\nincoming = {incoming}"
                _check_axis(made, axis, states, incoming, rng)
        except Exception as error:
            fault = error if isinstance(error, Broken) else f"it raised {error!r}."
            name = f'factor "{getattr(made, "kind", type(made).__name__)}" of shape {getattr(made, "shape", None)}'
            raise AssertionError(f"{name}: {fault}{where}") from None if isinstance(error, Broken) else error


def _some_states(shape: tuple[int, ...], rng: np.random.Generator, first: int | None = None) -> Vectors:
    """Few enough states of each variable to enumerate, its last among them. The axis `first` gives way first."""
    counts = list(shape)
    while prod(counts) > max(_MOST_WORK // len(shape or [1]) ** 2, 1):
        largest = (
            first
            if first is not None and counts[first] > 16
            else max(rng.permutation(len(counts)), key=counts.__getitem__)
        )
        counts[largest] = (counts[largest] + 1) // 2
    chosen = [np.sort(rng.choice(size, count, replace=False)) for size, count in zip(shape, counts, strict=True)]
    return [np.append(own[:-1], size - 1) if len(own) > 1 else own for size, own in zip(shape, chosen, strict=True)]


def _block(factor: Factor, states: Vectors) -> np.ndarray:
    """The entries at every combination of the states, with an axis for each variable that has several."""
    free = [axis for axis, own in enumerate(states) if len(own) > 1]  # NumPy has too few axes for the others
    grids = dict(zip(free, np.ix_(*(states[axis] for axis in free)), strict=True))
    index = [
        grids.get(axis, own.reshape([1] * max(len(free), 1))) if len(own) == 1 else grids[axis]
        for axis, own in enumerate(states)
    ]
    found, shape = np.array(factor.entries(index), float), np.broadcast_shapes(*(own.shape for own in index))
    if found.shape != shape:
        raise Broken(f"entries gave the shape {found.shape} for states that broadcast to {shape}.")
    return found


def _slack(factor: Factor, *arrays: np.ndarray) -> float:
    largest = sum(float(np.abs(array).max(initial=0, where=array > -inf)) for array in arrays)
    return (1e-6 + 4e-6 * largest) if factor.dtype == np.float32 else (1e-10 + 1e-12 * largest)


def _require_close(what: str, given: Any, expected: np.ndarray, slack: float, states: Any = None) -> None:
    found = np.asarray(given)
    if found.shape != expected.shape:
        raise Broken(f"{what} has the shape {found.shape}, and not {expected.shape}.")
    if (wrong := np.flatnonzero(~np.isclose(found, expected, rtol=0, atol=slack))).size:
        at = wrong[0]
        place = f"at state {states[at]}" if states is not None else f"at flat index {at}"
        raise Broken(f"{what} is {found.flat[at]} {place}, and its entries give {expected.flat[at]}.")


def _check_entries(factor: Factor, rng: np.random.Generator) -> None:
    shape = tuple(factor.shape)
    if len(set(factor.scope)) != len(shape) or len(factor.scope) != len(shape):
        raise Broken(f"its scope {factor.scope} must name one variable for each axis, and each once.")
    if factor.dtype not in (np.float32, np.float64) or not factor.cost >= 0:
        raise Broken(f"its dtype must be float32 or float64 and its cost a number, not {factor.dtype}, {factor.cost}.")
    if not all(shape):
        return
    states = _some_states(shape, rng)
    entries = _block(factor, states)
    slack = _slack(factor, entries)
    if not (entries < inf).all():
        raise Broken("an entry is NaN or +inf.")
    if not factor.bound() >= entries.max() - slack / 4:
        raise Broken(f"its bound {factor.bound()} is below its entry {entries.max()}.")
    if entries.size == prod(shape):
        _require_close("its table", factor.table(), entries.reshape(shape), slack)
    for count in (1, 50) if shape else ():
        cells = rng.integers(entries.size, size=count)
        listed = factor.entries(list(_states_of(cells, states)))
        _require_close("a list of entries, unlike a block of them,", listed, entries.ravel()[cells], slack)
    for power in (0.5, 3.0) if hasattr(factor, "times") else ():
        _require_close(f"times({power})", _block(factor.times(power), states), power * entries, 3 * slack)  # type: ignore[attr-defined]


def _states_of(cells: np.ndarray, states: Vectors) -> np.ndarray:
    """The joint states (variables, n) of flat indices into a block."""
    found = []
    for own in reversed(states):
        cells, at = np.divmod(cells, len(own))
        found.append(own[at])
    return np.array(found[::-1])


def _check_axis(factor: Factor, axis: int, states: Vectors, incoming: Vectors, rng: np.random.Generator) -> None:
    entries, cells = _block(factor, states).ravel(), np.arange(prod(map(len, states)))
    others = [np.zeros(len(own)) if at == axis else incoming[at][own] for at, own in enumerate(states)]
    joint, slack = np.zeros(1), _slack(factor, entries, *others)
    for scores in others:
        joint = np.add.outer(joint, scores).ravel()
    rows = (
        cells.reshape(prod(map(len, states[:axis])), len(states[axis]), -1)
        .swapaxes(0, 1)
        .reshape(len(states[axis]), -1)
    )
    totals = (entries + joint)[rows]  # (states at the axis, joint states of the others)
    _check_message(factor, axis, incoming, MAX, states[axis], totals.max(axis=1), slack)
    if SUM in getattr(factor, "semirings", ()) or entries.size == prod(factor.shape):
        _check_message(factor, axis, incoming, SUM, states[axis], np.logaddexp.reduce(totals, axis=1), 10 * slack)
    feasible = np.flatnonzero(totals.max(axis=1) > -inf)
    given = [scores.astype(factor.dtype) for scores in incoming]
    for row in {*rng.permutation(feasible)[:_STATES_TRIED].tolist(), *feasible[-1:].tolist()}:
        state = int(states[axis][row])
        best = tuple(factor.argmax(axis, state, given))
        cell = _cells_of(np.array(best)[:, None], states)[0]
        if best[axis] != state or cell < 0 or not entries[cell] + joint[cell] >= totals[row].max() - slack:
            raise Broken(f"argmax for state {state} gave {best}, which does not attain {totals[row].max()}.")
    if len(feasible) and slack < 0.01 and (hasattr(factor, "draw") or entries.size == prod(factor.shape)):
        asked = rng.choice(rng.choice(feasible, 2), _DRAWS)
        drawn = _cells_of(np.asarray(draw(factor, axis, states[axis][asked], incoming, rng)), states)
        for row in np.unique(asked):
            _check_draws(drawn[asked == row], rows[row], totals[row], int(states[axis][row]))


def _cells_of(chosen: np.ndarray, states: Vectors) -> np.ndarray:
    """The flat indices of joint states (variables, n) in a block, or -1 for those outside it."""
    cells, inside = np.zeros(chosen.shape[1], np.int64), np.ones(chosen.shape[1], bool)
    for row, own in zip(chosen, states, strict=True):
        at = own.searchsorted(row).clip(max=len(own) - 1)
        cells, inside = cells * len(own) + at, inside & (own[at] == row)
    return np.where(inside, cells, -1)


def _check_message(
    factor: Factor,
    axis: int,
    incoming: Vectors,
    semiring: Semiring,
    states: np.ndarray,
    expected: np.ndarray,
    slack: float,
) -> None:
    what, dtype = f"its {semiring.value} message", semiring.precision(factor.dtype)
    given = [np.zeros(len(scores), dtype) for scores in incoming]
    earlier = send(factor, axis, given, semiring)
    kept = np.array(earlier)
    for own, scores in zip(given, incoming, strict=True):  # in place, as solvers reuse their arrays
        own[:] = scores
    with np.errstate(all="ignore"):
        message = np.asarray(send(factor, axis, given, semiring))
    if message.shape != (factor.shape[axis],):
        raise Broken(f"{what} has the shape {message.shape}, and not a score for each state.")
    _require_close(what, message[states], expected, slack, states)
    if not all(np.array_equal(own, scores.astype(dtype)) for own, scores in zip(given, incoming, strict=True)):
        raise Broken(f"{what} changed the incoming scores.")
    if not np.array_equal(earlier, kept):
        raise Broken(f"{what} overwrote the one before it. Return a new array each time.")


def _check_draws(drawn: np.ndarray, cells: np.ndarray, scores: np.ndarray, state: int) -> None:
    """Exact binomial tests: of each joint state, and of the first so many, in order of index and of probability."""
    chances = np.exp(scores - scores.max())
    at = cells.searchsorted(drawn).clip(max=len(cells) - 1)
    if (cells[at] != drawn).any() or (scores[at] == -inf).any():
        raise Broken(f"a sample for state {state} is forbidden, or has another state at the axis.")
    counts, chances, order = np.bincount(at, minlength=len(cells)), chances / chances.sum(), chances.argsort()
    seen, expected = (np.concatenate([own, own.cumsum(), own[order].cumsum()]) for own in (counts, chances))
    expected = expected.clip(1e-9, 1 - 1e-9)
    worst = np.argmax((np.abs(seen - len(drawn) * expected) - 3) / np.sqrt(len(drawn) * expected * (1 - expected) + 1))
    tails = binom.cdf(seen[worst], len(drawn), expected[worst]), binom.sf(seen[worst] - 1, len(drawn), expected[worst])
    if min(tails) < _FALSE_ALARM / len(seen):
        raise Broken(
            f"of {len(drawn)} samples for state {state}, {seen[worst]} fell among joint states of probability "
            f"{expected[worst]:.3g}."
        )
