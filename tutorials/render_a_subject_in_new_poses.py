"""Cut a figure out of one labelled frame, draw it in new poses, and find other frames among the drawings."""

import matplotlib.pyplot as plt

import pgmtrack as pg
import pgmtrack.features as ft

clip = pg.synthetic_clip(frames=21)
video = [pg.Frame.of(picture, index) for index, picture in enumerate(clip.pictures)]

# Called with plain values, features just run. The puppet has a layer for each limb, and the wall without the figure.
scene = ft.scene(video, clip.labels)
puppet = ft.puppet(scene)

# Every frame is brought onto the puppet's stage, and compared with renderings in which an arm is under 6 pixels long.
found = ft.neighbours(ft.stabilised(scene, puppet), renderings=16_000, stiffness=0.001)
nearest = pg.Keypoints.single(clip.labels.joints, found.joints[:, 0])
print(pg.evaluate(clip.truth, nearest, clip.labels))

# `pgmtrack track VIDEO --labels CSV --model synthesis` also joins the neighbours over time; see
# models/synthesis/model.py.

figure, axes = plt.subplot_mosaic([["large"] * 5, ["small"] * 5, list("01234")], figsize=(11, 6), layout="constrained")
axes["large"].imshow(ft.contact_sheet(puppet, rows=1, columns=7))
axes["large"].set_title("The background, the labelled pose, and sampled poses")
axes["small"].imshow(ft.contact_sheet(puppet, rows=1, columns=7, resolution=5.7))
axes["small"].set_title("As the search sees them")
for place, frame in enumerate(range(4, 21, 4)):
    axes[str(place)].imshow(pg.draw_pose(clip.pictures[frame], found.joints[frame, 0], clip.skeleton))
    axes[str(place)].set_title(f"Nearest to frame {frame}")
for ax in axes.values():
    ax.axis("off")
figure.savefig("render_a_subject_in_new_poses.png")
