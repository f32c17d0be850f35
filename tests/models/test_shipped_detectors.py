import pytest

import pgmtrack as pg


@pytest.mark.parametrize("model", ["boosted", "multiresolution", "rigid", "star"])
def test_a_crop_of_a_person_scores_higher_than_any_place_in_a_picture_without_one(data, model):
    detector = pg.load_detector(model)
    person = detector(data / "pedestrians/inria/crop001001a.jpg", top=1)
    assert person.boxes[0] == pytest.approx([28, 32, 67, 128], abs=12)
    assert (person.scores[0] > detector(data / "negatives/00669.jpg", top=1).scores).all()
