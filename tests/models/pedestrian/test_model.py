import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft


@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (120, 90)])
def test_a_blank_picture_has_nobody(shape):
    assert len(pg.detect(np.zeros((*shape, 3), np.uint8), "pedestrian")) == 0


def test_a_person_loses_the_ground_s_whole_weight_on_a_plane_for_giants():
    frame, detector = pg.Frame.of(pg.synthetic_clip(1).pictures[0]), pg.load_detector("pedestrian")
    giants = ft.GroundPlane(np.array([0, 0, 1000.0]), np.zeros((3, 3)), 0.06, 0)
    alone, dwarfed = (detector(pg.Shot(frame, ground=plane), top=1).scores[0] for plane in (None, giants))
    assert alone - dwarfed == pytest.approx(pg.load_model("pedestrian").module.GROUND)


def test_it_has_the_trees_of_boosted():
    ours, theirs = (pg.load_model(name).weights for name in ("pedestrian", "boosted"))
    assert all(np.array_equal(ours[key], theirs[key]) for key in theirs)
    assert pg.load_detector("pedestrian").link


def test_no_box_is_carried_across_a_cut(tmp_path):
    pictures = pg.synthetic_clip(frames=12).pictures.copy()
    pictures[8:] = 128
    pg.write_video(tmp_path / "cut.mp4", pictures, 25)
    found = pg.load_detector("pedestrian").run(pg.open_video(tmp_path / "cut.mp4"), threshold=-1)
    assert [len(own) > 0 for own in found] == [True] * 8 + [False] * 4
