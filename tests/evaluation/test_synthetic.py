import numpy as np

import pgmtrack as pg


def test_the_true_joints_lie_on_the_figure_and_its_bones_are_rigid():
    clip = pg.synthetic_clip(frames=30)
    x, y = np.rint(clip.truth.select(joints=["left_knee"]).xy[:, 0, 0]).astype(int).T
    red, _, blue = clip.pictures[np.arange(30), y, x].astype(int).T
    assert (blue > red + 40).all()
    for edge in clip.skeleton.edges:
        ends = clip.truth.select(joints=edge).xy[:, 0]
        assert np.ptp(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=-1)) < 0.05


def test_a_seed_gives_one_clip():
    first, again, other = (pg.synthetic_clip(2, seed).pictures for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()
