"""`pgmtrack link`: who is who among boxes or poses."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import Force, Jobs, Scheduler, run_batch


def command(
    detections: Annotated[
        list[Path], Argument(metavar="DETECTIONS...", help="MOT text or keypoint files, or folders of them.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A file of the input's kind; for several, a folder.")],
    fps: Annotated[float | None, Option(help="Frames a second. By default those of --video, or 30.")] = None,
    individuals: Annotated[
        int | None, Option(min=1, help="How many there are in all. This joins fragments and drops debris.")
    ] = None,
    video: Annotated[Path | None, Option(help="Their video, or a folder. Looks then tell individuals apart.")] = None,
    pins: Annotated[Path | None, Option(help="Who is who in some frames: a file of the input's kind.")] = None,
    fill: Annotated[float, Option(min=0, help="The longest gap, in seconds, that gets interpolated boxes.")] = 1.5,
    model: Annotated[str, Option(help="A name, a .py file or a folder.")] = "link",
    weights: Annotated[Path | None, Option(help="By default those beside the model.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Decide who is who among a detector's boxes or an estimator's poses."""
    tasks = pg.link_tasks(detections, output, fps, individuals, video, pins, fill=fill, model=model, weights=weights)
    run_batch("Linking", tasks, jobs, scheduler, force)
