"""`detect`: a model of one picture on each frame of a video, with the ground plane and the linking between cuts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.data.boxes import Boxes, Detections
from pgmtrack.data.frame import Frame
from pgmtrack.data.shot import HISTORY, Shot, shots_of
from pgmtrack.data.skeleton import Pair, Skeleton
from pgmtrack.dsl.model import AnyModel
from pgmtrack.errors import InputError, ModelError, PgmtrackError
from pgmtrack.features.ground.plane import GroundPlane, fit_ground
from pgmtrack.graph.kernels.boxes import iou
from pgmtrack.io.video.cuts import takes
from pgmtrack.io.video.images import read_image
from pgmtrack.io.video.shots import shots_at, spread
from pgmtrack.io.video.streams import Video
from pgmtrack.protocol import INPUTS, check_inputs
from pgmtrack.tasks.detection.instances import instances
from pgmtrack.tasks.runner import Runner

THRESHOLD = -0.7  # training puts negatives under -1 and positives over 1
BOX_OVERLAP, POSE_OVERLAP = 0.65, 0.3  # the usual values for pedestrians' boxes, and for the looser ones of poses
LINKING_MODEL = "pedestrian"  # whose `link_boxes` serves a model that has none
GROUND_FRAMES, SURE = 30, 0.0  # a video's ground plane comes from the instances over this score in so many frames

Picture = Shot | Frame | np.ndarray | PathLike


@dataclass(frozen=True, eq=False)
class Detector:
    """A model of one picture, which it reads as the input "video", with its weights.

    It may also read a `Shot`'s "earlier", "fps" and "ground".
    Its outputs are joints, a "box", or both. Without a box, an instance's box is that around its joints.
    """

    model: AnyModel = field(repr=False)
    weights: Mapping[Any, Any] | None = field(default=None, repr=False)
    edges: tuple[Pair, ...] = ()  # between its joints, for drawing
    threshold: float = THRESHOLD
    overlap: float | None = None  # by default the usual one for boxes or for poses
    link: bool = False  # whether `run` judges each box by its track
    link_boxes: Callable[..., Iterable[Detections]] | None = field(default=None, repr=False)  # its file's hook for that

    def __post_init__(self) -> None:
        check_inputs(self.model.inputs, "detect")
        if not is_detector(self.model):
            raise ModelError(
                'To detect, a model must be of one frame and read "video". For tracking, use `pgmtrack track`.'
            )
        if self.link and self.skeleton.joints:
            raise InputError("Only boxes can be linked, and this model has joints. For poses, use `pgmtrack track`.")

    @cached_property
    def skeleton(self) -> Skeleton:
        """The joints that it reports."""
        first = self.model.alternatives[0]
        joints = [name for name in first.outputs or first.variables if name != "box"]
        return Skeleton.from_edges([edge for edge in self.edges if set(edge) <= set(joints)], joints)

    def __call__(
        self,
        picture: Picture,
        threshold: float | None = None,
        top: int | None = None,
        overlap: float | None = None,
        solver: str = "auto",
    ) -> Detections:
        """The instances that score above `threshold`, or the `top` best whatever their score.

        An instance is dropped if its box and a better one's share more than `overlap` of the smaller.
        """
        (found,) = self._search([_shot(picture)], threshold, top, overlap, solver)
        return found

    def run(
        self,
        video: Video,
        threshold: float | None = None,
        top: int | None = None,
        overlap: float | None = None,
        solver: str = "auto",
        ground: GroundPlane | None = None,
    ) -> Iterator[Detections]:
        """The instances of each frame. If the model reads a `ground` and none is given, the video's own is fitted.

        With `link`, they come a few seconds of video late. `top` judges each frame alone. No fitted plane and no
        track crosses a cut.
        """
        history, fits = history_of(self.model), ground is None and "ground" in self.model.inputs
        threshold = self.threshold if threshold is None else threshold
        whole = np.array([0.0, 0, video.width, video.height])
        for take in takes(video) if history or fits or self.link else [range(len(video))]:
            plane = self.ground(shots_at(video, spread(take, GROUND_FRAMES), history)) if fits else ground
            frames = video.frames(take.start, take.stop)
            shots = (replace(shot, ground=plane) for shot in shots_of(frames, video.fps, history))
            search = partial(self._search, shots, top=top, overlap=overlap, solver=solver)
            if top or not self.link:
                yield from search(threshold)
                continue
            for found in (self.link_boxes or load_model(LINKING_MODEL).module.link_boxes)(search, video.fps):
                yield found[(found.scores > threshold) & (iou(whole, found.boxes) > 0)]

    def ground(self, pictures: Iterable[Picture]) -> GroundPlane | None:
        """The plane under the better half of the sure instances in pictures of one camera, if they lie on one."""
        sure = Boxes.of({number: self(picture, SURE) for number, picture in enumerate(pictures)})
        return fit_ground(sure.boxes[np.argsort(sure.scores)[len(sure) // 2 :]])

    def _search(
        self, shots: Iterable[Shot], threshold: float | None, top: int | None, overlap: float | None, solver: str
    ) -> Iterator[Detections]:
        joints, threshold = self.skeleton.joints, self.threshold if threshold is None else threshold
        overlap = self.overlap if overlap is None else overlap
        if overlap is None:
            overlap = POSE_OVERLAP if joints else BOX_OVERLAP
        for window in Runner(self.weights).per_frame(self.model, (shot.inputs for shot in shots)):
            found = instances(window.graph, joints, threshold, top, overlap, solver)
            del window  # its graph holds the picture's pyramids
            yield found


def is_detector(model: AnyModel) -> bool:
    return not model.temporal and "video" in model.inputs and set(model.inputs) <= set(INPUTS["detect"])


def history_of(model: AnyModel) -> int:
    """How many earlier frames to keep for it."""
    return HISTORY if "earlier" in model.inputs else 0


def _shot(picture: Picture) -> Shot:
    if isinstance(picture, np.ndarray):
        if picture.shape[2:] != (3,):
            raise InputError(f"A picture is an RGB array (height, width, 3), and this one is shaped {picture.shape}.")
        picture = Frame.of(picture)
    if isinstance(picture, Shot):
        return picture
    return Shot(picture if isinstance(picture, Frame) else read_image(picture))


def load_detector(
    model: PathLike | ModelFile = "star",
    weights: Mapping[Any, Any] | PathLike | None = None,
    link: bool | None = None,
    **options: Any,
) -> Detector:
    """A model, by name or file, with the skeleton and options that its weights were trained with.

    The weights are by default those beside the model. `options`, such as `zoom`, replace the stored ones, as
    does `link`: whether a video's boxes are judged by their tracks.
    """
    if link not in (None, False, True):
        raise InputError(f'The option "link" takes true or false, not {link!r}.')
    file = load_model(model)
    fitted = file.weights_or(weights)
    about = getattr(fitted, "about", {})
    skeleton = Skeleton(**about.get("skeleton", {"joints": ()}))
    stored = about.get("options", {})
    for name in getattr(file.module, "TRAINED", ()):
        if name in stored and not np.array_equal(options.get(name, stored[name]), stored[name]):
            raise InputError(f"These weights were trained with {name}={stored[name]}. To change it, train again.")
    try:
        declared = file.model(skeleton, **stored | options)
    except PgmtrackError as error:
        if about.get("model", file.name) == file.name:
            raise
        raise ModelError(f'These weights are for the model "{about["model"]}", not "{file.name}". {error}') from None
    if fitted is None and not all(weight.has_initial for weight in declared.weights.values()):
        raise InputError(f'The model "{file.name}" has no weights beside it. Give some, or run `pgmtrack train`.')
    usual = about.get("detect", {})
    link = usual.get("link", False) if link is None else link
    threshold, overlap = usual.get("threshold", THRESHOLD), usual.get("overlap")
    return Detector(declared, fitted, skeleton.edges, threshold, overlap, link, file.hook("link_boxes"))


def detect(
    picture: Picture,
    model: PathLike | ModelFile = "star",
    weights: Mapping[Any, Any] | PathLike | None = None,
    threshold: float | None = None,
    top: int | None = None,
    **options: Any,
) -> Detections:
    """The instances in one picture. For many pictures, call `load_detector` once, and then its result on each.

    Parameters
    ----------
    picture
        A picture's file, an RGB array or a `Frame`; or a `Shot`, for a model that reads motion or the ground.
    model, weights
        A model's name, file or folder, and other weights than its own.
    threshold
        The least score of an instance. By default the model's own.
    top
        Give this many, the best whatever their score.
    **options
        For the model, such as `zoom`. They replace those stored with the weights.
    """
    return load_detector(model, weights, **options)(picture, threshold, top)
