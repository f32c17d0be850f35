"""Latent SVM with hard-negative mining (Felzenszwalb et al. 2010), for any model of one frame.

A positive's best assignment among those that agree with its truth should score over 1, and beat every other by a margin
that grows with the other's error. Everything in a negative should score under -1. Each round visits the examples,
chooses those best assignments anew, and caches the constraints that the current weights break.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.gradient import many_statistics
from pgmtrack.compiler.peaks import feasible_graphs, peaks
from pgmtrack.compiler.weight_values import weight_values
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.learning.agreement import FIRST_PULL, agreements, best_true, mistakes, outside
from pgmtrack.learning.checkpoint import Checkpoint
from pgmtrack.learning.examples import Example
from pgmtrack.learning.layout import Layout
from pgmtrack.learning.svm import Svm

POSITIVE_COST = 2  # times that of a negative, as in the paper
FIRST_POSITIVES = 300  # enough for the first round, which only gives the templates a start
PEAKS_PER_NEGATIVE = 16
LATER_PULL = 0.1  # towards the truth, in choosing an assignment once the templates have been trained
LOOSE, TIGHT = 0.1, 0.01  # relative duality gaps: within a round, and at its end
NEARLY_ACTIVE = -0.05  # a constraint with more room than this is forgotten at the end of a round


@dataclass(frozen=True)
class Settings:
    """Of `fit_latent`. The defaults were chosen on held-out parts of Image Parse's and INRIA Person's training sets."""

    cost: float = 0.002  # the SVM's C; less regularises more
    margin: float = 0.1  # that an assignment must lose by, for each variable that it has wrong
    rounds: int = 3
    memory: float = 2e9  # bytes, for the cached constraints

    def __post_init__(self) -> None:
        if not (self.cost > 0 and self.margin >= 0 and self.rounds > 0 and self.memory > 0):
            raise InputError(
                f"Training needs a positive cost, memory and number of rounds, and no negative margin: {self}."
            )


def fit_latent(
    model: AnyModel,
    examples: Sequence[Example],
    weights: Mapping[Any, Any] | None = None,
    settings: Settings | None = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> dict[Any, np.ndarray]:
    """The weights of a latent SVM, which scores instances over 1 and everything in a negative under -1.

    Parameters
    ----------
    model, examples
        A model of one frame, and its inputs. An example without truth is a negative.
    weights
        They choose the first assignments, and supply the `fitted` values.
    settings
        The cost, the margin, the rounds and the memory.
    checkpoint
        A file that is written after each round, from which the same call goes on.
    progress
        Is told the share of the work that is done, and the objective.
    """
    settings = settings or Settings()
    learner = _Learner(model, weight_values(model.weights, weights), settings)
    positives = [index for index, example in enumerate(examples) if example.truth is not None]
    negatives = [index for index, example in enumerate(examples) if example.truth is None]
    if not positives:
        raise InputError("Training needs at least one labelled instance, and there are only negatives or nothing.")
    saved = Checkpoint(checkpoint, learner.start, examples, (settings.cost, settings.margin))
    schedule = _schedule(positives, negatives, settings.rounds)
    total = sum(map(len, schedule))
    for number in range(saved.resume(learner.svm), settings.rounds):
        for done, index in enumerate(schedule[number], start=1 + sum(map(len, schedule[:number]))):
            learner.visit(index, examples[index], first=number == 0)
            if progress:
                progress(done / total, learner.objective)
        learner.end_round()
        saved.save(number + 1, learner.svm)
    return learner.current()


def _schedule(positives: list[int], negatives: list[int], rounds: int) -> list[list[int]]:
    """The examples of each round. The last round has all the negatives, and the others divide them up."""
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(negatives).tolist()
    shares = [*(shuffled[number :: max(rounds - 1, 2)] for number in range(rounds - 1)), shuffled]
    first = rng.permutation(positives).tolist()[: FIRST_POSITIVES if rounds > 1 else None]
    return [first + shares[0], *(rng.permutation(positives + share).tolist() for share in shares[1:])]


class _Learner:
    """Turns examples into constraints. Positive i has slack groups -2i - 1 for its score, and -2i - 2 for mistakes."""

    def __init__(self, model: AnyModel, start: dict[Any, np.ndarray], settings: Settings) -> None:
        self.model, self.start, self.settings = model, start, settings
        self.layout = layout = Layout(model.weights)
        self.svm = Svm(layout.initial, layout.lower, layout.upper, settings.memory)
        self.objective = self.pending = 0.0  # the latter is the loss of the constraints added since

    def current(self) -> dict[Any, np.ndarray]:
        return self.start | self.layout.unflatten(self.svm.weights)

    def visit(self, index: int, example: Example, first: bool) -> None:
        initial = first and example.truth is not None
        weights = self.start if initial else self.current()
        graphs = feasible_graphs(bind(self.model, weights, **example.inputs))
        vector = self.layout.flatten(weights).astype(np.float32)
        if example.truth is None:
            self._add_negative(index, [outside(graph, example.ignore) for graph in graphs], vector)
        else:
            self._add_positive(index, example, graphs, vector, initial)
        if not initial and self.pending > LOOSE * self.objective:
            self.objective, self.pending = self.svm.optimise(LOOSE), 0.0

    def end_round(self) -> None:
        """Forget each positive's earlier assignment, and the constraints that are far from binding."""
        table = self.svm.constraints
        if not table["pinned"].any():
            raise InputError(
                "The model has no assignment that agrees with any example. If the instances are smaller than the "
                "model, raise its zoom."
            )
        pinned = np.flatnonzero(table["pinned"])[::-1]
        kept = ~table["pinned"]
        kept[pinned[np.unique(table["group"][pinned], return_index=True)[1]]] = True
        self.svm.keep(kept)
        self.svm.optimise(TIGHT)
        table = self.svm.constraints
        self.svm.keep(table["pinned"] | (table["dual"] > 0) | (table["violation"] > NEARLY_ACTIVE))
        self.objective = self.pending = 0.0  # as after resuming

    def _rows(self, graph: FactorGraph, states: np.ndarray) -> np.ndarray:
        return self.layout.rows(many_statistics(bound_model(graph), states) if len(states) else {}, len(states))

    def _add(self, row: np.ndarray, vector: np.ndarray, violation: float, group: int, cost: float) -> None:
        """A constraint, from how far `vector` breaks it. That leaves room for terms that have no weight."""
        self.svm.add(row, violation + _product(row, vector), group, cost)
        self.pending += cost * max(violation, 0)

    def _add_negative(self, index: int, graphs: list[FactorGraph], vector: np.ndarray) -> None:
        for alternative, graph in enumerate(graphs):
            scores, states = peaks(graph, -1).best(-(-PEAKS_PER_NEGATIVE // len(graphs)))
            for row, value, root in zip(self._rows(graph, states), scores, states[:, 0], strict=True):
                place = hash((index, alternative, int(root))) % 2**62  # a peak that is found again shares its slack
                self._add(-row, vector, 1 + value, place, self.settings.cost)

    def _add_positive(
        self, index: int, example: Example, graphs: list[FactorGraph], vector: np.ndarray, initial: bool
    ) -> None:
        margin, cost = self.settings.margin, POSITIVE_COST * self.settings.cost
        agreeing = agreements(graphs, example)
        true = best_true(agreeing, example, FIRST_PULL if initial else LATER_PULL)
        if true is None:
            return
        found = {} if initial or not margin else {g: mistakes(g, agreeing[g], margin, true.score) for g in graphs}
        # Statistics cost more per call than per assignment, so the true one joins the mistakes of its own graph.
        scores, states = found.pop(true.graph, (np.empty(0), true.states[None][:0]))
        true_row, *rows = self._rows(true.graph, np.vstack([true.states, states]))
        wrong = list(zip(rows, scores, strict=True))
        for graph, (scores, states) in found.items():
            wrong += zip(self._rows(graph, states), scores, strict=True)
        self.svm.add(true_row, 1 - true.score + _product(true_row, vector), -2 * index - 1, cost, pinned=True)
        for row, value in wrong:
            self._add(true_row - row, vector, value - true.score, -2 * index - 2, cost)
        if initial:
            self.pending += cost


def _product(row: np.ndarray, vector: np.ndarray) -> float:
    """Not `@`, since BLAS's threads would spin against those of the kernels."""
    return float(np.einsum("i,i", row, vector))
