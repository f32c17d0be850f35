"""Three birds of five parts over 180 frames, where no two may share a detection, under two models."""

import json
from collections.abc import Iterator
from itertools import product

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds

BIRDS, SECONDS = 3, 5
Bird = dict[str, pg.Variable]


def candidates(recording: dict) -> tuple[dict[str, pg.States], dict[tuple[str, str], np.ndarray]]:
    """Each part's detections, and each limb's affinities (frames, detections, detections). Padding scores -inf."""
    frames, parts, limbs = recording["frames"], recording["keypoints"], recording["edges"]
    most = max(len(own) for frame in frames for own in frame["candidates"].values())
    found, affinities = np.zeros((len(parts), len(frames), most, 3)), np.zeros((len(limbs), len(frames), most, most))
    found[..., 2] = -np.inf
    for (t, frame), (p, part) in product(enumerate(frames), enumerate(parts)):
        own = np.reshape(frame["candidates"].get(part, []), (-1, 3))
        found[p, t, : len(own)] = own
    for t, frame in enumerate(frames):
        for limb, table in frame["affinities"].items():
            table = np.atleast_2d(table)
            affinities[int(limb), t, : table.shape[0], : table.shape[1]] = table
    states = {part: pg.States(xy=own[..., :2], score=own[..., 2]) for part, own in zip(parts, found, strict=True)}
    return states, dict(zip(map(tuple, limbs), affinities, strict=True))


def by_distance(bird: Bird, affinities: dict) -> Iterator[pg.Expr]:
    """A star of springs around the centre."""
    yield from (3 * part.score for part in bird.values())
    for name in ("head", "tail", "leftwing", "rightwing"):
        yield -pg.minimum(((pg.distance(bird["center"], bird[name]) - 15) / 20) ** 2, 6)


def by_affinity(bird: Bird, affinities: dict) -> Iterator[pg.Expr]:
    """The network's affinities between all pairs of head, tail and wings, and springs to the centre."""
    yield from (part.score for part in bird.values())
    yield from (2 * pg.per_frame(table)[bird[a], bird[b]] - 1 for (a, b), table in affinities.items())
    yield from (-pg.minimum((pg.distance(bird["center"], bird[name]) / 40) ** 2, 4) for name in ("head", "tail"))


def motion(bird: Bird) -> Iterator[pg.Expr]:
    for part in bird.values():
        yield -pg.minimum((pg.distance(part, part.next) / 30) ** 2, 4) - (part.present != part.next.present)


def main() -> None:
    recording = json.loads((data_folder() / "animals/candidates/montblanc.json").read_text(encoding="utf-8"))
    found, affinities = candidates(recording)
    birds = [{part: pg.Variable(f"{part} {n}", found[part], optional=True) for part in found} for n in range(BIRDS)]
    apart = [pg.all_different(bird[part] for bird in birds) for part in found]
    rows = []
    for name, limbs in {"Springs": by_distance, "Affinities": by_affinity}.items():
        model = pg.over_time(pg.Model(apart, [[*limbs(bird, affinities), *motion(bird)] for bird in birds]))
        solutions: list[pg.Solution] = []
        (time,) = seconds(lambda: solutions.append(pg.solve(pg.bind(model), time_limit=SECONDS)), repeats=1)  # noqa: B023
        rows.append([name, f"{solutions[-1].score:.2f}", f"{solutions[-1].bound:.2f}", solutions[-1].optimal, time])
    print_table(["Limbs", "Score", "Bound", "Proved", "Bind and solve, s"], rows)


if __name__ == "__main__":
    main()
