"""Declare a pose model of your own, solve it exactly, and track a clip with it.

Run this file to see the model and its result in `my_pose_model.png`. It is also a model file, so it tracks real video:

    pgmtrack track VIDEO --labels FIRST.csv --model declare_a_pose_model.py -o OUT.csv --overlay
"""

import numpy as np
from matplotlib.figure import Figure

import pgmtrack as pg
import pgmtrack.features as ft


# A feature is plain Python. It gets the inputs' values, and gives a number for each frame and state of a variable.
@pg.feature
def leap(joint: pg.States, before: np.ndarray) -> np.ndarray:
    return np.linalg.norm(joint.xy - before, axis=-1)


def model(skeleton: pg.Skeleton) -> pg.Model:
    # Inputs are only names so far. A model that reads "previous" is run frame by frame.
    video, labels, previous = pg.Input("video"), pg.Input("labels"), pg.Input("previous")
    scene = ft.scene(video, labels, skeleton, near=previous)

    # One variable per joint. Its states are candidate points around where the optical flow carries it.
    joints = {name: pg.Variable(name, ft.candidates(scene, name)) for name in skeleton.joints}

    terms = []
    for name, joint in joints.items():  # each joint looks as it did when labelled, and does not leap
        terms.append(pg.weight("look") * ft.appearance(scene, joint, name).sum())
        terms.append(-pg.weight("leap", initial=2) * leap(joint, previous[name].xy) / scene.size)
    for a, b in skeleton.edges:  # each limb keeps its length
        stretch = pg.distance(joints[a], joints[b]) - pg.distance(labels[a].xy, labels[b].xy)
        terms.append(-pg.weight("limb", initial=200) * (stretch / scene.size) ** 2)
    return pg.Model(*terms)


def main() -> None:
    clip = pg.synthetic_clip(frames=30)
    pose = model(clip.skeleton)
    print(pose)  # the formula
    pose.draw().savefig("my_pose_graph.png")

    # Binding gives the model data, and leaves a factor graph of plain arrays. It is a tree, so it is solved exactly.
    first = pg.Pose(pg.Frame.of(clip.pictures[0]), clip.truth.joints, clip.truth.xy[0, 0])
    graph = pg.bind(pose, video=[pg.Frame.of(clip.pictures[1], 1)], labels=first, previous=first)
    print(pg.explain(graph))
    solution = pg.solve(graph)
    print(f"In frame 1 the left wrist is at {solution['left_wrist'].xy}. Proved optimal: {solution.optimal}")

    # Tracking does that in every frame.
    tracked = pg.track(clip.pictures, clip.labels, model=__file__)
    print(pg.evaluate(clip.truth, tracked, given=clip.labels))

    figure = Figure(figsize=(12, 3), layout="constrained")
    for axes, frame in zip(figure.subplots(1, 4), (0, 10, 20, 29), strict=True):
        axes.imshow(
            pg.draw_pose(clip.pictures[frame], tracked.select(joints=clip.skeleton.joints).xy[frame], clip.skeleton)
        )
        axes.set_title(f"frame {frame}")
        axes.set_axis_off()
    figure.savefig("my_pose_model.png")


if __name__ == "__main__":
    main()
