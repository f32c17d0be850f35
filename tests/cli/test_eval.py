import json

import pytest

from pgmtrack.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["eval", *map(str, arguments)])
    return ended.value.code


@pytest.fixture
def files(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,10,10,25,60,1,1,1\n1,2,200,10,41,100,1,1,1\n")
    (tmp_path / "found.txt").write_text("1,-1,202,12,41,100,0.5,-1,-1,-1\n")
    return tmp_path / "gt.txt", tmp_path / "found.txt"


def test_boxes_are_scored_as_a_whole_and_by_height(files, tmp_path, capsys):
    assert run(*files, "--json", "--plot", tmp_path / "misses.png") == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["pedestrians"], figures["log_average_miss_rate"]) == (2, 50)
    assert figures["miss_rate_by_height"] == {"50 to 80 pixels": 100, "from 80 pixels": 0}
    assert (tmp_path / "misses.png").read_bytes().startswith(b"\x89PNG")


def test_the_heights_can_be_chosen(files, capsys):
    assert run(*files, "--max-height", 70) == 0
    assert "log_average_miss_rate  100" in capsys.readouterr().out


def test_boxes_and_keypoints_do_not_mix(files, tmp_path):
    assert "as MOT text" in run(files[0], tmp_path / "poses.csv")
    assert "are for keypoints" in run(*files, "--limbs")
