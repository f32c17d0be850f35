"""The protocol between models and tasks: what a model's files may define, and which inputs each task supplies.

A model is a `.py` file, or a folder with a `model.py`. Its weights lie beside it, as `NAME.npz` or `model.npz`. A
folder may also hold a `training.py`, which only training loads, and any other modules of its own. Where a model
lacks a stage of `detect` or `refine`, it takes that of the model "pedestrian" or "refine".
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict

from pgmtrack.errors import ModelError, unknown

if TYPE_CHECKING:
    import pgmtrack as pg
    from pgmtrack.features.sightings.sightings import Sightings as Seen
    from pgmtrack.tasks.refinement.stages import Body, Prepared, Repaired
    from pgmtrack.tasks.triangulation.stages import Placed, Sightings, Views


class ModelHooks(Protocol):
    """What a model file may define. Only `model` is required, and `options` are those of `--option NAME=VALUE`."""

    ESTIMATE: Literal["best", "mean"]  # what `track` reports: the best assignment, or means under the marginals
    UNLABELLED_ESTIMATE: Literal["mode"]  # without labels, it reports the point with the most probability near it
    TRAINED: Sequence[str]  # the options that only training may change

    def model(self, skeleton: pg.Skeleton, **options: Any) -> pg.Model | pg.OneOf:
        """Declare the model. The inputs that it reads decide which task can run it, and how."""

    def unlabelled(self, skeleton: pg.Skeleton, **options: Any) -> pg.Model | pg.OneOf:
        """Declare the model that `track` runs when there are no labels."""

    def sight(self, video: Sequence[pg.Frame], skeleton: pg.Skeleton, weights: pg.Weights, zoom: float) -> Seen:
        """What it sees of one subject, as the `detector` of another model that runs without labels."""

    def initialise(self, examples: Sequence[pg.Example], skeleton: pg.Skeleton, **options: Any) -> pg.Start:
        """The weights, examples and options from which the usual training starts."""

    def fit(self, shots: Sequence[pg.Shot], **options: Any) -> pg.Weights:
        """Train a detector on labelled boxes, in place of the usual training."""

    def shipped_weights(self) -> pg.Weights:
        """Its weights, if no file of them lies beside it: another model's, say."""

    def migrate_weights(self, weights: pg.Weights) -> pg.Weights:
        """The weights that a user gives, in today's terms if they were fitted for an earlier version of the model."""

    def link_boxes(self, search: Callable[[float], Iterable[pg.Detections]], fps: float) -> Iterator[pg.Detections]:
        """The stage of `detect` that judges boxes by their tracks. `search(threshold)` gives each frame's boxes."""

    def link_instances(self, instances: pg.Instances, weights: pg.Weights, individuals: int | None) -> pg.Links:
        """All of `link`: the track of each box or pose. `individuals` is their number, if that is known."""

    def prepare_predictions(
        self, members: Sequence[pg.Keypoints], skeleton: pg.Skeleton | None, pins: pg.Keypoints | None
    ) -> Prepared:
        """The stage of `refine` before the model: who is who, and each body's input "predictions"."""

    def finish_window(
        self, solution: pg.Solution, weights: pg.Weights | None, predictions: Body, video: Sequence[pg.Frame] | None
    ) -> Repaired:
        """The stage of `refine` after the model: one window's points from its solution."""

    def match_views(self, views: Views, skeleton: pg.Skeleton | None, weights: Any) -> tuple[pg.Skeleton, Sightings]:
        """The stage of `triangulate` before the model: its skeleton, and what each view saw of each individual."""

    def place_window(self, window: pg.Window) -> Placed:
        """The stage of `triangulate` that solves the model: one window's points, with their error bars."""


class TrainingHooks(Protocol):
    """What the `training.py` of a folder may define. `initialise` and `fit` may stand there too."""

    def recipe(self, data: Path, **options: Any) -> pg.Weights:
        """Make the folder's own weights from a folder of data sets: `pgmtrack train DATA --recipe`."""


class TrackInputs(TypedDict, total=False):
    """What `track` supplies. A model that reads `previous` runs online, and one over time in windows."""

    video: Sequence[pg.Frame]  # the frames of one graph
    labels: pg.Pose  # the labelled pose to go by
    previous: pg.Pose  # the answer in the frame before
    predictions: pg.Keypoints  # a first pass by the default tracker


class DetectInputs(TypedDict):
    """What `detect` supplies, frame by frame."""

    video: Sequence[pg.Frame]  # of one frame
    earlier: Sequence[pg.Frame]  # the latest last; none for a still
    fps: float
    ground: Any  # the camera's ft.GroundPlane, or None


class RefineInputs(TypedDict):
    """What `refine` supplies, in windows."""

    predictions: Body  # a window of it, as ft.measure_predictions makes them
    video: Sequence[pg.Frame] | None


class TriangulateInputs(TypedDict):
    """What `triangulate` supplies, in windows."""

    sightings: Sightings


INPUTS = {
    "track": tuple(TrackInputs.__annotations__),
    "detect": tuple(DetectInputs.__annotations__),
    "refine": tuple(RefineInputs.__annotations__),
    "triangulate": tuple(TriangulateInputs.__annotations__),
}
FUNCTIONS = tuple(name for name in vars(ModelHooks) if not name.startswith("_"))
TRAINING_FUNCTIONS = ("initialise", "fit", "recipe")
_CONSTANTS: dict[str, Any] = {"ESTIMATE": str, "UNLABELLED_ESTIMATE": str, "TRAINED": tuple | list}


def check_inputs(inputs: Iterable[str], task: str) -> None:
    """Refuse a model that reads an input which the task does not supply."""
    for name in inputs:
        if name not in INPUTS[task]:
            elsewhere = [f" `pgmtrack {other}` supplies it." for other, own in INPUTS.items() if name in own]
            message = unknown(f"input of `{task}` called", name, INPUTS[task])
            raise ModelError(f'This model reads "{name}". {message}{"".join(elsewhere[:1])}')


def check_model_hooks(module: ModuleType) -> None:
    """Refuse a model file with a misspelt hook, without `model`, or with a constant that means nothing."""
    check_spelling(module, (*FUNCTIONS, *_CONSTANTS))
    if not callable(getattr(module, "model", None)):
        raise ModelError(f"{module.__file__} defines no function model(skeleton). Add one that returns a pg.Model.")
    if (estimate := getattr(module, "ESTIMATE", "best")) not in ("best", "mean"):
        raise ModelError(f'ESTIMATE in {module.__file__} must be "best" or "mean", not {estimate!r}.')
    if (estimate := getattr(module, "UNLABELLED_ESTIMATE", "mode")) != "mode":
        raise ModelError(f'UNLABELLED_ESTIMATE in {module.__file__} can only be "mode", not {estimate!r}.')
    if isinstance(trained := getattr(module, "TRAINED", ()), str):
        raise ModelError(f'TRAINED in {module.__file__} is a tuple of names. Write ("{trained}",).')


def check_spelling(module: ModuleType, hooks: Iterable[str]) -> None:
    """Refuse a name that is nearly a missing hook's, is of that hook's kind, and is used nowhere in the file.

    The file's own functions and constants are used in it, so they may be called anything.
    """
    names = vars(module)
    for hook in (hook for hook in hooks if hook not in names):
        for name, value in names.items():
            of_its_kind = isinstance(value, _CONSTANTS[hook]) if hook in _CONSTANTS else inspect.isfunction(value)
            if of_its_kind and _is_slip(name.lower(), hook.lower()) and not _is_used(name, module):
                raise ModelError(
                    f'{module.__file__} defines "{name}", which nothing uses. Did you mean "{hook}"? '
                    f'If not, call it "_{name}".'
                )


def _is_slip(name: str, hook: str) -> bool:
    """Whether the two differ by about a letter, or by their letters' order."""
    if name.startswith("_") or abs(len(name) - len(hook)) > 1:
        return False
    return sorted(name) == sorted(hook) or SequenceMatcher(None, name, hook).ratio() >= 0.85


def _is_used(name: str, module: ModuleType) -> bool:
    nodes = ast.walk(ast.parse(Path(str(module.__file__)).read_bytes()))
    return any(isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load) for node in nodes)
