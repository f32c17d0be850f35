"""One round of EM on a hidden Markov model, declared in the DSL, beside hmmlearn's faster implementation.

Both start from the same tables and symbols, and are timed until they have the new tables.
"""

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

SIZES = ((10, 10_000), (10, 100_000), (300, 200), (300, 2000))  # states and frames
SYMBOLS = 20
PEER_NAMES = {"start": "startprob_", "move": "transmat_", "emit": "emissionprob_"}


def row(states: int, frames: int) -> tuple[object, ...]:
    rng = np.random.default_rng(0)
    shapes = {"start": (states,), "move": (states, states), "emit": (states, SYMBOLS)}
    tables = {key: rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for key, shape in shapes.items()}
    seen = rng.integers(SYMBOLS, size=frames)

    z = pg.Variable("z", states)
    start, move, emit = (pg.weight(key, shape) for key, shape in shapes.items())
    first = pg.where(pg.per_frame(pg.Input("first")), start[z], 0)
    model = pg.over_time(pg.Model(first, emit[z, pg.per_frame(pg.Input("seen"))]), move[z, z.next])

    def ours() -> pg.Weights:
        example = pg.Example({"seen": seen, "first": np.arange(frames) == 0})
        return pg.fit(model, [example], {key: np.log(table) for key, table in tables.items()}, "em", rounds=1)

    def peer(implementation: str) -> CategoricalHMM:
        hmm = CategoricalHMM(states, n_features=SYMBOLS, n_iter=1, init_params="", implementation=implementation)
        vars(hmm).update({name: tables[key].copy() for key, name in PEER_NAMES.items()})
        return hmm.fit(seen[:, None])

    # Its "log" implementation is run once, since it is many times slower.
    own, scaling = seconds(ours, lambda: peer("scaling"), repeats=3)
    best = min(scaling, *seconds(lambda: peer("log"), repeats=1, warm=False))
    fitted, theirs = ours(), peer("scaling")
    for key, name in PEER_NAMES.items():
        np.testing.assert_allclose(np.exp(fitted[key]), getattr(theirs, name), atol=1e-6)
    return states, frames, 1e3 * own, 1e3 * best, best / own


def main() -> None:
    print_table(["States", "Frames", "pgmtrack, ms", "hmmlearn, ms", "Speed-up"], (row(*size) for size in SIZES))


if __name__ == "__main__":
    main()
