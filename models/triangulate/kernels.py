"""Where rays meet, by least squares that take in one ray at a time.

A body is an array (joints, COLUMNS): each joint's best point so far and how firmly its rays hold it. What a further ray
adds to the squared misses says how well it fits, whether the joint has one ray or many, and however narrow their angle.
`order` is which of a pose's rays each joint takes: its own, or its mirror joint's.
"""

from functools import partial

import numpy as np

from pgmtrack.jit.compiling import jit

POINT, SURE, RAYS, COLUMNS = 6, 9, 10, 11  # after the six entries of a symmetric matrix
RIDGE = 1e-9  # keeps a point in place along parallel rays

Vector = tuple[float, float, float]
_inline = partial(jit, fastmath={"contract", "arcp"}, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_inline
def _at(array: np.ndarray, row: int) -> Vector:
    return array[row, 0], array[row, 1], array[row, 2]


@_inline
def _try(body: np.ndarray, j: int, centre: Vector, ray: Vector, weight: float) -> tuple[float, float, Vector]:
    """What the ray would add to the squared misses, how far along it the joint would lie, and the joint's move."""
    x, y, z = ray
    ex, ey, ez = centre[0] - body[j, POINT], centre[1] - body[j, POINT + 1], centre[2] - body[j, POINT + 2]
    along = ex * x + ey * y + ez * z
    ex, ey, ez = ex - along * x, ey - along * y, ez - along * z
    a, b, c = body[j, 0] + weight * (1 + RIDGE - x * x), body[j, 1] - weight * x * y, body[j, 2] - weight * x * z
    d, e = body[j, 3] + weight * (1 + RIDGE - y * y), body[j, 4] - weight * y * z
    f = body[j, 5] + weight * (1 + RIDGE - z * z)
    p, q, r = d * f - e * e, c * e - b * f, b * e - c * d
    s, t, u = a * f - c * c, b * c - a * e, a * d - b * b
    scale = weight / (a * p + b * q + c * r)
    mx, my, mz = (
        scale * (p * ex + q * ey + r * ez),
        scale * (q * ex + s * ey + t * ez),
        scale * (r * ex + t * ey + u * ez),
    )
    forward = mx * x + my * y + mz * z
    ex, ey, ez = ex - mx + forward * x, ey - my + forward * y, ez - mz + forward * z
    held = mx * (body[j, 0] * mx + 2 * (body[j, 1] * my + body[j, 2] * mz)) + body[j, 5] * mz * mz
    held += my * (body[j, 3] * my + 2 * body[j, 4] * mz)
    return max(held, 0.0) + weight * (ex * ex + ey * ey + ez * ez), forward - along, (mx, my, mz)


@_inline
def _take(body: np.ndarray, j: int, centre: Vector, ray: Vector, weight: float) -> None:
    move = centre
    if body[j, RAYS]:
        move = _try(body, j, centre, ray, weight)[2]
    entry = 0
    for row in range(3):
        body[j, POINT + row] += move[row]
        for column in range(row, 3):
            body[j, entry] += weight * ((row == column) - ray[row] * ray[column])
            entry += 1
    body[j, RAYS] += 1


@_inline
def _add(body: np.ndarray, centre: Vector, rays: np.ndarray, sure: np.ndarray, order: np.ndarray, near: float) -> None:
    """Take in a pose. A ray that misses a point by much more than `near` hardly moves it."""
    for j in range(len(body)):
        if sure[order[j]]:
            cost = _try(body, j, centre, _at(rays, order[j]), 1.0)[0] if body[j, RAYS] > 1 else 0.0
            _take(body, j, centre, _at(rays, order[j]), 1 / (1 + cost / near**2))
            body[j, SURE] = max(body[j, SURE], sure[order[j]])


@_inline
def _begin(body: np.ndarray, centre: Vector, rays: np.ndarray, sure: np.ndarray, order: np.ndarray) -> None:
    for j in range(len(body)):
        for column in range(COLUMNS):
            body[j, column] = 0
    _add(body, centre, rays, sure, order, 1.0)


@_inline
def _fit(
    body: np.ndarray, centre: Vector, rays: np.ndarray, sure: np.ndarray, orders: np.ndarray, near: float, facing: float
) -> tuple[float, int]:
    """The better of a pose and its mirror image. A sure joint counts from 1, through 0 at a miss of `near`, to -1."""
    best, side = -np.inf, 0
    for own in range(len(orders)):
        total = 0.0
        for j in range(len(body)):
            weight = min(body[j, SURE], sure[orders[own, j]])
            if weight > 0:
                cost, depth, _ = _try(body, j, centre, _at(rays, orders[own, j]), 1.0)
                total += weight * (2 / (1 + cost / near**2) * (depth * facing > 0) - 1)
        if total > best:
            best, side = total, own
    return best, side


@_inline
def _miss(
    body: np.ndarray, centre: Vector, rays: np.ndarray, sure: np.ndarray, orders: np.ndarray, weight: float
) -> tuple[float, float, int]:
    """Like `_fit`, where nothing is known of the scale: the geometric mean of the misses, and the mean depth."""
    best, deep, side, whole = np.inf, np.nan, 0, 0.0
    for j in range(len(body)):
        whole += sure[j]
    for own in range(len(orders)):
        logs, depths, count = 0.0, 0.0, 0.0
        for j in range(len(body)):
            share = min(body[j, SURE], sure[orders[own, j]])
            if share > 0:
                cost, depth, _ = _try(body, j, centre, _at(rays, orders[own, j]), weight)
                logs, depths = logs + share * np.log(cost / weight + 1e-24 * depth**2), depths + share * depth
                count += share
        miss = np.exp(logs / count / 2)
        if count > whole / 4 and miss < best:
            best, deep, side = miss, depths / count, own
    return best, deep, side


@jit
def closest(
    centres: np.ndarray,
    rays: np.ndarray,
    sure: np.ndarray,
    orders: np.ndarray,
    views: tuple[int, int, int],
    rows: np.ndarray,
    shifts: np.ndarray,
    weight: float,
    found: np.ndarray,
) -> None:
    """Lower `found` (rows, shifts, 3) to the least miss of a view's poses, with that pose's depth and slot.

    The bodies to meet are the poses of the second of `views`, each with its best match in the third unless that is -1.
    With a small `weight`, they don't give way.
    """
    (view, first, second), body = views, np.empty((rays.shape[3], COLUMNS))
    for at, t in enumerate(rows):
        for a in range(rays.shape[2]):
            _begin(body, _at(centres, first), rays[t, first, a], sure[t, first, a], orders[0])
            best, slot, side = np.inf, -1, 0
            for b in range(rays.shape[2] * (second >= 0)):
                miss, _, own = _miss(body, _at(centres, second), rays[t, second, b], sure[t, second, b], orders, 1.0)
                if miss < best:
                    best, slot, side = miss, b, own
            if slot >= 0:
                _add(body, _at(centres, second), rays[t, second, slot], sure[t, second, slot], orders[side], 1.0)
            for k in range(len(shifts) * (slot >= 0 or second < 0)):
                then = t - shifts[k]
                for b in range(rays.shape[2] * (0 <= then < len(rays))):
                    miss, depth, _ = _miss(
                        body, _at(centres, view), rays[then, view, b], sure[then, view, b], orders, weight
                    )
                    if miss < found[at, k, 0]:
                        found[at, k, 0], found[at, k, 1], found[at, k, 2] = miss, depth, b


@jit
def propose(
    centres: np.ndarray,
    rays: np.ndarray,
    sure: np.ndarray,
    orders: np.ndarray,
    near: float,
    facing: float,
    members: np.ndarray,
    evidence: np.ndarray,
    poses: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Fill the last four with groups, and count them: each two poses that fit, and the best fit of every other view."""
    (frames, views, slots, joints), count, body = sure.shape, 0, np.empty((rays.shape[3], COLUMNS))
    for t in range(frames):
        start = count
        for one in range(views * slots):
            for other in range((one // slots + 1) * slots, views * slots):
                (u, a), (v, b), known = divmod(one, slots), divmod(other, slots), False
                for group in range(start, count):
                    known |= members[group, u] == a and members[group, v] == b
                if known:
                    continue
                _begin(body, _at(centres, u), rays[t, u, a], sure[t, u, a], orders[0])
                total, side = _fit(body, _at(centres, v), rays[t, v, b], sure[t, v, b], orders, near, facing)
                if total <= 0:
                    continue
                _add(body, _at(centres, v), rays[t, v, b], sure[t, v, b], orders[side], near)
                for w in range(views):
                    best, slot = 0.0, a if w == u else b if w == v else -1
                    for c in range(slots * (slot < 0)):
                        fit, own = _fit(body, _at(centres, w), rays[t, w, c], sure[t, w, c], orders, near, facing)
                        if fit > best:
                            best, slot, side = fit, c, own
                    if best:
                        _add(body, _at(centres, w), rays[t, w, slot], sure[t, w, slot], orders[side], near)
                    members[count, w], total = slot, total + 2 * best  # two rays can miss one way, and a third two
                for j in range(joints):
                    for axis in range(3):
                        poses[count, j, axis] = body[j, POINT + axis] if body[j, RAYS] > 1 else np.nan
                evidence[count], rows[count], count = total, t, count + 1
    return count


@jit
def fits(
    centre: Vector,
    rays: np.ndarray,
    sure: np.ndarray,
    orders: np.ndarray,
    poses: np.ndarray,
    near: np.ndarray,
    facing: float,
) -> np.ndarray:
    """(rows, slots): how well each of a view's poses fits that row's pose in 3-D."""
    found, body = np.empty(sure.shape[:2]), np.zeros((poses.shape[1], COLUMNS))
    for row in range(len(poses)):
        for j in range(len(body)):
            body[j, 0] = body[j, 3] = body[j, 5] = 1
            body[j, POINT], body[j, POINT + 1], body[j, POINT + 2] = _at(poses[row], j)
            body[j, SURE] = not np.isnan(poses[row, j, 0])
        for slot in range(sure.shape[1]):
            found[row, slot] = _fit(body, centre, rays[row, slot], sure[row, slot], orders, near[row], facing)[0]
    return found


@jit
def apart(poses: np.ndarray, orders: np.ndarray, ones: np.ndarray, others: np.ndarray, size: float) -> np.ndarray:
    """For pairs of poses, or one and the other's mirror image: a robust mean of their joints' distances."""
    found = np.full(len(ones), np.inf)
    for pair in range(len(ones)):
        for order in orders:
            total, count = 0.0, 0
            for j in range(len(order)):
                a, b = _at(poses[ones[pair]], j), _at(poses[others[pair]], order[j])
                distance = np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)
                if not np.isnan(distance):
                    total, count = total + size / (size + distance), count + 1
            if count:
                found[pair] = min(found[pair], size * (count / total - 1))
    return found


@jit
def subsets(
    centres: np.ndarray, rays: np.ndarray, weights: np.ndarray, held: np.ndarray, gate: float, found: np.ndarray
) -> None:
    """Fill `found` (points, best few, 5) with x, y, z, the score, and as bits the views of each set of rays that meet.

    A set is two rays, alone or with all others that add less than `gate`. It has the `held` rays, or is those alone.
    """
    body, views = np.empty((1, COLUMNS)), len(centres)
    for point in range(len(rays)):
        pins = 0
        for view in range(views):
            pins |= held[point, view] << view
        for pair in range(views * views):
            u, v = divmod(pair, views)
            if u >= v or not weights[point, u] or not weights[point, v] or (pins and not pins & (1 << u | 1 << v)):
                continue
            for column in range(COLUMNS):
                body[0, column] = 0
            taken, score = 0, 0.0
            for turn in range(views + 2):
                view = u if turn == 0 else v if turn == 1 else turn - 2
                if weights[point, view] and not taken >> view & 1:
                    centre, ray = _at(centres, view), _at(rays[point], view)
                    cost = _try(body, 0, centre, ray, weights[point, view])[0] if turn else 0.0
                    if cost < gate or (pins >> view & 1 and turn > 1) or (pins >> u & pins >> v & 1 and turn == 1):
                        _take(body, 0, centre, ray, weights[point, view])
                        taken, score = taken | 1 << view, score + (gate - min(cost, gate)) / 2
                    elif turn == 1:
                        break
                if (turn == 1 or turn == views + 1) and taken & pins == pins:
                    worst = 0
                    for place in range(found.shape[1]):
                        if found[point, place, 4] == taken:
                            worst = place
                            break
                        worst = place if found[point, place, 3] < found[point, worst, 3] else worst
                    if score > found[point, worst, 3]:
                        for axis in range(3):
                            found[point, worst, axis] = body[0, POINT + axis]
                        found[point, worst, 3], found[point, worst, 4] = score, taken
