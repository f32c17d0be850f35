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
    from pgmtrack.io.keypoints.registry import in_no_order, output_format

    with protected([output], [source, *sorted(source.glob("*.json"))]):
        name = (target := output_format(output, format=format)).name
        keypoints = pg.read_keypoints(source)
        in_columns = target.every_frame or name == "sleap-hdf5"  # each is taken for one individual throughout
        if linked := in_columns and in_no_order(keypoints) and not keypoints.by_hand.any():
            keypoints = keypoints.reordered(pg.identify(keypoints).order)
        pg.write_keypoints(output, keypoints, name)
    frames, individuals, joints = keypoints.likelihood.shape
    print(f"Wrote {output} as {name}. Frames: {frames}, individuals: {individuals}, joints: {joints}.")
    if linked:
        print("The poses had no tracks, and were linked. For options and the doubtful links, use `pgmtrack link`.")
    if keypoints.crop:
        print(f"The analysis was cropped: x and y count from pixel {keypoints.crop[:2]} of the video, as in {source}.")
