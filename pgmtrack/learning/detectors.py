"""Training a model file as a detector, from files of labels to weights that know their skeleton and options."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pgmtrack.compiler.model_files import ModelFile, load_model
from pgmtrack.errors import InputError, ModelError, guarded, unknown
from pgmtrack.io.anatomy import guess_skeleton
from pgmtrack.io.atomic import PathLike
from pgmtrack.io.boxes import holds_only_boxes
from pgmtrack.io.formats.registry import read_keypoints
from pgmtrack.io.skeleton import Skeleton
from pgmtrack.io.weights import Weights
from pgmtrack.learning.examples import Example, Start, boxed
from pgmtrack.learning.latent import Settings, fit_latent
from pgmtrack.learning.stills import box_examples, negative_examples, pose_examples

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
    """Weights from files of keypoints or COCO boxes, and a folder of pictures that hold no instance."""
    examples, found = [], None
    for path in map(Path, labels):
        if path.is_file() and holds_only_boxes(path):
            examples += box_examples(path)
            continue
        keypoints = read_keypoints(path)
        found = found or guess_skeleton(keypoints, skeleton)
        examples += pose_examples(path, keypoints.select(joints=found.joints))
    if not examples:
        raise InputError(f"There is no box, and no pose of two joints or more, in {', '.join(map(str, labels))}.")
    if found and any("box" in example.truth for example in examples if example.truth):
        raise InputError("Some of the label files have keypoints and others only boxes. Train on one kind.")
    examples += negative_examples(negatives) if negatives else []
    return fit_detector(model, examples, found, options, settings, checkpoint, progress)


def fit_detector(
    model: PathLike | ModelFile,
    examples: Sequence[Example],
    skeleton: Skeleton | None = None,
    options: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    checkpoint: PathLike | None = None,
    progress: Progress | None = None,
) -> Weights:
    """Weights from examples, starting from what the file's `initialise(examples, skeleton, **options)` gives."""
    file, skeleton, settings = load_model(model), skeleton or Skeleton(()), settings or Settings()
    start = _initialise(file, examples, skeleton, options or {})
    declared = file.model(skeleton, **start.options)
    if declared.temporal or declared.inputs != ("video",):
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


def _initialise(file: ModelFile, examples: Sequence[Example], skeleton: Skeleton, options: Mapping[str, Any]) -> Start:
    if file.initialise is None:
        return Start({}, examples, options)
    parameters = list(inspect.signature(file.initialise).parameters.values())[2:]
    known = [parameter.name for parameter in parameters]
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        for option in sorted(options.keys() - known):
            raise InputError(unknown(f'training option of model "{file.name}" called', option, known))
    start = guarded(f'initialise() of the model "{file.name}"', file.initialise, examples, skeleton, **options)
    if not isinstance(start, Start):
        raise ModelError(f"initialise() in {file.path} must return pg.Start(weights, examples, options).")
    return start
