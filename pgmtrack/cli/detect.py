"""`pgmtrack detect`: every instance of a model in pictures and videos."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import Force, Jobs, Scheduler, run_batch
from pgmtrack.cli.options import Device, ModelOptions, SolverName, parse_options


def command(
    inputs: Annotated[list[Path], Argument(metavar="VIDEO|IMAGE...", help="Videos, pictures, or folders of them.")],
    output: Annotated[
        Path, Option("--output", "-o", help=".txt for MOT, .json for COCO, or a folder for a file per input.")
    ],
    model: Annotated[
        str | None,
        Option(help='A name, .py file or folder. By default that of --weights, else "star", or "parts" for .json.'),
    ] = None,
    weights: Annotated[Path | None, Option(help="From `pgmtrack train`, or Yang and Ramanan's .mat file.")] = None,
    threshold: Annotated[
        float | None,
        Option(help="The least score. By default the model's own. For most, 0 is fairly sure and -1 is all."),
    ] = None,
    top: Annotated[int | None, Option(min=1, help="Keep each picture's N best, whatever their score.")] = None,
    overlap: Annotated[
        float | None, Option(min=0, max=1, help="The most that two boxes share, of the smaller. 0.65; for poses 0.3.")
    ] = None,
    ground: Annotated[
        Path | None,
        Option(metavar="LABELS.txt", help="MOT labels that fix the ground plane. By default a video's sure finds."),
    ] = None,
    option: ModelOptions = None,
    solver: SolverName = "auto",
    overlay: Annotated[bool, Option("--overlay", help="Also draw the instances, beside the output.")] = False,
    templates: Annotated[Path | None, Option(help="Also draw the model's templates and springs, as .png.")] = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Find people, or whatever a model was trained on, as boxes or poses.

    --option zoom=Z enlarges the pictures Z times first: more finds smaller instances, and less is faster.
    """
    from pgmtrack.batch.running import check_tasks

    settings: dict[str, Any] = {"model": model, "weights": weights, "solver": solver, "overlay": overlay}
    settings |= parse_options(option, pg.detect_tasks)
    tasks = pg.detect_tasks(inputs, output, threshold=threshold, top=top, overlap=overlap, ground=ground, **settings)
    if templates:
        check_tasks(tasks, also_written=[templates])
        pg.plot_detector(templates, tasks[0].recipe.loaded()[0].detector)
    run_batch("Detecting", tasks, jobs, scheduler, force, device)
