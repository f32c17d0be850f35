"""Block ascent on a dual whose tables agree on pairs of variables as well as on single ones.

A link joins a table to one whose scope lacks one of its axes. Scores move along links in place, which leaves every
assignment's sum as it was.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit

# The larger table is read as (before, across, after), and the smaller one as (before, after).
LINK = np.dtype([("offset", np.int64), ("before", np.int64), ("across", np.int64), ("after", np.int64)])


@fast_jit
def diffuse(
    values: np.ndarray,
    offsets: np.ndarray,
    firsts: np.ndarray,
    links: np.ndarray,
    order: np.ndarray,
    shares: np.ndarray,
    work: np.ndarray,
) -> None:
    """Each table in `order` takes the max-marginals of those linked to it, and hands each its share of the sum.

    Table t lies at `offsets[t]` and has `links[firsts[t]:firsts[t + 1]]`. `work` has room for all that it takes.
    """
    for table in order:
        own, cells, at = values[offsets[table] :], offsets[table + 1] - offsets[table], 0
        for link in links[firsts[table] : firsts[table + 1]]:
            for before in range(link.before):
                for after in range(link.after):
                    start, top = link.offset + before * link.across * link.after + after, -np.inf
                    for state in range(link.across):
                        top = max(top, values[start + state * link.after])
                    own[before * link.after + after] += top
                    work[at], at = top, at + 1
        at, left = 0, 1.0
        for index in range(firsts[table], firsts[table + 1]):
            link, left = links[index], left - shares[index]
            for before in range(link.before):
                for after in range(link.after):
                    start, total = (
                        link.offset + before * link.across * link.after + after,
                        own[before * link.after + after],
                    )
                    change, at = shares[index] * total - work[at] if total > -np.inf else total, at + 1
                    for state in range(link.across):
                        values[start + state * link.after] += change
        for cell in range(cells):
            own[cell] = own[cell] * left if own[cell] > -np.inf else -np.inf
