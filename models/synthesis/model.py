"""Nearest neighbours among renderings of the labelled frame (Park 2014, chapter 5), joined into a chain over time.

The subject is cut out as a puppet and drawn, small, in thousands of poses. Each frame takes one of those that look most
like it (equation 5.10), and pays for joints that jump. A first pass keeps the subject on the stage, and counts where
it is sure. With `follow=False` and `trust=0` the poses owe it nothing, as in the thesis.
"""

import pgmtrack as pg
import pgmtrack.features as ft

ESTIMATE = "mean"  # report each joint's mean under the exact marginals, rather than its place in the best rendering


def model(
    skeleton: pg.Skeleton,
    renderings: int = 16_000,
    rounds: int = 20,
    resolution: float = 5.7,
    descriptor: str = "luv",
    follow: bool = True,
    trust: float = 4.0,
    front: str = "",
    seed: int = 0,
) -> pg.Model:
    """`front` names the joints, with commas between, whose limbs cover the others. Weights chosen on J-HMDB train."""
    first_pass = pg.Input("predictions")
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=first_pass)
    puppet = ft.puppet(scene, [joint.strip() for joint in front.split(",") if joint.strip()])
    frames = ft.stabilised(scene, puppet, follow)
    search = {"resolution": resolution, "descriptor": descriptor, "trust": trust * first_pass.likelihood[:, 0]}
    pose = pg.Variable("pose", ft.neighbours(frames, renderings, rounds, seed=seed, **search))

    outputs = {joint: pose.joints[place] for place, joint in enumerate(skeleton.joints)}
    outputs["likelihood"] = pg.per_frame(ft.presence(scene, list(skeleton.joints)))
    frame = pg.Model(-pg.weight("cost", initial=20, lower=0) * pose.cost, outputs=outputs)
    jump = ((pose.joints - pose.next.joints) ** 2).sum() / (len(skeleton.joints) * scene.size**2)
    return pg.over_time(frame, -pg.weight("jump", initial=100, lower=0) * jump)
