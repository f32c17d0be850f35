"""One rigid template for everybody, with parts for those who are large enough to show them (Park 2014, chapter 2).

Each resolution is an alternative with a bias of its own. In training, an instance that both can match takes the better.
"""

from collections.abc import Sequence
from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft

star = pg.load_model("star").module

RESOLUTIONS, PLANES = ("joint", "apart", "low", "high"), ("shared", "each", "none")
TRAINED = ("box", "parts", "resolutions")  # options that only training can change
FIRST_EXAMPLES = 400, 60  # positives and negatives that are enough for the root to start from


def model(
    skeleton: Any = None,
    box: Sequence[int] = (12, 5),
    parts: int = 8,
    zoom: float = 1,
    levels: int = 5,
    resolutions: str = "joint",
    plane: str = "shared",
) -> pg.OneOf:
    """`resolutions` share their root ("joint") or not ("apart"), or are only "low" or only "high".

    The weight of the ground `plane` is "shared" by the resolutions, or one for "each", or there is "none".
    """
    if resolutions not in RESOLUTIONS or plane not in PLANES:
        raise pg.InputError(f"Choose resolutions from {RESOLUTIONS} and plane from {PLANES}.")
    fine = ft.hog_pyramid(pg.Input("video"), cell=star.CELL, interval=levels, zoom=zoom, megapixels=8.3)
    small = fine if resolutions == "low" else ft.finest(fine, levels)
    kinds = {"low": (small, 0, int(resolutions == "apart")), "high": (ft.coarser(fine, levels), parts, 0)}
    alternatives = []
    for name in [resolutions] if resolutions in kinds else kinds:
        roots, count, key = kinds[name]
        for mirrored in (False, True):
            person = star.component(roots, fine, count, key, box, mirrored)
            if name == "low" and resolutions == "joint":
                person += star.BIAS_UNIT * pg.weight("bias of the low resolution", initial=0)
            if plane != "none":
                weight = pg.weight(("ground", name if plane == "each" else "both"), initial=1, lower=0)
                person -= weight * ft.off_ground(pg.Input("ground"), person.output("box"))
            alternatives.append(person)
    return pg.one_of(*alternatives)


def initialise(
    examples: Sequence[pg.Example],
    skeleton: Any,
    cells: int = 60,
    parts: int = 8,
    zoom: float = 0,
    resolutions: str = "joint",
    plane: str = "shared",
) -> pg.Start:
    """Train a root of about `cells` cells on instances of every size, and place the parts on it."""
    examples = [pg.boxed(example) for example in examples]
    kinds = [example for example in examples if example.truth], [example for example in examples if not example.truth]
    (box,), _, smallest = star.shapes(kinds[0], 1, cells)
    zoom = zoom or round(star.CELL / smallest, 2)
    options = {"box": box, "parts": parts, "zoom": zoom, "resolutions": resolutions, "plane": plane}
    model(skeleton, **options)  # a wrong option is reported before the work
    positives, negatives = (own[:: 1 + len(own) // most] for own, most in zip(kinds, FIRST_EXAMPLES, strict=True))
    rigid = model(skeleton, box, zoom=zoom, resolutions="low", plane="none")
    weights = star.starting_weights(rigid, [positives], negatives, [box], parts)
    if resolutions == "apart":
        weights |= {(key, 1): weights[key, 0] for key in ("root", "inset") if (key, 0) in weights}
    declared = model(skeleton, **options).weights
    return pg.Start({key: value for key, value in weights.items() if key in declared}, examples, options)
