"""`triangulate` on synthetic rigs, and on Campus beside aniposelib's `optim`, which is told who is who.

For aniposelib, set ANIPOSE_PYTHON to a Python that has it. Times leave out reading, writing and compiling.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from pgmtrack.data.anatomy import human_limbs
from pgmtrack_models.triangulate.training import DEVELOPMENT, campus, joint_errors, nearest, pcp

SETS = {"development": [DEVELOPMENT], "test": [range(350, 471), range(650, 751)]}
LEAST_SCORE = 0.2  # of a point that aniposelib gets


def anipose(data: Path, spans: Sequence[range], like: pg.Keypoints) -> tuple[pg.Keypoints, float]:
    """Each actor alone in each span, from the detections nearest to the truth."""
    folder, clips, rows = data / "multiview" / "campus", {}, {}
    for actor in range(3):
        views = []
        for file in sorted((folder / "associated" / "movenet_thunder" / f"actor{actor}").iterdir()):
            own = pg.read_keypoints(file).select(like.frames, joints=like.joints)
            views.append(np.where(own.likelihood[:, 0, :, None] >= LEAST_SCORE, own.xy[:, 0], np.nan))
        for span in spans:
            if len(seen := np.flatnonzero(np.isin(like.frames, span) & np.isfinite(views).any(axis=(0, 2, 3)))):
                rows[name := f"{actor} {span.start}"] = slice(seen[0], seen[-1] + 1), actor
                clips[name] = np.array(views)[:, rows[name][0]]
    with tempfile.TemporaryDirectory() as scratch:
        file, script = Path(scratch, "clips.npz"), Path(__file__).with_name("anipose_optim.py")
        np.savez(file, bones=[like.indices(bone) for bone in human_limbs(like.joints, whole_body=False)], **clips)
        settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
        subprocess.run(
            [os.environ["ANIPOSE_PYTHON"], "-W", "ignore", script, folder / "calibration.toml", file],
            check=True,
            env=settings,
        )
        found = dict(np.load(file))
    points = np.full((len(like.frames), 3, len(like.joints), 3), np.nan)
    for name, at in rows.items():
        points[at] = found[name]
    result = pg.Keypoints(
        like.joints, ("0", "1", "2"), like.frames, points[..., :2], np.ones(points.shape[:3]), z=points[..., 2]
    )
    return result, sum(float(found[f"{name} seconds"]) for name in rows)


def on_campus(data: Path) -> Iterator[list[object]]:
    for name, spans in SETS.items():
        for estimator in ("movenet_thunder", "movenet_multipose"):
            seen, cameras, truth = campus(data, np.concatenate(spans), estimator)
            result = pg.triangulate(seen, cameras)
            (time,) = seconds(lambda: pg.triangulate(seen, cameras), repeats=2, warm=False)  # noqa: B023
            methods = {"triangulate": (result.keypoints, time)}
            if os.environ.get("ANIPOSE_PYTHON") and estimator == "movenet_thunder":
                methods["aniposelib, told"] = anipose(data, spans, replace(result.keypoints, skeleton=None))
            for method, (found, own) in methods.items():
                error = np.nanmean(joint_errors(found, truth))
                yield [name, estimator, method, f"{pcp(found, truth):.1f}", f"{error:.1f}", own, f"{own / time:.1f}"]


def on_synthetic_rigs() -> Iterator[list[object]]:
    pg.triangulate((rig := pg.synthetic_rig(frames=20)).predictions, rig.cameras)
    for cameras, people, frames in ((2, 2, 300), (3, 1, 300), (5, 4, 300), (8, 8, 100), (4, 2, 3000)):
        rig, results = pg.synthetic_rig(cameras, people, frames, seed=1), []
        (time,) = seconds(lambda: results.append(pg.triangulate(rig.predictions, rig.cameras)), repeats=1, warm=False)  # noqa: B023
        found, errors = results[0].keypoints, 1000 * joint_errors(results[0].keypoints, rig.truth)
        at = np.arange(frames)[:, None], nearest(found, rig.truth)
        covered = np.mean(abs(found.points[at] - rig.truth.points) < 2 * results[0].std[at])
        figures = f"{np.nanmean(errors):.1f}", f"{np.mean(errors < 50):.1%}", f"{covered:.0%}"
        yield [cameras, people, frames, len(found.individuals), *figures, 1000 * time / frames / people]


def main() -> None:
    header = ["Cameras", "People", "Frames", "Found", "Error, mm", "Within 50 mm", "Within two deviations", "ms a pose"]
    print_table(header, on_synthetic_rigs())
    print_table(
        ["Frames", "Estimator", "Method", "PCP", "Limb error, mm", "Seconds", "Times ours"], on_campus(data_folder())
    )


if __name__ == "__main__":
    main()
