"""Binding a model of continuous variables: its terms' linear forms, repeated over the frames, as a Gaussian graph."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pgmtrack.compiler.degrees import degrees
from pgmtrack.compiler.evaluation import Evaluator
from pgmtrack.compiler.linear_forms import KIND, LOSS, PRODUCT, VARIABLE, At, Forms, Rows, joined
from pgmtrack.dsl import printing
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.node import Node, walk
from pgmtrack.dsl.weights import Key
from pgmtrack.errors import ModelError
from pgmtrack.graph.gaussian import Affine, GaussianGraph, Robust


def is_continuous(model: Model) -> bool:
    """Whether its variables are `Real`. Either all are, or none."""
    declared = {**model.variables, **model.fields}
    real = [name for name, node in declared.items() if node.args[0].op == "real"]
    if model.paths and (whole := [n for n, v in model.paths.items() if v.args[0].args[1].args[0].op == "real"]):
        raise ModelError(f'"{whole[0]}" is continuous, so it has no states for pg.collapse to make paths of.')
    if real and (other := [name for name in declared if name not in real]):
        raise ModelError(
            f'"{real[0]}" is continuous and "{other[0]}" is discrete, and one model can\'t have both. '
            "Solve the discrete model first, and give its answer to the other as an input."
        )
    if real and model.fields:
        raise ModelError(f'Field "{real[0]}" can\'t be continuous. Use one array, pg.Variable(name, pg.Real(n, 2)).')
    return bool(real)


@dataclass(frozen=True, eq=False)
class RealBound:
    """A model of continuous variables with its inputs and weights: the source of a Gaussian graph."""

    model: Model
    evaluator: Evaluator

    def graph(self, terms: Sequence[Node] | None = None) -> Any:
        """The graph of all the terms, or of some."""
        terms, frames = self.model.terms if terms is None else terms, self.evaluator.frames
        shapes = {name: node.args[0].data for name, node in self.model.variables.items()}
        plain = degrees(self.model)
        forms, constant, ends = Forms(self.evaluator, shapes, plain), 0.0, []
        for term in terms:
            constant += _constant(term, forms.data(plain.terms[term]), frames)
            forms.form(plain.terms[term])
            ends.append(tuple(forms.counts))

        formula = partial(_formula, terms, ends)
        totals = _totals([(term.span, forms.form(plain.terms[term])) for term in terms], forms, frames)
        lefts, rights = [left for left, _ in forms.products], [right for _, right in forms.products]
        left = _repeated(lefts, frames, forms.width)
        right = left if all(a is b for a, b in forms.products) else _repeated(rights, frames, forms.width)
        huber = np.zeros(0, bool)
        for rows, loss in forms.losses:
            if (rows.form.columns // KIND == VARIABLE).any():
                raise ModelError(f"In {formula(len(huber), True)}, a robust loss takes more than squares and numbers.")
            huber = np.append(huber, np.full(rows.offset.shape[:-2], loss == "huber"))
        spreads = _repeated([rows for rows, _ in forms.losses], frames, forms.counts[PRODUCT])
        robust, free = Robust(spreads, totals[LOSS], np.tile(huber, frames)), np.full(frames * forms.width, np.nan)
        quadratic = constant, totals[VARIABLE], left, right, totals[PRODUCT]
        return GaussianGraph(shapes, frames, self.model.temporal, *quadratic, robust, free, formula, self)

    def statistics(self, score: Callable[[GaussianGraph], Any]) -> dict[Key, np.ndarray]:
        """What each weight multiplies: what an entry adds as it goes from 0 to 1, since a score is linear in them."""
        zeros = {key: np.zeros(weight.shape) for key, weight in self.model.weights.items() if weight.optimised}
        users: dict[Key, list[Node]] = {}
        for term in self.model.terms:
            for node in walk([term], lambda node: node.weighted):
                if node.op == "weight" and node.weighted:
                    users.setdefault(node.data.key, []).append(term)

        def under(key: Key, values: np.ndarray) -> Any:
            weights = {**self.evaluator.weights, **zeros, key: values}
            with np.errstate(all="ignore"):
                graph = RealBound(self.model, replace(self.evaluator, weights=weights, _tuned={})).graph(users[key])
            return score(graph)

        found = {}
        for key in users:
            units = np.eye(zeros[key].size).reshape(-1, *zeros[key].shape)
            scores = np.array([under(key, np.asarray(unit)) for unit in units]) - under(key, zeros[key])
            found[key] = scores.reshape(zeros[key].shape + scores.shape[1:])
        return found

    def outputs(self, graph: GaussianGraph, x: np.ndarray) -> dict[str, np.ndarray]:
        """The model's outputs; by default, every variable."""
        arrays = {name: x[graph.find(name)].reshape(graph.frames, 1, 1, *shape) for name, shape in graph.shapes.items()}
        at, found = At(self.evaluator, arrays), {}
        for name, node in (self.model.outputs or self.model.variables).items():
            values = at.array(node)[:, 0, 0]
            found[name] = values[np.arange(graph.frames) % len(values) if graph.temporal else 0]
        return found


def _formula(terms: Sequence[Node], ends: Sequence[Sequence[int]], index: int, robust: bool) -> str:
    """The term that has a product or a loss, from how many of each kind a frame has after each term."""
    own = [counts[LOSS if robust else PRODUCT] for counts in ends]
    return printing.text(terms[bisect_right(own, index % own[-1])])


def _constant(term: Node, values: np.ndarray, frames: int) -> float:
    """A term's constant, over the frames in which it counts. It is NaN if any data that the term reads there are."""
    if values.ndim > 2:
        raise ModelError(f"The term {printing.text(term)} has shape {values.shape[:-2]}. Make it one number: .sum().")
    counted = np.broadcast_to(values[0], frames)[: max(frames - term.span, 0)]
    if not np.isfinite(counted).all():
        where = f" in frame {np.isfinite(counted).argmin()}" if frames > 1 else ""
        raise ModelError(
            f"The term {printing.text(term)} reads NaN or infinity{where}. If NaN marks what is missing, sum the "
            "squares with pg.nansum(...), or leave them out with pg.where."
        )
    return float(counted.sum())


def _totals(terms: Sequence[tuple[int, Any]], forms: Forms, frames: int) -> list[np.ndarray]:
    """The coefficient in the score of each unknown, product and loss, from the terms' spans and forms."""
    totals = [np.zeros((count, frames)) for count in (forms.width, *forms.counts[1:])]
    for span, (columns, coefficients) in terms:
        count = max(frames - span, 0)
        for column, values in zip(columns[:, 0].tolist(), coefficients[:, :count], strict=True):
            kind, number = divmod(column, KIND)
            if column >= 0 and count:
                lag, row = divmod(number, len(totals[kind]))
                totals[kind][row, lag : lag + count] += values
    return [total.T.ravel() for total in totals]


def _repeated(blocks: Sequence[Rows], frames: int, width: int) -> Affine:
    """The rows of each frame in turn, over `width` columns a frame. What is not finite counts nowhere, and is 0."""
    from scipy.sparse import csr_array  # a fifth of a second that discrete models need not wait

    if not blocks:
        return Affine(csr_array((0, frames * width)), np.zeros(0))
    sizes = [block.offset[..., 0].size for block in blocks]
    slots = [block.form.columns.shape[-2] for block in blocks]
    rows = np.repeat(np.arange(sum(sizes)), np.repeat(slots, sizes))
    columns = np.concatenate([block.form.columns.ravel() for block in blocks])
    values, offsets = (
        joined([array.reshape(-1, array.shape[-1]) for array in arrays])
        for arrays in ([block.form.coefficients for block in blocks], [block.offset for block in blocks])
    )
    values, offsets = np.where(np.isfinite(values), values, 0.0), np.where(np.isfinite(offsets), offsets, 0.0)
    weighted = np.repeat([block.weighted for block in blocks], sizes)[rows]
    kept = np.flatnonzero((values.any(axis=1) | weighted) & (columns >= 0))
    kept = kept[np.lexsort((columns[kept], rows[kept]))]
    new = np.flatnonzero(np.diff(rows[kept], prepend=-1) | np.diff(columns[kept], prepend=-1))
    values = values[kept] if len(new) == len(kept) else np.add.reduceat(values[kept], new)
    rows, columns = rows[kept[new]], columns[kept[new]] % KIND
    indices = columns + width * np.arange(frames)[:, None]
    last = indices[-1 - columns.max(initial=0) // width :]  # no term counts past the end, so any column serves there
    last[...] = np.where(last < frames * width, last, (frames - 1) * width + last % width)
    starts = np.searchsorted(rows, np.arange(sum(sizes))) + len(rows) * np.arange(frames)[:, None]
    data, offsets = (np.broadcast_to(array.T, (frames, len(array))).flatten() for array in (values, offsets))
    matrix = csr_array((data, indices.ravel(), np.append(starts, len(data))), (len(offsets), frames * width))
    return Affine(matrix, offsets)
