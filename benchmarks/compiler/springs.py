"""A star of 8 parts on a grid of scores, declared in the DSL, beside a compiled lower-envelope distance transform."""

import numba
import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

PARTS = 8


@numba.njit(cache=True)
def envelope_rows(costs: np.ndarray, curvature: float) -> np.ndarray:
    """Felzenszwalb and Huttenlocher's algorithm along each row, written out transposed. Infinite costs are skipped."""
    rows, length = costs.shape
    out = np.full((length, rows), np.inf, costs.dtype)
    vertices, borders = np.empty(length, np.int64), np.empty(length + 1)
    for row in range(rows):
        f, k = costs[row], -1
        for q in range(length):
            if f[q] < np.inf:
                crossing = -np.inf
                while k >= 0:
                    v = vertices[k]
                    crossing = (f[q] - f[v] + curvature * (q * q - v * v)) / (2 * curvature * (q - v))
                    if crossing > borders[k]:
                        break
                    k -= 1
                k += 1
                vertices[k], borders[k], borders[k + 1] = q, crossing, np.inf
        at = 0
        for q in range(length if k >= 0 else 0):
            while borders[at + 1] < q:
                at += 1
            out[q, row] = f[vertices[at]] + curvature * (q - vertices[at]) ** 2
    return out


def by_envelope(scores: np.ndarray, curvature: float) -> float:
    """The best score alone, without the way back to the parts' places."""
    total = scores[0].copy()
    for part in scores[1:]:
        total -= envelope_rows(envelope_rows(-part, curvature), curvature)
    return float(total.max())


def star(curvature: float) -> pg.Model:
    root, *parts = variables = [pg.Variable(f"v{i}", pg.grid(pg.Input("scores")[i])) for i in range(PARTS + 1)]
    springs = [-curvature * (pg.offset(root, part) ** 2).sum() for part in parts]
    return pg.Model(*(pg.patch(variable).sum() for variable in variables), *springs)


def contest(name: str, scores: np.ndarray, curvature: float) -> tuple[object, ...]:
    model = star(curvature)

    def ours() -> float:
        return pg.solve(pg.bind(model, scores=scores)).score

    assert np.isclose(ours(), by_envelope(scores, curvature), rtol=1e-5)
    mine, theirs = seconds(ours, lambda: by_envelope(scores, curvature), repeats=20 if scores.size < 1e6 else 2)
    size = " x ".join(map(str, scores.shape[1:]))
    return name, size, curvature, 1e3 * mine, 1e9 * mine / scores[1:].size, 1e3 * theirs, theirs / mine


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for shape in ((120, 160), (480, 640), (960, 1280)):
        normal = rng.normal(size=(PARTS + 1, *shape))
        rows += [
            contest("standard normal", normal, 0.1),
            contest("standard normal", normal, 0.001),
            contest("normal, in float32", normal.astype(np.float32), 0.1),
            contest("99% of them -inf", np.where(rng.random(normal.shape) < 0.99, -np.inf, normal), 0.1),
            contest("times a million", 1e6 * normal, 0.1),
        ]
    header = ["Scores", "Grid", "Curvature", "Bind and solve, ms", "ns a cell", "Envelope, ms", "Ratio"]
    print_table(header, sorted(rows, key=lambda row: (row[0], row[2]), reverse=True))


if __name__ == "__main__":
    main()
