"""A network's fit by likelihood, with Adam. The gradient by a link's score is its probability less its truth."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pgmtrack_models.link.network import activations, among_rivals

RATE, DECAY, NOISE = 0.004, 0.3, 0.3


class Batch(NamedTuple):
    """Links from `a` to `b`, with their rivals."""

    cues: np.ndarray
    likeness: np.ndarray
    a: np.ndarray
    b: np.ndarray
    truth: np.ndarray
    shares: np.ndarray  # what each counts for


class Fit:
    """A network in training, which may be given more batches as it goes."""

    def __init__(self, sizes: Sequence[int], cues: np.ndarray) -> None:
        self.rng, self.mean, self.spread = np.random.default_rng(0), cues.mean(axis=0), cues.std(axis=0).clip(0.05)
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise([*sizes, 1])]
        self.flat = np.concatenate([[0], *(self.rng.normal(0, n**-0.5, n * m) for n, m in shapes)]).astype(np.float32)
        parts = np.split(self.flat[1:], np.cumsum([n * m for n, m in shapes])[:-1])
        self.layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.noise = NOISE * self.rng.standard_normal((2**14, sizes[0]), np.float32)

    def descend(self, batches: Sequence[Batch], steps: int) -> None:
        """The rate falls to 0 over the steps. Noise on the cues, and decay, keep it from learning them by heart."""
        slope, square = np.zeros((2, len(self.flat)), np.float32)
        for step, index in enumerate(self.rng.integers(len(batches), size=steps), 1):
            gradient, rate = self._gradient(batches[index]), RATE * min(step / 30, 1 - step / steps)
            slope += 0.1 * (gradient - slope)
            square += max(0.005, 1 / step) * (gradient**2 - square)
            self.flat -= rate * (slope / (np.sqrt(square) + 1e-6) + DECAY * self.flat)

    def weights(self, name: str) -> dict[tuple[str, str], np.ndarray]:
        """For cues that are not standardised."""
        first, *others = self.layers
        first = np.vstack([first[:-1] / self.spread[:, None], first[-1] - self.mean / self.spread @ first[:-1]])
        found = {(name, str(layer)): own.copy() for layer, own in enumerate([first, *others])}
        return found | {(name, "likeness"): np.array(self.flat[0])}

    def _gradient(self, batch: Batch) -> np.ndarray:
        noise = self.noise[self.rng.integers(len(self.noise) - len(batch.cues)) :][: len(batch.cues)]
        *inputs, scores = activations((batch.cues - self.mean) / self.spread + noise, self.layers)
        odds = among_rivals((scores + self.flat[0] * batch.likeness).astype(float), batch.a, batch.b)
        miss = (batch.shares * (expit(odds) - batch.truth)).astype(np.float32)
        back, slopes = miss[:, None], []
        for layer, own in zip(self.layers[::-1], inputs[::-1], strict=True):
            slopes += [back.sum(axis=0), (own.T @ back).ravel()]
            back = (back @ layer[:-1].T) * (own > 0) if own is not inputs[0] else back
        return np.concatenate([[miss @ batch.likeness], *slopes[::-1]])
