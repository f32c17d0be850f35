"""The runner of every task: a model over a video's frames, one graph at a time, in memory that does not grow.

There are three schedules: `per_frame`, `online` and `in_windows`. Each yields `Window`s, of one frame or more, which
bind and solve their graphs only when asked to. A task's method is a generator of the windows that it solves, and
returns its result (`Stages`). So `finish` runs it, `explain` looks at its first window, and training reads them all.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, repeat
from typing import Any, TypeVar

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.data.frame import Frame
from pgmtrack.dsl.model import AnyModel
from pgmtrack.graph.clamping import clamp
from pgmtrack.graph.factor_graph import Alternatives, FactorGraph
from pgmtrack.graph.solution import Solution
from pgmtrack.solvers.registry import SolverFunction
from pgmtrack.solvers.solving import solve
from pgmtrack.tasks.estimates import PointEstimates, best_estimate, mean_estimate, state_positions
from pgmtrack.tasks.windows import slide

STEPS_PER_FRAME = 2e7  # of a solver, about 20 ms; a graph that needs more keeps its best answer, unproved
LEAST_STEPS = 5e8
UPCOMING = 5  # frames that an online model may look ahead

Result = TypeVar("Result")
Inputs = Mapping[str, Any]
Pins = Mapping[int, Mapping[str, np.ndarray]]  # by frame, the points (x, y) at which some joints must lie


@dataclass(frozen=True, eq=False)
class Window:
    """One graph of a run: a model, and its inputs in some frames."""

    runner: "Runner" = field(repr=False)
    model: AnyModel = field(repr=False)
    frames: range
    inputs: Inputs = field(repr=False)
    pins: Pins = field(default_factory=dict, repr=False)

    @cached_property
    def graph(self) -> FactorGraph | Alternatives:
        """The model bound to the inputs, with each pinned variable held to the states nearest to its pins."""
        graph = bind(self.model, weights=self.runner.weights, **self.inputs)
        pins = {at: self.pins[frame] for at, frame in enumerate(self.frames) if self.pins.get(frame)}
        return _pinned(graph, pins) if pins else graph

    def solve(self, step_limit: float | None = None) -> Solution:
        """The best assignment. The limit counts a solver's steps, not seconds, so that a rerun gives the same."""
        step_limit = step_limit or max(LEAST_STEPS, STEPS_PER_FRAME * len(self.frames))
        solution = solve(self.graph, self.runner.solver, step_limit=step_limit)
        self.runner.proofs.append(solution.optimal)
        return solution

    def estimate(self, mean: bool = False) -> PointEstimates:
        """The model's output points and their variances: in the best assignment, or as means under the marginals."""
        if not mean:
            return best_estimate(self.solve())
        if self.runner.solver == "auto":
            self.runner.proofs.append(True)  # the marginals are exact
        else:
            self.solve()  # whoever names a solver expects it to run
        return mean_estimate(self.graph)


Stages = Generator[Window, None, Result]


@dataclass(frozen=True, eq=False)
class Runner:
    """The weights and solver of one run, and its record.

    Parameters
    ----------
    weights
        For the model. By default its starting values.
    solver
        A solver's name, or its function.
    advance
        Is told each number of frames that have been dealt with.
    """

    weights: Mapping[Any, Any] | None = field(default=None, repr=False)
    solver: str | SolverFunction = "auto"
    advance: Callable[[int], object] = field(default=lambda frames: None, repr=False)
    proofs: list[bool] = field(default_factory=list, repr=False)  # for each graph solved, whether it was proved

    def per_frame(self, model: AnyModel, inputs: Iterable[Inputs]) -> Iterator[Window]:
        """A window for each frame alone. The frame is the one in the input "video"."""
        for own in inputs:
            index = own["video"][0].index
            yield Window(self, model, range(index, index + 1), own)
            self.advance(1)

    def online(self, frames: Iterable[Frame], step: Callable[[Frame, tuple[Frame, ...]], Stages[None]]) -> Stages[None]:
        """The windows of `step(frame, upcoming)` for each frame in turn, which may depend on the answers so far."""
        stream = iter(frames)
        queue = list(islice(stream, UPCOMING))
        while queue:
            frame, *queue = *queue, *islice(stream, 1)
            for window in step(frame, tuple(queue)):
                yield window
                self.advance(1)

    def in_windows(
        self,
        model: AnyModel,
        spans: Sequence[range],
        frames: Iterable[Frame] | None,
        supply: Callable[[range, Any], Inputs],
        pins: Pins | None = None,
    ) -> Iterator[Window]:
        """A window for each of the `spans`, which may overlap. `frames` begin with the first, and are read once.

        The input "video" is a window's frames, or None without any. `supply(span, video)` gives the other inputs.
        """
        done = spans[0].start
        for span, video in zip(spans, repeat(None) if frames is None else slide(frames, spans), strict=False):
            yield Window(self, model, span, {"video": video, **supply(span, video)}, pins or {})
            self.advance(span.stop - done)
            done = span.stop


def finish(stages: Stages[Result]) -> Result:
    """Run a method to its end."""
    try:
        while True:
            next(stages)
    except StopIteration as end:
        return end.value


def _pinned(graph: FactorGraph | Alternatives, pins: Pins) -> FactorGraph | Alternatives:
    """The frames of these `pins` count from the graph's first."""
    if isinstance(graph, Alternatives):
        return Alternatives(tuple(_pinned(each, pins) for each in graph.graphs))  # type: ignore[misc]
    positions = state_positions(graph)
    misses: dict[Hashable, np.ndarray] = {}
    for frame, points in pins.items():
        for joint in (joint for joint in points if joint in positions):
            key = (joint, frame) if joint in graph.variables.series else joint
            xy = positions[joint][frame % len(positions[joint])]
            misses[key] = misses.get(key, 0) + np.linalg.norm(xy - points[joint], axis=-1)
    return clamp(graph, {key: miss <= miss.min() + 1e-3 for key, miss in misses.items()}) if misses else graph
