"""`parts` for video: its templates also see what moves (Park 2014, section 3.4.2)."""

from collections.abc import Sequence
from typing import Any

import pgmtrack as pg

PARTS = pg.load_model("parts")


def model(
    skeleton: pg.Skeleton, types: int = 6, between: Sequence[int] = (), zoom: float = 1.0, motion: bool = True
) -> pg.Model:
    """The options are those of `parts`."""
    return PARTS.module.model(skeleton, types, between, zoom, motion)


def initialise(examples: Sequence[pg.Example], skeleton: pg.Skeleton, **options: Any) -> pg.Start:
    return PARTS.call("initialise", pg.Start, (examples, skeleton), {"motion": True} | options)
