"""EM for models whose weights are tables of log-probabilities (Dempster et al. 1977); on a chain it is Baum-Welch.

Each table is a distribution over its last axis. A round takes the expected count of every entry, from one run of
marginals for each example with its evidence, and normalises the counts. No round lowers the likelihood.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import log_softmax

from pgmtrack.dsl.addends import addends
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.printing import key_text
from pgmtrack.dsl.weights import Key
from pgmtrack.errors import ModelError
from pgmtrack.learning.evidence import Observed
from pgmtrack.learning.layout import Layout, Values
from pgmtrack.learning.record import Record

TOLERANCE = 1e-8  # the share of the objective that a round must gain
LEAST_COUNT = 1e-12  # added to each, so that what was never seen is unlikely and not impossible
SCATTER = 0.5  # the deviation of a random start's logarithms

_ADVICE = 'EM takes tables of log-probabilities, each indexed and added, like table[a, b]. Use method="likelihood".'


def expectation_maximisation(
    layout: Layout,
    examples: Sequence[Observed],
    start: Values,
    given: Collection[Key],
    rounds: int,
    method: str,
    record: Record,
) -> Values:
    """The tables after `rounds` at most. One that has no `given` or declared start is drawn at random, from one seed.

    A round's objective is the negative log-likelihood of the tables that it starts from.
    """
    for model in examples[0].problem.model.alternatives:
        _check_last_axes(model)
    values, rng, before = dict(start), np.random.default_rng(0), np.inf
    for key, weight in layout.declared.items():
        if not weight.shape or np.isfinite([weight.lower, weight.upper]).any():
            raise ModelError(f'Weight "{key_text(key)}" is a single number or has bounds. {_ADVICE}')
        blank = key not in given and not weight.has_initial  # from equal rows, no two states would ever part
        values[key] = log_softmax(rng.normal(0, SCATTER, weight.shape) if blank else start[key], axis=-1)
    for _ in range(rounds):
        objective, expected = 0.0, np.zeros(layout.size)
        for example in examples:
            log_z, counts = example.expect(values, True, layout, method)
            objective, expected = objective - log_z, expected + counts
        values |= {key: _normalised(key, counts, values[key]) for key, counts in layout.unflatten(expected).items()}
        record.report({"objective": objective})
        if before - objective <= TOLERANCE * abs(objective):
            break
        before = objective
    return values


def _check_last_axes(model: Model) -> None:
    """Refuse two tables that always count and are distributions of one variable. One of them is the wrong way round."""
    emitters: dict[str, Key] = {}
    for part in (part for term in model.terms for part in addends(term) if part.op == "gather" and part.weighted):
        table, *indices = part.args
        if table.op == "weight" and len(indices) == len(table.data.shape) and not part.on_fields:
            last, key = indices[-1], table.data.key
            name = last.scope[0].name if last.op in ("column", "next") and last.scope else None
            if name and emitters.setdefault(name, key) != key:
                raise ModelError(
                    f'"{name}" indexes the last axis of both "{key_text(emitters[name])}" and '
                    f'"{key_text(key)}", and EM makes each table a distribution over that axis. Put what a '
                    "table emits last, as in table[state, symbol], and count a start in the first frame only."
                )


def _normalised(key: Key, counts: np.ndarray, table: np.ndarray) -> np.ndarray:
    """What the `table` forbids stays forbidden."""
    if counts.min() < -1e-6:
        raise ModelError(f'Weight "{key_text(key)}" is multiplied by negative numbers. {_ADVICE}')
    counts = np.where(table > -np.inf, counts.clip(0) + LEAST_COUNT, 0)
    with np.errstate(divide="ignore"):
        return np.log(counts / counts.sum(axis=-1, keepdims=True))
