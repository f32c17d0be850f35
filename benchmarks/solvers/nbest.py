"""N-best decoding: distinct lists beside toulbar2, and non-overlapping poses beside the decoders of Park's thesis."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from benchmarks.solvers import instances, peers

SEED = 1000
POSES = 300
STUDIED_STEP = 41  # every n-th test picture is used to compare the decoders' lists
TOP = 90  # as in the thesis's figure 4.5
COUNTS = (5, 10, 20, 40, 68)
MOST_ITERATIONS = 5000
SLOW_POSES = 10

Bind = Callable[[], pg.FactorGraph]


def distinct() -> None:
    instance = instances.tree(SEED, 14, 100)
    graph = pg.from_tables(*instance)
    floor = float(np.mean([solution.score for solution in pg.nbest(graph, 101)[-2:]]))
    (ours,) = seconds(lambda: pg.nbest(graph, 100), repeats=100)
    contests = []
    for name, preprocess in {"its defaults": True, "its quickest settings": False}.items():
        runs = [peers.in_new_process(peers.toulbar2_list, instance, floor, preprocess) for _ in range(5)]
        assert all(count == 100 for _, count in runs)
        contests.append((f"toulbar2 with {name}", 1e3 * ours, 1e3 * min(runs)[0], min(runs)[0] / ours))
    print_table(["100 best of a tree, 14 x 100, beside", "Ours, ms", "Peer, ms", "Ratio"], contests)
    graphs = {
        "tree, 14 x 100": (graph, (10, 100, 1000, 10_000)),
        "tree, 26 x 1,000": (pg.from_tables(*instances.tree(SEED)), (10, 100, 1000, 10_000)),
        "chain, 1,000 x 10": (pg.from_tables(*instances.chain(SEED, 1000, 10)), (10, 100, 1000, 10_000)),
        "loop, 10 x 3": (pg.from_tables(*instances.loop(SEED)), (10, 100, 1000)),
        "14 joints x 30 frames, loopy": (pg.from_tables(*instances.spatiotemporal(SEED, False, 30)), (10, 100)),
    }
    rows = (
        (name, *(1e3 * seconds(partial(pg.nbest, each, n), repeats=2)[0] for n in counts), *[""] * (4 - len(counts)))
        for name, (each, counts) in graphs.items()
    )
    print_table(["Distinct, ms", "N = 10", "100", "1,000", "10,000"], rows)


def decode(bind: Bind, n: int, overlap: Any, **options: Any) -> list[pg.Ranked]:
    return pg.nbest(bind(), n, overlap, **options)


def pose_times(binds: Sequence[Bind], limbs: dict[str, pg.Intersect]) -> None:
    tasks: dict[str, Callable[[Bind], object]] = {
        "the best pose alone": lambda bind: pg.solve(bind()),
        "exact, boxes that intersect": partial(decode, n=POSES, overlap=pg.Intersect()),
        "exact, heads, hands and feet only": partial(decode, n=POSES, overlap=limbs),
        "exact, IoU over 0.5": partial(decode, n=POSES, overlap=pg.IoU(0.5)),
        "approximate, boxes that intersect": partial(decode, n=POSES, overlap=pg.Intersect(), decoder="approximate"),
    }
    rivals = [[partial(task, bind) for task in tasks.values()] for bind in binds]
    times = np.array([seconds(*own, repeats=1, warm=own is rivals[0]) for own in rivals])
    means = times.mean(axis=0)
    print_table(
        [f"{POSES} poses, features included, {len(binds)} pictures", "Mean, ms", "Worst, ms", "Times the best pose"],
        zip(tasks, 1e3 * means, 1e3 * times.max(axis=0), means / means[0], strict=True),
    )
    first = partial(decode, binds[0], overlap=pg.Intersect())
    runs = {f"exact, N = {n:,}": partial(first, n) for n in (30, 300, 3000)}
    name = f"approximate with messages over all states, as in the thesis, N = {SLOW_POSES}"
    runs[name] = partial(first, SLOW_POSES, decoder="approximate", solver="tree")
    print_table(["The first picture", "ms"], zip(runs, 1e3 * np.array(seconds(*runs.values(), repeats=1)), strict=True))


def approximation(graphs: Sequence[pg.FactorGraph]) -> Iterator[tuple[object, ...]]:
    """For the first n of the approximate list: the share that is among the exact top, and the share of that top."""
    hits = []
    for graph in graphs:
        exact = {solution.states.tobytes() for solution in pg.nbest(graph, TOP, pg.Intersect())}
        hits.append([s.states.tobytes() in exact for s in pg.nbest(graph, TOP, pg.Intersect(), decoder="approximate")])
    right = np.cumsum(hits, axis=1)
    precision = right / np.arange(1, TOP + 1)
    yield "precision, %", *(100 * precision[:, n - 1].mean() for n in (*COUNTS, TOP))
    yield "recall, %", *(100 * right[:, n - 1].mean() / TOP for n in (*COUNTS, TOP))
    yield "average precision, %", *[""] * len(COUNTS), 100 * np.mean(precision * hits)


def iterations(graphs: Sequence[pg.FactorGraph], decoder: str) -> tuple[object, ...]:
    counts = np.full((len(graphs), COUNTS[-1]), np.inf)
    for own, graph in zip(counts, graphs, strict=True):
        found = pg.nbest(graph, COUNTS[-1], pg.Intersect(), decoder=decoder, iteration_limit=MOST_ITERATIONS)
        own[: len(found)] = [solution.iterations for solution in found]
    medians = np.median(counts[:, np.array(COUNTS) - 1], axis=0)
    return decoder, *(f"{count:,.0f}" if count < np.inf else f"over {MOST_ITERATIONS:,}" for count in medians)


def main() -> None:
    distinct()
    data = data_folder()
    person = pg.load_detector("parts", data / "weights/PARSE_model.mat")
    images = pg.read_keypoints(data / "parse/test.json").images or ()
    frames = [pg.Frame.of(pg.read_image(data / "parse" / image).rgb()) for image in images]
    binds = [partial(pg.bind, person.model, person.weights, video=[frame]) for frame in frames]
    ends = [joint for joint in person.skeleton.joints if sum(joint in edge for edge in person.skeleton.edges) == 1]
    pose_times(binds, dict.fromkeys(ends, pg.Intersect()))
    graphs = [bind() for bind in binds[::STUDIED_STEP]]
    print_table([f"Approximate against the exact top {TOP}, at N =", *map(str, (*COUNTS, TOP))], approximation(graphs))
    decoders = ("exact", "approximate", "hybrid", "yanover_weiss")
    print_table(["Median iterations for N =", *map(str, COUNTS)], (iterations(graphs, name) for name in decoders))


if __name__ == "__main__":
    main()
