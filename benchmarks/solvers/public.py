"""The public UAI and BIF instances: every answer checked, and timed beside toulbar2."""

import csv
import gzip
import shutil
import tempfile
from pathlib import Path
from statistics import geometric_mean

import pgmtrack as pg
from benchmarks.measure import data_folder, print_table, seconds
from benchmarks.solvers import peers

ADDED = 0.01  # seconds, to both sides of a MAP ratio, so that the smallest files don't decide it
TOLERANCE = 1e-6
PEER_SECONDS = 10


def unzipped(source: Path, folder: Path) -> Path:
    """Both sides read the same plain file."""
    target = folder / source.name.removesuffix(".gz")
    with (gzip.open if source.suffix == ".gz" else open)(source, "rb") as file:
        target.write_bytes(file.read())
    return target


def check(row: dict[str, str], graph: pg.FactorGraph) -> None:
    solution = pg.solve(graph)
    assert solution.optimal and abs(solution.score - float(row["map_log"])) < TOLERANCE, row["file"]
    assert not row["log_z"] or abs(pg.log_z(graph) - float(row["log_z"])) < TOLERANCE, row["file"]


def uai_row(row: dict[str, str], path: Path, evidence: Path) -> tuple[str, str, float, float, float]:
    graph = pg.read_graph(path, evidence if row["evidence"] else None)
    check(row, graph)
    (ours,) = seconds(lambda: pg.solve(pg.read_graph(path, evidence if row["evidence"] else None)), repeats=3)
    theirs = min(peers.in_new_process(peers.toulbar2_file, path, vac, PEER_SECONDS) for vac in (0, 1) * 2)
    return path.stem, pg.explain(graph).solver, 1e3 * ours, 1e3 * theirs, (theirs + ADDED) / (ours + ADDED)


def bif_row(row: dict[str, str], path: Path) -> tuple[str, float]:
    graph = pg.read_graph(path)
    check(row, graph)
    return path.stem, 1e3 * seconds(lambda: pg.solve(graph), repeats=3)[0]


def main() -> None:
    source, uai, bif = data_folder() / "graphs", [], []
    with tempfile.TemporaryDirectory() as folder, (source / "answers.csv").open() as answers:
        for row in csv.DictReader(answers):
            path = unzipped(source / row["file"], Path(folder))
            evidence = path.with_suffix(".uai.evid")
            if row["evidence"]:
                shutil.copyfile(source / row["evidence"], evidence)
            if path.suffix == ".uai":
                uai.append(uai_row(row, path, evidence))
            else:
                bif.append(bif_row(row, path))
    print(f"All {len(uai) + len(bif)} optima are proved, and they and every listed log Z match to {TOLERANCE}.\n")
    mean = ("geometric mean", "", "", "", geometric_mean(row[-1] for row in uai))
    print_table(["MAP, reading included", "Solver", "Ours, ms", "toulbar2, ms", "Ratio, 10 ms added"], [*uai, mean])
    print_table(["Network", "Our MAP, ms"], bif)


if __name__ == "__main__":
    main()
