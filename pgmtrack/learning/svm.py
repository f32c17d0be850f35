"""A linear SVM over a cache of constraints, of bounded size, that stays warm as constraints come and go.

It minimises |w - centre|^2 / 2 plus each group's cost times its slack, where every constraint of a group says
row @ w >= margin - slack, and lower <= w <= upper. With one constraint a group this is a binary SVM, and with many a
structured one. A pass costs one sparse product per cached row.
"""

from collections.abc import Mapping

import numpy as np

from pgmtrack.errors import InputError
from pgmtrack.learning import svm_kernels as svm
from pgmtrack.learning.svm_kernels import Rows

BLOCK = 32  # zeros are left out of a row in blocks of this many
MOST_PASSES = 200
PASSES_PER_FULL_PASS = 8  # the others skip the rows that were satisfied and inactive
KEPT_SHARE = 0.7  # of the cache, when it is full
BIAS_UNIT, TEMPLATE_GAP = 3.0, 0.05  # in `fit_template`: the bias's feature, and the relative duality gap it stops at
_NUMBERS = ("margin", "cost", "norm", "dual", "violation")
_PER_ROW = np.dtype([("group", int), ("pinned", bool), *((name, float) for name in _NUMBERS)])


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    return array if length <= len(array) else np.concatenate([array, np.zeros(length, array.dtype)])


class Svm:
    """`weights` is the current solution. The cached rows take at most `memory` bytes."""

    def __init__(self, centre: np.ndarray, lower: np.ndarray, upper: np.ndarray, memory: float) -> None:
        self.weights, self._centre = centre.clip(lower, upper), centre
        self._bounded = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
        self._limits = np.stack([lower, upper, centre]).take(self._bounded, axis=1)
        self._rows = Rows(np.zeros(1, int), np.zeros(0, int), np.zeros(1, int), np.empty(int(memory) // 4, np.float32))
        self._table = np.zeros(0, _PER_ROW)
        self._count = 0

    @property
    def constraints(self) -> np.ndarray:
        """A record per cached row: its group, margin and cost, whether it is pinned, and its dual variable."""
        return self._table[: self._count]

    def add(self, row: np.ndarray, margin: float, group: int, cost: float, pinned: bool = False) -> None:
        """Cache a constraint. Unless it is `pinned`, it may be forgotten when the cache is full."""
        runs = svm.nonzero_runs(row, BLOCK)
        lengths = runs[:, 1] - runs[:, 0]
        if self._used()[1] + lengths.sum() > len(self._rows.values):
            self._make_room(lengths.sum())
        (first, used), count = self._used(), self._count
        last = first + len(runs)
        firsts, places, offsets, values = self._rows
        rows = Rows(_with_room(firsts, count + 2), _with_room(places, last), _with_room(offsets, last + 1), values)
        rows.firsts[count + 1], rows.places[first:last] = last, runs[:, 0]
        rows.offsets[first + 1 : last + 1] = used + lengths.cumsum()
        norm = svm.gather(rows, count, row)
        self._rows, self._table, self._count = rows, _with_room(self._table, count + 1), count + 1
        self._table[count] = group, pinned, margin, cost, norm, 0, margin - svm.dot(rows, count, self.weights)

    def optimise(self, tolerance: float) -> float:
        """Ascend until the duality gap is within `tolerance` of the objective, which is returned."""
        table, rng, full = self.constraints, np.random.default_rng(0), False
        margins, costs, norms, duals, violations = (table[name].copy() for name in _NUMBERS)
        state = margins, costs, norms, duals, violations, self.weights, self._bounded, self._limits
        by_group = np.argsort(table["group"], kind="stable")
        for done in range(1, MOST_PASSES + 1):
            members = by_group if full else by_group[((duals > 0) | (violations > 0))[by_group]]
            starts = np.append(np.unique(table["group"][members], return_index=True)[1], len(members))
            order = rng.permutation(len(starts) - 1)
            loss, gap = svm.ascend(self._rows, members, starts, order, *state)
            objective = loss + float(np.square(self.weights - self._centre).sum()) / 2
            close = gap <= tolerance * objective
            if close and full:
                break
            full = close or done % PASSES_PER_FULL_PASS == 0
        table["dual"], table["violation"] = duals, violations
        return objective

    def keep(self, kept: np.ndarray) -> None:
        """Forget the constraints outside the mask, and take back what they did to the weights."""
        duals = self.constraints["dual"]
        self.weights[self._bounded] = self._limits[2]
        for row in np.flatnonzero(~kept & (duals > 0)).tolist():
            svm.add(self._rows, row, -duals[row], self.weights)
        self._limits[2] = self.weights[self._bounded]
        self.weights[self._bounded] = self._limits[2].clip(self._limits[0], self._limits[1])
        svm.compact(self._rows, np.flatnonzero(kept))
        self._table, self._count = self.constraints[kept], int(kept.sum())

    def state(self) -> dict[str, np.ndarray]:
        """All that `restore` needs to go on from here."""
        runs, used = self._used()
        lengths = (self._count + 1, runs, runs + 1, used)
        rows = {name: array[:n] for name, array, n in zip(Rows._fields, self._rows, lengths, strict=True)}
        return rows | {"table": self.constraints, "weights": self.weights, "limits": self._limits}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        values, room = state["values"], self._rows.values
        if len(values) > len(room):
            raise InputError(f"The saved constraints need {values.nbytes / 1e9:.2g} GB. Allow that much memory.")
        room[: len(values)] = values
        self._rows = Rows(state["firsts"], state["places"], state["offsets"], room)
        self._table, self.weights, self._limits = state["table"], state["weights"], state["limits"]
        self._count = len(self._table)

    def _used(self) -> tuple[int, int]:
        """The numbers of runs and of values."""
        runs = self._rows.firsts[self._count]
        return runs, self._rows.offsets[runs]

    def _make_room(self, needed: int) -> None:
        """Keep the pinned rows, then those with the most dual mass, then those nearest to their margin."""
        self.optimise(0.1)
        table, room = self.constraints, len(self._rows.values) - needed
        sizes = np.diff(self._rows.offsets[self._rows.firsts[: self._count + 1]])
        pinned = sizes[table["pinned"]].sum()
        if pinned > KEPT_SHARE * room:
            raise InputError(
                f"The examples alone fill the {self._rows.values.nbytes / 1e9:.2g} GB that training may use. "
                "Allow more memory, or use fewer examples."
            )
        order = np.lexsort((-table["violation"], -table["dual"], ~table["pinned"]))
        kept = np.zeros(len(table), bool)
        kept[order[sizes[order].cumsum() <= pinned + KEPT_SHARE * (room - pinned)]] = True
        self.keep(kept)


def fit_template(windows: np.ndarray, wanted: np.ndarray, cost: float = 0.01) -> tuple[np.ndarray, float]:
    """A linear SVM: the template and the bias that score the `wanted` windows (n, ...) over 1 and the rest under -1."""
    mean, free = windows.mean(axis=0), np.full(windows[0].size + 1, np.inf)
    svm = Svm(np.zeros(len(free)), -free, free, memory=4 * len(free) * (len(windows) + 1))
    for group, (window, sign) in enumerate(zip(windows, np.where(wanted, 1, -1), strict=True)):
        svm.add((sign * np.append(window - mean, BIAS_UNIT)).astype(np.float32), 1, group, cost)
    svm.optimise(TEMPLATE_GAP)
    template = svm.weights[:-1].reshape(mean.shape)
    return template.astype(np.float32), float(BIAS_UNIT * svm.weights[-1] - (template * mean).sum())
