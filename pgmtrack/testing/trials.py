"""How a check of one graph is run on many: small ones that hypothesis draws, and large ones of growing size."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from math import inf
from typing import TypeVar

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st

from pgmtrack.errors import InfeasibleError, SolverError
from pgmtrack.graph.counters import with_counters
from pgmtrack.graph.dense import Dense
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.testing.cases import Case
from pgmtrack.testing.families import SIZES, Abilities, large_case, sizes_for
from pgmtrack.testing.rewrites import REWRITES
from pgmtrack.testing.shrinking import shrink
from pgmtrack.testing.strategies import graphs

Result = TypeVar("Result")

PATIENCE = 1.0  # processor seconds on one graph, after which a method gets no larger one of that family
_REWRITES_PER_CASE = 5
_ALWAYS_TRIED_BITS = 19  # so many assignments, as a power of two, can be enumerated even in plain Python


class Broken(Exception):
    """A promise that a method did not keep."""


class TooLarge(Exception):
    """The method says that a graph is beyond it, or has run out of time. That is no fault."""


def attempt(method: Callable[[FactorGraph], Result], case: Case, is_exact: bool) -> Result | None:
    """What a method returns for a case, or None if it has a reason to return nothing."""
    graph = case.graph
    arrays = [graph.tables.values, *(factor.values for factor in graph.factors if isinstance(factor, Dense))]
    before = [array.copy() for array in arrays]
    try:
        result = method(graph)
    except InfeasibleError:
        if case.is_feasible:
            raise Broken("it raised InfeasibleError, but not every assignment is forbidden.") from None
        return None
    except Exception as error:
        if isinstance(error, SolverError) and not is_exact and case.forbids:
            return None  # without a proof to give, it may fail to find its way around what is forbidden
        if case.code and isinstance(error, SolverError | MemoryError):
            raise TooLarge from error
        if not case.is_feasible:
            raise Broken("every assignment is forbidden, so it should raise InfeasibleError.") from error
        raise Broken(f"it raised {error!r}.") from error
    if not all(map(np.array_equal, arrays, before)):
        raise Broken("it changed the graph's tables.")
    return result


def try_small(who: str, check: Callable[[Case, bool], object], takes: Abilities, examples: int, seed: int) -> None:
    """Run `check(case, thorough)` on drawn graphs, and less thoroughly on rewrites of them. A failure is shrunk."""
    failures: list[tuple[str, Case, Broken]] = []

    @with_seed(seed)
    @settings(
        max_examples=examples,
        derandomize=False,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(graphs(takes.loops, takes.max_arity, takes.forbidden), st.integers(0, 255))
    def keeps_promises(case: Case, shuffle: int) -> None:
        rng = np.random.default_rng([shuffle, len(case.factors), *case.sizes.values()])
        assert not fails("", case)
        for name in rng.permutation(list(REWRITES))[:_REWRITES_PER_CASE].tolist():
            assert not fails(f" after {name}", REWRITES[name](case, rng), thorough=False)

    def fails(name: str, case: Case, thorough: bool = True) -> bool:
        try:
            check(case, thorough)
        except Broken as broken:
            failures.append((name, case, broken))
            return True
        return False

    try:
        keeps_promises()
    except Exception:  # also hypothesis's own, for a method that fails only now and then
        if not failures:
            raise
        shrink(failures[0][1], partial(fails, failures[0][0], thorough=not failures[0][0]))
        name, case, broken = failures[-1]
        raise AssertionError(f"{who}{name}: {broken}\n\ngraph = {case!r}") from broken.__cause__


def try_large(who: str, check: Callable[[Case], float], takes: Abilities, seed: int) -> None:
    """Run `check`, which returns the method's seconds, up each family until the method refuses or becomes slow.

    A method that stops on chains is exponential, so it gets no graph with more assignments than the last of them.
    """
    most_bits, untried = inf, []
    for family in SIZES:
        sizes, is_stopped = sizes_for(family, takes), False
        for size in sizes:
            case = large_case(family, size, seed, takes.loops, takes.max_arity, takes.forbidden)
            bits = np.log2(with_counters(case.graph).variables.sizes).sum() if case.declared else _bits(case)
            try:
                if is_stopped or bits > most_bits:
                    raise TooLarge
                is_stopped = check(case) > PATIENCE and check(case) > PATIENCE  # the first run may have compiled
            except TooLarge:
                untried.append(f"{family} from {size}")
                if family == "chain":
                    most_bits = max(bits - 1, _ALWAYS_TRIED_BITS)
                break
            except Broken as broken:
                raise AssertionError(f"{who}: {broken}\n\ngraph = {case!r}") from broken.__cause__
    if untried:
        warnings.warn(f"{who} refused, or was too slow for, these large graphs: {', '.join(untried)}.", stacklevel=3)


def _bits(case: Case) -> float:
    return float(np.log2(list(case.sizes.values())).sum())


def timed(method: Callable[[], Result]) -> tuple[Result, float]:
    """A result, and the processor seconds that it took, those of child processes included."""
    start = sum(os.times()[:4])
    return method(), sum(os.times()[:4]) - start
