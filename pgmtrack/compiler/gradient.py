"""What each weight multiplies. A model is linear in its weights, so this is a gradient.

At a solution it is that of the score, and under marginals that of log Z. The same pass gives the gradient by inputs.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pgmtrack.compiler.batches import Batch, declared
from pgmtrack.compiler.bound import Bound, bound_model
from pgmtrack.compiler.constraints import Counted
from pgmtrack.compiler.derivatives import Backward, added_at, first_frames, plain
from pgmtrack.compiler.evaluation import READ_OFF, Evaluator, Selection
from pgmtrack.compiler.expectations import Seeds, Weighing
from pgmtrack.compiler.structure import frame_scopes, structure
from pgmtrack.dsl.addends import addends
from pgmtrack.dsl.node import Node
from pgmtrack.dsl.operators import STEPWISE
from pgmtrack.dsl.time import path_states
from pgmtrack.dsl.weights import Key
from pgmtrack.errors import ModelError, unknown
from pgmtrack.graph.grid import Grid, Pyramid
from pgmtrack.graph.solution import Solution
from pgmtrack.graph.spring import Spring
from pgmtrack.graph.states import States
from pgmtrack.solvers.gaussian.newton import RealSolution
from pgmtrack.solvers.gaussian.normals import GaussianMarginals
from pgmtrack.solvers.sums.marginals import Marginals

Wanted = Callable[[Node], bool]

_FIRST_ALONE = ("gather", "field", "view")  # their other arguments are indices


class Gradients(NamedTuple):
    """By each weight's key and each input's name, in their own shapes. What the score does not read is left out.

    For an input that is not an array it is a dictionary: of the columns of `States`, of the items or attributes that
    the model reads, or `{"maps": {level: array}}` for a `Pyramid`.
    """

    weights: dict[Key, np.ndarray]
    inputs: dict[str, Any]


def statistics(solution: Solution | Marginals) -> dict[Key, np.ndarray]:
    """What each weight multiplies in the score.

    Parameters
    ----------
    solution
        A solution of a bound model; or its marginals, for the expectation, which is the gradient of log Z.

    Returns
    -------
    dict
        For each weight that the model uses, an array of its shape.
    """
    if isinstance(solution, GaussianMarginals):
        return solution.graph.source.statistics(solution.expected_score)
    if isinstance(solution, RealSolution):
        return solution.graph.source.statistics(lambda graph: graph.score(solution.states))
    if isinstance(solution, Solution):
        found = {
            key: own[0] for key, own in many_statistics(bound_model(solution.graph), solution.states[None]).items()
        }
    else:
        found = gradients(solution).weights
    declared = bound_model(solution.graph).model.weights  # a term may count nowhere, as a transition in one frame
    return found | {key: np.zeros(own.shape) for key, own in declared.items() if own.optimised and key not in found}


def many_statistics(bound: Bound, states: np.ndarray) -> dict[Key, np.ndarray]:
    """The statistics of many assignments (n, variables) to one graph, each (n, *weight's shape)."""
    found: dict[Key, np.ndarray] = {}
    with np.errstate(all="ignore"):
        for _, selection, seeds in _selected(bound, states, _is_weighted):
            for node, values in Backward(selection, _is_weighted, apart=True).run(seeds, _is_source).items():
                found[node.data.key] = found[node.data.key] + values[0, 0] if node.data.key in found else values[0, 0]
    return found


def gradients(answer: Solution | Marginals, inputs: Collection[str] = ()) -> Gradients:
    """The gradient of a solution's score, or of the log Z of marginals, by the weights and some inputs.

    Parameters
    ----------
    answer
        A solution or the marginals of a bound model.
    inputs
        Names of the model's inputs: arrays, `States`, pyramids, or dictionaries of those. No feature or kernel may lie
        between one of them and the score.
    """
    if not isinstance(answer, Solution | Marginals | GaussianMarginals):
        raise ModelError(f"Statistics are those of a solution or of marginals, not of a {type(answer).__name__}.")
    bound = bound_model(answer.graph)
    if stray := [name for name in inputs if name not in bound.evaluator.inputs]:
        raise ModelError(unknown("input", stray[0], bound.evaluator.inputs))
    wanted, seeds = _reader(bound.evaluator, inputs) if inputs else _is_weighted, []
    with np.errstate(all="ignore"):
        pieces = _at_solution if isinstance(answer, Solution) else _expected
        for batch, own in pieces(bound, answer, wanted):  # type: ignore[arg-type]
            seeds += _out_of(batch, own, wanted) if batch else own
        found = _ToSources(bound.evaluator, wanted).run(seeds, _is_source)
    return Gradients(
        {node.data.key: np.array(plain(own), float) for node, own in found.items() if node.op == "weight"},
        {node.data: plain(own) for node, own in found.items() if node.op == "input"},
    )


def _is_weighted(node: Node) -> bool:
    return node.weighted


def _is_source(node: Node) -> bool:
    return node.op in ("weight", "input")


def _reader(evaluator: Evaluator, inputs: Collection[str]) -> Wanted:
    """Tells whether a node changes smoothly with a weight or one of these inputs."""

    @cache
    def reads(node: Node) -> bool:
        if node.weighted or node.op in STEPWISE or node.op == "cells":
            return node.weighted
        if node.op == "column" and (variable := declared(node.args[0])).args:
            domain = evaluator.domain(variable)
            if isinstance(domain, Grid) or node.data not in domain or domain[node.data].dtype.kind != "f":
                return False
        args = node.args[1:] if node.op == "where" else node.args[:1] if node.op in _FIRST_ALONE else node.args
        return node.data in inputs if node.op == "input" else any(map(reads, args))

    return reads


def _selected(bound: Bound, states: np.ndarray, wanted: Wanted) -> Iterator[tuple[Batch | None, Selection, Seeds]]:
    """The terms under some assignments, each with the frames or entries in which it counts."""

    def counting(length: int, count: int) -> np.ndarray:
        return np.broadcast_to(first_frames(length, count), (length, 1, len(states)))

    own, frames = structure(bound.model), bound.frames(0)
    counted = {span: counting(frames, frames - span) for span in {group.span for group in own.groups}}
    yield None, bound.selection(states), [(part, counted[g.span]) for g in own.groups for part in g.addends]
    for term in filter(wanted, own.collective.on_fields):
        if (batch := Batch(bound, term)).count:
            yield batch, batch.selection(states), [(batch.root, counting(batch.count, batch.count))]
    for term, span in own.collective.counts:
        if wanted(term) and (batch := (count := Counted(bound, term, span)).function).count:
            counts = np.pad(count.counts(states), [(0, span), (0, 0)])
            selection = Selection(batch.evaluator, {batch.root.scope[0]: counts})
            yield batch, selection, [(batch.root, counting(len(counts), batch.count))]


def _at_solution(bound: Bound, solution: Solution, wanted: Wanted) -> Iterator[tuple[Batch | None, Seeds]]:
    for batch, selection, seeds in _selected(bound, solution.states[None], wanted):
        leaves = Backward(selection, wanted).run(seeds, lambda node: not node.scope or node.op in READ_OFF)
        yield batch, [(node, _spread(selection, node, own) if node.scope else own) for node, own in leaves.items()]


def _spread(selection: Selection, node: Node, multiplier: np.ndarray) -> np.ndarray:
    """A multiplier at the chosen states, as one over all states."""
    assert node.variable is not None
    shape = selection.whole.array(node).shape
    types, places = np.divmod(selection.states[node.scope[0]][:, None], selection.whole.domain(node.variable).count)
    index = np.arange(shape[0])[:, None, None], types % shape[1], places % shape[2]
    return added_at(np.zeros(shape), index, multiplier)


def _expected(bound: Bound, marginals: Marginals, wanted: Wanted) -> Iterator[tuple[Batch | None, Seeds]]:
    evaluator, own, variables = bound.evaluator, structure(bound.model), bound.model.variables
    springs = {factor.scope: factor for factor in marginals.graph.factors if isinstance(factor, Spring)}
    index = {name: number for number, name in enumerate(variables)}
    for group in own.groups:
        if not (parts := list(filter(wanted, group.addends))) or not (count := bound.frames(group.span)):
            continue
        scope = group.spring.scope if group.spring else group.scope
        scopes = frame_scopes(index, scope, count)
        leads = {member: evaluator.lead(variables[member.name]) for member in scope}
        weighing = Weighing(marginals, evaluator, wanted, parts, leads, scopes)
        quadratic, first = group.spring, springs.get(tuple(scopes[0]))
        if quadratic and first and quadratic.holds_nearby(evaluator.value, wanted, first.grids[1].pyramid.steps[0]):
            yield None, weighing.spring_seeds(quadratic, [springs[tuple(row)] for row in scopes])
        else:
            yield None, weighing.seeds()
    for term in filter(wanted, own.collective.on_fields):
        if (batch := Batch(bound, term)).count:
            seeds = []
            for part in filter(wanted, addends(batch.root)):
                leads = {member: (1, size) for member, size in zip(part.scope, batch.sizes(part), strict=True)}
                seeds += Weighing(marginals, batch.evaluator, wanted, [part], leads, batch.scopes(part)).seeds()
            yield batch, seeds
    for (term, span), uses in Counter(own.collective.counts).items():
        if wanted(term) and (batch := (counted := Counted(bound, term, span)).function).count:
            graph, totals = counted.with_totals(marginals.graph, uses)
            leads = {batch.root.scope[0]: (1, batch.sizes(batch.root)[0])}
            again, parts = marginals.again(graph), [batch.root] * uses
            yield batch, Weighing(again, batch.evaluator, wanted, parts, leads, totals[:, None]).seeds()


def _out_of(batch: Batch, seeds: Seeds, wanted: Wanted) -> Seeds:
    """From a batch's terms to the model's own nodes that they read."""
    leaves = Backward(batch.evaluator, wanted).run(seeds, lambda n: not n.varying or n.op in ("per_entry", *READ_OFF))
    return [batch.original(node, own) for node, own in leaves.items()]


@dataclass(frozen=True)
class _ToSources(Backward):
    """The last stretch, over all states: through templates, columns and grids to the weights and the inputs."""

    values: Evaluator

    def passed_on(self, node: Node, at: int, multiplier: Any) -> Any:
        match node.op:
            case "dot" if node in self.values.templates and node.args[at].op != "patch":
                return _template(self.values.grid(self.values.templates[node].variable), multiplier)
            case "column":  # without the state of absence
                has_absence = node.args[0].data.optional and not node.args[0].data.path
                return {node.data: multiplier[:, 0, : -1 if has_absence else None]}
            case "patch":
                return {"maps": _maps(self.values.grid(node.args[0]), multiplier[:, 0])}
            case "variable" | "field":
                return None if at else multiplier
            case "feature" if node.data.function is path_states:
                return self._from_paths(node, at, multiplier)
            case "grid" if isinstance(self.values.value(node.args[0]), Pyramid):
                return multiplier
            case "grid":
                return multiplier["maps"][0].reshape(1, 1, 1, *np.shape(self.values.value(node.args[0])))
        return super().passed_on(node, at, multiplier)

    def _from_paths(self, node: Node, at: int, columns: dict[str, np.ndarray]) -> Any:
        """To the hypotheses if they have their own columns, and otherwise to the states that they pass through."""
        variable, paths = node.args[1], self.values.as_given(node.args[2])
        if at != (2 if isinstance(paths, States) else 1):
            return None
        if at == 2:
            return columns
        domain, found = self.values.domain(variable), {}
        if isinstance(domain, Grid):
            return None
        for name, own in columns.items():
            index = np.arange(len(own))[:, None] % len(domain[name]), np.asarray(paths) % domain.count
            found[name] = added_at(np.zeros(domain[name].shape), index, own)[
                :, : -1 if variable.data.optional else None
            ]
        return found


def _levels(grid: Grid, by_place: np.ndarray, axis: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each level's part of an array, with rows and columns in place of its axis of places."""
    for level, own in enumerate(np.split(by_place, grid.starts[1:-1], axis)):
        yield level, own.reshape(*own.shape[:axis], *grid.shapes[level], *own.shape[axis + 1 :])


def _template(grid: Grid, chances: np.ndarray) -> np.ndarray:
    """The expected patch for each type, from the chances (frames, types, places), without making every patch."""
    total = np.zeros((chances.shape[1], *grid.size, grid.pyramid.maps[0].shape[-1]))
    for level, own in _levels(grid, chances.swapaxes(0, 1), 2):
        (rows, columns), cells = own.shape[2:], grid.pyramid.maps[level].astype(float)
        for row, column in np.ndindex(grid.size):
            total[:, row, column] += np.tensordot(own, cells[:, row : row + rows, column : column + columns], 3)
    return total[None, :, None]


def _maps(grid: Grid, patches: np.ndarray) -> dict[int, np.ndarray]:
    """From the multipliers of all patches (frames, places, rows, columns, channels) to those of the cells."""
    found = {}
    for level, own in _levels(grid, patches, 1):
        (rows, columns), found[level] = own.shape[1:3], np.zeros(grid.pyramid.maps[level].shape)
        for row, column in np.ndindex(grid.size):
            found[level][:, row : row + rows, column : column + columns] += own[:, :, :, row, column]
    return found
