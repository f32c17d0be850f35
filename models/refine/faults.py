"""What the models learn from, beside people: made-up creatures whose truth is exact, and an estimator's faults.

Points are complex, (frames, joints). The numbers here describe the training data, and none is used in a repair.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

import pgmtrack as pg
from pgmtrack_models.refine.features.norms import body_size


class Chance(np.random.Generator):
    def between(self, low: float, high: float) -> float:
        """Evenly on a log scale."""
        return float(low * (high / low) ** self.random())

    def span(self, frames: int, shortest: float, longest: float, around: int | None = None) -> slice:
        length = int(self.between(shortest, longest + 1))
        start = int(self.integers(-length // 2, frames) if around is None else around - self.integers(length))
        return slice(max(start, 0), max(start + length, 1))

    def wander(self, shape: tuple[int, ...], frames: float) -> np.ndarray:
        """Complex noise of about unit size, which changes within so many frames."""
        margin = int(2 * frames) + 1
        x, y = gaussian_filter1d(self.normal(size=(2, shape[0] + 2 * margin, *shape[1:])), frames, axis=1, truncate=2.5)
        return (x + 1j * y)[margin:-margin] * np.sqrt(max(1.8 * frames, 0.5))


def creature(chance: Chance, frames: int) -> tuple[pg.Skeleton, np.ndarray]:
    """A spine with pairs of limbs. It walks and rests, swings its limbs, flicks them, and strikes rare poses."""
    names, parents, bones = ["spine0"], [0], [0j]
    spine = chance.choice([1, 2, 2, 3, 3, 3, 4])
    for index in range(1, spine):
        names, parents = [*names, f"spine{index}"], [*parents, 0 if index == 2 else index - 1]
        bones.append(chance.uniform(12, 35) * (1 if index == 1 else -1))
    for limb in range(chance.choice([0, 0, 1, 1, 1, 2, 2, 3])):
        ends, angle = [int(chance.integers(spine))] * 2, chance.choice([3.1, *chance.uniform(0.5, 2.7, 5)])
        for part in range(chance.integers(1, 3 + (limb == 0))):
            bone = chance.uniform(10, 40) * np.exp(1j * (angle + part * chance.normal(0, 0.5)))
            parents, ends, bones = parents + ends, [len(names), len(names) + 1], [*bones, bone, np.conj(bone)]
            names += [f"left_{limb}_{part}", f"right_{limb}_{part}"]
    time, shape = np.arange(frames), (frames, len(names))
    pace = (chance.wander((frames,), 20).real + chance.uniform(0, 1.5)).clip(0)
    gait = np.sin(pace.cumsum()[:, None] * chance.between(0.08, 0.7) + chance.uniform(0, 7, len(names)))
    swing = chance.between(0.02, 0.6) * chance.random(len(names)) * (chance.random() > 0.2)
    sway = chance.wander(shape, chance.between(3, 20))
    turns = swing * (1j * (gait + sway.imag) + sway.real / 3)  # the log of each bone's turn and stretch
    for _ in range(chance.poisson(frames / 70)):
        span, joint, ramp = chance.span(frames, 15, 150), int(chance.integers(len(names))), chance.between(3, 18)
        if span.stop - span.start > 60 and chance.random() < 0.3:
            ramp = 1
        share = np.minimum(time - span.start, span.stop - time).clip(0, ramp) / ramp
        flick = np.sin(time * chance.uniform(0.3, 0.8)) / 2 if chance.random() < 0.25 else 1
        turns[:, joint] += share * flick * (1j * chance.uniform(-2, 2) + min(chance.normal(0.3, 0.6), 0))
    if chance.random() < 0.4:  # a step, just after the start or before the end
        turns[:: chance.choice([-1, 1])][: chance.integers(3, 12), chance.integers(len(names))] += (
            chance.normal(0, 0.5) * 1j
        )
    heading = (pace * chance.wander((frames,), 12).real * chance.between(0.005, 0.08)).cumsum()
    nearness = np.exp(chance.wander((frames,), 40).real * chance.choice([0, 0, 0.1, 0.3]))
    facing, points = np.zeros(shape, complex), np.zeros(shape, complex)
    facing[:, 0], points[:, 0] = 1j * heading, (pace * np.exp(1j * heading) * chance.between(0.2, 5)).cumsum()
    for joint, parent in list(enumerate(parents))[1:]:
        facing[:, joint] = 1j * facing[:, parent].imag + turns[:, joint]
        points[:, joint] = points[:, parent] + nearness * bones[joint] * np.exp(facing[:, joint])
    return pg.Skeleton.from_edges(zip([names[each] for each in parents[1:]], names[1:], strict=True), names), points


def estimated(chance: Chance, truth: np.ndarray, noise: float, scored: bool) -> tuple[np.ndarray, np.ndarray]:
    """Points with jitter of `noise` body sizes, and scores. In some files, joints are long unsure and off."""
    size, shape = body_size(truth) or 40, truth.shape
    scores = 1 - chance.between(0.02, 0.3) * chance.random(shape)
    errors = noise * (chance.wander(shape, 0.1) + chance.choice([0, 0, 0.7]) * chance.wander(shape, 6))
    if not scored:
        scores[:] = 1
    elif chance.random() < 0.45:
        pace = chance.between(4, 60)
        doubt = (
            chance.wander(shape, pace).real + chance.wander((shape[0], 1), pace).real + chance.uniform(-0.8, 0.5)
        ).clip(0, 1)
        scores = scores * (1 - chance.uniform(0.5, 0.85) * doubt * chance.uniform(0.7, 1.15, shape))
        drift = chance.wander(shape, chance.between(3, 40)) + chance.between(0.05, 1) * chance.wander(shape, 0.5)
        errors = errors + chance.between(0.15, 1.5) * doubt**2 * drift
    return truth + size * errors, scores


def damage(chance: Chance, skeleton: pg.Skeleton, points: np.ndarray, scores: np.ndarray, pins: np.ndarray) -> None:
    """Add jumps, swaps and gaps in place. A sure error is long or smooth only at one of the `pins`, (frame, joint)."""
    (frames, joints), size = points.shape, body_size(points) or 40
    mirror = np.array([skeleton.joints.index(skeleton.mirror(joint)) for joint in skeleton.joints])
    anywhere, scored = (
        [(None, None)] * chance.poisson(frames * (joints + 3) * chance.between(1, 14) / 2000),
        scores.min() < 1,
    )
    for frame, joint in [*anywhere, *chance.permutation(pins)[: chance.integers(1, 4 + len(pins) // 8)]]:
        pinned, joint = frame is not None, int(chance.integers(joints) if joint is None else joint)
        odds = [0.1, 0.05, 0.05, 0.25, 0.05, 0.5] if pinned else [0.27, 0.13, 0.1, 0.2, 0.2, 0.1]
        kind = chance.choice(["follow", "stay", "scatter", "swap", "miss", "slide"], p=odds)
        unsure = scored and chance.random() < (0.8 if kind == "scatter" else 0.25)
        long = chance.random() < 0.3 * (unsure or kind == "miss") + 0.6 * pinned
        shortest, longest = (20, frames * (1 + pinned)) if long else (chance.choice([1, 1, 12]), 35)
        span = chance.span(frames, shortest, longest, frame)
        own = [joint] if chance.random() > 0.08 else list(range(joints))
        for parent, child in skeleton.edges if chance.random() < (0.6 if kind == "swap" else 0.1) else ():
            own += [skeleton.joints.index(child)] * (skeleton.joints.index(parent) in own)
        own = sorted(set(own) | set(mirror[own]) if kind == "swap" else set(own))
        here, leap = points[span, own], size * chance.between(0.3, 4) * np.exp(7j * chance.random())
        bump = np.sin(np.linspace(0, np.pi, len(here)))[:, None] if chance.random() < 0.5 else 1
        if kind == "follow":
            points[span, own] += leap
        elif kind == "stay":
            points[span, own] = here[:1] + leap + size * 0.01 * chance.wander(here.shape, 0.1)
        elif kind == "scatter":
            points[span, own] += abs(leap) * chance.wander(here.shape, 0.1)
        elif kind == "slide":
            points[span, own] += (pinned or unsure) * bump * leap / abs(leap) * size * chance.between(0.05, 0.6)
        else:
            points[span, own] = points[span, mirror[own]] if kind == "swap" else np.nan
        scores[span, own] *= chance.between(0.03, 0.6) if unsure else 1
