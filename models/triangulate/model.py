"""Place an individual's joints in 3-D: near the rays that are believed, with constant bones and smooth motion.

Every residual is counted in deviations that were measured in the file, so the model has no unit, and no frame rate.
README.md lists the models that feed this one: who is who, left from right, and which views to believe.
"""

import numpy as np

import pgmtrack as pg
from pgmtrack_models.triangulate.matching import match_views as match_views
from pgmtrack_models.triangulate.placing import measures
from pgmtrack_models.triangulate.placing import place_window as place_window


def model(skeleton: pg.Skeleton) -> pg.Model:
    pose, row = pg.Variable("pose", pg.Real(len(skeleton.joints), 3)), pg.per_frame
    seen = measures(pg.Input("sightings"))

    off = total(row(seen.planes) * pose) - row(seen.offsets)  # from two planes that meet in each ray
    outlier = pg.fitted("outlier", initial=2.5) * row(seen.patience)
    sight = -seen.novelty * pg.cauchy(pg.sqrt(off[0] ** 2 + off[1] ** 2), outlier).sum()
    anchor = -0.005 * pg.norm((pose - row(seen.guess)) / seen.size) ** 2  # for a joint that nobody sees
    change = pose.next.next - 2 * pose.next + pose
    placing = pg.over_time(pg.Model(sight, anchor), -pg.weight("sway") * jolts(row(seen.sway) * change))
    if not skeleton.edges:
        return placing

    parents, children = np.array([[skeleton.joints.index(joint) for joint in edge] for edge in skeleton.edges]).T
    stretch = total(row(seen.along) * (pose[children] - pose[parents])) - row(seen.lengths)
    placing -= pg.weight("bone", initial=1.0) * seen.novelty * pg.cauchy(stretch, pg.fitted("slack", initial=4.0)).sum()
    placing -= pg.weight("swing") * jolts(row(seen.swing) * (change[children] - change[parents]))
    step = pose.next - pose
    return placing - pg.weight("drift", initial=0.5) * jolts(row(seen.drift) * (step[children] - step[parents]))


def jolts(accelerations: pg.Expr) -> pg.Expr:
    """A loss that gives way to a really quick move."""
    return pg.cauchy(pg.sqrt(total(accelerations**2)), pg.fitted("jolt", initial=20.0)).sum()


def total(vectors: pg.Expr) -> pg.Expr:
    """The sum over x, y and z."""
    return vectors[..., 0] + vectors[..., 1] + vectors[..., 2]
