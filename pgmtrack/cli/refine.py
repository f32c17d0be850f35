"""`pgmtrack refine`: repair a pose estimator's keypoint files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import Force, Jobs, Scheduler, run_batch
from pgmtrack.cli.options import Device, ModelOptions, SolverName, parse_options
from pgmtrack.cli.progress import shortened


def command(
    predictions: Annotated[list[Path], Argument(metavar="PREDICTIONS...", help="Keypoint files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="A keypoint file; for several inputs, a folder.")],
    video: Annotated[Path | None, Option(help="Their video, or a folder. Its optical flow repairs more.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default the file's own, or else guessed.")] = None,
    pins: Annotated[Path | None, Option(help="Points known to be right: a keypoint file, or a folder.")] = None,
    ensemble: Annotated[bool, Option("--ensemble", help="The files are several estimates of one video.")] = False,
    identities_only: Annotated[bool, Option("--identities-only", help="Only mend who is who; move no point.")] = False,
    keep: Annotated[list[str] | None, Option(metavar="JOINT", help="Leave it as predicted. May be repeated.")] = None,
    max_gap: Annotated[
        int | None, Option(min=0, metavar="FRAMES", help="Fill no gap that is longer. With 0, fill none.")
    ] = None,
    model: Annotated[str, Option(help="A name or a .py file.")] = "refine",
    weights: Annotated[Path | None, Option(help="By default those beside the model, or its starting ones.")] = None,
    solver: SolverName = "auto",
    option: ModelOptions = None,
    plot: Annotated[bool, Option(help="Draw before and after: OUT.review.png.")] = True,
    device: Device = None,
    error_bars: Annotated[bool, Option("--error-bars", help="Also write them, in pixels: OUT.errors.csv.")] = False,
    overlay: Annotated[bool, Option("--overlay", help="Draw before and after on the video: OUT.overlay.mp4.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Repair jumps, swaps and hidden joints in a pose estimator's keypoint files."""
    from pgmtrack.batch.refinement import QUALITY
    from pgmtrack.batch.running import check_tasks

    settings: dict[str, Any] = {"model": model, "weights": weights, "solver": solver, "plot": plot}
    settings |= {"identities_only": identities_only, "keep": keep or (), "max_gap": max_gap}
    settings |= {"error_bars": error_bars, "overlay": overlay}
    settings |= parse_options(option, pg.refine_tasks)
    tasks = pg.refine_tasks(predictions, output, video, skeleton, pins, ensemble=ensemble, **settings)
    table = tasks[0].output.with_name(QUALITY) if len(tasks) > 1 else None
    check_tasks(tasks, [table])

    def tabulate(outcomes: "list[pg.Outcome]") -> None:
        if table:
            pg.write_quality(table, outcomes)
            print(shortened(f"The quality of each file: {table}."))

    run_batch("Refining", tasks, jobs, scheduler, force, device, tabulate)
