import pytest

import pgmtrack as pg

CLIP = pg.synthetic_clip(frames=3)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mouse1", "mouse2DLC_resnet50", "mouse10"):
        pg.write_keypoints(f"in/{name}.csv", CLIP.truth)
    pg.write_keypoints("pins/mouse1.csv", CLIP.labels)


def pins_of(tasks):
    return [[path.name for path in task.steps[0].reads[1:]] for task in tasks]


@pytest.mark.parametrize("name", ["muose2.csv", "mouse.csv", "mouse3.csv", "mouse1.labels.csv"])
def test_pins_that_no_input_would_use_are_refused(name):
    pg.write_keypoints(f"pins/{name}", CLIP.labels)
    with pytest.raises(pg.InputError, match=name):
        pg.refine_tasks("in", "out", pins="pins")


def test_part_of_a_folder_can_be_refined_with_the_pins_of_all_of_it():
    for name in ("mouse2.csv", "mouse10.pins.csv"):
        pg.write_keypoints(f"pins/{name}", CLIP.labels)
    assert pins_of(pg.refine_tasks("in", "out", pins="pins")) == [["mouse1.csv"], ["mouse10.pins.csv"], ["mouse2.csv"]]
    assert pins_of(pg.refine_tasks("in/mouse1.csv", "out", pins="pins")) == [["mouse1.csv"]]


def test_a_damaged_file_of_pins_fails_its_input(tmp_path):
    (tmp_path / "pins/mouse10.csv").write_text("scor")
    with pytest.warns(UserWarning, match="mouse10.csv"):
        tasks = pg.refine_tasks("in/mouse10.csv", "out", pins="pins")
    assert "mouse10.csv" in str(pg.run_tasks(tasks)[0].errors.popitem()[1])
