"""PGMax's belief propagation on a pairwise graph: `python pgmax_peer.py GRAPH.npz OUT.npz`.

It runs in an environment of its own (`pip install pgmax "jax==0.4.35"`), and so imports nothing of ours. It gets the
fewest iterations, at the best damping, that come within the error allowed; its building and compiling are not timed.
"""

import sys
import time
from functools import partial

import jax
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

DAMPINGS, STRIDE, MOST_ITERATIONS = (0.0, 0.25, 0.5), 5, 300

given = np.load(sys.argv[1])
variables = vgroup.NDVarArray(num_states=given["unaries"].shape[1], shape=given["unaries"].shape[:1])
graph = fgraph.FactorGraph(variable_groups=variables)
pairs = [[variables[a], variables[b]] for a, b in given["edges"].tolist()]
graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=given["tables"]))
engine = infer.build_inferer(graph.bp_state, backend="bp")
start = engine.init(evidence_updates={variables: given["unaries"]})


@partial(jax.jit, static_argnums=2)
def run(arrays: infer.BPArrays, damping: float, iterations: int) -> tuple[infer.BPArrays, jax.Array]:
    arrays = engine.run(arrays, num_iters=iterations, damping=damping, temperature=1.0)
    return arrays, infer.get_marginals(engine.get_beliefs(arrays))[variables]


best = (MOST_ITERATIONS, DAMPINGS[-1])
for damping in DAMPINGS:
    arrays = start
    for iterations in range(STRIDE, best[0], STRIDE):
        arrays, found = run(arrays, damping, STRIDE)
        if np.abs(found - given["expected"]).sum(axis=1).mean() / 2 < given["error"]:
            best = (iterations, damping)
            break

times = []
for _ in range(2):  # the first compiles
    begun = time.perf_counter()
    found = np.asarray(run(start, best[1], best[0])[1])
    times.append(time.perf_counter() - begun)
np.savez(sys.argv[2], marginals=found, seconds=times[-1], iterations=best[0])
