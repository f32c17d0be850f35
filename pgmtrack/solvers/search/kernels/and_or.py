"""AND/OR branch and bound with caching, under the bounds of mini-buckets (Marinescu and Dechter 2009).

A state's loss is how far it falls short of what its bucket's messages promised. Once a variable is fixed, the subtrees
below it in the tree of the elimination are independent, and are searched apart. A subtree's least loss depends only on
its context, the few variables above that it touches, so that is cached.
"""

from typing import NamedTuple

import numpy as np

from pgmtrack.graph.kernels.packed import Packed
from pgmtrack.jit.compiling import fast_jit
from pgmtrack.solvers.elimination.kernels.branching import expand
from pgmtrack.solvers.elimination.kernels.buckets import Buckets

NODE = np.dtype(
    [
        ("parent", np.int64),
        ("child", np.int64),  # the first, or -1
        ("sibling", np.int64),  # the parent's next child, or -1
        ("first", np.int64),  # its context is `contexts[first:stop]`
        ("stop", np.int64),
        ("is_cached", np.int64),
        ("key", np.int64),  # of the present visit, as are the rest
        ("allowance", np.float64),  # only a smaller loss is of use
        ("sum", np.float64),  # the loss of the present state, and of the children solved under it
        ("best", np.int64),  # the state of least loss so far, or -1
    ]
)
ENTRY = np.dtype([("key", np.int64), ("loss", np.float64), ("best", np.int64)])  # without a best state, a lower bound
_MIXER = 0x2545F4914F6CDD1D  # odd, so that the high bits of a product depend on all of a key
_ENTER, _NEXT_STATE, _LEAVE = range(3)


class Tree(NamedTuple):
    nodes: np.ndarray  # NODE, one for each stage of the elimination
    contexts: np.ndarray
    cache: np.ndarray  # ENTRY, a power of two of them. A new one takes the place of the last with its hash.
    states: np.ndarray  # (variables,)
    untried: np.ndarray  # for all states: less their losses, and -inf once tried
    slack: float  # a loss must fall by more than this to count as less


@fast_jit
def solve_subtree(pool: Packed, buckets: Buckets, tree: Tree, top: int, stage: int, steps: int) -> tuple[int, int]:
    """Find the least loss of `top` under its allowance, for about so many steps. Returns (stage, steps taken).

    Start with the stage -1, and resume with the stage returned, until that is -1 again. The node then has its `best`
    state, and the loss as its `allowance`; or the state -1.
    """
    nodes, contexts, cache, states, untried, slack = tree
    action, stage, work = _ENTER if stage < 0 else _NEXT_STATE, top if stage < 0 else stage, 0
    while action != _NEXT_STATE or work < steps:
        node, variable = nodes[stage], buckets.eliminated[buckets.stages[stage]]
        if action == _ENTER:
            node.best, key, action = -1, 0, _NEXT_STATE
            if node.is_cached:
                for other in contexts[node.first : node.stop]:
                    key = key * pool.sizes[other] + states[other]
                node.key, work = 1 + stage + len(nodes) * key, work + 30 + node.stop - node.first
                entry = cache[(node.key * _MIXER >> 32) & (len(cache) - 1)]
                if entry.key == node.key and (entry.best >= 0 or entry.loss >= node.allowance):
                    if entry.loss < node.allowance:
                        node.best, node.allowance = entry.best, entry.loss
                    action = _LEAVE
                    continue
            work += expand(pool, buckets, stage, states, 0.0, untried)
        elif action == _NEXT_STATE:
            chosen, loss = -1, node.allowance - slack * (node.best >= 0)
            for place in range(pool.places[variable], pool.places[variable + 1]):
                if -untried[place] < loss:
                    chosen, loss = place, -untried[place]
            work += 4 + pool.sizes[variable]
            if chosen < 0:
                if node.is_cached:
                    entry = cache[(node.key * _MIXER >> 32) & (len(cache) - 1)]
                    entry.key, entry.loss, entry.best = node.key, node.allowance, node.best
                action = _LEAVE
                continue
            states[variable], untried[chosen], node.sum = chosen - pool.places[variable], -np.inf, loss
            if node.child < 0:
                node.best, node.allowance = states[variable], loss
            else:
                stage, action = node.child, _ENTER
                nodes[stage].allowance = node.allowance - slack * (node.best >= 0) - loss
        elif stage == top:
            return -1, work
        else:
            parent, stage, action = nodes[node.parent], node.parent, _NEXT_STATE
            if node.best < 0:
                continue
            parent.sum += node.allowance
            if node.sibling < 0:
                parent.best, parent.allowance = states[buckets.eliminated[buckets.stages[stage]]], parent.sum
            else:
                stage, action = node.sibling, _ENTER
                nodes[stage].allowance = parent.allowance - slack * (parent.best >= 0) - parent.sum
    return stage, work
