import os
import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from matplotlib.backend_bases import KeyEvent, MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import pgmtrack as pg
from pgmtrack.cli.label_window import LabelWindow
from pgmtrack.cli.labelling import Labelling

CLIP = pg.synthetic_clip(frames=12)


class Hand:
    """Sends Matplotlib's own events to a window without a screen."""

    def __init__(self, folder, joints, queue, **files):
        self.output, self.canvas = folder / "labels.csv", FigureCanvasAgg(Figure())
        session = Labelling.start(self.output, joints, CLIP.truth.individuals, queue, **files)
        video = pg.open_video(CLIP.save(folder / "clip.mp4"))
        self.window = LabelWindow(self.canvas.figure, video, session, pg.Skeleton(joints))
        self.canvas.draw()

    def drag(self, start, end=None):
        for name, point in (("button_press", start), ("motion_notify", end), ("button_release", end or start)):
            if point is not None:
                event = MouseEvent(f"{name}_event", self.canvas, *self.window.axes.transData.transform(point), button=1)
                self.canvas.callbacks.process(event.name, event)

    def press(self, key):
        self.canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", self.canvas, key))

    def saved(self):
        labels = pg.read_keypoints(self.output)
        return {
            (int(labels.frames[row]), labels.joints[joint]): labels.xy[row, 0, joint].round().tolist()
            for row, _, joint in np.argwhere(labels.seen)
        }


def test_clicks_place_one_joint_after_another_and_each_is_saved(tmp_path):
    hand = Hand(tmp_path, ["snout", "tail"], [0])
    hand.drag((10, 20))
    assert hand.saved() == {(0, "snout"): [10, 20]}
    hand.drag((200, 100))
    hand.drag((10, 20), (50, 60))
    assert hand.saved() == {(0, "snout"): [50, 60], (0, "tail"): [200, 100]}


def test_delete_and_undo(tmp_path):
    hand = Hand(tmp_path, ["snout"], [0])
    hand.drag((10, 20))
    hand.press("delete")
    assert hand.saved() == {}
    hand.press("u")
    assert hand.saved() == {(0, "snout"): [10, 20]}


def test_predictions_are_saved_only_once_dragged_or_accepted(tmp_path):
    hand = Hand(tmp_path, CLIP.truth.joints, [9, 3], predictions=CLIP.truth)
    hand.drag(tuple(CLIP.truth.select([9], joints=["left_wrist"]).xy.ravel()), (300, 30))
    assert hand.saved() == {(9, "left_wrist"): [300, 30]}
    hand.press("right")
    hand.press("enter")
    np.testing.assert_array_equal(pg.read_keypoints(hand.output).xy[0], CLIP.truth.xy[3])


def test_earlier_labels_are_kept(tmp_path):
    hand = Hand(tmp_path, ["snout"], [0], earlier=pg.Keypoints.single(["snout"], [[[5, 6]]], frames=[7]))
    hand.drag((10, 20))
    assert hand.saved() == {(0, "snout"): [10, 20], (7, "snout"): [5, 6]}


def test_without_a_display_there_is_a_message(tmp_path):
    command = [sys.executable, "-m", "pgmtrack", "label", CLIP.save(tmp_path / "clip.mp4")]
    done = subprocess.run(command, env=os.environ | {"MPLBACKEND": "agg"}, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: No window can be opened")


@pytest.fixture
def screen():
    """The environment for a virtual X display of this test's own."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    pytest.importorskip("tkinter")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}", "MPLBACKEND": "tkagg"}
        server.terminate()


def test_a_click_in_a_real_window_pins_the_most_doubtful_frame(tmp_path, screen):
    video, pins = CLIP.save(tmp_path / "clip.mp4"), tmp_path / "clip.labels.csv"
    pg.write_keypoints(tmp_path / "refined.csv", CLIP.truth.select(joints=["left_ankle"]))
    (tmp_path / "refined.review.csv").write_text("frame,doubt\n8,0.5\n")

    def xdotool(*arguments):
        return subprocess.check_output(["xdotool", *arguments], env=screen, text=True, timeout=60)

    command = [sys.executable, "-m", "pgmtrack", "label", video, "--predictions", tmp_path / "refined.csv"]
    with subprocess.Popen(command, env=screen) as program:
        try:
            window = xdotool("search", "--sync", "--onlyvisible", "--name", "pgmtrack label").split()[0]
            deadline = time.monotonic() + 60
            while not pins.exists() and time.monotonic() < deadline:  # a click before the first drawing is lost
                time.sleep(0.5)
                width = int(re.search(r"WIDTH=(\d+)", xdotool("getwindowgeometry", "--shell", window))[1])
                middle = str(width // 2), str(round(width * 0.75 * 0.49))  # of the picture, in a 4:3 figure
                xdotool("mousemove", "--window", window, *middle, "click", "1")
            xdotool("windowfocus", window, "key", "q")
            assert program.wait(30) == 0
        finally:
            program.kill()
    saved = pg.read_keypoints(pins)
    assert saved.frames.tolist() == [8]
    np.testing.assert_allclose(saved.xy.ravel(), (159.5, 119.5), atol=2)
    np.testing.assert_array_equal(pg.refine(CLIP.truth, pins=pins).keypoints.aligned(saved), saved.xy)
