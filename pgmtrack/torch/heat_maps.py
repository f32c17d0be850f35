"""log Z and its gradient for a skeleton on heat maps, straight from the batch's tensors, which are never bound.

Each example is tried in the maps' own precision, and then in float64 with far lower floors. An answer counts only if
the kernel shows that its floors are lost in rounding. If one is left without, the batch goes the general way, in logs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.gradient import gradients
from pgmtrack.compiler.structure import structure
from pgmtrack.dsl.node import Node, outside_domains, walk
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.grid import Grid
from pgmtrack.graph.scoring import unary_scores
from pgmtrack.graph.semiring import SUM
from pgmtrack.graph.spring import Spring
from pgmtrack.jit.threads import in_chunks
from pgmtrack.solvers.elimination.forest import span
from pgmtrack.solvers.sums.marginals import Marginals
from pgmtrack.torch.heat_kernels import SPARE, Tree, sweep
from pgmtrack.torch.inputs import Batched, tensors
from pgmtrack.torch.objectives import Result
from pgmtrack.torch.pieces import Totals
from pgmtrack.torch.stacking import source

_CELLS_PER_PLACE = 16  # the time of a place, in cells of a dense product


class _Precision(NamedTuple):
    dtype: type
    floor: float
    least: float  # times the floor, it is still a normal number
    doubt: float  # the most that is accepted


_SINGLE, _DOUBLE = _Precision(np.float32, 1e-11, 1e-26, 1e-6), _Precision(np.float64, 1e-100, 1e-200, 1e-14)


@dataclass(frozen=True, eq=False)
class HeatTrees:
    """A batch of forests, whose variables each score a positive multiple of their own map, and share their springs."""

    graph: FactorGraph  # of the first example
    domains: list[Node]  # by variable
    maps: list[np.ndarray]  # each (examples, rows, columns), or with an axis of one channel
    multiples: list[Node | None]
    scales: np.ndarray  # their values
    springs: list[tuple[Spring, int]]  # each with its parent's axis, roots first
    roots: np.ndarray

    @classmethod
    def of(cls, graph: FactorGraph, tree: dict[str, Any], arrays: dict[str, Any]) -> "HeatTrees | None":
        """None for any other model. `arrays` is the `tree` of inputs, with `Batched` in place of its tensors."""
        bound = bound_model(graph)
        model, evaluator, batched = bound.model, bound.evaluator, {path[0] for path, _ in tensors(tree)}
        variables = list(model.variables.values())
        if model.time != "frame" or structure(model).collective or not variables:
            return None
        domains = [variable.args[0] for variable in variables]
        maps: list[Any] = [source(arrays, own) if own.op == "grid" else None for own in domains]
        if not all(isinstance(own, Batched) for own in maps) or len({own.array.shape for own in maps}) > 1:
            return None
        grids = [evaluator.domain(variable) for variable in variables]
        if not all(isinstance(own, Grid) and own.size == (1, 1) for own in grids):
            return None
        if (graph.variables.sizes != maps[0].array[0].size).any() or any(own.data.types > 1 for own in variables):
            return None

        multiples: dict[str, Node | None] = {}
        for group in structure(model).groups:
            if len(group.scope) == 1:
                term, multiple = _split(group.addends[0])
                if len(group.addends) > 1 or term.op != "sum" or term.args[0].op != "patch":
                    return None
                multiples[group.scope[0].name] = multiple
            elif any(node.op == "input" and node.data in batched for node in walk(group.addends, _may_read_values)):
                return None
            elif any(own.weighted for own in group.addends):
                step = evaluator.grid(variables[0]).pyramid.steps[0]
                if not (group.spring and group.spring.holds_nearby(evaluator.value, lambda own: own.weighted, step)):
                    return None
        forest = span(graph)
        springs: list[Any] = [(graph.factor(clique), axis) for clique, axis in forest.steps.tolist()]
        if len(multiples) < len(variables) or forest.loops or forest.nested.max(initial=-1) >= 0:
            return None
        in_order = [multiples[name] for name in model.variables]
        scales = np.array([1.0 if own is None else np.asarray(evaluator.value(own)).item() for own in in_order], float)
        if not (scales > 0).all() or not all(_is_finite_spring(own) for own, _ in springs):
            return None
        return cls(graph, domains, [own.array for own in maps], in_order, scales, springs, forest.roots)

    def log_z(self, truth: Mapping[str, np.ndarray] | None, learns: bool) -> Result | None:
        """Over the assignments that agree with the truth. Only if it `learns` is there a gradient by the weights."""
        if (known := self._known(truth or {})) is None:
            return None
        chances = self._scores(slice(None), known)
        tops = torch.from_numpy(chances).amax(2).numpy()
        if not np.isfinite(tops).all():
            return None
        values, pending = tops @ self.scales + unary_scores(self.graph)[1], np.arange(len(tops))
        moments = np.zeros((len(tops), len(self.springs) * learns, 2, 2))
        for precision in (_SINGLE, _DOUBLE)[chances.itemsize // 8 :]:
            is_first = precision.dtype == chances.dtype
            maps = chances if is_first else self._scores(pending, known)
            log_z, doubts, moments[pending] = self._swept(precision, maps, tops[pending], learns)
            if not is_first:
                chances[pending] = maps
            is_sure = doubts <= precision.doubt
            values[pending[is_sure]] += log_z[is_sure]
            if not len(pending := pending[~is_sure]):
                return Result(values, lambda *own: self._add_gradient(chances, tops, moments, learns, *own), True)
        return None

    def _known(self, truth: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """Each variable's true state (examples, variables), negative if unknown. None, if the truth is not plain."""
        names, (count, rows, columns) = list(bound_model(self.graph).model.variables), self.maps[0].shape[:3]
        known = np.full((count, len(names)), -1)
        for name, given in truth.items():
            if given.dtype.kind == "f" and given.shape == (count, 2) and not np.isinf(given).any():
                x, y = np.ceil(given - np.float64(0.5)).clip(0, (columns - 1, rows - 1)).T
                given = np.nan_to_num(y * columns + x, nan=-1).astype(int)
            if given.dtype.kind not in "iu" or given.shape != (count,) or given.max() >= rows * columns:
                return None
            known[:, names.index(name)] = given
        return known

    def _scores(self, examples: slice | np.ndarray, known: np.ndarray) -> np.ndarray:
        """A new array (examples, variables, cells), in which what contradicts the truth is forbidden."""
        dtype, known = np.result_type(np.float32, *self.maps), known[examples]
        scores = np.stack([own[examples] for own in self.maps], 1, dtype=dtype).reshape(*known.shape, -1)
        scores, at = np.ascontiguousarray(scores), (*np.nonzero(known >= 0), known[known >= 0])
        true, scores[at[:2]] = scores[at], -np.inf
        scores[at] = true
        return scores

    def _swept(self, precision: _Precision, maps: np.ndarray, tops: np.ndarray, learns: bool) -> tuple[np.ndarray, ...]:
        """For each example: log Z less its tops, the doubt, and the moments. The maps become probabilities."""
        (tree, shift), shape = self._tree(precision), self.maps[0].shape[1:3]
        results, moments = np.empty((len(maps), 2)), np.empty((len(maps), len(self.springs) * learns, 2, 2))

        def work(start: int, stop: int) -> None:
            some, wide = slice(start, stop), np.empty(maps.shape[2]) if precision is _DOUBLE else None
            sweep(tree, maps[some], tops[some], self.scales, shape, wide, results[some], moments[some])

        in_chunks(work, len(maps), _CELLS_PER_PLACE * maps.size)
        return results[:, 0] + shift, results[:, 1], moments

    def _tree(self, precision: _Precision) -> tuple[Tree, float]:
        """The springs as the kernel takes them, and what was taken from their scores."""
        sides, views = np.array(self.maps[0].shape[2:0:-1]), [own.view(axis) for own, axis in self.springs]
        edges = np.array([own.scope[:: -1 if axis else 1] for own, axis in self.springs], np.int64).reshape(-1, 2)
        lattices = np.array([view.lattices[:, 0, ::2] for view in views]).reshape(-1, 2, 2)
        coefficients = np.array([view.coefficients[0, 0] for view in views]).reshape(-1, 5)
        lags = np.arange(1 - sides.max(), sides.max())
        d = lattices[..., :1] + lattices[..., 1:] * lags
        costs = (coefficients[:, 1::2, None] + coefficients[:, 2::2, None] * d) * d
        costs = np.where(abs(lags) < sides[:, None], costs, -np.inf)
        shifts = SUM.total(costs, -1)
        odds = np.exp(costs - shifts[..., None])
        inside = np.minimum(odds.cumsum(-1), odds[..., ::-1].cumsum(-1)[..., ::-1]) > precision.floor / 4
        bands = np.stack([lags[inside.argmax(-1)], lags[::-1][inside[..., ::-1].argmax(-1)]], -1)
        powers = np.stack([odds * inside * d**power for power in range(3)], 2)
        weights: np.ndarray = np.zeros((len(edges), 2, 3, 2, len(lags) + SPARE), precision.dtype)
        weights[..., : len(lags)] = np.stack([powers, powers[..., ::-1]], 3)
        tree = Tree(edges, self.roots, weights, bands, len(lags) // 2, precision.floor, precision.least)
        return tree, shifts.sum() + coefficients[:, 0].sum()

    def _add_gradient(
        self,
        chances: np.ndarray,
        tops: np.ndarray,
        moments: np.ndarray,
        learns: bool,
        shares: np.ndarray,
        totals: Totals,
    ) -> None:
        for index, (domain, scores, multiple) in enumerate(zip(self.domains, self.maps, self.multiples, strict=True)):
            own = chances[:, index].reshape(scores.shape)
            if target := source(totals.inputs, domain):
                times = (self.scales[index] * shares).astype(own.dtype).reshape(-1, *[1] * (own.ndim - 1))
                torch.from_numpy(target.array).addcmul_(torch.from_numpy(own), torch.from_numpy(times))
            if learns and multiple is not None and multiple.weighted:
                gaps = scores.reshape(len(own), -1) - tops[:, index, None]  # an offset would magnify the rounding
                gaps = np.where(chances[:, index] > 0, gaps, 0)
                expected = tops[:, index] + (chances[:, index] * gaps).sum(axis=1, dtype=float)
                totals.add_weights({multiple.data.key: shares @ expected}, 1)
        if learns:
            sums = np.insert(np.tensordot(shares, moments, 1).reshape(-1, 4), 0, shares.sum(), axis=1)
            by_scope = {own.scope: row for (own, _), row in zip(self.springs, sums, strict=True)}
            totals.add_weights(gradients(_Moments(self.graph, by_scope)).weights, 1)


class _Moments(Marginals):
    """Those of the springs, added up over the batch. No state has a chance, so that no other term counts."""

    def __init__(self, graph: FactorGraph, by_scope: Mapping[tuple[int, int], np.ndarray]) -> None:
        self.graph, self.probabilities, self._by_scope = graph, np.zeros(graph.variables.starts[-1]), by_scope

    def moments(self, spring: Spring) -> np.ndarray:
        return self._by_scope[spring.scope][None, None]


def _split(term: Node) -> tuple[Node, Node | None]:
    """A term without its multiple, if that is one weight or constant, and the multiple."""
    for multiple, rest in (term.args, term.args[::-1]) if term.op == "multiply" else ():
        if multiple.op in ("weight", "constant"):
            return rest, multiple
    return term, None


def _may_read_values(node: Node) -> bool:
    """An offset takes only the layout of a map."""
    return outside_domains(node) and node.op != "offset"


def _is_finite_spring(factor: Any) -> bool:
    return isinstance(factor, Spring) and bool(np.isfinite(factor.coefficients).all())
