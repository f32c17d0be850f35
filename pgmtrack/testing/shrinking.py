"""The smallest graph that still shows a failure, found by greedy deletion."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np

from pgmtrack.testing.cases import Case


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    """A case that fails, and from which no factor, variable, state or digit can go. No step adds a cycle or a -inf."""
    while smaller := next(filter(fails, _smaller(case)), None):
        case = smaller
    return case


def _smaller(case: Case) -> Iterator[Case]:
    for index in range(len(case.factors)):
        yield Case(case.sizes, case.factors[:index] + case.factors[index + 1 :])
    for name, size in case.sizes.items():
        for state in range(size):
            if len(case.sizes) > 1:
                yield _taking(case, name, state)
            if size > 1:
                yield _taking(case, name, [other for other in range(size) if other != state])
    for index, (scope, table) in enumerate(case.factors):
        for simpler in np.zeros_like(table), np.asarray(table.round()):
            if not np.array_equal(simpler, table):
                yield Case(case.sizes, (*case.factors[:index], (scope, simpler), *case.factors[index + 1 :]))


def _taking(case: Case, name: Hashable, states: int | list[int]) -> Case:
    """The case on some states of one variable; given a single state, without that variable."""
    sizes = dict(case.sizes)
    if isinstance(states, int):
        del sizes[name]
    else:
        sizes[name] = len(states)
    tables = [np.asarray(t.take(states, scope.index(name))) if name in scope else t for scope, t in case.factors]
    scopes = [tuple(variable for variable in scope if variable in sizes) for scope, _ in case.factors]
    return Case(sizes, tuple(zip(scopes, tables, strict=True)))
