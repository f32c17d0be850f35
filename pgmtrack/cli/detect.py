"""`pgmtrack detect`: every instance of a model in pictures and videos."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack import plugins
from pgmtrack.cli.options import ModelOptions, parse_options
from pgmtrack.cli.progress import progress_bar
from pgmtrack.errors import InputError


def command(
    inputs: Annotated[list[Path], Argument(metavar="VIDEO|IMAGE...", help="Videos, pictures, or folders of pictures.")],
    output: Annotated[
        Path, Option("--output", "-o", help=".txt for MOT, .json for COCO, or a folder for a file per input.")
    ],
    model: Annotated[
        str | None,
        Option(help='A name or a .py file. By default that of --weights, else "parts" for .json and "star" otherwise.'),
    ] = None,
    weights: Annotated[Path | None, Option(help="From `pgmtrack train`, or Yang and Ramanan's .mat file.")] = None,
    threshold: Annotated[float, Option(help="The least score. 0 is fairly sure, and -1 finds nearly all.")] = -0.7,
    top: Annotated[int | None, Option(min=1, help="Keep each picture's N best, whatever their score.")] = None,
    overlap: Annotated[
        float | None, Option(min=0, max=1, help="The most that two boxes share, of the smaller. 0.65; for poses 0.3.")
    ] = None,
    option: ModelOptions = None,
    solver: Annotated[str, Option(help="One of `pgmtrack list solvers`.")] = "auto",
    overlay: Annotated[bool, Option("--overlay", help="Also draw the instances, beside the output.")] = False,
    templates: Annotated[Path | None, Option(help="Also draw the model's templates and springs, as .png.")] = None,
) -> None:
    """Find people, or whatever a model was trained on, as boxes or poses.

    --option zoom=Z enlarges the pictures Z times first: more finds smaller instances, and less is faster.
    """
    from pgmtrack.io.atomic import refuse_overwrite
    from pgmtrack.tracking.detection_files import path_of, plan_batches, run_batch

    fitted = pg.read_weights(weights) if weights else None
    usual = "parts" if output.suffix.lower() == ".json" else "star"
    if model is None:
        model = str(fitted.about.get("model", usual)) if fitted else usual
        if model not in plugins.names("model"):  # a weights file never chooses code to run
            raise InputError(
                f'{weights} holds weights for "{model}", which is not installed. Give its file as --model.'
            )
    detector = pg.load_detector(model, fitted, **parse_options(option))
    batches = plan_batches(inputs, output, ".json" if detector.skeleton.joints else ".txt")
    drawings = [batch.overlay(source) for batch in batches for source in batch.sources if overlay]
    sources = [path_of(source) for batch in batches for source in batch.sources]
    refuse_overwrite([*(batch.output for batch in batches), *drawings, templates], [*sources, weights])

    frames, done = sum(batch.frames for batch in batches), itertools.count()
    with progress_bar("Detecting") as bar:

        def find(frame: pg.Frame) -> pg.Detections:
            bar(next(done), frames)
            return detector(frame, threshold, top, overlap, solver)

        if templates:
            pg.plot_detector(templates, detector)
        count = sum(run_batch(batch, find, detector.skeleton, overlay) for batch in batches)
    print(f"Wrote {output}. Model: {model}, pictures: {frames}, instances: {count}.")
    if not count:
        hint = "The pictures are smaller than the model" if top else "Lower --threshold, or use --top"
        print(f"Nothing was found. {hint}. For small instances, try --option zoom=3.")
    if drawings:
        print(f"Drew {drawings[0] if len(drawings) == 1 else drawings[0].parent}.")
