"""The marginals of a hidden Markov model, declared in the DSL, beside hmmlearn."""

import numpy as np
from hmmlearn.base import BaseHMM

import pgmtrack as pg
from benchmarks.measure import print_table, seconds

SEED = 1000
SIZES = ((10, 10_000), (10, 100_000), (300, 200), (300, 2000))  # states and frames


class GivenEmissions(BaseHMM):
    """Its observations are their log-likelihoods, so that neither side spends time on a model of emissions."""

    def _compute_log_likelihood(self, observations: np.ndarray) -> np.ndarray:
        return observations


def row(states: int, frames: int) -> tuple[object, ...]:
    rng = np.random.default_rng(SEED)
    transitions, emissions = rng.dirichlet(np.ones(states), states), rng.normal(size=(frames, states))
    state = pg.Variable("state", states)
    model = pg.over_time(
        pg.Model(pg.per_frame(pg.Input("emissions"))[state]), pg.constant(np.log(transitions))[state, state.next]
    )

    def ours() -> np.ndarray:
        return pg.marginals(pg.bind(model, emissions=emissions))[state]

    peer = GivenEmissions(states, implementation="scaling")  # its default, "log", is several times slower
    peer.startprob_, peer.transmat_ = np.full(states, 1 / states), transitions
    assert np.allclose(ours(), peer.predict_proba(emissions))
    graph = pg.bind(model, emissions=emissions)
    whole, alone, theirs = seconds(ours, lambda: pg.marginals(graph), lambda: peer.predict_proba(emissions))
    return states, f"{frames:,}", 1e3 * whole, 1e3 * alone, 1e3 * theirs, theirs / whole


def main() -> None:
    header = ["States", "Frames", "Bind and marginals, ms", "Marginals alone, ms", "hmmlearn, ms", "Ratio"]
    print_table(header, (row(*size) for size in SIZES))


if __name__ == "__main__":
    main()
