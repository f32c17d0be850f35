"""Track something that no shipped model knows: declare a hand, with a feature of your own, fit it and swap solvers.

This is a model file. Run as a script, it draws some clips of a hand, gives them to the commands that it prints, and
draws the result in `hand.png`. The same commands work on your own videos.
"""

import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg
import pgmtrack.features as ft

FINGERS = ("thumb", "index", "middle", "ring", "little")
BONES = [bone for finger in FINGERS for bone in pairwise(("wrist", f"{finger}_knuckle", f"{finger}_tip"))]
HAND = pg.Skeleton.from_edges(BONES)


@pg.feature
def redness(video: list[pg.Frame]) -> np.ndarray:
    """(frames, rows, columns): where the painted nails are. It has no variable, so it runs once for all five."""
    rgb = np.array([frame.rgb() for frame in video], np.float32)
    return (rgb[..., 0] - rgb[..., 1]) / 255


def model(skeleton: pg.Skeleton) -> pg.Model:
    video, labels = pg.Input("video"), pg.Input("labels")
    scene = ft.scene(video, labels, HAND, near=pg.Input("previous"))
    joints = {name: pg.Variable(name, ft.candidates(scene, name)) for name in HAND.joints}
    tips = [joints[f"{finger}_tip"] for finger in FINGERS]

    terms = [pg.weight("look", lower=0) * ft.appearance(scene, joint, name).sum() for name, joint in joints.items()]
    terms += [pg.weight("nail", lower=0) * ft.at(redness(video), tip) for tip in tips]
    for a, b in BONES:
        stretch = pg.distance(joints[a], joints[b]) - pg.distance(labels[a].xy, labels[b].xy)
        terms.append(-pg.weight("bone", lower=0) * stretch**2 / scene.size)
    # Two fingers can't share a nail. These terms close cycles, so the graph is no longer a tree.
    terms += [-pg.weight("apart", lower=0) * (pg.distance(a, b) < 0.1 * scene.size) for a, b in pairwise(tips)]
    return pg.Model(*terms)


def film(name: str, seed: int, frames: int = 12) -> pg.Keypoints:
    """Write a clip of a waving hand as NAME.mp4, and its true joints as NAME.csv."""
    wall = cv2.GaussianBlur(np.random.default_rng(seed).integers(0, 160, (160, 200, 3), np.uint8), (0, 0), 2)
    pictures, poses = [], []
    for time in np.arange(frames) / 4 + seed:
        pose, picture = {"wrist": np.array([100 + 8 * np.sin(time / 2), 140])}, wall.copy()
        for number, (a, b) in enumerate(BONES):
            angle = 0.35 * (number // 2 - 2) + 0.2 * np.sin(time) + 0.3 * np.sin(time + number) * (a != "wrist")
            pose[b] = pose[a] + 45 * np.array([np.sin(angle), -np.cos(angle)])
            cv2.line(picture, pose[a].round().astype(int), pose[b].round().astype(int), (220, 180, 150), 11)
        for finger in FINGERS:
            cv2.circle(picture, pose[f"{finger}_tip"].round().astype(int), 4, (220, 30, 40), -1)
        pictures.append(picture)
        poses.append([pose[joint] for joint in HAND.joints])
    truth = pg.Keypoints.single(HAND.joints, poses)
    pg.write_video(f"{name}.mp4", pictures)
    pg.write_keypoints(f"{name}.csv", truth)
    return truth


def run(command: str) -> None:
    print(f"\n$ pgmtrack {command} --model {Path(__file__).name}", flush=True)
    subprocess.run([sys.executable, "-m", "pgmtrack", *shlex.split(command), "--model", __file__], check=True)


def main() -> None:
    film("training", seed=1)
    truth = film("unseen", seed=3)
    first = truth.select(frames=[0])
    pg.write_keypoints("first.csv", first)

    run("train training.mp4 --rounds 3 -o hand.npz")
    run("track unseen.mp4 --labels first.csv --weights hand.npz -o tracks.csv")
    fitted = pg.read_keypoints("tracks.csv")

    # The same from Python: with the starting weights, and with another exact solver.
    unfitted = pg.track("unseen.mp4", first, model=__file__)
    by_dual = pg.track("unseen.mp4", first, model=__file__, weights="hand.npz", solver="dual")
    for name, tracks in {"starting weights": unfitted, "fitted": fitted, "fitted, by the dual": by_dual}.items():
        print(f"{name}: {pg.evaluate(truth, tracks, given=first).pck(0.05):.0f}% within 0.05 hand sizes")

    figure, video = Figure(figsize=(12, 2.8), layout="constrained"), pg.open_video("unseen.mp4")
    for axes, frame in zip(figure.subplots(1, 4), (0, 4, 8, 11), strict=True):
        axes.imshow(pg.draw_pose(video[frame].rgb(), fitted.select(joints=HAND.joints).xy[frame], HAND))
        axes.set_title(f"frame {frame}")
        axes.set_axis_off()
    figure.savefig("hand.png")


if __name__ == "__main__":
    main()
