"""`pgmtrack label`: click or drag points in a window."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.errors import InputError, PgmtrackError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
HUMAN = ("head", "neck", *(f"{side}_{part}" for side in ("left", "right") for part in PARTS))


def command(
    video: Annotated[Path, Argument(help="The video to label.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default VIDEO.labels.csv. It is added to.")
    ] = None,
    joints: Annotated[str, Option(metavar="A,B,...", help="By default those of the files below, or a person's.")] = "",
    individuals: Annotated[str, Option(metavar="A,B,...", help="Names, for several animals.")] = "",
    skeleton: Annotated[Path | None, Option(help="Its joints are labelled, and its limbs drawn.")] = None,
    predictions: Annotated[Path | None, Option(help="Points to correct, such as the output of refine.")] = None,
    frames: Annotated[str, Option(metavar="0,50,...", help="By default refine's doubtful frames, or the first.")] = "",
) -> None:
    """Click or drag points in a window, for `track --labels` and `refine --pins`."""
    from pgmtrack.atomic import refuse_overwrite
    from pgmtrack.backups import protected
    from pgmtrack.cli.label_window import LabelWindow
    from pgmtrack.cli.labelling import Labelling
    from pgmtrack.data.anatomy import human_limbs
    from pgmtrack.data.keypoints import unnamed
    from pgmtrack.io.keypoints.registry import output_format

    output = output or video.with_suffix(".labels.csv")
    refuse_overwrite([output], [video, skeleton, predictions])
    output_format(output)
    clip = pg.open_video(video)
    limbs = pg.read_skeleton(skeleton) if skeleton else None
    hints = pg.read_keypoints(predictions).uncropped(clip.width, clip.height) if predictions else None
    earlier = _earlier(output)
    source = limbs or hints
    names = _split(joints) or (source.joints if source else ())
    owners = _split(individuals) or (hints.individuals if hints else ())
    if earlier:
        names, owners = _joined(earlier.joints, names), _joined(earlier.individuals, owners)
    names, owners = names or HUMAN, owners or unnamed(1)
    session = Labelling.start(output, names, owners, _queue(frames, predictions, clip), earlier, hints)
    edges = limbs.edges if limbs else pg.guess_skeleton(hints).edges if hints else human_limbs(names)
    drawn = pg.Skeleton.from_edges([edge for edge in edges if set(edge) <= set(names)], names)

    from matplotlib import pyplot

    window = LabelWindow(_figure(video), clip, session, drawn)
    print(f"Labelling {', '.join(names)}. Every edit is saved to {output}.", flush=True)
    with protected([output], [video]):
        pyplot.show()
    labelled = window.session.labels.seen
    print(f"Points: {labelled.sum()}, in frames: {labelled.any(axis=(1, 2)).sum()}.")


def _split(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _joined(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))


def _earlier(output: Path) -> "pg.Keypoints | None":
    """The labels to go on with. Saving keeps only points, so a file with more than that is left alone."""
    if not output.exists():
        return None
    earlier = pg.read_keypoints(output)
    if earlier.images or not earlier.by_hand[earlier.seen].all():
        raise InputError(f"{output} was not made by this command. Choose another -o, and pass it as --predictions.")
    return earlier


def _queue(frames: str, predictions: Path | None, video: "pg.Video") -> list[int]:
    from pgmtrack.tasks.refinement.review import Companions, read_review

    if not all(number.isdecimal() for number in _split(frames)):
        raise InputError(f'--frames takes frame numbers with commas between them, such as 0,50,99, not "{frames}".')
    queue = [int(number) for number in _split(frames)]
    if not queue and predictions and Companions.of(predictions).review.exists():
        queue = read_review(Companions.of(predictions).review)
    if max(queue, default=0) >= len(video):
        raise InputError(f"There is no frame {max(queue)} in {video.path}, whose frames are 0 to {len(video) - 1}.")
    return list(dict.fromkeys(queue)) or [0]


def _figure(video: Path) -> "Figure":
    from matplotlib import pyplot

    figure = pyplot.figure(f"pgmtrack label {video.name}", figsize=(10, 7.5))
    if figure.canvas.required_interactive_framework is None:
        pyplot.close(figure)
        raise PgmtrackError(
            "No window can be opened here. Labelling needs a display, and Tk or Qt (pip install PyQt6). "
            "Without one, write the labels as CSV, or label in DeepLabCut or SLEAP."
        )
    return figure
