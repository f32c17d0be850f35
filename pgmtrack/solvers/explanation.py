"""What `solve` would do with a graph, and at what cost, without doing it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import inf, prod

from pgmtrack.errors import InfeasibleError
from pgmtrack.graph.factor import is_costly
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.gaussian import GaussianGraph
from pgmtrack.graph.kernels.packed import count_cells
from pgmtrack.jit.interrupts import interruptible
from pgmtrack.solvers.budget import MEMORY_LIMIT, SECONDS_PER_STEP, Budget, checked_limit, in_bytes
from pgmtrack.solvers.elimination.forest import span
from pgmtrack.solvers.gaussian.newton import plan_gaussian
from pgmtrack.solvers.planner import choose, recognise, rewrites_for
from pgmtrack.solvers.rewrites.rewrite import preview
from pgmtrack.solvers.solving import FIRST_REWRITES, require_states

_SET_UP_SECONDS = 5e-4  # of the Python around a solver for loops


@dataclass(frozen=True, repr=False)
class Plan:
    """The solver that "auto" chooses, and why. Print it for the whole account.

    Attributes
    ----------
    solver
        Its name.
    reason
        What about the graph decided.
    seconds
        The predicted time; for a search, if its bounds are tight.
    memory
        The predicted bytes, beyond the graph itself.
    text
        The whole account: the factors by kind, the chain of rewrites, and all of the above.
    """

    solver: str
    reason: str
    seconds: float
    memory: float
    text: str

    def __repr__(self) -> str:
        return self.text


@interruptible
def explain(graph: FactorGraph | Alternatives, *, memory_limit: float = MEMORY_LIMIT) -> Plan:
    """What `solve` would do with a graph, without doing it.

    Parameters
    ----------
    graph
        From `bind`, `from_tables` or `read_graph`.
    memory_limit
        The bytes that `solve` would be allowed, which can change its choice.

    Returns
    -------
    Plan
        Printed, it lists the factors by kind, the rewrites in order, the solver and why, and the time and memory.
    """
    if isinstance(graph, GaussianGraph):
        return Plan(*plan_gaussian(graph))
    if isinstance(graph, Alternatives):
        plans = [explain(member, memory_limit=memory_limit) for member in graph.graphs]
        slowest = max(plans, key=lambda plan: plan.seconds)
        text = "\n\n".join(f"Alternative {index}\n{plan}" for index, plan in enumerate(plans))
        seconds, memory = sum(plan.seconds for plan in plans), max(plan.memory for plan in plans)
        return Plan(slowest.solver, slowest.reason, seconds, memory, text)
    try:
        require_states(graph)
        budget = Budget(memory=checked_limit("memory_limit", memory_limit))
        rewrites, fixed = preview([] if graph.constraints else FIRST_REWRITES, graph)
        if (choice := recognise(fixed, budget)) is None:
            more, fixed = preview(rewrites_for(fixed) if graph.constraints or span(graph).loops else (), fixed)
            rewrites, choice = rewrites + more, choose(fixed, budget)
    except InfeasibleError as error:
        return Plan("none", str(error), 0.0, 0.0, "\n".join([*_contents(graph), f"Solver: none. {error}"]))
    lines = _contents(graph)
    rewrites += preview(choice.chain.rewrites, fixed)[0]
    if rewrites:
        lines += ["Rewrites, in order:", *(f"  {number}. {line}" for number, line in enumerate(rewrites, 1))]
    steps, memory = choice.steps, choice.memory
    costly = [] if fixed.constraints else [factor for factor in fixed.factors if is_costly(factor)]
    full = sum(factor.cost for factor in costly) * SECONDS_PER_STEP
    if costly:
        lines.append(f"Costly factors: {len(costly)}, which would take {_in_seconds(full)} in full.")
        steps = 2 * fixed.cells.sum(dtype=float)
        memory = (fixed.dtype.itemsize + 1) * sum(float(prod(factor.shape)) for factor in costly)
    seconds = steps * SECONDS_PER_STEP + (_SET_UP_SECONDS if choice.solver != "tree" or costly else 0)
    lines.append(f"Solver: {choice.solver}, because {choice.reason}.")
    lines.append(f"Predicted: about {_in_seconds(seconds)} and {in_bytes(memory)} of memory.")
    if costly or choice.most_steps > choice.steps:
        most = choice.most_steps * SECONDS_PER_STEP + full
        limit = f"up to about {_in_seconds(most)}" if most < inf else "without limit, unless solve is given one"
        lines.append(f"That holds if the bounds are tight. With frustrated scores the time grows, {limit}.")
    return Plan(choice.solver, choice.reason, seconds, memory, "\n".join(lines))


def _contents(graph: FactorGraph) -> list[str]:
    sizes, tables = graph.variables.sizes, graph.tables.ungrouped
    kinds = [("table", arity) for arity in tables.arities.tolist()] + [(f.kind, len(f.scope)) for f in graph.factors]
    counts, steps = Counter(kinds), defaultdict[tuple[str, int], float](float)
    cells = count_cells(sizes, tables.starts, tables.variables)
    for kind, cost in zip(kinds, [*cells.tolist(), *(factor.cost for factor in graph.factors)], strict=True):
        steps[kind] += cost
    for group in graph.tables.groups:
        counts["table, in groups", len(group.shape)] += len(group)
        steps["table, in groups", len(group.shape)] += len(group) * prod(group.shape)
    rows = [("Factor kind", "Variables", "Count", "Steps a pass")]
    rows += [(kind[0], str(kind[1]), f"{counts[kind]:,}", f"{steps[kind]:,.0f}") for kind in sorted(counts)]
    width = max(len(row[0]) for row in rows)
    heading = f"{len(sizes):,} variables of up to {sizes.max(initial=0):,} states, {graph.dtype}"
    return [heading, *(f"  {kind:<{width}} {arity:>10} {count:>9} {cost:>17}" for kind, arity, count, cost in rows)]


def _in_seconds(seconds: float) -> str:
    return f"{seconds:,.{1 if seconds < 10 else 0}f} s" if seconds >= 0.9995 else f"{max(seconds, 1e-4) * 1000:.3g} ms"
