"""Where a tracker has wholly lost its subject: stretches in which each joint is more likely wrong than right."""

from dataclasses import dataclass

import numpy as np

from pgmtrack.data.keypoints import Keypoints

EVEN = 0.5  # a likelihood
SHORTEST = 3  # frames: a shorter loss is a flicker, and so is a shorter recovery
FALL = 0.01  # of a pose's mean likelihood in a frame. A loss begins with the unbroken fall that leads into it.
SHOWN = 5  # stretches that a summary lists for one individual


@dataclass(frozen=True)
class Loss:
    """The `frames` in which the tracker had lost an `individual`."""

    individual: str
    frames: range


def find_losses(tracks: Keypoints, labelled: bool) -> tuple[Loss, ...]:
    """A model without labels searches each frame anew, so it has lost its subject only where it gives no point."""
    held = (tracks.seen & (tracks.likelihood >= (EVEN if labelled else 0))).any(axis=2)
    falling = labelled & (np.diff(tracks.likelihood.mean(axis=2), axis=0, prepend=0) < -FALL)
    losses = []
    for name, own, falls in zip(tracks.individuals, held.T, falling.T, strict=True):
        lost = tracks.frames[~own]
        for stretch in np.split(lost, 1 + np.flatnonzero(np.diff(lost) > SHORTEST)) if own.any() or labelled else ():
            if len(stretch) >= SHORTEST:
                first = np.searchsorted(tracks.frames, stretch[0])
                while first and falls[first - 1] and own[first - 1]:
                    first -= 1
                losses.append(Loss(name, range(int(tracks.frames[first]), int(stretch[-1]) + 1)))
    return tuple(losses)


def describe_losses(losses: tuple[Loss, ...], tracks: Keypoints) -> list[str]:
    """A line for each individual that was lost."""
    lines = []
    for name in dict.fromkeys(loss.individual for loss in losses):
        own = [loss.frames for loss in losses if loss.individual == name]
        spans = [f"from frame {r.start} to {'the end' if r[-1] == tracks.frames[-1] else r[-1]}" for r in own[:SHOWN]]
        more = f", and {len(own) - SHOWN} more times" if len(own) > SHOWN else ""
        who = f'"{name}"' if len(tracks.individuals) > 1 else "the subject"
        advice = (
            "Don't trust its points there. Label it where it first goes wrong, which may be earlier, and track again."
            if tracks.select(own[0], [name]).seen.all(axis=0).any()
            else "It has no points there."
        )
        share = f"{sum(map(len, own))} of {len(tracks.frames)} frames"
        lines.append(f"Lost {who} {', '.join(spans)}{more} ({share}). {advice}")
    return lines
