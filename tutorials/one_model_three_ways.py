"""Declare one model of an arm, and solve it three ways: frame by frame, over time, and collapsed to whole paths.

The clip is synthetic, so this runs without data. For a real one, take `pg.open_video(path)[:50]` as the frames.
"""

import matplotlib.pyplot as plt
import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft

ARM = ["left_shoulder", "left_elbow", "left_wrist"]
clip = pg.synthetic_clip(frames=30)
frames = [pg.Frame.of(picture, index) for index, picture in enumerate(clip.pictures)]

# Candidates lie on rings around a first guess, which the default tracker makes from the labels of the first frame.
scene = ft.scene(pg.Input("video"), pg.Input("labels"), near=pg.Input("predictions"))
shoulder, elbow, wrist = joints = [pg.Variable(name, ft.candidates(scene, name)) for name in ARM]
guess = pg.track(frames, clip.labels)

# 1. One frame: each joint looks like its label, and each limb keeps its length.
look = {joint: ft.appearance(scene, joint, joint.name).sum() for joint in joints}
pose = pg.Model(pg.weight("look") * score for score in look.values())
for a, b in ((shoulder, elbow), (elbow, wrist)):
    length = pg.norm(ft.labelled_limb(scene, a.name, b.name))
    pose -= pg.weight("limb", initial=0.05) * (pg.distance(a, b) - length) ** 2

# 2. Over time: each joint also follows the optical flow. The graph now has loops.
moving = pg.over_time(pose, (-pg.weight("flow") * pg.distance(j, j.next.xy - ft.flow(scene, j.next)) for j in joints))

# 3. Collapsed: each joint picks one whole path. That allows a term which no chain can hold: a steady colour.
paths = pg.collapse(moving, {joint: ft.sampled_paths(scene, joint, look[joint], count=500) for joint in joints})
paths -= pg.weight("steady", initial=20) * pg.path_var(ft.colour(scene, wrist))

labels = pg.Pose(frames[0], clip.labels.joints, clip.labels.xy[0, 0])
stills = [pg.solve(pg.bind(pose, video=[frame], labels=labels, predictions=guess))[wrist].xy for frame in frames]
tracks = {"each frame alone": np.array(stills)}
for title, model in (("over time", moving), ("collapsed", paths)):
    graph = pg.bind(model, video=frames, labels=labels, predictions=guess)
    print(f"\n{title}: {pg.explain(graph)}")
    tracks[title] = pg.solve(graph)[wrist].xy

truth = clip.truth.select(joints=[wrist.name]).xy[:, 0, 0]
figure, panels = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for panel, (title, track) in zip(panels, tracks.items(), strict=True):
    panel.imshow(clip.pictures[-1])
    panel.plot(*truth.T, color="white", label="true wrist")
    panel.plot(*track.T, ".-", color="crimson", label="found")
    (left, top), (right, bottom) = truth.min(axis=0) - 30, truth.max(axis=0) + 30
    error = np.linalg.norm(track - truth, axis=1).mean()
    panel.set(xlim=(left, right), ylim=(bottom, top), title=f"{title}: {error:.1f} pixels off")
panels[0].legend()
figure.savefig("one_model_three_ways.png")
