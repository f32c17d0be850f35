from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

import pgmtrack as pg

z = pg.Variable("z", 2)
START, MOVE, EMIT = pg.weight("start", 2), pg.weight("move", (2, 2)), pg.weight("emit", (2, 3))
HMM = pg.over_time(
    pg.Model(pg.where(pg.per_frame(pg.Input("first")), START[z], 0), EMIT[z, pg.per_frame(pg.Input("seen"))]),
    MOVE[z, z.next],
)
TABLES = {"start": [0.7, 0.3], "move": [[0.9, 0.1], [0.2, 0.8]], "emit": [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]]}
LOGS = {key: np.log(table) for key, table in TABLES.items()}


def example(seen, states=None):
    return pg.Example({"seen": np.array(seen), "first": np.arange(len(seen)) == 0}, states and {"z": states})


def test_a_round_normalises_the_counts_that_enumeration_expects():
    sequences = [([0, 2, 2, 1], None), ([1, 0, 0], None), ([2, 0, 1, 1], [None, 1, None, 0])]
    counts, total = {key: np.zeros(np.shape(table)) for key, table in TABLES.items()}, 0
    for seen, known in sequences:
        paths = np.array(
            list(product(*([0, 1] if state is None else [state] for state in known or [None] * len(seen))))
        )
        entries = {"start": (paths[:, :1],), "move": (paths[:, :-1], paths[:, 1:]), "emit": (paths, np.array(seen))}
        scores = sum(LOGS[key][index].sum(axis=1) for key, index in entries.items())
        total += np.logaddexp.reduce(scores)
        for key, index in entries.items():
            np.add.at(counts[key], index, softmax(scores)[:, None])
    fitted = pg.fit(HMM, [example(*pair) for pair in sequences], LOGS, "em", rounds=1)
    assert fitted.about["history"] == [{"objective": pytest.approx(-total)}]
    for key, own in counts.items():
        np.testing.assert_allclose(np.exp(fitted[key]), own / own.sum(axis=-1, keepdims=True), rtol=1e-6)


def test_with_no_start_and_no_labels_it_finds_the_tables_that_made_the_data():
    rng, states = np.random.default_rng(0), [0]
    for _ in range(2000):
        states.append(rng.choice(2, p=TABLES["move"][states[-1]]))
    fitted = pg.fit(HMM, [example([rng.choice(3, p=TABLES["emit"][state]) for state in states])], method="em")
    order = np.argsort(-fitted["emit"][:, 0])
    np.testing.assert_allclose(np.exp(fitted["emit"][order]), TABLES["emit"], atol=0.06)
    np.testing.assert_allclose(np.exp(fitted["move"][order][:, order]), TABLES["move"], atol=0.06)
    assert (np.diff([step["objective"] for step in fitted.about["history"]]) < 1e-6).all()


def test_what_the_start_forbids_stays_forbidden_and_what_was_never_seen_stays_possible():
    start = LOGS | {"start": [0, -np.inf], "move": [[-1, -1], [-np.inf, 0]]}
    fitted = pg.fit(HMM, [example([0, 0, 2, 2])], start, "em", rounds=3)
    assert fitted["move"][1, 0] == fitted["start"][1] == -np.inf
    assert np.isfinite(fitted["emit"]).all()


@pytest.mark.parametrize("term", [pg.weight("w") * z, -START[z]])
def test_a_weight_that_is_no_table_is_refused(term):
    with pytest.raises(pg.ModelError, match='method="likelihood"'):
        pg.fit(pg.Model(term), [pg.Example({})], method="em")


def test_an_emission_table_with_the_state_last_is_refused():
    model = pg.over_time(pg.Model(pg.weight("emit", (3, 2))[pg.per_frame(pg.Input("seen")), z]), MOVE[z, z.next])
    with pytest.raises(pg.ModelError, match="emits last"):
        pg.fit(model, [example([0, 1, 2])], method="em")


def test_a_label_of_nan_is_unknown():
    fits = [pg.fit(HMM, [example([0, 1, 2], [0, gap, 1])], LOGS, "em", rounds=1) for gap in (None, np.nan)]
    np.testing.assert_array_equal(fits[0]["move"], fits[1]["move"])
