"""`pgmtrack train`: fit a model's weights to labels."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import pgmtrack as pg
from pgmtrack.cli.options import Device, ModelOptions, parse_options
from pgmtrack.cli.progress import progress_bar
from pgmtrack.errors import InputError


class Method(StrEnum):
    svm = "svm"
    grid = "grid"
    descent = "descent"
    likelihood = "likelihood"


def command(
    context: Context,
    data: Annotated[
        list[Path],
        Argument(
            metavar="DATA...",
            help="For a tracker, videos or folders of them. For a detector, files of keypoints or boxes (COCO, MOT).",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The weights file to write, such as NAME.npz.")],
    model: Annotated[
        str | None, Option(help='A name or a .py file. By default "online" for videos, else "parts".')
    ] = None,
    labels: Annotated[
        Path | None, Option(help="The videos' labels: a file or a folder. By default beside them.")
    ] = None,
    negatives: Annotated[Path | None, Option(help="For a detector: a folder of pictures without an instance.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default from joint names or distances.")] = None,
    weights: Annotated[Path | None, Option(help="A tracker's starting weights. By default those declared.")] = None,
    method: Annotated[
        Method | None, Option(help="For a tracker. By default svm, or descent if it reports means.")
    ] = None,
    rounds: Annotated[int | None, Option(min=1, help="The most passes of the method.")] = None,
    cost: Annotated[float | None, Option(help="The SVM's C: higher trusts the examples more.")] = None,
    memory: Annotated[float, Option(min=0.001, help="GB for a detector's cache of hard examples.")] = 2.0,
    option: ModelOptions = None,
    recipe: Annotated[
        bool, Option("--recipe", help="Make the model's shipped weights again. DATA is the folder of data sets.")
    ] = False,
    plot: Annotated[Path | None, Option(help="Draw the progress of the fit into this picture.")] = None,
    device: Device = None,
) -> None:
    """Fit the weights of a tracker or a detector to your labels."""
    from pgmtrack.atomic import refuse_overwrite
    from pgmtrack.backups import protected
    from pgmtrack.evaluation.figures import check_picture_name
    from pgmtrack.io.pairing import is_video

    if output.suffix.lower() != ".npz":
        raise InputError(f"Weights are saved as .npz, and {output} is named otherwise.")
    if plot:
        check_picture_name(plot)
    refuse_overwrite([output, plot], [*data, labels, skeleton, weights])
    context.with_resource(pg.use_device(device))
    output.parent.mkdir(parents=True, exist_ok=True)  # a bad place fails now, not after the work
    limbs, options = pg.read_skeleton(skeleton) if skeleton else None, parse_options(option)
    settings: dict[str, Any] = {
        name: value for name, value in (("rounds", rounds), ("cost", cost)) if value is not None
    }
    checkpoint = output.with_suffix(".unfinished.npz")
    if recipe:
        if not model or len(data) != 1 or settings or any([labels, negatives, skeleton, weights, method, plot]):
            raise InputError("A recipe takes one folder of data sets, --model and --option. It sets the rest itself.")
        fitted = _follow_recipe(model, data[0], options)
    elif any(source.is_dir() or is_video(source) for source in data):
        if negatives:
            raise InputError("--negatives trains a detector, whose DATA are the label files, not videos or folders.")
        settings |= {"weights": weights, "method": method and method.value, "options": options}
        print(f'Fitting "{model or "online"}". The error is on the videos given, from 0 to 1.', flush=True)
        fitted = pg.train_tracker(model or "online", data, labels, limbs, progress=_print_round, **settings)
        trained = fitted.about["trained"]
        print(
            f"Method: {fitted.about['method']}, videos: {len(trained['videos'])}, labelled frames: {trained['frames']}."
        )
    else:
        if labels or weights or method:
            raise InputError("--labels, --weights and --method train a tracker, whose DATA are videos or folders.")
        if plot and _is_training_picture(plot, data, negatives):
            raise InputError(f"Drawing {plot} would replace one of the training pictures. Choose another name.")
        settings["memory"] = memory * 1e9
        fitted = _train_detector(model or "parts", data, negatives, limbs, options, settings, checkpoint)
    with protected([output], data):
        pg.write_weights(output, fitted)
    checkpoint.unlink(missing_ok=True)
    history = () if recipe else fitted.about.get("history", ())  # a recipe may keep that of weights which it leaves
    errors = [step["error"] for step in history if "error" in step]
    if errors and min(errors) == errors[0]:
        print(
            f"Nothing beat the starting weights (error {errors[0]:.4g}), so {output} is no better than they are. "
            "Try more labelled videos, more --rounds or another --method."
        )
    else:
        fell = f"The error fell from {errors[0]:.4g} to {min(errors):.4g}. " if errors else ""
        print(f"{fell}Wrote {output}. Use it with --model {model or fitted.about['model']} --weights {output}.")
    if plot:
        with protected([plot], data):
            pg.plot_fit(plot, fitted)


def _follow_recipe(model: str, data: Path, options: dict[str, Any]) -> "pg.Weights":
    file = pg.load_model(model)
    if not file.defines("recipe"):
        raise InputError(f'The model "{file.name}" has no recipe(data) in a training.py. Train it without --recipe.')
    if not data.is_dir():
        raise InputError(f"A recipe reads a folder of data sets, as docs/data.md describes, and {data} is no folder.")
    print(f'Training "{model}" by its recipe.', flush=True)
    fitted = file.call("recipe", pg.Weights, (data,), options)
    return pg.Weights(fitted.arrays, {**fitted.about, "model": file.name})


def _is_training_picture(path: Path, labels: list[Path], negatives: Path | None) -> bool:
    """Whether the file is among the negatives, or a label file mentions it."""
    if not path.exists():
        return False
    mentioned = any(path.name.encode() in file.read_bytes() for file in labels if file.is_file())
    return mentioned or (negatives is not None and path.parent.resolve() == negatives.resolve())


def _print_round(figures: dict[str, float]) -> None:
    print("  " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


def _train_detector(
    model: str,
    data: list[Path],
    negatives: Path | None,
    skeleton: "pg.Skeleton | None",
    options: dict[str, Any],
    settings: dict[str, Any],
    checkpoint: Path,
) -> "pg.Weights":
    history: dict[float, float] = {}
    resumes = f" If this is stopped, the same command goes on from {checkpoint}."
    print(f'Training "{model}".{"" if pg.load_model(model).defines("fit") else resumes}', flush=True)
    with progress_bar("Training") as bar:

        def report(share: float, objective: float) -> None:
            history[round(share, 2)] = objective
            bar(round(1000 * share), 1000)

        learner = pg.Settings(**settings)
        fitted = pg.train_detector(model, data, negatives, skeleton, options, learner, checkpoint, report)
    steps = [{"objective": objective} for objective in history.values() if objective]
    return pg.Weights(fitted.arrays, {**fitted.about, "history": steps})
