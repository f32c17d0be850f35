"""Training a model file as a detector, from files of labels to weights that know their skeleton and options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.compiler.weight_files import Weights
from pgmtrack.data.anatomy import guess_skeleton
from pgmtrack.data.shot import HISTORY, Shot
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.errors import InputError, ModelError, PgmtrackError
from pgmtrack.io.boxes.coco import holds_only_boxes
from pgmtrack.io.boxes.mot import is_mot
from pgmtrack.io.keypoints.registry import read_keypoints
from pgmtrack.learning.examples import Example, Start
from pgmtrack.learning.latent import Settings, fit_latent
from pgmtrack.tasks.detection.detector import history_of, is_detector
from pgmtrack.tasks.training.augmentation import boxed
from pgmtrack.tasks.training.labels import box_examples, box_shots, negative_shots, pose_examples

Progress = Callable[[float, float], None]


def train_detector(
    model: PathLike | ModelFile,
    labels: Sequence[PathLike],
    negatives: PathLike | None = None,
    skeleton: Skeleton | None = None,
    options: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress | None = None,
) -> Weights:
    """A detector's weights from files of labels, by the model's own `fit` or else as a latent SVM.

    Parameters
    ----------
    model
        A name, a `.py` file or a folder.
    labels
        Files of keypoints, or of COCO or MOT boxes. Their pictures or videos lie beside them.
    negatives
        A folder of pictures that hold no instance.
    skeleton
        The limbs. By default those of the labels, or else guessed.
    options
        For the model's `initialise` or `fit`.
    settings, checkpoint, progress
        As for `fit_latent`.
    """
    file, options = load_model(model), options or {}
    examples, shots, found = [], [], None
    for path in map(Path, labels):
        if is_mot(path) or (path.is_file() and holds_only_boxes(path)):
            shots += box_shots(path, _history(file, Skeleton(()), options))
            continue
        keypoints = read_keypoints(path)
        found = found or guess_skeleton(keypoints, skeleton)
        examples += pose_examples(path, keypoints.select(joints=found.joints), _history(file, found, options))
    if not examples and not any(len(shot.boxes) for shot in shots):
        raise InputError(f"There is no box, and no pose of two joints or more, in {', '.join(map(str, labels))}.")
    if examples and shots:
        raise InputError("Some of the label files have keypoints and others only boxes. Train on one kind.")
    shots += negative_shots(negatives) if negatives else []
    if not file.defines("fit"):
        return fit_detector(file, examples + box_examples(shots), found, options, settings, checkpoint, progress)
    if examples:
        raise InputError(f'The model "{file.name}" is trained on boxes, as COCO or MOT. For keypoints, use "parts".')
    fitted = file.call("fit", Weights, (shots,), options)
    return Weights(fitted.arrays, {**fitted.about, "model": file.name})


def _history(file: ModelFile, skeleton: Skeleton, options: Mapping[str, Any]) -> int:
    """How many earlier frames the model needs. They take much memory, so it is asked before they are read."""
    known = file.options()
    try:
        return history_of(file.model(skeleton, **{k: v for k, v in options.items() if known is None or k in known}))
    except PgmtrackError:  # it can't be declared before training has chosen its options
        return HISTORY


def fit_detector(
    model: PathLike | ModelFile,
    examples: Sequence[Example],
    skeleton: Skeleton | None = None,
    options: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress | None = None,
) -> Weights:
    """As `train_detector`, from `examples` in memory: a latent SVM, started by the model's `initialise`."""
    file, skeleton, settings = load_model(model), skeleton or Skeleton(()), settings or Settings()
    examples = [replace(own, inputs={**Shot(own.inputs["video"][0]).inputs, **own.inputs}) for own in examples]
    start = Start({}, examples, options or {})
    if file.defines("initialise"):
        start = file.call("initialise", Start, (examples, skeleton), start.options)
    declared = file.model(skeleton, **start.options)
    if not is_detector(declared):
        raise ModelError(
            f'The model "{file.name}" follows labels through time, so train it on videos, not on their label files.'
        )
    if list(declared.alternatives[0].outputs) == ["box"]:
        start, skeleton = replace(start, examples=[*map(boxed, start.examples)]), Skeleton(())
    arrays = fit_latent(declared, start.examples, start.weights, settings, checkpoint, progress)
    arrays = start.finish(arrays) if start.finish else arrays
    negatives = sum(example.truth is None for example in examples)
    trained = {"positives": len(examples) - negatives, "negatives": negatives, **asdict(settings)}
    about = {"model": file.name, "skeleton": asdict(skeleton), "options": dict(start.options), "trained": trained}
    return Weights({key: values.astype("float32") for key, values in arrays.items()}, about)


def with_options(weights: Weights, **options: Any) -> Weights:
    """The same weights, with other options for detection than they were trained with."""
    return Weights(weights.arrays, {**weights.about, "options": weights.about["options"] | options})
