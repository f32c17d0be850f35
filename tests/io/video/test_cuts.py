import numpy as np

import pgmtrack as pg
from pgmtrack.io.video.cuts import takes


def test_a_video_divides_at_its_cuts_and_not_where_it_pans_or_brightens():
    first, second = np.random.default_rng(0).integers(0, 200, (2, 6, 10, 3), np.uint8).repeat(40, 1).repeat(40, 2)
    pictures = [
        first[:, :320],
        first[:, 4:324],
        first[:, 8:328] + 50,
        second[:, :320],
        second[:, 4:324],
        first[:, :320],
    ]
    assert takes(pg.Frame.of(picture.copy()) for picture in pictures) == [range(3), range(3, 5), range(5, 6)]
