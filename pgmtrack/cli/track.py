"""`pgmtrack track`: follow labelled joints through videos."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import Force, Jobs, Scheduler, run_batch
from pgmtrack.cli.options import Device, ModelOptions, SolverName, parse_options
from pgmtrack.errors import InputError


def command(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="Video files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="A keypoint file, such as OUT.csv; or a folder.")],
    labels: Annotated[Path | None, Option(help="Joints labelled in any frames: a keypoint file, or a folder.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default from joint names or distances.")] = None,
    frames: Annotated[str, Option(metavar="A:B", help="Only the frames from A up to, but without, B.")] = ":",
    model: Annotated[
        str | None, Option(help='A name, a .py file or a folder. By default "online", or "paths" without labels.')
    ] = None,
    weights: Annotated[Path | None, Option(help="From `pgmtrack train`. By default those beside the model.")] = None,
    solver: SolverName = "auto",
    option: ModelOptions = None,
    overlay: Annotated[bool, Option("--overlay", help="Also draw the poses on the video: OUT.overlay.mp4.")] = False,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Follow people or animals through videos, from joints labelled in one frame or more."""
    settings: dict[str, Any] = {"model": model, "weights": weights, "solver": solver, "overlay": overlay}
    settings |= parse_options(option, pg.track_tasks)
    tasks = pg.track_tasks(videos, output, labels, skeleton, frames=_frames(frames), **settings)
    run_batch("Tracking", tasks, jobs, scheduler, force, device)


def _frames(text: str) -> slice:
    match = re.fullmatch(r"(\d*):(\d*)", text.strip())
    if not match:
        raise InputError(f'--frames takes A:B, such as 100:250, 100: or :250, and not "{text}".')
    return slice(*(int(number) if number else None for number in match.groups()))
