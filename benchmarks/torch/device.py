"""Three large jobs on a GPU, each checked against another way to its answer. Without CUDA, small ones on the CPU."""

from collections.abc import Iterator
from dataclasses import replace
from math import isclose

import cv2
import numpy as np
import torch

import pgmtrack as pg
from benchmarks.measure import print_table, seconds
from benchmarks.solvers import instances
from pgmtrack.device.factor import OnDevice
from pgmtrack.device.tables import HeldTable

SEED, FRAMES, GIVE = 1000, 50, 15.0
EAGER_CELLS = 2**26  # that the peer takes at once
Row = tuple[str, str, float, float]  # the job, what it is beside, and the seconds of each


def figure_eight(device: str, paths: int) -> Iterator[Row]:
    """Every solve uploads the tables anew."""
    for geometric in (False, True):
        graph = pg.from_tables(*instances.figure_eight(SEED, geometric, paths))
        found, expected = pg.solve(graph, device=device), pg.solve(graph)
        assert found.optimal and isclose(found.score, expected.score, abs_tol=1e-8)
        times = seconds(lambda: pg.solve(graph, device=device), lambda: pg.solve(graph), warm=False)  # noqa: B023
        yield f"Figure-eight of {paths:,} paths, {'geometric' if geometric else 'random'} tables", "no device", *times


def path_pairs(device: str, paths: int) -> Row:
    """Two arms of drifting paths. The peer makes the tables in eager torch, and our solver takes them on the device."""
    rng, rests = np.random.default_rng(SEED), instances.ARMS_AT_REST
    steps = rng.normal(size=(len(rests), FRAMES, paths, 2))
    xy = (rests[:, None, None] + 30 * steps[:, :1] + 2 * steps.cumsum(axis=1)).astype(np.float32)
    looks = rng.normal(size=xy.shape[:3]).astype(np.float32) * 2
    inputs = {f"joint {at}": pg.States(xy=xy[at], score=looks[at]) for at in range(len(rests))}
    joints = [pg.Variable(name, pg.Input(name)) for name in inputs]
    lengths = {(a, b): float(np.linalg.norm(rests[a] - rests[b])) for a, b in instances.ARM_EDGES}
    limbs = [-((pg.distance(joints[a], joints[b]) - length) ** 2) / GIVE**2 for (a, b), length in lengths.items()]
    hypotheses = {joint: pg.Input(joint.name) for joint in joints}
    model = pg.collapse(pg.Model((joint.score for joint in joints), limbs), hypotheses)

    def ours() -> pg.Solution:
        with pg.use_device(device):
            return pg.solve(pg.bind(model, **inputs))

    def eager() -> pg.Solution:
        x, y = torch.from_numpy(xy).to(device).movedim(-1, 0).contiguous()  # each (joints, frames, paths)

        def table(a: int, b: int) -> torch.Tensor:
            rows = []
            for some in torch.arange(paths, device=device).split(max(1, EAGER_CELLS // (FRAMES * paths))):
                gaps = torch.hypot(x[a][:, some, None] - x[b][:, None], y[a][:, some, None] - y[b][:, None])
                rows.append(gaps.sub_(lengths[a, b]).square_().sum(0) / -(GIVE**2))
            return torch.cat(rows)

        graph = pg.from_tables([paths] * len(joints), [((at,), own.sum(0, float)) for at, own in enumerate(looks)])
        factors = tuple(HeldTable(pair, table(*pair), graph.dtype) for pair in lengths)
        return pg.solve(replace(graph, factors=factors))

    found, expected = ours(), eager()
    assert sum(isinstance(own, OnDevice) for own in found.graph.factors) == len(lengths)
    assert found.optimal and expected.optimal and isclose(found.score, expected.score, abs_tol=1e-2)
    job = f"{paths:,} paths a joint over {FRAMES} frames, terms and solve, in {found.graph.dtype}"
    del found, expected  # and with them their tables
    return job, "eager torch", *seconds(ours, eager, repeats=2, warm=False)


def parts(device: str, size: tuple[int, int], count: int) -> Row:
    """The best pose in each of some frames of smooth noise, HOG included."""
    noise = np.random.default_rng(SEED).integers(256, size=(count, size[1] // 8, size[0] // 8, 3), dtype=np.uint8)
    frames, person = [cv2.resize(own, size, interpolation=cv2.INTER_CUBIC) for own in noise], pg.load_detector("parts")

    def scores(name: str | None) -> np.ndarray:
        with pg.use_device(name):
            return np.concatenate([person(frame, top=1).scores for frame in frames])

    np.testing.assert_allclose(scores(device), scores(None), atol=1e-3)
    ours, plain = seconds(lambda: scores(device), lambda: scores(None), repeats=2, warm=False)
    return f"`parts`, a frame of {size[0]} x {size[1]}", "no device", ours / count, plain / count


def main() -> None:
    if torch.cuda.is_available():
        print(f"On {torch.cuda.get_device_name()}, with torch {torch.__version__}.\n")
        rows = [*figure_eight("cuda", 2000), path_pairs("cuda", 20_000), parts("cuda", (640, 480), 10)]
    else:
        print('There is no CUDA device. Small jobs on the device "cpu" check the answers; their times mean little.\n')
        rows = [*figure_eight("cpu", 800), path_pairs("cpu", 600), parts("cpu", (80, 64), 1)]
    cells = [
        (job, beside, round(1e3 * ours, 1), round(1e3 * other, 1), other / ours) for job, beside, ours, other in rows
    ]
    print_table(["Job", "Beside", "Device, ms", "The other, ms", "Ratio"], cells)


if __name__ == "__main__":
    main()
