"""Which individual each track is: by the names in the file, and then by a person's pins."""

import numpy as np

import pgmtrack as pg

FIRST = 4.0  # what a pose counts for under the name with which its track begins
SURE = 6.0  # the log-odds of a link past which none is more likely than another to be the wrong one


def claims(tracks: np.ndarray, names: np.ndarray) -> pg.States:
    """For each of the tracks 0, 1, ..., each `name` that the file gives some of its poses, and their `share`."""
    count = names.max() + 1
    pairs, firsts, shares = np.unique(tracks * count + names, return_index=True, return_counts=True)
    bounds = np.flatnonzero(np.diff(pairs // count)) + 1
    shares = shares * np.where(np.isin(firsts, np.unique(tracks, return_index=True)[1]), FIRST, 1.0)
    return pg.States(name=np.split(pairs % count, bounds), share=np.split(shares, bounds))


def pinned(instances: pg.Instances, links: pg.Links) -> pg.Links:
    """A pin on another's track makes the two change places, from where they are likeliest to have been confused."""
    tracks, probability, frames = links.tracks.copy(), links.probability.copy(), instances.frames
    held: dict[int, int] = {}  # the frame of each individual's latest pin
    for row in np.flatnonzero(instances.pins >= 0).tolist():
        pair = own, other = int(instances.pins[row]), int(tracks[row])
        if own != other:
            members = [np.flatnonzero(tracks == each) if each >= 0 else np.array([row]) for each in pair]
            since = max(held.get(each, -1) for each in pair)
            start = _confused(frames, probability, members, since, frames[row])
            for rows, name in zip(members, pair[::-1], strict=True):
                rows = rows[frames[rows] >= start]
                rows = rows[frames[rows] == start] if name < 0 else rows  # debris has no track to go on with
                tracks[rows], probability[rows[:1]] = name, 1
        held[own] = frames[row]
    return pg.Links(tracks, probability)


def _confused(frames: np.ndarray, probability: np.ndarray, members: list[np.ndarray], since: int, until: int) -> int:
    """The frame, after `since`, at which it costs least to break both tracks. Of equals, the latest.

    To rename them from their beginnings costs as much as two sure links, unless the pin's name is still free.
    """
    starts = np.unique(frames[np.concatenate(members)])
    starts = starts[(starts > since) & (starts <= until)]
    costs = np.zeros(len(starts))
    for rows in members:
        sure = np.clip(probability[rows[1:]], 1e-6, 1 - 1e-6)
        costs += np.r_[0, np.log(sure / (1 - sure)).clip(0, SURE), 0][np.searchsorted(frames[rows], starts)]
    if since < 0:
        costs[0] = 1.99 * SURE if len(members[0]) else -1
    return int(starts[::-1][costs[::-1].argmin()])
