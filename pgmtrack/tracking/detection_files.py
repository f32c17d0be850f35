"""Detection over files of pictures and videos: which output each goes to, and drawing what was found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pgmtrack.errors import InputError
from pgmtrack.evaluation.instances import draw_detections
from pgmtrack.io.detections import Detections, Searched, write_coco, write_mot
from pgmtrack.io.frame import Frame
from pgmtrack.io.images import images_in, is_image, read_image, write_image
from pgmtrack.io.skeleton import Skeleton
from pgmtrack.io.video import Video, open_video, write_video

SUFFIXES = (".txt", ".json")

Source = Path | Video  # a path is a picture's


@dataclass(frozen=True, eq=False)
class Batch:
    """The pictures and videos whose detections go into one file."""

    output: Path
    sources: Sequence[Source]

    @property
    def frames(self) -> int:
        return sum(len(source) if isinstance(source, Video) else 1 for source in self.sources)

    def overlay(self, source: Source) -> Path:
        """Beside the output if it has one source, else in a folder named after it."""
        suffix, named = ".mp4" if isinstance(source, Video) else ".jpg", f"{self.output.stem}_overlay"
        return self.output.parent / (
            named + suffix if len(self.sources) == 1 else f"{named}/{path_of(source).stem}{suffix}"
        )


def path_of(source: Source) -> Path:
    return source.path if isinstance(source, Video) else source


def plan_batches(inputs: Sequence[Path], output: Path, suffix: str) -> list[Batch]:
    """One file if `output` names one, else a folder of files with the `suffix`. A folder stands for its pictures."""
    paths = [path for given in inputs for path in (images_in(given) if given.is_dir() else [given])]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"There is no file {missing[0]}. Check the path.")
    sources: list[Source] = [path if is_image(path) else open_video(path) for path in paths]
    for path in filter(is_image, paths):
        read_image(path)  # a damaged one is reported now, not after the work on the others
    if output.suffix.lower() not in SUFFIXES:
        if output.suffix and not output.is_dir():
            raise InputError(
                f"Can't write detections to {output.name}. End it in .txt (MOT) or .json (COCO), or name a folder."
            )
        return [Batch(output / (path_of(source).stem + suffix), [source]) for source in sources]
    if output.suffix.lower() == ".txt" and len(sources) > 1 and any(isinstance(source, Video) for source in sources):
        raise InputError("A MOT file holds one video. For several, give -o a folder or a .json file.")
    return [Batch(output, sources)]


def run_batch(batch: Batch, find: Callable[[Frame], Detections], skeleton: Skeleton, overlay: bool) -> int:
    """Search every frame, write the output and any overlays, and return the number of instances."""
    counts = []

    def searched() -> Iterator[Searched]:
        for source in batch.sources:
            kept = []
            for frame in _frames(source):
                found = find(frame)
                counts.append(len(found))
                kept += [found] if overlay else []
                number = frame.index if isinstance(source, Video) else None
                yield Searched(path_of(source).as_posix(), number, frame.width, frame.height, found)
            if overlay:
                _write_overlay(batch.overlay(source), source, kept, skeleton)

    if batch.output.suffix.lower() == ".txt":
        write_mot(batch.output, searched())
    else:
        write_coco(batch.output, searched(), skeleton)
    return sum(counts)


def _frames(source: Source) -> Iterator[Frame]:
    return iter(source if isinstance(source, Video) else [read_image(source)])


def _write_overlay(path: Path, source: Source, found: list[Detections], skeleton: Skeleton) -> None:
    pictures = (draw_detections(frame.rgb(), own, skeleton) for frame, own in zip(_frames(source), found, strict=True))
    if isinstance(source, Video):
        write_video(path, pictures, source.fps)
    else:
        write_image(path, next(pictures))
