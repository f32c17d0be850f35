"""Whether a video file ends inside one of its container's outermost blocks, each of which states its own size.

FFmpeg takes such an end for the end of the video, and durations are too coarse to show that a frame or two are gone.
"""

from collections.abc import Callable
from pathlib import Path

_HEADER_BYTES = 16
_MOST_BLOCKS = 1000  # only a fragmented MP4 has more than a few, and it states no length to fall short of


def missing_bytes(path: Path, container: str) -> int:
    """`container` is FFmpeg's name for the format. 0 if the file is whole, or does not say."""
    block_size = _BLOCK_SIZES.get(container.partition(",")[0])
    position, length = 0, path.stat().st_size
    with path.open("rb") as file:
        for _ in range(_MOST_BLOCKS):
            size = block_size(file.read(_HEADER_BYTES)) if block_size else None
            if not size:
                break
            if (position := position + size) >= length:
                return position - length
            file.seek(position)
    return 0


def _matroska(header: bytes) -> int | None:
    """A size is as many bytes long as its first has leading zeros, plus one. A live recording's is all ones."""
    if header[:4] not in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67") or len(header) < 5:  # the header, and the segment
        return None
    width = 9 - header[4].bit_length()
    ones = 2 ** (7 * width) - 1
    size = int.from_bytes(header[4 : 4 + width]) & ones
    return None if size == ones else 4 + width + size


def _avi(header: bytes) -> int | None:
    size = int.from_bytes(header[4:8], "little")
    return 8 + size if header[:4] == b"RIFF" and size != 2**32 - 1 else None


def _mp4(header: bytes) -> int | None:
    """Cameras append data of their own, so a block counts only if it is of a known kind."""
    if header[4:8] not in (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"uuid", b"sidx"):
        return None
    size = int.from_bytes(header[:4])
    return int.from_bytes(header[8:16]) if size == 1 else size


_BLOCK_SIZES: dict[str, Callable[[bytes], int | None]] = {"matroska": _matroska, "avi": _avi, "mov": _mp4}
