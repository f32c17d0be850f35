"""`pgmtrack refine`: repair a pose estimator's keypoint files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import Force, Jobs, Scheduler, run_batch
from pgmtrack.cli.options import Device, ModelOptions, SolverName, parse_options


def command(
    predictions: Annotated[list[Path], Argument(metavar="PREDICTIONS...", help="Keypoint files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="A keypoint file; for several inputs, a folder.")],
    video: Annotated[Path | None, Option(help="Their video, or a folder. Its optical flow repairs more.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default the file's own, or else guessed.")] = None,
    pins: Annotated[Path | None, Option(help="Points known to be right: a keypoint file, or a folder.")] = None,
    ensemble: Annotated[bool, Option("--ensemble", help="The files are several estimates of one video.")] = False,
    model: Annotated[str, Option(help="A name or a .py file.")] = "refine",
    weights: Annotated[Path | None, Option(help="By default those beside the model, or its starting ones.")] = None,
    solver: SolverName = "auto",
    option: ModelOptions = None,
    plot: Annotated[bool, Option(help="Draw before and after: OUT.review.png.")] = True,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Repair jumps, swaps and hidden joints in a pose estimator's keypoint files."""
    settings: dict[str, Any] = {"model": model, "weights": weights, "solver": solver, "plot": plot}
    settings |= parse_options(option, pg.refine_tasks)
    tasks = pg.refine_tasks(predictions, output, video, skeleton, pins, ensemble=ensemble, **settings)
    run_batch("Refining", tasks, jobs, scheduler, force, device)
