"""A Kalman smoother with variances, declared in the DSL, beside statsmodels; and a robust smoother of whole poses."""

from collections.abc import Callable
from functools import partial

import numpy as np
from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, SMOOTHER_STATE_COV, KalmanSmoother

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

NOISE, JOLT, PRIOR = (
    2.0,
    0.1,
    100.0,
)  # standard deviations: of an observation, an acceleration, and the first two places
Smoothed = tuple[np.ndarray, np.ndarray]  # means and variances, (frames, 2)


def track(frames: int, missing: float, joints: int = 1) -> np.ndarray:
    rng = np.random.default_rng(1000)
    seen = 50 * np.sin(np.arange(frames)[:, None, None] / rng.uniform(20, 60, (joints, 2)))
    seen += rng.normal(0, NOISE, seen.shape)
    seen[rng.random((frames, joints)) < missing] = np.nan
    return seen


def ours(seen: np.ndarray) -> Smoothed:
    """From declaring the model to the arrays."""
    point, first = pg.Variable("point", pg.Real(2)), pg.per_frame(pg.Input("first"))
    model = pg.over_time(
        pg.Model(-pg.nansum((point - pg.per_frame(pg.Input("seen"))) ** 2) / (2 * NOISE**2)),
        -first * pg.norm(point) ** 2 / (2 * PRIOR**2),
        -(pg.norm(point.next.next - 2 * point.next + point) ** 2) / (2 * JOLT**2),
    )
    found = pg.marginals(pg.bind(model, seen=seen, first=np.arange(len(seen)) < 2))[point]
    return found.mean, found.variance


def theirs(seen: np.ndarray, method: str) -> Smoothed:
    """The state is the place now and in the next frame. It computes only what is asked for."""
    smoother = KalmanSmoother(2, 4, 2, smoother_output=SMOOTHER_STATE | SMOOTHER_STATE_COV)
    smoother.bind(seen.copy())
    smoother["design"], smoother["obs_cov"] = np.eye(2, 4), NOISE**2 * np.eye(2)
    smoother["transition"] = np.kron([[0, 1], [-1, 2]], np.eye(2))
    smoother["selection"], smoother["state_cov"] = np.eye(4, 2, -2), JOLT**2 * np.eye(2)
    smoother.initialize_known(np.zeros(4), PRIOR**2 * np.eye(4))
    smoother.filter_univariate = method == "univariate"
    smoother._filter()  # these two are `smooth` without the copies that it makes for its results
    found = smoother._smooth()
    return np.array(found.smoothed_state[:2]).T, np.asarray(found.smoothed_state_cov).diagonal()[:, :2].copy()


def pose_smoother(frames: int, joints: int) -> tuple[Callable[[], object], Callable[[], object]]:
    """Binding and solving: Huber's loss on observations, accelerations, and limbs that resist change."""
    pose, seen = pg.Variable("pose", pg.Real(joints, 2)), pg.per_frame(pg.Input("seen"))
    limbs = pose[1:] - pose[np.arange(joints - 1) // 2]
    model = pg.over_time(
        pg.Model(-pg.nansum(pg.huber(pose - seen, 2 * NOISE))),
        -50 * pg.norm(pose.next.next - 2 * pose.next + pose) ** 2 - pg.norm(limbs.next - limbs) ** 2,
    )
    bind = partial(pg.bind, model, seen=track(frames, 0.1, joints))
    return bind, partial(pg.solve, bind(), rounds=5, tolerance=0)


def main() -> None:
    rows = []
    for frames, missing in (10_000, 0.1), (100_000, 0.1), (100_000, 0.0), (1_000_000, 0.1):
        seen = track(frames, missing)[:, 0]
        rivals = [partial(ours, seen), *(partial(theirs, seen, method) for method in ("conventional", "univariate"))]
        np.testing.assert_allclose(rivals[0](), rivals[2](), rtol=1e-5, atol=1e-5)
        mine, *others = seconds(*rivals, repeats=3 if frames < 1_000_000 else 1, warm=False)
        rows.append(
            (f"{frames:,}", f"{missing:.0%}", f"{1e3 * mine:,.0f}", f"{1e3 * min(others):,.0f}", min(others) / mine)
        )
    print_table(["Frames", "Missing", "Ours, ms", "statsmodels at its fastest, ms", "Ratio"], rows)

    sizes = (40, 17), (400, 17), (4000, 17), (40, 170)
    rows = [(*size, *(f"{1e3 * time:,.1f}" for time in seconds(*pose_smoother(*size), repeats=3))) for size in sizes]
    print_table(["Frames", "Joints", "Bind, ms", "Five rounds of reweighting, ms"], rows)


if __name__ == "__main__":
    main()
