"""Many assignments from one way up a forest: each is traced back from a given state of the first variable."""

from collections.abc import Callable, Sequence

import numpy as np

from pgmtrack.graph.factor import Factor
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.summed import add_up
from pgmtrack.solvers.elimination.forest import TreeMessages

# From a factor, its parent's axis, that variable's states (n,) and the incoming scores, to the scope's (arity, n).
Choose = Callable[[Factor, int, np.ndarray, Sequence[np.ndarray]], np.ndarray]


def best_states(factor: Factor, axis: int, given: np.ndarray, incoming: Sequence[np.ndarray]) -> np.ndarray:
    distinct, which = np.unique(given, return_inverse=True)
    if isinstance(factor, Spring):
        partners = factor.partners(axis, distinct, incoming[1 - axis])[which]
        return np.array([partners, given] if axis else [given, partners])
    return np.array([factor.argmax(axis, state, incoming) for state in distinct.tolist()]).T[:, which]


def trace_from(messages: TreeMessages, firsts: np.ndarray, choose: Choose = best_states) -> np.ndarray:
    """The best assignment (n, variables) with each of these states of variable 0. Other trees take their best root."""
    graph, forest = messages.graph, messages.forest
    states = np.empty((len(graph.variables), len(firsts)), np.int64)
    states[0] = firsts
    for root in forest.roots[1:].tolist():
        states[root] = messages.belief(root).argmax()
    for clique, axis in forest.steps.tolist() if len(firsts) else ():
        factor = messages.unpacked.get(clique) or add_up([graph.factor(member) for member in forest.members(clique)])
        incoming = (messages.for_argmax if choose is best_states else messages.incoming)(clique, factor.scope)
        states[list(factor.scope)] = choose(factor, axis, states[factor.scope[axis]], incoming)
    return states.T


def first_scores(messages: TreeMessages) -> tuple[np.ndarray, float]:
    """The beliefs of variable 0, and what they lack of the score of the best assignment with each state."""
    others = messages.forest.roots[1:].tolist()
    return messages.belief(0), messages.shift + sum(float(messages.belief(root).max()) for root in others)
