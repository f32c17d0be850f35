"""MAP by ascent on the dual, with an exact finish where that stays ambiguous (CombiLP; Savchynskyy et al. 2013).

Once the bound stalls, most variables are at a state where every table around them peaks. The others form a region,
whose components are solved exactly. If the result agrees with the tables on the region's border it is optimal;
otherwise the region grows there. Time is linear in the graph as long as the components stay small.
"""

from collections.abc import Iterator

import numpy as np

from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.slicing import label_components
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.relaxation.ascent import Ascent, merge_nested
from pgmtrack.solvers.rewrites.components import group_by
from pgmtrack.solvers.rewrites.evidence import slice_evidence
from pgmtrack.solvers.rewrites.packing import pack
from pgmtrack.solvers.search.branch_and_bound import search

_PAIRS_PER_DECODE = 2
_MOST_DECODES = 200
_UNSETTLED = 0.01  # with a smaller share of tables off their peak, finishing is quicker than more passes
_SPREADS = 2
_SLACK = 1e-12  # a score this near to its table's peak is at it


@solver
def dual(graph: FactorGraph, budget: Budget | None = None) -> Solution:
    """Dual ascent with an exact finish, for large sparse graphs such as models over time."""
    budget, best, sliced = budget or Budget(), Incumbent(graph), slice_evidence(graph)
    best.adopt(ascend_and_finish(pack(sliced.graph, budget), budget), sliced.lift)
    return best.solution()


def ascend_and_finish(graph: FactorGraph, budget: Budget) -> Incumbent:
    best, ascent = Incumbent(graph), Ascent(merge_nested(graph))
    for _ in range(_MOST_DECODES):
        ascent.ascend(best, budget, _PAIRS_PER_DECODE)
        if best.closed or budget.over:
            return best
        if ascent.stalled or np.mean(ascent.scores(ascent.decoded) < -_SLACK) < _UNSETTLED:  # every peak is now zero
            break
    if all(ascent.spread(budget) for _ in range(_SPREADS)):
        _finish(best, ascent, ascent.decoded, budget)
    else:
        best.close()
    return best


def _finish(best: Incumbent, ascent: Ascent, states: np.ndarray, budget: Budget) -> None:
    variables, tables = ascent.graph.variables, ascent.graph.tables
    owners, peaks, tops = tables.owners, ascent.peaks(), variables.totals(ascent.loans.kept)
    region = ascent.loans.kept[variables.starts[:-1] + states] < tops - _SLACK
    region[tables.variables[(ascent.scores(states) < peaks - _SLACK)[owners]]] = True
    solved: dict[bytes, Incumbent] = {}
    while not best.closed and not budget.over:
        if 2 * region.sum() > len(region):
            region[:] = True
        within = region[tables.variables]
        reached = np.bincount(owners, within, len(tables))
        inside, border = reached == tables.arities, (reached > 0) & (reached < tables.arities)
        # The region takes all that the border can give, which leaves each table there with a peak of zero.
        local = ascent.fork()
        feasible = local.sweep(region.nonzero()[0], border[owners], np.zeros(len(owners))) > -np.inf
        bound, proved = ascent.constant + peaks[reached == 0].sum() + tops[~region].sum(), True
        for members, member_tables in _components(local.graph, region, inside) if feasible else ():
            key = members.tobytes()
            if key not in solved and budget.over:
                bound, proved = np.inf, False
                break
            if key not in solved:
                solved[key] = search(local.part(members, member_tables, budget), budget)
            result = solved[key]
            bound, proved = bound + (result.score if result.closed else result.bound), proved and result.closed
            if result.states is not None:
                states[members] = result.states
        budget.spend(ascent.steps)
        best.offer(states)
        best.tighten(bound if feasible else -np.inf)
        budget.report(best.gap, len(variables))
        unmet = border & (local.scores(states) < -_SLACK)
        if proved and not unmet.any():
            best.close()
        region[tables.variables[unmet[owners]]] = True


def _components(graph: FactorGraph, region: np.ndarray, inside: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The variables and inner tables of each component of the region, the smallest first."""
    tables = graph.tables
    within = region[tables.variables]
    labels = np.where(region, label_components(len(region), tables.owners[within], tables.variables[within]), -1)
    table_labels, wanted = np.where(inside, labels[tables.variables[tables.starts[:-1]]], -1), np.unique(labels[region])
    wanted = wanted[np.bincount(labels[region])[wanted].argsort(kind="stable")]
    return zip(group_by(labels, wanted), group_by(table_labels, wanted), strict=True)
