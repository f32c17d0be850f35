"""One linear template on HOG and stabilised differences (Dalal and Triggs 2005; Park 2014, section 3.4.1)."""

from typing import Any

import pgmtrack as pg
import pgmtrack.features as ft

CELL, WINDOW = 4, (16, 8)  # pixels in a cell, and the window's rows and columns
INSET = (1.45, 1.75, -1.45, -1.75)  # cells from the window's sides to the person's, who is 50 pixels tall
BIAS_UNIT = 10  # the bias has far to go, and in larger units regularisation holds it back less


def model(skeleton: Any = None, zoom: float = 1, levels: int = 8, motion: bool = True) -> pg.Model:
    """`levels` is per octave, and a larger `zoom` finds smaller people. A still has a bias of its own."""
    video, earlier, step = pg.Input("video"), pg.Input("earlier"), ft.frames_in(pg.Input("fps"))
    cells = ft.hog_pyramid(video, cell=CELL, interval=levels, zoom=zoom, megapixels=2.1)
    bias = pg.weight("bias", initial=0)
    if motion:
        changes = ft.differences(ft.weakly_stabilised(video, earlier, step), rectify="absolute")
        cells = ft.stacked(cells, ft.motion_pyramid(changes, like=cells))
        bias += pg.weight("video bias", initial=0) * ft.has_history(earlier, 1, 1)
    person = pg.Variable("person", pg.grid(cells, WINDOW))
    look = pg.weight("look", (*WINDOW, 34 if motion else 32)) @ pg.patch(person)
    cell = (person.box[3] - person.box[1]) / WINDOW[0]
    return pg.Model(look, BIAS_UNIT * bias, outputs={"box": person.box + cell * pg.constant(INSET)})
