"""`check_marginals`: an exact method against the true probabilities, and an approximate one against its own claims."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

import numpy as np

from pgmtrack.graph.building import from_tables
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.solvers.sums.inference import marginals
from pgmtrack.testing.cases import Case
from pgmtrack.testing.families import Abilities
from pgmtrack.testing.posterior import Posterior
from pgmtrack.testing.rewrites import weakly_coupled
from pgmtrack.testing.trials import Broken, attempt, timed, try_large, try_small

_WEAK_ERROR, _SHARP = 0.05, 1e-6
_JOINTS = 3  # of each graph's factors


def check_marginals(
    method: str | Callable[[FactorGraph], Any] = "exact",
    examples: int = 60,
    seed: int = 0,
    *,
    exact: bool | None = None,
    error: float | None = None,
    large: bool = True,
    **abilities: Any,
) -> None:
    """Raise `AssertionError`, with a graph to paste, if a method's probabilities or its claims about them are wrong.

    Parameters
    ----------
    method
        A method of `pg.marginals` by name, or a function of a graph. That returns each variable's probabilities, by
        name or in the graph's order. If the result has `log_z`, `log_z_bounds` or `joint`, they are checked too.
    examples, seed, large
        As for `check_solver`.
    exact
        Whether it must be right on every graph. By default it must, unless its result has `exact` and that is false.
    error
        How far a probability may be off. By default, rounding for an exact method; and for an approximate one 0.05,
        on weakly coupled graphs only.
    **abilities
        `loops`, `max_arity` and `forbidden`, as for a solver.
    """
    if isinstance(method, str):
        marginals(from_tables([1], []), method)  # an unknown name is the caller's mistake
    who, takes = f'method "{getattr(method, "__name__", method)}"', Abilities(**abilities)
    checker = _Checker(partial(marginals, method=method) if isinstance(method, str) else method, exact, error)
    try_small(who, checker.check, takes, examples, seed)
    if large:
        try_large(who, partial(checker.check, thorough=False), takes, seed)


@dataclass(frozen=True)
class _Checker:
    method: Callable[[FactorGraph], Any]
    exact: bool | None
    error: float | None

    def check(self, case: Case, thorough: bool) -> float:
        found, seconds = timed(lambda: attempt(self.method, case, self.exact is not False))
        is_exact = getattr(found, "exact", True) if self.exact is None else self.exact
        if found is None or not (case.is_feasible or is_exact):
            return seconds
        if not case.is_feasible:
            raise Broken("every assignment is forbidden, so it should raise InfeasibleError.")
        is_exact = is_exact or getattr(found, "exact", False)
        _compare(found, case, self._error(case, is_exact) if is_exact else inf, is_exact)
        # Where rounding may hide a fault in a large graph, scores of a moderate size take another look.
        if (case.code and case.slack > _SHARP) if is_exact else (case.code or thorough):
            weak = weakly_coupled(case)
            try:
                _compare(attempt(self.method, weak, is_exact=True), weak, self._error(weak, is_exact), is_exact)
            except Broken as broken:
                raise Broken(f"with the scores of weakly_coupled(case), {broken}") from broken.__cause__
        return seconds

    def _error(self, case: Case, is_exact: bool) -> float:
        return max(10 * case.slack, self.error or (0.0 if is_exact else _WEAK_ERROR))


def _compare(found: Any, case: Case, error: float, is_exact: bool) -> None:
    widest = 2 if case.declared else None  # a constraint's whole joint would take a run for each of its entries
    truth, scopes = Posterior(case), [scope[:widest] for scope, _ in case.factors if len(scope) > 1]
    try:
        if len(found) != len(case.sizes):
            raise Broken(f"it gave probabilities for {len(found)} variables, and the graph has {len(case.sizes)}.")
        for index, name in enumerate(case.sizes):
            _compare_joint(found[name if isinstance(found, Mapping) else index], truth, (name,), case, error)
        for scope in scopes[:: 1 + len(scopes) // _JOINTS] if hasattr(found, "joint") else ():
            _compare_joint(found.joint(*scope[::-1]), truth, scope[::-1], case, 2 * error)
        log_z, (lower, upper) = getattr(found, "log_z", None), getattr(found, "log_z_bounds", (-inf, inf))
    except Broken:
        raise
    except Exception as raised:
        raise Broken(f"reading its result raised {raised!r}.") from raised
    slack = max(error if is_exact else 0.0, 10 * case.slack)
    if not lower - slack <= truth.log_z <= upper + slack:
        raise Broken(f"its bounds {lower} and {upper} leave out log Z, which is {truth.log_z}.")
    if log_z is not None and not (abs(log_z - truth.log_z) <= slack if is_exact else lower <= log_z <= upper):
        raise Broken(f"it gave log Z as {log_z}, with the bounds {lower} and {upper}, and it is {truth.log_z}.")


def _compare_joint(given: Any, truth: Posterior, scope: tuple[Hashable, ...], case: Case, error: float) -> None:
    found, expected = np.asarray(given, float), truth.joint(scope)
    what = f"variable {scope[0]!r}" if len(scope) == 1 else f"the joint of {scope}"
    if found.shape != expected.shape or not (found.min() >= 0 and abs(found.sum() - 1) <= 1e-5 + 10 * case.slack):
        raise Broken(f"its probabilities for {what} are no distribution shaped {expected.shape}: {found}.")
    if (errors := np.abs(found - expected)).max() > error:
        at = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        raise Broken(f"it gave {what} the probability {found[at]} at {at}, and the truth is {expected[at]}.")
