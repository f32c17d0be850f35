"""Reruns, and executors on this machine, with a model that finds a white spot."""

import hashlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.batch import digests
from pgmtrack.io.video.images import write_image

MODEL = """
import os
import warnings

import pgmtrack as pg

base = pg.load_model("{folder}/base.py")

@pg.feature
def brightness(video):
    from spot_helper import SCALE  # only once the work has begun

    pixels = video[0].rgb()
    if pixels.shape[0] == 32:
        os._exit(1)
    if pixels.shape[0] == 40:
        warnings.warn("A low picture.")
    return pixels.mean(axis=-1) / SCALE

def model(skeleton, extra=None):
    spot = pg.Variable("spot", pg.grid(brightness(pg.Input("video")), size=(8, 4)))
    return pg.Model(pg.patch(spot).sum() / 32 - base.module.BIAS, outputs={{"box": spot.box}})
"""
BASE = "BIAS = 1.5\ndef model(skeleton): ...\n"


def picture(left, height=48):
    pixels = np.zeros((height, 64, 3), np.uint8)
    pixels[16:24, left : left + 4] = 255
    return pixels


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("spot.py").write_text(MODEL.format(folder=tmp_path.as_posix()))
    Path("base.py").write_text(BASE)
    Path("spot_helper.py").write_text("SCALE = 255\n")
    Path("extra.txt").write_text("one")
    pg.write_weights("given.npz", {})
    write_image("a.png", picture(10))
    write_image("b.png", picture(30))
    yield
    sys.modules.pop("spot_helper", None)


def tasks(inputs=("a.png", "b.png"), output="out", **settings):
    return pg.detect_tasks(
        inputs, output, **{"model": "spot.py", "weights": "given.npz", "extra": "extra.txt"} | settings
    )


def statuses(planned, **options):
    return [outcome.status for outcome in pg.run_tasks(planned, jobs=1, **options)]


def left_of(path):
    return np.loadtxt(path, delimiter=",", ndmin=2)[:, 2].tolist()


def append(path, text="# edited\n"):
    Path(path).write_text(Path(path).read_text() + text)


def test_a_rerun_skips_what_is_unchanged_unless_forced():
    assert statuses(tasks()) == ["written"] * 2
    Path("a.png").touch()
    assert statuses(tasks()) == ["skipped"] * 2
    assert statuses(tasks(), force=True) == ["written"] * 2


def test_an_input_that_changed_under_its_old_date_is_done_again_and_no_other(monkeypatch):
    monkeypatch.setattr(digests, "LARGE_BYTES", 0)
    write_image("a.bmp", picture(10))
    statuses(tasks(["a.bmp", "b.png"]))
    before = Path("a.bmp").stat()
    write_image("a.bmp", picture(20))
    os.utime("a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses(tasks(["a.bmp", "b.png"])) == ["written", "skipped"]
    assert left_of("out/a.txt") == [20.5]


@pytest.mark.parametrize(
    "change",
    [
        lambda: append("spot.py"),
        lambda: append("base.py"),
        lambda: pg.write_weights("base.npz", {"bias": 1}),
        lambda: pg.write_weights("given.npz", pg.Weights({}, {"note": "new"})),
        lambda: append("extra.txt"),
        lambda: {"threshold": -0.6},
        lambda: {"solver": "tree"},
        lambda: {"overlay": True},
        lambda: {"extra": 2},
    ],
    ids=[
        "model",
        "used-model",
        "its-weights",
        "weights",
        "named-file",
        "threshold",
        "solver",
        "overlay",
        "option",
    ],
)
def test_a_change_of_model_weights_or_settings_is_seen(change):
    statuses(tasks())
    settings = change() or {}
    assert statuses(tasks(**settings)) == ["written"] * 2
    assert statuses(tasks(**settings)) == ["skipped"] * 2


def test_tasks_that_are_run_again_use_the_model_as_it_is_then():
    planned = tasks()
    assert (statuses(planned), left_of("out/a.txt")) == (["written"] * 2, [10.5])
    Path("base.py").write_text(BASE.replace("1.5", "1.0"))
    assert statuses(planned) == ["written"] * 2
    assert np.loadtxt("out/a.txt", delimiter=",", ndmin=2)[0, 6] == 0
    append("extra.txt")
    assert statuses(iter(planned)) == ["written"] * 2


@pytest.mark.parametrize("name", ["tables", "./tables"])
def test_a_change_in_a_folder_that_an_option_names_is_seen(name):
    write_image("tables/one.png", picture(0))
    assert [statuses(tasks(extra=name))[0] for _ in range(2)] == ["written", "skipped"]
    write_image("tables/one.png", picture(1))
    assert statuses(tasks(extra=name)) == ["written"] * 2


def test_a_process_that_holds_an_older_version_of_a_module_says_so_and_its_results_are_not_kept():
    statuses(tasks())
    append("spot_helper.py")
    for _ in range(2):
        first, second = pg.run_tasks(tasks(), jobs=1)
        assert (first.status, second.status) == ("written", "written")
        assert "spot_helper.py was edited after it was imported" in first.warnings[0]


@pytest.mark.parametrize("damaged", ["out/a.txt", "out/a_overlay.jpg"])
def test_an_output_that_was_cut_is_made_anew_with_a_warning(damaged):
    statuses(tasks(overlay=True))
    whole = Path(damaged).read_bytes()
    Path(damaged).write_bytes(whole[:-1])
    first, second = pg.run_tasks(tasks(overlay=True), jobs=1)
    assert (first.status, second.status, Path(damaged).read_bytes()) == ("written", "skipped", whole)
    assert f"{Path(damaged).name} was edited or cut" in first.warnings[0]


@pytest.mark.parametrize("text", ["", "[]", '{"task": 1, "code": {}, "files": {"a": 3}}'])
def test_a_missing_output_or_a_damaged_receipt_means_doing_the_work_again(text):
    statuses(tasks())
    Path("out/a.txt").unlink()
    Path("out/.pgmtrack/b.txt.receipt").write_text(text)
    assert statuses(tasks()) == ["written"] * 2


def test_a_file_that_could_not_be_made_again_is_kept_when_it_is_replaced():
    Path("out").mkdir()
    Path("out/a.txt").write_text("mine")
    write_image("other/a.png", picture(40))
    (first,), (second,) = (pg.run_tasks(tasks([name])) for name in ("a.png", "other/a.png"))
    assert "no record" in first.warnings[0] and "another input" in second.warnings[0]
    assert sorted(path.read_text()[:9] for path in Path("out/.pgmtrack").glob("*.bak")) == ["1,-1,10.5", "mine"]


def test_an_output_that_a_failure_leaves_in_place_is_pointed_out():
    statuses(tasks())
    Path("a.png").write_text("no picture")
    assert "a.txt is not from this run" in pg.run_tasks(tasks(), jobs=1)[0].warnings[0]


def test_a_result_is_not_kept_if_a_shared_file_was_different_while_it_was_made():
    statuses(tasks(), report=lambda _: Path("extra.txt").write_text("two"))
    Path("extra.txt").write_text("one")
    assert statuses(tasks()) == ["skipped", "written"]


def test_a_gathered_file_that_lacks_an_input_is_never_up_to_date():
    for _ in range(2):
        (outcome,) = pg.run_tasks(tasks(["a.png", "gone.png", "b.png"], "all.json"), jobs=1)
        assert (outcome.status, [path.name for path in outcome.errors]) == ("failed", ["gone.png"])
    assert [image["file_name"] for image in json.loads(Path("all.json").read_text())["images"]] == ["a.png", "b.png"]


def test_outputs_that_clash_are_refused_before_any_work():
    write_image("more/b.png", picture(0))
    with pytest.raises(pg.InputError, match="both be written"):
        pg.run_tasks(tasks(["a.png", "b.png", "more"]))
    assert not Path("out").exists()


def test_settings_that_only_this_process_has_are_refused():
    with pytest.raises(pg.InputError, match="give their paths"):
        tasks(extra=np.zeros(2))


def test_any_executor_will_do_whatever_its_working_folder_and_warnings_come_back(monkeypatch, tmp_path):
    write_image("low.png", picture(20, height=40))
    planned = tasks(["a.png", "low.png", "b.png"])
    monkeypatch.chdir(tmp_path.parent)
    with ThreadPoolExecutor(3) as executor:
        outcomes = pg.run_tasks(planned, executor)
    assert [left_of(outcome.output) for outcome in outcomes] == [[10.5], [20.5], [30.5]]
    assert [outcome.warnings for outcome in outcomes] == [(), ("A low picture.",), ()]


def test_an_input_that_crashes_its_process_fails_alone_and_leaves_nothing():
    write_image("fatal.png", picture(0, height=32))
    outcomes = pg.run_tasks(tasks(["fatal.png", "a.png", "b.png"]), jobs=2)
    assert [outcome.status for outcome in outcomes] == ["failed", "written", "written"]
    assert "crashed" in outcomes[0].errors[Path("fatal.png").resolve()]
    assert sorted(path.name for path in Path("out").iterdir()) == [".pgmtrack", "a.txt", "b.txt"]
    assert statuses(tasks()) == ["skipped"] * 2


def test_the_receipt_of_the_first_release_still_tells_its_output_from_a_corrected_one():
    Path("out/.pgmtrack").mkdir(parents=True)
    for name in "ab":
        Path(f"out/{name}.txt").write_text("made then")
        paths = [Path(f"{name}.png").resolve(), Path(f"out/{name}.txt").resolve()]
        files = {str(path): [hashlib.sha256(path.read_bytes()).hexdigest(), ""] for path in paths}
        Path(f"out/.pgmtrack/{name}.txt.receipt").write_text(json.dumps({"task": "0", "code": {}, "files": files}))
    append("out/b.txt")
    assert statuses(tasks()) == ["written"] * 2
    assert [path.read_text() for path in Path("out/.pgmtrack").glob("*.bak")] == ["made then# edited\n"]
