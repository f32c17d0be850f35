"""Maximum conditional likelihood, with latent states summed over (Lafferty et al. 2001; Quattoni et al. 2007).

An example's log-likelihood is log Z with its evidence less log Z without, and the gradient is the same difference of
expected statistics. L-BFGS-B climbs it within the weights' bounds. A step costs two runs of marginals for each example.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from pgmtrack.compiler.bound import bound_model
from pgmtrack.compiler.gradient import many_statistics
from pgmtrack.errors import InputError
from pgmtrack.learning.evidence import Observed
from pgmtrack.learning.layout import Layout, Values
from pgmtrack.learning.record import Record

DRAWS, MOST_SURVEYED = 16, 64  # random assignments of an example, and examples, that show how much statistics vary
NUDGE = 0.1  # of the first step's start, in the optimiser's units, so that latent states which start alike can part
TOLERANCE = 1e-8  # the share of the objective that a step must gain


def maximise_likelihood(
    layout: Layout, examples: Sequence[Observed], start: Values, cost: float, rounds: int, method: str, record: Record
) -> Values:
    """The weights after `rounds` steps at most. `method` is that of the marginals.

    Each weight has a Gaussian prior about its start, with a variance of `cost` in units that make its term's spread 1
    for each known point or label. The objective is the negative log of the posterior, for each of those.
    """
    examples = [example for example in examples if example.known]
    if not examples:
        raise InputError(
            'No example has a known point or label in its truth. To fit tables without labels, use method="em".'
        )
    known, rng = sum(example.known for example in examples), np.random.default_rng(0)
    centre, units = layout.flatten(start), 1 / _spread(layout, examples, start, rng) / known**0.5

    def weights(point: np.ndarray) -> Values:
        return start | layout.unflatten((centre + units * point).clip(layout.lower, layout.upper))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        values, value, slope = weights(point), point @ point / (2 * cost * known), point / (cost * known)
        for example in examples:
            for clamped, sign in (False, 1), (True, -1):
                log_z, expected = example.expect(values, clamped, layout, method)
                value, slope = value + sign * log_z, slope + sign * units * expected
        return value, slope

    def report(intermediate_result: OptimizeResult) -> None:
        record.report({"objective": float(intermediate_result.fun) / known})

    bounds = np.column_stack([layout.lower - centre, layout.upper - centre]) / units[:, None]
    first, options = rng.normal(0, NUDGE, layout.size).clip(*bounds.T), {"maxiter": rounds, "ftol": TOLERANCE}
    return weights(minimize(objective, first, (), "L-BFGS-B", True, bounds=bounds, callback=report, options=options).x)


def _spread(layout: Layout, examples: Sequence[Observed], weights: Values, rng: np.random.Generator) -> np.ndarray:
    """Of each statistic over uniformly random assignments, for one known point or label."""
    surveyed, variance = examples[:: -(-len(examples) // MOST_SURVEYED)], np.zeros(layout.size)
    for example in surveyed:
        for graph in example.graphs(weights, False):
            states = rng.integers(graph.variables.sizes, size=(DRAWS, len(graph.variables)))
            rows = layout.rows(many_statistics(bound_model(graph), states), DRAWS, np.float64)
            variance += np.ma.masked_invalid(rows).var(axis=0).filled(0)
    for span in layout.spans.values():  # an entry that no draw has met goes by the others of its weight
        own = variance[span]
        own[own < 1e-20] = own.mean() if own.mean() >= 1e-20 else 1
    return np.sqrt(variance / sum(example.known for example in surveyed))
