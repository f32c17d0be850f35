"""Video files as streams of frames, through PyAV.

Frame k is the k-th picture that a player shows, upright, however it is reached. Opening a file lists the time stamps of
its packets without decoding them; that list gives the length, shows a cut-off file, and makes a seek exact.
A file without usable stamps is decoded once to count its frames, and from its start to reach one.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, overload

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.video.reformatter import VideoReformatter

from pgmtrack.atomic import atomic
from pgmtrack.data.frame import USUAL_RATE, Frame
from pgmtrack.errors import InputError
from pgmtrack.io.video.containers import missing_bytes
from pgmtrack.jit.threads import thread_count

MOST_PIXELS = 2**26  # of a frame: twice as many as 8K has
MOST_DECODERS = 16  # threads
PLACEHOLDER_BYTES = 8  # a packet this small may stand for no picture, as in DivX files
STATE_THEIR_LENGTH = ("avi", "mov", "matroska")  # for other formats FFmpeg may only estimate it
MISSING_FRAMES = 1.5  # a file may end this many frames before its stated duration, since headers round
# Colour matrices, by their numbers in H.273. FFmpeg converts only some. The rest, but for YCgCo, are near BT.709.
YCGCO, CONVERTED = 8, (0, 1, 2, 4, 5, 6, 7, 9)
# Later PyAV, which needs Python 3.12, reads tags in any encoding and lacks the option.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


@dataclass(frozen=True, eq=False)
class Video:
    """A video file. Iterate over it, or index it like a list of `Frame`s; only what is asked for stays in memory."""

    path: Path
    width: int
    height: int
    fps: float
    length: int
    stamps: np.ndarray | None = field(repr=False)  # each frame's time stamp, if the file's can be relied on
    mirrored: bool = field(default=False, repr=False)  # by its display matrix, besides any turn

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    @overload
    def __getitem__(self, key: int) -> Frame: ...
    @overload
    def __getitem__(self, key: slice) -> list[Frame]: ...
    def __getitem__(self, key: int | slice) -> Frame | list[Frame]:
        wanted = range(self.length)[key]
        if isinstance(wanted, int):
            return self[wanted : wanted + 1][0]
        if not wanted:
            return []
        frames = [frame for frame in self.frames(min(wanted), max(wanted) + 1) if frame.index in wanted]
        return frames if wanted.step > 0 else frames[::-1]

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Frame]:
        """Decode the frames from `start` up to, but without, `stop`."""
        index, stop, _ = slice(start, stop).indices(self.length)
        try:
            for picture in islice(self._pictures_from(index), max(0, stop - index)):
                yield Frame(index, self.width, self.height, partial(_upright_rgb, picture, self))
                index += 1
        except av.FFmpegError as error:
            raise _damaged(self.path, f"frame {index} can't be decoded ({error.strerror})") from None
        if index < stop:
            raise _damaged(self.path, f"only {index} of its {self.length} frames can be decoded")

    def _pictures_from(self, start: int) -> Iterator[av.VideoFrame]:
        if start and self.stamps is not None:
            stamp = int(self.stamps[start])
            with _open(self.path) as container:
                # Only the first packet holds a palette, or the version of an encoder whose faults must be undone.
                next(_decode(container))
                container.seek(stamp, stream=container.streams.video[0])
                pictures = _decode(container)
                found = next((p for p in pictures if p.pts is None or p.pts >= stamp), None)
                if found is not None and found.pts == stamp:  # some containers seek past the frame
                    yield from chain([found], pictures)
                    return
        with _open(self.path) as container:
            yield from islice(_decode(container), start, None)


def open_video(path: str | os.PathLike[str]) -> Video:
    """Open a video, or say what is wrong with it.

    Parameters
    ----------
    path
        A file of any format that FFmpeg reads.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no video file {path}. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"The video {path} is empty (0 bytes). Copy or export it again.")
    try:
        with _open(path) as container:
            if not container.streams.video or container.format.name == "tty":  # FFmpeg would draw a text file
                raise InputError(f"{path} holds no video. Give a file such as an .mp4, .mov or .avi.")
            stream = container.streams.video[0]
            if (codec := stream.codec_context) is None:
                raise InputError(f"There is no decoder for the video in {path}. Export it as H.264.")
            if codec.width * codec.height > MOST_PIXELS:
                raise InputError(
                    f"The frames of {path} are {codec.width} x {codec.height}, and the limit is "
                    f"{MOST_PIXELS:,} pixels. Scale the video down first."
                )
            fps = float(stream.average_rate or stream.guessed_rate or USUAL_RATE)
            stamps = _list_frames(container, path, fps)
        with _open(path) as container:
            pictures = container.decode(video=0)
            first = next(pictures, None)
            if stamps is None or first is None or first.pts is None:
                stamps, length = None, 1 + sum(1 for _ in pictures)
            else:
                stamps = stamps[stamps >= first.pts]  # a stream may begin before its first key frame
                length = len(stamps)
    except av.FFmpegError as error:
        raise InputError(
            f"{path} can't be read as a video ({error.strerror}): it is cut off, damaged or another kind of file. "
            "Check that it plays, and copy or export it again."
        ) from None
    if first is None:
        raise _damaged(path, "it has no frames")
    width, height = (first.height, first.width) if _quarter_turns(first) % 2 else (first.width, first.height)
    return Video(path, width, height, fps, length, stamps, _is_mirrored(first))


def write_video(path: str | os.PathLike[str], pictures: Iterable[np.ndarray], fps: float = USUAL_RATE) -> None:
    """Encode RGB arrays as H.264, one at a time. An odd width or height gains a pixel, as players require.

    Parameters
    ----------
    path
        An .mp4, .mov, .mkv or .avi file.
    pictures
        Each (height, width, 3) of uint8.
    fps
        Frames a second.
    """
    path, pictures = Path(path), iter(pictures)
    first = next(pictures, None)
    if first is None:
        raise InputError(f"There are no pictures to write to {path}.")
    kind = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"Can't write a video named {path.name}. End the name in .mp4, .mov, .mkv or .avi.")
    height, width = first.shape[:2]
    with atomic(path) as temporary, av.open(f"file:{temporary}", "w", format=kind) as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        for picture in chain([first], pictures):
            even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


def _open(path: Path) -> InputContainer:
    # Without the prefix, a name such as "12:30.mp4" would be taken for a network address.
    return av.open(f"file:{path}", "r", **ANY_TAGS)


def _decode(container: InputContainer) -> Iterator[av.VideoFrame]:
    codec = container.streams.video[0].codec_context
    threads = thread_count()  # FFmpeg's own choice, but from the cores that this process was given
    if not codec.is_open:
        codec.thread_type, codec.thread_count = "AUTO", min(threads + 1, MOST_DECODERS) if threads > 1 else 1
    return container.decode(video=0)


def _list_frames(container: InputContainer, path: Path, fps: float) -> np.ndarray | None:
    """The sorted time stamps of the frames shown, if they identify them."""
    stream = container.streams.video[0]
    stamps: list[int | None] = []
    end = 0.0
    for packet in container.demux():  # sound too, which may outlast the pictures
        time = packet.dts if packet.pts is None else packet.pts
        if time is not None and packet.time_base:
            end = max(end, (time + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream is stream and packet.size and not packet.is_discard:
            if packet.is_corrupt:
                raise _damaged(path, f"its data breaks off at frame {len(stamps)}")
            recoloured = bool(stamps) and packet.has_sidedata("palette")  # which a seek would pass by
            stamps.append(packet.pts if packet.size > PLACEHOLDER_BYTES and not recoloured else None)
    is_avi = container.format.name == "avi"
    stated = stream.frames / fps if is_avi else (container.duration or 0) / av.time_base
    if container.format.name.startswith(STATE_THEIR_LENGTH) and 0 < end < stated - MISSING_FRAMES / fps:
        raise _damaged(path, f"it ends after {end:.2f} s of the {stated:.2f} s that its header states")
    # A file that has lost only its index is still whole, which a count of frames can show.
    if not 0 < stream.frames <= len(stamps) and (missing := missing_bytes(path, container.format.name)):
        raise _damaged(path, f"it lacks the last {missing:,} of the bytes that its header states")
    guessed = is_avi and stream.codec_context.has_b_frames  # AVI stores no order of display
    reliable = not guessed and None not in stamps and len(set(stamps)) == len(stamps)
    return np.sort(np.array(stamps, np.int64)) if reliable else None


def _damaged(path: Path, symptom: str) -> InputError:
    return InputError(f"The video {path} is cut off or damaged: {symptom}. Copy or export it again.")


def _quarter_turns(picture: av.VideoFrame) -> int:
    return round(picture.rotation / 90) % 4


def _is_mirrored(picture: av.VideoFrame) -> bool:
    try:
        matrix = picture.side_data.get(SideDataType.DISPLAYMATRIX)
    except ValueError:  # side data of a kind that PyAV has no name for
        return False
    return matrix is not None and bool(np.linalg.det(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]) < 0)


def _upright_rgb(picture: av.VideoFrame, video: Video) -> np.ndarray:
    turns = _quarter_turns(picture)
    width, height = (video.height, video.width) if turns % 2 else (video.width, video.height)
    convert = partial(VideoReformatter().reformat, picture, width, height)  # its own is not safe on two threads
    rgb: np.ndarray
    if picture.colorspace == YCGCO:
        planes = convert("yuv444p", "ITU709", "ITU709", src_color_range=picture.color_range, dst_color_range="JPEG")
        y, green, orange = planes.to_ndarray().astype(np.int16) - np.array([0, 128, 128], np.int16)[:, None, None]
        rgb = np.stack([y - green + orange, y + green, y - green - orange], axis=-1).clip(0, 255).astype(np.uint8)
    else:
        rgb = convert("rgb24", None if picture.colorspace in CONVERTED else "ITU709").to_ndarray()
    # The angle is that of the x axis, so a mirror is what remains: y reversed.
    return np.ascontiguousarray(np.rot90(rgb[:: -1 if video.mirrored else 1], turns))
