"""Still pictures, through Pillow: upright as a viewer shows them, and always as 8-bit RGB."""

import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pgmtrack.atomic import PathLike, buffered
from pgmtrack.data.frame import Frame
from pgmtrack.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def is_image(path: PathLike) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def images_in(folder: PathLike) -> list[Path]:
    """The pictures directly inside a folder, by name, with f2 before f10. Hidden files are left out."""
    if not Path(folder).is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    paths = [path for path in Path(folder).iterdir() if is_image(path) and not path.name.startswith(".")]
    if not paths:
        raise InputError(f"The folder {folder} holds no picture ({', '.join(SUFFIXES)}).")
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name))


def read_image(path: PathLike) -> Frame:
    """A picture as a frame. Grey becomes RGB, transparency is dropped, and deeper values keep their top 8 bits.

    Parameters
    ----------
    path
        A file of any format that Pillow reads.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no image file {path}. Check the path.")
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):
                image = Image.fromarray(_eight_bits(np.asarray(image)))
            return Frame.of(np.asarray(image.convert("RGB")))
    except Image.DecompressionBombError as error:
        raise InputError(f"The image {path} is too large. {error} Scale it down first.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{path} can't be read as an image ({error}): it is cut off, damaged or another kind of file. "
            "Copy or export it again."
        ) from None


def write_image(path: PathLike, picture: np.ndarray) -> None:
    """Save an RGB array in the format that the name's ending asks for."""
    with buffered(path) as buffer:
        Image.fromarray(picture).save(buffer, Image.registered_extensions()[Path(path).suffix.lower()])


def _eight_bits(grey: np.ndarray) -> np.ndarray:
    """Cameras store 10 or 12 bits in 16, so the range is the power of two that the brightest pixel needs."""
    values = np.nan_to_num(grey, posinf=0).clip(0)
    bits = np.ceil(np.log2(float(values.max()) + 1))
    return (values * (256 / 2**bits if grey.dtype.kind != "f" or bits > 1 else 255)).astype(np.uint8)
