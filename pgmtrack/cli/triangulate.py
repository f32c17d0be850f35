"""`pgmtrack triangulate`: 3-D keypoints from several cameras' keypoint files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.batch import Force, Jobs, Scheduler, run_batch
from pgmtrack.cli.options import ModelOptions, parse_options
from pgmtrack.errors import InputError


def command(
    predictions: Annotated[
        list[Path],
        Argument(metavar="PREDICTIONS...", help="Keypoint files named for their cameras, or folders of them."),
    ],
    calibration: Annotated[Path, Option(metavar="FILE.toml", help="The cameras, as Anipose or SLEAP calibrate them.")],
    output: Annotated[
        Path, Option("--output", "-o", help="A .csv, .h5 or .trc file; for several recordings, a folder.")
    ],
    skeleton: Annotated[Path | None, Option(help="The bones. By default the files' own, or else guessed.")] = None,
    pins: Annotated[
        list[Path] | None,
        Option(help="Points known to be right, named for their camera. May be repeated, or a folder."),
    ] = None,
    shift: Annotated[
        list[str] | None, Option(metavar="CAMERA=FRAMES", help="Add this to a camera's frame numbers. May be repeated.")
    ] = None,
    fps: Annotated[float | None, Option(help="Frames a second. With it, OUT.trc is written too.")] = None,
    unit: Annotated[str | None, Option(help="The calibration's, for TRC: mm, cm or m.")] = None,
    model: Annotated[str, Option(help="A name or a .py file.")] = "triangulate",
    weights: Annotated[Path | None, Option(help="By default those beside the model, or its starting ones.")] = None,
    option: ModelOptions = None,
    plot: Annotated[bool, Option(help="Draw the result in each view and in 3-D: OUT.views.png.")] = True,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Match individuals across calibrated cameras, and place their joints in 3-D."""
    settings: dict[str, Any] = {"model": model, "weights": weights, "fps": fps, "unit": unit, "plot": plot}
    settings |= {"shifts": dict(map(_shift, shift or ()))} | parse_options(option, pg.triangulate_tasks)
    tasks = pg.triangulate_tasks(predictions, output, calibration, skeleton, pins, **settings)
    run_batch("Triangulating", tasks, jobs, scheduler, force)


def _shift(pair: str) -> tuple[str, int]:
    name, _, frames = pair.rpartition("=")
    try:
        return name.strip(), int(frames)
    except ValueError:
        raise InputError(f'--shift takes a camera and a whole number of frames, as in top=-2, not "{pair}".') from None
