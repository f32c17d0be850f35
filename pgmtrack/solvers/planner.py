"""`auto`: rewrites that help every solver, and then the first method that accepts what is left.

To add a method, write a function from a `Survey` to a `Choice`, or to None for a graph that it does not suit, and put
it in `METHODS` ahead of those that it beats. To add a rewrite, put it in `REWRITES` or in its method's chain.
A method in `STRUCTURES` sees the graph before any rewrite, while its groups and constraints are still whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, log2

import numpy as np

from pgmtrack.graph.counters import counters_fit
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.answers import Incumbent
from pgmtrack.solvers.budget import Budget
from pgmtrack.solvers.elimination.buckets import Order, find_order
from pgmtrack.solvers.elimination.forest import Forest, message_steps, span
from pgmtrack.solvers.elimination.tree import is_tree_of_constraints, solve_forest
from pgmtrack.solvers.flows.assignment import Flow
from pgmtrack.solvers.flows.cut import RoofDual, submodular_cut
from pgmtrack.solvers.flows.expansion import metric_moves
from pgmtrack.solvers.flows.individuals import Individuals
from pgmtrack.solvers.flows.pricing import Pricing
from pgmtrack.solvers.registry import solver
from pgmtrack.solvers.rewrites.counters import Counters
from pgmtrack.solvers.rewrites.evidence import Evidence
from pgmtrack.solvers.rewrites.packing import Packing
from pgmtrack.solvers.rewrites.rewrite import Chain, Rewrite, Search
from pgmtrack.solvers.search.conditioning import condition, has_many_states
from pgmtrack.solvers.search.dual import BY_DUAL
from pgmtrack.solvers.search.portfolio import eliminates_at_once, search
from pgmtrack.solvers.solving import FIRST_REWRITES

_MANY_VARIABLES = 2000  # beyond this, finding an order takes as long as the passes of the dual
_FEW_STATES, _ORDERED_VARIABLES = 4, 20_000  # but with so few states, a narrow graph repays its order up to here
_LOCAL_VARIABLES = 50  # with fewer, what the dual leaves ambiguous is most of the graph
_SPARSE = 8  # independent cycles per variable: with more, no hard part is local
_TYPICAL_PASSES = 20
_TABLE_COPIES = 4  # that a search may hold


@dataclass(frozen=True, eq=False)
class Survey:
    """What methods ask about a graph, each worked out once and only on demand."""

    graph: FactorGraph
    budget: Budget

    @cached_property
    def forest(self) -> Forest:
        return span(self.graph)

    @cached_property
    def order(self) -> Order:
        return find_order(self.graph)

    @cached_property
    def pass_steps(self) -> float:
        return message_steps(self.graph)

    @property
    def belief_bytes(self) -> float:
        return 8.0 * self.graph.variables.starts[-1]

    @property
    def table_bytes(self) -> float:
        return 8 * self.graph.cells.sum(dtype=float)

    @property
    def width(self) -> str:
        return f"its junction tree has a clique of 2^{log2(self.order.cliques.max()):.0f} cells"


@dataclass(frozen=True, eq=False)
class Choice:
    """A solver, why, and its cost. A search takes `steps` if its bounds are tight, and `most_steps` if not."""

    solver: str
    reason: str
    chain: Chain
    steps: float
    most_steps: float
    memory: float  # bytes


@solver(constraints=True)
def auto(graph: FactorGraph, budget: Budget | None = None, start: np.ndarray | None = None) -> Solution:
    """Whichever solver is predicted to be quickest."""
    if not (graph.constraints or graph.tables.groups) and not (forest := span(graph)).loops:
        return solve_forest(graph, forest)
    return Chain([], _plan_and_run).solve(graph, budget, start)


def _plan_and_run(best: Incumbent, budget: Budget) -> None:
    choice = recognise(best.graph, budget)
    (choice.chain if choice else Chain(rewrites_for(best.graph), _run_choice))(best, budget)


def recognise(graph: FactorGraph, budget: Budget) -> Choice | None:
    """The choice for a graph whose structure a method can use as it stands."""
    survey = Survey(graph, budget)
    return next((choice for method in STRUCTURES if (choice := method(survey))), None)


def rewrites_for(graph: FactorGraph) -> list[type[Rewrite]]:
    """The rewrites in front of `choose`. Those that `solve` applies to other graphs had to wait for the counters."""
    return [Counters, *FIRST_REWRITES, *REWRITES] if graph.constraints else REWRITES


def choose(graph: FactorGraph, budget: Budget) -> Choice:
    """The choice for a graph that has been through the `REWRITES`."""
    survey = Survey(graph, budget)
    return next(choice for method in METHODS if (choice := method(survey)))


def _run_choice(best: Incumbent, budget: Budget) -> None:
    choose(best.graph, budget).chain(best, budget)


def _flow(survey: Survey) -> Choice | None:
    if not survey.graph.constraints or (flow := Flow.of(survey.graph)) is None:
        return None
    kind = "an assignment" if flow.is_assignment else "a minimum-cost flow"
    reason = f"it is {kind}: each term has one variable, and the constraints nest"
    return Choice("flow", reason, Chain([], flow.solve), flow.steps, flow.steps, 4 * survey.belief_bytes)


def _tree_of_constraints(survey: Survey) -> Choice | None:
    return _tree(survey) if survey.graph.constraints and is_tree_of_constraints(survey.graph) else None


def _individuals(survey: Survey) -> Choice | None:
    if not survey.graph.constraints or (herd := Individuals.of(survey.graph)) is None:
        return None
    reason = f"it is {len(herd.variables)} like individuals, which merge into one flow; an exact search takes any gap"
    first = partial(herd.solve, Chain(REWRITES, _run_choice))
    return Choice("flow", reason, Chain([], partial(_and_the_rest, first)), herd.steps, inf, 3 * herd.tables.nbytes)


def _pricing(survey: Survey) -> Choice | None:
    if (pricing := Pricing.of(survey.graph)) is None:
        return None
    reason = "a large count gives way to a price, at which the rest is solved; an exact search takes any gap"
    first = partial(pricing.solve, _plan_and_run)
    return Choice("dual", reason, Chain([], partial(_and_the_rest, first)), pricing.steps, inf, 8 * survey.belief_bytes)


def _cut(survey: Survey) -> Choice | None:
    if (cut := submodular_cut(survey.graph)) is None or cut.memory > survey.budget.memory:
        return None
    reason = "every pairwise term is submodular, so a minimum cut is exact"
    return Choice("cut", reason, Chain([], partial(_and_the_rest, cut.solve)), cut.steps, cut.steps, cut.memory)


def _expansion(survey: Survey) -> Choice | None:
    if (moves := metric_moves(survey.graph)) is None or moves.memory > survey.budget.memory:
        return None
    reason = f"the pairwise terms are {moves.kinds}, which suit expansion moves; an exact search takes any gap"
    return Choice("expansion", reason, Chain([], partial(_and_the_rest, moves.persist)), moves.steps, inf, moves.memory)


def _and_the_rest(first: Search, best: Incumbent, budget: Budget) -> None:
    """What a first search leaves open goes to the other methods, if there is room for the tables that they need."""
    first(best, budget)
    fits = _TABLE_COPIES * best.graph.tables.stored_bytes <= budget.memory and counters_fit(best.graph)
    if fits and not (best.closed or budget.over):
        Chain(rewrites_for(best.graph), _run_choice)(best, budget)


def _tree(survey: Survey) -> Choice | None:
    if survey.forest.loops:
        return None
    steps = survey.pass_steps
    return Choice("tree", "there is no cycle", Chain([], condition), steps, steps, survey.belief_bytes)


def _few_cycles(survey: Survey) -> Choice | None:
    if not has_many_states(survey.graph, survey.forest):
        return None
    reason = f"cycles are few ({survey.forest.loops}) and states many, so bounds should rule most states out"
    memory = min(survey.table_bytes / 4, survey.budget.memory)
    return Choice("conditioning", reason, Chain([], condition), 4 * survey.pass_steps, inf, memory)


def _dual(survey: Survey) -> Choice | None:
    graph, count = survey.graph, len(survey.graph.variables)
    if count > _MANY_VARIABLES:
        small = count <= _ORDERED_VARIABLES and graph.variables.starts[-1] <= _FEW_STATES * count
        if small and eliminates_at_once(survey.order, survey.budget):
            return None
        reason = f"with {count:,} variables, only a method that is linear in them is quick"
    elif count < _LOCAL_VARIABLES or eliminates_at_once(survey.order, survey.budget):
        return None
    elif np.diff(graph.scopes[0]).max() == 2 and survey.forest.loops <= _SPARSE * count:  # others bound more loosely
        reason = f"{survey.width}, but the graph is large enough for the hard parts to be local"
    else:
        return None
    memory = 8 * survey.belief_bytes + survey.table_bytes * bool(graph.factors)
    return Choice("dual", reason, BY_DUAL, _TYPICAL_PASSES * survey.pass_steps, inf, memory)


def _search(survey: Survey) -> Choice:
    order, chain = survey.order, Chain([Packing], partial(search, order=survey.order))
    if eliminates_at_once(order, survey.budget):
        reason = f"the graph is narrow: {survey.width} at most"
        return Choice("junction_tree", reason, chain, order.steps, order.steps, order.memory)
    reason = f"{survey.width}, so a bounded search goes first, and elimination follows only if it turns out cheaper"
    most = 2 * order.steps if order.memory <= survey.budget.memory else inf
    steps = min(_TYPICAL_PASSES * survey.pass_steps, most)
    return Choice("conditioning", reason, chain, steps, most, 3 * survey.table_bytes)


STRUCTURES: list[Callable[[Survey], Choice | None]] = [
    _flow,
    _tree_of_constraints,
    _individuals,
    _pricing,
    _cut,
    _expansion,
]
REWRITES: list[type[Rewrite]] = [Evidence, RoofDual]
METHODS: list[Callable[[Survey], Choice | None]] = [_tree, _few_cycles, _dual, _search]
