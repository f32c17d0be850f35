"""Path hypotheses from a detector (Tokola et al. 2013, section 3.3), improved by resampling and splicing.

A path starts in any frame, at a peak drawn by its score. The flow carries it both ways, and at each step it is pulled,
by a gain of its own, toward a peak drawn from those nearby. In each later round the better half of the paths stay.
Some of those are grown anew from a stretch of themselves, and others are joined in pairs. The cost is rounds x frames x
paths x peaks.
"""

import numpy as np

from pgmtrack.dsl.extensions import feature
from pgmtrack.features.maps.patch_kernels import sample
from pgmtrack.features.networks.heatmaps import heat
from pgmtrack.features.sightings.sightings import DEPTH, Sightings, sighted
from pgmtrack.graph.states import States
from pgmtrack.jit.compiling import jit

# Chosen on J-HMDB's training clips.
GAINS = (0.1, 0.25, 0.5, 0.8)
REACH = 0.25  # body sizes: a peak so far from where the flow leads is an eighth as likely to be drawn
START, STEP = 0.5, 1.0  # what a peak's log-odds count for, in those two draws
OTHER_SIDE = 2.5  # the log-odds that a peak of the mirrored joint loses
CHOOSINESS = 12.0  # the log-odds of staying, for a path that is on the best peak throughout
JUMP = 10.0  # frames on the best peak that a splice must gain, for each body size that it jumps
ROUNDS = 3


@feature
def detected_paths(seen: Sightings, joint: str, count: int = 64, seed: int = 0, rounds: int = ROUNDS) -> States:
    """Hypotheses for `pg.collapse`: a column `xy` with `count` paths through a detector's peaks."""
    random, frames = np.random.default_rng([seed, seen.skeleton.joints.index(joint)]), len(seen.video)
    own, other = sighted(seen, joint), sighted(seen, seen.skeleton.mirror(joint))
    peaks = np.concatenate([own.xy, other.xy], axis=1)
    scores = np.concatenate([own.score, other.score - OTHER_SIDE], axis=1)
    scores[:, 1:][(scores[:, 1:] <= -DEPTH) | (scores[:, :1] <= -DEPTH)] = -np.inf

    def grown(paths: np.ndarray, kept: np.ndarray) -> np.ndarray:
        scene, paths = seen.scene, np.ascontiguousarray(paths)
        gains, draws = random.choice(GAINS, len(kept)), random.random(paths.shape[:2])
        flow = scene.flows, scene.subject.zoom, scene.shifts
        _carry(paths, kept, *flow, peaks, np.exp(STEP * scores), REACH * scene.size, gains, draws)
        return paths

    begins = random.choice(frames, count)
    first = (START * scores[begins] + random.gumbel(size=(count, scores.shape[1]))).argmax(axis=1)
    paths = grown(np.repeat(peaks[None, begins, first], frames, axis=0), np.column_stack([begins, begins]))
    for _ in range(rounds):
        odds = np.exp(heat(seen.heat, paths, joint) / 2)
        best = np.argsort(-CHOOSINESS * odds.mean(axis=0) - random.gumbel(size=count))[: (count + 1) // 2]
        parents, (a, b) = random.choice(best, count // 2 - count // 4), random.choice(best, (2, count // 4))
        again = grown(paths[:, parents], np.sort(random.integers(frames, size=(len(parents), 2))))
        jumps = JUMP / seen.scene.size * np.linalg.norm(paths[:, a] - paths[:, b], axis=-1)
        cuts = ((odds[:, a] - odds[:, b]).cumsum(axis=0) - jumps)[: max(frames - 1, 1)].argmax(axis=0)
        spliced = np.where((np.arange(frames)[:, None] <= cuts)[..., None], paths[:, a], paths[:, b])
        paths = np.concatenate([paths[:, best], again, spliced], axis=1)
    return States(xy=paths)


@jit
def _carry(
    paths: np.ndarray,
    kept: np.ndarray,
    flows: np.ndarray,
    zoom: float,
    shifts: np.ndarray,
    peaks: np.ndarray,
    odds: np.ndarray,
    reach: float,
    gains: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Fill in paths (frames, paths, 2), before the first and after the last frame that is `kept` (paths, 2) of each."""
    last, totals = len(paths) - 1, np.empty(peaks.shape[1])
    for side, step in enumerate((-1, 1)):
        for at in range(0 if side else last, last if side else 0, step):
            to, begun = at + step, np.flatnonzero((at - kept[:, side]) * step >= 0)
            places, later = paths[at][begun].reshape(1, -1, 2), max(at, to)
            moves = np.zeros_like(places)
            for _ in range(1 + 2 * side):  # the flow is stored where a pixel arrives
                moves = sample(flows[later : later + 1], zoom, shifts[later : later + 1], places + moves)
            for row, path in enumerate(begun):
                x, y, total = (
                    places[0, row, 0] + step * moves[0, row, 0],
                    places[0, row, 1] + step * moves[0, row, 1],
                    0.0,
                )
                for peak in range(len(totals)):
                    far = ((peaks[to, peak, 0] - x) ** 2 + (peaks[to, peak, 1] - y) ** 2) / reach**2
                    total += odds[to, peak] / (1 + far) ** 3
                    totals[peak] = total
                peak, gain = np.searchsorted(totals, draws[to, path] * total), gains[path]
                paths[to, path, 0] = x + gain * (peaks[to, peak, 0] - x)
                paths[to, path, 1] = y + gain * (peaks[to, peak, 1] - y)
