"""Close-ups of one subject, for a detector of parts.

The detector searches the whole picture of every few frames, and the chain `ONE_SUBJECT` picks one instance in each. In
every frame it then looks only around that subject, at about its size: a tenth of the work, and no rival to jump to.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pgmtrack.compiler.binding import bind
from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.peaks import peaks
from pgmtrack.data.frame import USUAL_RATE, Frame
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.dsl.extensions import feature
from pgmtrack.dsl.functions import log, minimum, norm
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.time import over_time
from pgmtrack.dsl.variables import Input, Variable
from pgmtrack.features.motion.stabilisation import unrest
from pgmtrack.features.sightings.focusing import Focus, focused
from pgmtrack.features.sightings.presence import shows_somebody
from pgmtrack.features.video.view import SMALLEST, View, views_around, whole_view
from pgmtrack.graph.factor_graph import FactorGraph
from pgmtrack.graph.kernels.boxes import suppress
from pgmtrack.graph.states import States
from pgmtrack.solvers.solving import solve

EVERY = 9  # frames between searches, at most
PEAKS, PROPOSALS, OVERLAP = 300, 12, 0.7  # traced in a search; kept of those; and the share of a box that two may share
SEARCHED, CLOSE = 2 ** np.arange(0, 6, 0.2), 2 ** np.array([-0.2, 0, 0.2])  # scales: all, and around the subject's
MARGIN = 0.35  # of a close-up, in the longer side of the subject's box
SPAN = 8  # frames that a detector's motion reaches back
FROZEN = 0.7  # how much more a picture of nobody scores as a still than in a video with a camera's noise

subject = Variable("subject", Input("proposals"))
jump = norm(subject.next.corners - subject.corners) / (subject.extent + subject.next.extent)
# Small windows are many, and so hold most of the false instances. On J-HMDB's training clips, weights of 1 did best.
ONE_SUBJECT = over_time(Model(subject.score, log(subject.extent)), -minimum(jump, 2))


@dataclass(frozen=True, eq=False)
class PartDetector:
    """A model of one picture whose joints are variables on one grid, at a zoom of 1."""

    model: Model = field(repr=False)
    weights: Mapping[Any, Any] | None = field(repr=False)
    skeleton: Skeleton
    threshold: float  # a close-up whose best pose scores less shows nobody
    clear: float  # by so much a subject must pass that threshold, in some frame
    zoom: float  # of the search
    megapixels: float  # larger frames are made smaller, before the zoom

    @cached_property
    def narrow(self) -> Model:
        return focused(self.model)

    def graph(self, video: Sequence[Frame], at: int, focus: Focus) -> FactorGraph:
        """Near the start, the frames that follow stand in for those before: motion looks the same in reverse."""
        before, after = video[max(at - SPAN, 0) : at], video[at + SPAN : at : -1]
        earlier = before if len(before) >= len(after) else after
        inputs = {"video": [video[at]], "earlier": earlier, "neighbour": (earlier or video)[-1], "fps": USUAL_RATE}
        return bind(self.narrow, self.weights, focus=focus, ground=None, **inputs)


@dataclass(frozen=True, eq=False)
class CloseUps:
    """One subject in a window of frames, as a `pg.JointSource` of parts finds it."""

    detector: PartDetector
    video: Sequence[Frame] = field(repr=False)
    corners: np.ndarray  # (frames, 2, 2), of the box around the subject's joints
    zooms: np.ndarray  # (frames,): those at which the subject fits the detector's finest level

    @cached_property
    def margins(self) -> np.ndarray:
        return MARGIN * np.ptp(self.corners, axis=1).max(axis=1)[:, None, None] * [[-1], [1]]

    @cached_property
    def view(self) -> View:
        """One for all frames, so that they share their flow."""
        zoom = float(self.zooms.max() / CLOSE[0])
        return views_around((self.corners + self.margins).reshape(1, -1, 2), 0, zoom, self.video[0])[0]

    @cached_property
    def thresholds(self) -> np.ndarray:
        """(frames,): the least score of somebody. Where no pixel changes, a detector of motion has less to go by."""
        if "earlier" not in self.detector.model.inputs:
            return np.full(len(self.video), self.detector.threshold)
        greens = np.array([frame.rgb()[::4, ::4, 1] for frame in self._shown], np.float32)
        frames = np.arange(len(greens))
        back, ahead = (np.clip(frames + step, 0, frames[-1]) for step in (-SPAN // 2, SPAN // 2))
        others = np.where(frames - back >= ahead - frames, back, ahead)
        return self.detector.threshold + FROZEN * (1 - np.array([*map(unrest, greens - greens[others])]))

    def somebody(self, scores: np.ndarray) -> np.ndarray:
        """(frames,), bool, from the score of each frame's best pose."""
        return shows_somebody(scores - self.thresholds, self.detector.clear)

    @cached_property
    def _shown(self) -> list[Frame]:
        return _through(self.view, self.video)

    def graphs(self) -> Iterator[FactorGraph]:
        """The detector's graph for each frame, in the pixels of the `view`."""
        boxes = self.view.zoom * (self.corners + self.margins) + self.view.shift
        for at, (box, zoom) in enumerate(zip(boxes, self.zooms, strict=True)):
            yield self.detector.graph(self._shown, at, Focus(CLOSE * self.view.zoom / zoom, box))


@feature
def close_ups(video: Sequence[Frame], detector: PartDetector) -> CloseUps:
    """Where in each frame, and at what size, a detector finds the one subject that it is surest of throughout."""
    return follow(video, detector, proposals(video, detector))


def follow(video: Sequence[Frame], detector: PartDetector, found: States) -> CloseUps:
    chosen = solve(bind(ONE_SUBJECT, proposals=found))[subject]
    centres, sides = chosen.corners.mean(axis=1), np.ptp(chosen.corners, axis=1)
    # Sizes change slowly, and are found less surely than places.
    sizes = np.pad(np.column_stack([sides, np.log(chosen.zoom)]), ((1, 1), (0, 0)), mode="reflect")
    columns = np.column_stack([centres, (sizes[:-2] + sizes[1:-1] + sizes[2:]) / 3])
    each = np.column_stack([np.interp(range(len(video)), _searched(len(video)), column) for column in columns.T])
    return CloseUps(detector, video, each[:, None, :2] + each[:, None, 2:4] * [[-0.5], [0.5]], np.exp(each[:, 4]))


def proposals(video: Sequence[Frame], detector: PartDetector) -> States:
    """For each searched frame, instances with a `score`, the `corners` and `extent` of their box, and their `zoom`."""
    first = video[0]
    zoom = detector.zoom * whole_view(first, 1e6 * detector.megapixels).zoom
    view = View(zoom, 0, 0, *(max(round(zoom * side), SMALLEST) for side in (first.width, first.height)))
    everywhere, shown = Focus(SEARCHED, np.array([[-1e6, -1e6], [1e6, 1e6]])), _through(view, video)
    found = []
    for at in _searched(len(video)):
        graph = detector.graph(shown, at, everywhere)
        scores, states = peaks(graph, -np.inf, "auto").best(PEAKS)
        bound, joints = bound_model(graph), detector.skeleton.joints
        selection, nodes = bound.selection(states), bound.output_nodes()
        xy = (np.stack([selection.array(nodes[joint])[0, 0] for joint in joints], axis=1) - view.shift) / zoom
        corners = np.stack([xy.min(axis=1) - 0.5, xy.max(axis=1) + 0.5], axis=1)
        grid = bound.evaluator.grid(next(iter(bound.model.variables.values())))
        steps = grid.pyramid.steps[grid.locate(states[:, 0] % grid.count)[0], 0] / grid.pyramid.steps[0, 0]
        kept = suppress(corners.reshape(-1, 4), OVERLAP)[:PROPOSALS]
        found.append((scores[kept], corners[kept], np.ptp(corners[kept], axis=1).max(axis=1), zoom / steps[kept]))
    return States(**dict(zip(("score", "corners", "extent", "zoom"), zip(*found, strict=True), strict=True)))


def _searched(frames: int) -> list[int]:
    return np.linspace(0, frames - 1, -(-(frames - 1) // EVERY) + 1).round().astype(int).tolist()


def _through(view: View, video: Sequence[Frame]) -> list[Frame]:
    return [Frame.of(view.cut(frame), frame.index) for frame in video]
