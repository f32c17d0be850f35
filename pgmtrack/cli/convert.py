"""`pgmtrack convert`: keypoints from one format to another."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pgmtrack as pg


def command(
    source: Annotated[Path, Argument(metavar="IN", help="A keypoint file, or OpenPose's folder.")],
    output: Annotated[Path, Argument(metavar="OUT", help=".csv, .h5, .slp, .analysis.h5, .analysis.csv or .json.")],
    format: Annotated[str | None, Option(help="One of `pgmtrack list formats`, if OUT's name does not say.")] = None,
) -> None:
    """Write a keypoint file in another format."""
    from pgmtrack.backups import protected
    from pgmtrack.io.keypoints.registry import output_format

    with protected([output], [source, *sorted(source.glob("*.json"))]):
        name = output_format(output, format=format).name
        keypoints = pg.read_keypoints(source)
        pg.write_keypoints(output, keypoints, name)
    frames, individuals, joints = keypoints.likelihood.shape
    print(f"Wrote {output} as {name}. Frames: {frames}, individuals: {individuals}, joints: {joints}.")
    if keypoints.crop:
        print(f"The analysis was cropped: x and y count from pixel {keypoints.crop[:2]} of the video, as in {source}.")
