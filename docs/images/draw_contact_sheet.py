"""Draws contact_sheet.jpg, the picture in synthesis.md."""

from pathlib import Path

from PIL import Image

import pgmtrack as pg
import pgmtrack.features as ft

clip = pg.synthetic_clip(frames=1)
puppet = ft.puppet(ft.scene([pg.Frame.of(clip.pictures[0])], clip.labels))
Image.fromarray(ft.contact_sheet(puppet, rows=2, columns=8)).save(Path(__file__).with_name("contact_sheet.jpg"))
