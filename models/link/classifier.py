"""A classifier with one hidden layer, from cues to log-odds, and its fit by likelihood."""

from collections.abc import Sequence

import numpy as np

import pgmtrack as pg

LAYERS = ("hidden", "offsets", "output")
UNITS, DECAY, STEPS = 16, 25.0, 120


def layers(name: str, cues: int) -> list[pg.Expr]:
    shapes = (cues, UNITS), UNITS, UNITS + 1
    return [pg.fitted((name, layer), shape) for layer, shape in zip(LAYERS, shapes, strict=True)]


def forward(cues: np.ndarray, hidden: np.ndarray, offsets: np.ndarray, output: np.ndarray) -> np.ndarray:
    """The last entry of `output` is its bias."""
    active = np.maximum(cues.reshape(-1, len(hidden)) @ hidden + offsets, 0)
    return (active @ output[:-1] + output[-1]).reshape(cues.shape[:-1])


@pg.feature
def scored(tracklets: np.ndarray, cues: np.ndarray, prior: np.ndarray, *layers: np.ndarray) -> pg.States:
    """A domain of successors: each one's `tracklet`, or -1 for none, and the log-`odds` of the link."""
    return pg.States(tracklet=tracklets, odds=np.where(tracklets < 0, -np.inf, forward(cues, *layers)), prior=prior)


def fit(cues: np.ndarray, truth: np.ndarray, shares: np.ndarray) -> Sequence[np.ndarray]:
    """The layers for cues (examples, cues), whose `truth` is a probability. Each example counts by its share."""
    from scipy.optimize import minimize
    from scipy.special import expit

    mean, spread = cues.mean(axis=0), np.maximum(cues.std(axis=0), 0.05)
    inputs, width = ((cues - mean) / spread).astype(np.float32), cues.shape[1]

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hidden, offsets, output = np.split(flat.astype(np.float32), [width * UNITS, (width + 1) * UNITS])
        return hidden.reshape(width, UNITS), offsets, output

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, offsets, output = unpacked(flat)
        active = np.maximum(inputs @ hidden + offsets, 0)
        odds = active @ output[:-1] + output[-1]
        miss = (shares * (expit(odds) - truth)).astype(np.float32)
        back = np.outer(miss, output[:-1]) * (active > 0)
        slope = np.concatenate([(inputs.T @ back).ravel(), back.sum(axis=0), miss @ active, [miss.sum()]])
        return shares @ (np.logaddexp(0, odds) - truth * odds) + DECAY * flat @ flat / 2, slope + DECAY * flat

    start = np.random.default_rng(0).normal(0, width**-0.5, (width + 2) * UNITS + 1)
    hidden, offsets, output = unpacked(minimize(objective, start, (), "L-BFGS-B", True, options={"maxiter": STEPS}).x)
    return (hidden / spread[:, None]).astype(np.float32), (offsets - mean / spread @ hidden).astype(np.float32), output
