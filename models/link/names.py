"""Which individual each track is: by the names in the file, and then by a person's pins."""

import numpy as np

import pgmtrack as pg
from pgmtrack_models.link.tracklets import Tracklets

NAME = 6.0, 1.5  # log-odds for keeping the file's name: from one frame to the next, and over a long gap
EARLY, FIRST = 100, 4.0  # the poses that vote on a track's name, and what one counts for under the very first name
LASTING, TRUST = 1.0, 2.0  # names that are overruled for so many seconds are worth these log-odds
SURE = 6.0  # the log-odds of a link past which none is more likely than another to be the wrong one


def name_prior(tracklets: Tracklets, chosen: np.ndarray, later: np.ndarray) -> np.ndarray:
    """What the file's own names add to each link. Trackers go wrong in gaps, so this fades with a gap's length."""
    names, frames = tracklets.instances.names, tracklets.instances.frames
    if names[0] < 0:
        return np.zeros(later.shape)
    tails, heads = tracklets.lasts[chosen, None], tracklets.firsts[chosen][later]
    return (names[tails] == names[heads]) * (NAME[1] + (NAME[0] - NAME[1]) / (frames[heads] - frames[tails]).clip(1))


def claims(tracks: np.ndarray, names: np.ndarray) -> pg.States:
    """For each of the tracks 0, 1, ..., each `name` that the file gives some of its poses, and its `share` of them.

    A tracker's mistakes last, so a track's early poses decide among its names.
    """
    order, lengths, count = np.argsort(tracks, kind="stable"), np.bincount(tracks), names.max() + 1
    tracks, names, firsts = tracks[order], names[order], lengths.cumsum() - lengths
    votes = np.where(np.arange(len(tracks)) - firsts[tracks] < EARLY, 1, 1 / lengths[tracks])
    votes *= np.where(names == names[firsts][tracks], FIRST, 1)
    pairs, places = np.unique(tracks * count + names, return_inverse=True)
    shares = np.bincount(places, votes * (lengths / np.bincount(tracks, votes))[tracks])
    bounds = np.flatnonzero(np.diff(pairs // count)) + 1
    return pg.States(name=np.split(pairs % count, bounds), share=np.split(shares, bounds))


def rejoined(instances: pg.Instances, links: pg.Links) -> pg.Links:
    """A track that won no name keeps its commonest one, unless another has that at the time. The join is doubtful."""
    frames, names = instances.frames, instances.names
    if (last := names.max(initial=-1)) < 0:
        return links
    tracks, probability = links.tracks.copy(), links.probability.copy()
    order = np.argsort(tracks, kind="stable")
    taken: dict[int, set[int]] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1):  # those with names come first
        won = 0 <= tracks[rows[0]] <= last
        name, own = int(tracks[rows[0]] if won else np.bincount(names[rows]).argmax()), frames[rows].tolist()
        if tracks[rows[0]] >= 0 and taken.setdefault(name, set()).isdisjoint(own):
            tracks[rows] = name
            taken[name].update(own)
    order = np.argsort(tracks, kind="stable")
    probability[order[1:][(np.diff(tracks[order]) == 0) & (np.diff(links.tracks[order]) != 0)]] = 0
    return pg.Links(tracks, probability)


def restored(instances: pg.Instances, links: pg.Links) -> pg.Links:
    """Two tracks keep each other's names for long only if no place where both are in doubt could explain that.

    A tracker may slide unnoticed to the other animal, and leap back. To mend the leap alone would spoil the rest.
    """
    tracks, probability, frames, names = (
        links.tracks.copy(),
        links.probability.copy(),
        instances.frames,
        instances.names,
    )
    swapped = (tracks != names) & (np.minimum(tracks, names) >= 0)
    pairs = set(zip(tracks[swapped].tolist(), names[swapped].tolist(), strict=True))
    for pair in sorted(pair for pair in pairs if pair[0] < pair[1] and pair[::-1] in pairs):
        members = [np.flatnonzero(tracks == each) for each in pair]
        both = np.sort(np.concatenate(members))
        both = both[np.isin(names[both], pair)]
        edges = np.flatnonzero(np.diff(tracks[both] != names[both], prepend=False, append=False))
        runs = np.r_[frames[both], frames[-1] + 1][edges].reshape(-1, 2)
        for (start, stop), since in zip(runs.tolist(), np.r_[0, runs[:, 1]].tolist(), strict=False):
            if stop - start >= LASTING * instances.fps:
                near = max(since, start - (stop - start) // 2), (start + stop + 1) // 2
                places = np.r_[np.unique(frames[slice(*np.searchsorted(frames, near))]), stop]
                weak = _costs_of_breaking(frames, links.probability, members, places) < TRUST
                weak[0] &= places[0] > frames[both[0]]  # to rename them from their beginnings is no way out
                if weak[-1] and weak[:-1].any():
                    place = min(places[:-1][weak[:-1]], key=lambda frame: abs(frame - start))
                    for rows, name in zip(members, pair[::-1], strict=True):
                        low, high = np.searchsorted(frames[rows], (place, stop))
                        tracks[rows[low:high]] = name
                        for edge in (rows[low:][:1], rows[high:][:1]):
                            probability[edge] = np.minimum(1 - links.probability[edge], 0.5)
    return pg.Links(tracks, probability)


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
    costs = _costs_of_breaking(frames, probability, members, starts)
    if since < 0:
        costs[0] = 1.99 * SURE if len(members[0]) else -1
    return int(starts[::-1][costs[::-1].argmin()])


def _costs_of_breaking(
    frames: np.ndarray, probability: np.ndarray, members: list[np.ndarray], starts: np.ndarray
) -> np.ndarray:
    """The summed log-odds of the links by which some tracks reach or pass each of the frames `starts`."""
    costs = np.zeros(len(starts))
    for rows in members:
        places = np.searchsorted(frames[rows], starts)
        within = (places > 0) & (places < len(rows))
        sure = probability[rows[places[within]]].clip(0.5, 1 - 1e-6)
        costs[within] += np.minimum(np.log(sure / (1 - sure)), SURE)
    return costs
