"""Fit a model's weights to labels, and check them on frames that the fit never saw.

The model places an arm among scattered detections. It starts out trusting colour far too much and the limbs' lengths
far too little. For videos with label files beside them, one command does all of this:

    pgmtrack train FOLDER --model my_model.py -o my_model.npz --plot fit.png
"""

from itertools import pairwise

import numpy as np

import pgmtrack as pg

ARM = ("left_shoulder", "left_elbow", "left_wrist")
CANDIDATES = 30

joints = [pg.Variable(name, pg.Input(name)) for name in ARM]
model = pg.Model(
    *(pg.weight("score", lower=0) * joint.score for joint in joints),
    *(-pg.weight("colour", lower=0) * pg.norm(joint.colour - pg.Input("colours")[joint.name]) for joint in joints),
    *(
        -pg.weight(("limb", b.name), initial=0.001, lower=0) * abs(pg.distance(a, b) - pg.Input("lengths")[b.name])
        for a, b in pairwise(joints)
    ),
)


def examples(seed: int) -> list[pg.Example]:
    """One for each frame of a synthetic clip. A stand-in detector finds each true joint among false ones."""
    clip, rng = pg.synthetic_clip(frames=40, seed=seed), np.random.default_rng(seed)
    poses = [dict(zip(ARM, xy, strict=True)) for xy in clip.truth.select(joints=ARM).xy[:, 0]]

    def colour(frame: int, xy: np.ndarray) -> np.ndarray:
        x, y = xy.clip(0, np.array(clip.pictures.shape[2:0:-1]) - 1).astype(int).T
        return clip.pictures[frame, y, x]

    known = {
        "colours": {name: colour(0, xy) for name, xy in poses[0].items()},
        "lengths": {b: np.linalg.norm(poses[0][a] - poses[0][b]) for a, b in pairwise(ARM)},
    }

    def detections(frame: int, true: np.ndarray) -> pg.States:
        is_true = np.arange(CANDIDATES) == rng.integers(CANDIDATES)
        xy = true + rng.normal(size=(CANDIDATES, 2)) * np.where(is_true, 1, 30)[:, None]
        return pg.States(
            xy=[xy], score=[rng.normal(2 * is_true)], colour=[colour(frame, xy) + rng.normal(0, 40, (CANDIDATES, 3))]
        )

    return [
        pg.Example(known | {name: detections(frame, xy) for name, xy in pose.items()}, truth=pose)
        for frame, pose in enumerate(poses)
    ]


def share_found(unseen: list[pg.Example], weights: pg.Weights | None) -> float:
    answers = [pg.outputs(pg.solve(pg.bind(model, weights, **example.inputs))) for example in unseen]
    misses = [
        answer[name] - example.truth[name] for answer, example in zip(answers, unseen, strict=True) for name in ARM
    ]
    return float(np.mean(np.linalg.norm(misses, axis=1) < 5))


weights = pg.fit(model, examples(seed=1), reach=10)  # a structured SVM; try method="grid"
pg.write_weights("arm.npz", weights)
pg.plot_fit("arm_fit.png", weights)

print({key: round(float(value), 4) for key, value in weights.items()})
unseen = examples(seed=2)
print(
    f"Joints found in another clip: {share_found(unseen, None):.0%} before, {share_found(unseen, weights):.0%} after."
)
