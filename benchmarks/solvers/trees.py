"""Chains and trees, beside NumPy and hmmlearn."""

import numpy as np

import pgmtrack as pg
from benchmarks.measure import print_table, seconds
from benchmarks.solvers import instances, peers

SEED = 1000  # no constant was tuned on a seed from here up


def main() -> None:
    chain, tree = instances.chain(SEED), instances.tree(SEED)
    chain_graph, tree_graph = pg.from_tables(*chain), pg.from_tables(*tree)
    viterbi, forward_backward = peers.hmmlearn_chain(chain)
    assert pg.solve(chain_graph).states.tolist() == viterbi().tolist() == peers.numpy_tree(chain).tolist()
    assert pg.solve(tree_graph).states.tolist() == peers.numpy_tree(tree).tolist()
    assert np.allclose(list(pg.marginals(chain_graph).values()), forward_backward())

    def build_and_solve() -> None:
        pg.solve(pg.from_tables(*chain))

    contests = [
        ("chain, 1,000 x 300: build and solve", build_and_solve, "NumPy", lambda: peers.numpy_tree(chain)),
        ("the same", build_and_solve, "hmmlearn", viterbi),
        ("the same: marginals", lambda: pg.marginals(chain_graph), "hmmlearn", forward_backward),
        ("tree, 26 x 1,000: solve", lambda: pg.solve(tree_graph), "NumPy", lambda: peers.numpy_tree(tree)),
    ]
    rows = []
    for task, ours, peer, theirs in contests:
        mine, other = seconds(ours, theirs)
        rows.append((task, 1e3 * mine, peer, 1e3 * other, other / mine))
    print_table(["Task", "Ours, ms", "Peer", "Peer, ms", "Ratio"], rows)

    sizes = {
        "tree, 15 x 2": instances.tree(SEED, 15, 2),
        "tree, 15 x 100": instances.tree(SEED, 15, 100),
        "chain, 10,000 x 10": instances.chain(SEED, 10_000, 10),
        "chain, 100,000 x 10": instances.chain(SEED, 100_000, 10),
    }
    print_table(["Graph", "Build, ms", "Solve, ms"], (_alone(name, instance) for name, instance in sizes.items()))


def _alone(name: str, instance: instances.Instance) -> tuple[str, float, float]:
    graph, repeats = pg.from_tables(*instance), 3 if len(instance[0]) > 100 else 100
    (build,), (solve,) = (
        seconds(run, repeats=repeats) for run in (lambda: pg.from_tables(*instance), lambda: pg.solve(graph))
    )
    return name, 1e3 * build, 1e3 * solve


if __name__ == "__main__":
    main()
