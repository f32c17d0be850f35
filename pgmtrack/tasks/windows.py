"""Overlapping windows, so that a model over time takes a video of any length in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def windows(frames: range, length: int, overlap: int) -> list[range]:
    """The fewest windows of at most `length` over the frames, nearly equal, each sharing `overlap` with the next."""
    strides = max(len(frames) - overlap, 1)
    count = -(-strides // (length - overlap))
    return [frames[strides * i // count : strides * (i + 1) // count + overlap] for i in range(count)]


def slide(items: Iterable[Item], spans: Iterable[range]) -> Iterator[list[Item]]:
    """The items of each window, from one pass over a stream that begins where the first window does."""
    stream, held, stop = iter(items), list[Item](), 0
    for span in spans:
        held = held[len(held) - max(stop - span.start, 0) :]
        held += islice(stream, len(span) - len(held))
        stop = span.stop
        yield held


def cross_fade(pieces: Iterable[np.ndarray], overlap: int) -> np.ndarray:
    """Join each window's values (frames, ...). Within an overlap one gives way to the next evenly, so nothing jumps.

    Where only one of the two has a value, that one is taken.
    """
    joined: list[np.ndarray] = []
    for piece in pieces:
        if joined and overlap:
            share = np.linspace(0, 1, overlap + 2)[1:-1].reshape(-1, *[1] * (piece.ndim - 1))
            old, new = joined[-1][-overlap:], piece[:overlap]
            faded = np.where(np.isnan(old + new), np.fmax(old, new), old + share * (new - old))
            joined[-1], piece = joined[-1][:-overlap], np.concatenate([faded, piece[overlap:]])
        joined.append(piece)
    return np.concatenate(joined)
