import pytest

import pgmtrack as pg
from pgmtrack.backups import protected
from pgmtrack.cli import main


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(("a.csv", "b.csv")):
        pg.write_keypoints(name, pg.Keypoints.single(["snout"], [[[number, 2]]]))

    def run(source):
        with pytest.raises(SystemExit):
            main(["convert", source, "mine.csv"])
        return capsys.readouterr().err

    return run


def test_somebodys_file_is_kept_and_the_message_says_where(convert, tmp_path):
    (tmp_path / "mine.csv").write_text("a day's labelling")
    message = convert("a.csv")
    (copy,) = tmp_path.glob(".pgmtrack/*.bak")
    assert copy.read_text() == "a day's labelling" and copy.name in message
    assert pg.read_keypoints("mine.csv").joints == ("snout",)


def test_the_same_commands_own_output_is_replaced_without_a_copy(convert, tmp_path):
    convert("a.csv")
    pg.write_keypoints("a.csv", pg.Keypoints.single(["tail"], [[[1, 2]]]))
    assert convert("a.csv") == "" and not list(tmp_path.glob(".pgmtrack/*.bak"))


def test_an_output_that_was_edited_or_is_of_another_input_is_kept(convert, tmp_path):
    convert("a.csv")
    assert "another input" in convert("b.csv")
    (tmp_path / "mine.csv").write_text("corrected")
    assert "edited" in convert("b.csv")
    assert len(list(tmp_path.glob(".pgmtrack/*.bak"))) == 2


def test_a_file_that_a_run_left_alone_does_not_become_its_own(convert, tmp_path):
    (tmp_path / "mine.csv").write_text("a day's labelling")
    with protected(["mine.csv"], ["a.csv"]):
        pass
    assert not list(tmp_path.glob(".pgmtrack/*"))
    assert "no record" in convert("a.csv")
