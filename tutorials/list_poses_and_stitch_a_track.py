"""List the 20 best different poses of one picture, and then stitch such lists into a track, without any label."""

import matplotlib.pyplot as plt

import pgmtrack as pg
import pgmtrack.features as ft

clip = pg.synthetic_clip(frames=12)
video = [pg.Frame.of(picture, index) for index, picture in enumerate(clip.pictures)]
person = pg.load_detector("parts")
skeleton = person.skeleton

# The best distinct assignments are all one pose, with a part moved by a cell or given another type. With an overlap
# rule, each pose has a part whose box is clear of that part's box in each pose before it.
graph = pg.bind(person.model, person.weights, video=video[:1])
distinct, different = pg.nbest(graph, 20), pg.nbest(graph, 20, overlap=pg.Intersect())
for name, poses in {"distinct": distinct, "different": different}.items():
    print(f"{name}: scores from {poses[0].score:.3f} to {poses[-1].score:.3f}, exact: {all(p.optimal for p in poses)}")

# A track is a model too. Its one variable takes one of a frame's 20 poses, and pays for every joint that jumps.
candidates = ft.best_poses(pg.Input("video"), person.model, person.weights, skeleton.joints, 20, pg.Intersect())
pose = pg.Variable("pose", candidates)
jump = pg.where(pose.hidden | pose.next.hidden, 0, ((pose.joints - pose.next.joints) ** 2).sum())
chain = pg.over_time(pg.Model(pose.score + pg.require(~pose.hidden)), -1e-4 * jump)
track = pg.solve(pg.bind(chain, video=video))[pose]
print("each frame's place in its list:", track.state + 1)

# `pgmtrack track VIDEO --model stitched` runs a fuller version of this, models/stitched/model.py.

figure, axes = plt.subplots(3, 10, figsize=(15, 6), layout="constrained")
panels = [
    (0, [pg.outputs(found)[joint] for joint in skeleton.joints], f"pose {rank}: {found.score:.2f}")
    for rank, found in enumerate(different, 1)
]
panels += [(frame, track.joints[frame], f"frame {frame}: pose {track.state[frame] + 1}") for frame in range(10)]
for ax, (frame, xy, title) in zip(axes.flat, panels, strict=True):
    ax.imshow(pg.draw_pose(clip.pictures[frame], xy, skeleton)[:, 40:240])
    ax.set_title(title, fontsize="small")
    ax.axis("off")
figure.savefig("list_poses_and_stitch_a_track.png")
