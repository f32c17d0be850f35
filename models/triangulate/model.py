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
    pose, seen = pg.Variable("pose", pg.Real(len(skeleton.joints), 3)), measures(pg.Input("sightings"))
    row = pg.per_frame

    def bones(pose: pg.Expr) -> pg.Expr:
        parents, children = np.array([[skeleton.joints.index(joint) for joint in edge] for edge in skeleton.edges]).T
        return pose[children] - pose[parents]

    def jolt(points: pg.Expr, pace: pg.Expr) -> pg.Expr:
        return pg.cauchy(pg.sqrt(total((row(pace) * points) ** 2)), pg.fitted("jolt", initial=3.0)).sum()

    off = total(row(seen.planes) * pose) - row(seen.offsets)
    change = pose.next.next - 2 * pose.next + pose
    terms = [
        -pg.weight("sight") * pg.cauchy(pg.sqrt(off[0] ** 2 + off[1] ** 2), row(seen.outlier)).sum(),
        -(pg.norm((pose - row(seen.guess)) / seen.size) ** 2) / 2 * pg.weight("guess", initial=0.01),
    ]
    moves = [-pg.weight("sway") * jolt(change, seen.sway)]
    if skeleton.edges:
        terms.append(
            -pg.weight("bone", initial=2.0)
            * pg.huber(total(row(seen.along) * bones(pose)) - row(seen.lengths), 2).sum()
        )
        moves.append(-pg.weight("swing") * jolt(bones(change), seen.swing))
    return pg.over_time(pg.Model(*terms), *moves)


def total(vectors: pg.Expr) -> pg.Expr:
    """The sum over x, y and z."""
    return vectors[..., 0] + vectors[..., 1] + vectors[..., 2]
