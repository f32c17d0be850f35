"""Upright people by boosted trees: a cascade on the ten channels, then a closer look and motion (Park 2014, 3.4.1)."""

from collections.abc import Sequence
from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft

ROUNDS, CLOSE_TREES, DEPTH = (32, 96, 128), 512, 4  # trees of the cascade, and those on a close-up
MOTION_TREES, MOTION_DEPTH = 128, 3
# What each score counts for, chosen on the three MOT sequences, each scored by trees that hadn't seen it.
MIX = {"cascade": 0.1, "close": 0.1, "hog": 0.2, "motion": 0.2, "size": 0.3, "bias": -0.7}
TEMPERATURE = 0.3  # of the vote among boxes
DETECT = {"threshold": -0.7, "overlap": 0.7}


def candidates(zoom: float = 1, motion: bool = True) -> tuple[pg.Variable, Any, Any]:
    """A variable whose states are the windows that survive the cascade, their score and their box."""
    video, mix = pg.Input("video"), {name: pg.fitted(("mix", name), initial=value) for name, value in MIX.items()}
    channels = ft.channel_pyramid(video, zoom=zoom)
    survivors = ft.cascade(channels, ft.boosted_trees("cascade", sum(ROUNDS), DEPTH))
    person = pg.Variable("person", ft.tightened(survivors, channels, pg.fitted("sides", (32 * 16 * 10 + 1, 4))))
    close = ft.close_ups(video, person.box)
    scores = {
        "cascade": person.score,
        "close": ft.tree_scores(ft.close_channels(close), ft.boosted_trees("close", CLOSE_TREES, DEPTH)),
        "hog": pg.fitted("template", (16, 8, 32)) @ ft.close_hog(close) + pg.fitted("template bias"),
        "size": pg.log(zoom * (person.box[3] - person.box[1]) / 100),  # there are more small windows to go wrong
        "bias": 1,
    }
    if motion:
        earlier, step = pg.Input("earlier"), ft.frames_in(pg.Input("fps"))
        changes = ft.relative_motion(ft.weakly_stabilised(video, earlier, step), person.box)
        moving = ft.tree_scores(changes, ft.boosted_trees("motion", MOTION_TREES, MOTION_DEPTH))
        scores["motion"] = pg.where(ft.has_history(earlier, step), pg.minimum(moving, 0), 0)  # it only counts against
    score = sum(mix[name] * value for name, value in scores.items())
    return person, score, ft.voted(person.box, score, TEMPERATURE)


def model(skeleton: Any = None, zoom: float = 1, motion: bool = True) -> pg.Model:
    """It finds people from 50 / `zoom` pixels tall. A still, and a video's first frames, are scored without motion."""
    _, score, box = candidates(zoom, motion)
    return pg.Model(score, outputs={"box": box})


def fit(shots: Sequence[pg.Shot], motion: bool = True) -> pg.Weights:
    """Motion is learnt if there are labels in videos."""
    first = pg.fit_cascade(shots, ROUNDS, DEPTH)
    close, template, bias = pg.fit_close_ups(shots, first, CLOSE_TREES, DEPTH)
    arrays: dict[Any, Any] = first.trees.weights("cascade") | close.weights("close")
    arrays |= {"sides": first.coefficients, "template": template, "template bias": bias}
    arrays |= {("mix", name): value for name, value in MIX.items()}
    if moving := motion and pg.fit_motion_trees(shots, first, MOTION_TREES, MOTION_DEPTH):
        arrays |= moving.weights("motion")
    return pg.Weights(arrays, {"options": {"motion": bool(moving)}, "detect": DETECT})
