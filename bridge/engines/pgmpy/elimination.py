"""Variable elimination in pgmpy: for each variable, sum out all the others in the plan's order."""

from collections.abc import Sequence

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats
from bridge.core.progress import progress
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.plan import found
from bridge.engines.pgmpy.buckets import Buckets, bucket_seconds, refuse_costly
from bridge.engines.pgmpy.log_factors import probabilities, product, summed_onto
from bridge.models.spec import Discrete


def on_discrete(
    problem: Discrete,
    *,
    targets: Sequence[int] | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Answer:
    graph = graph_of(problem)
    posterior = graph.posterior
    factors, tree = posterior.factors, found(posterior.tree)
    asked = [v for v in (range(len(tree.order)) if targets is None else targets) if factors.sizes[v] > 1]
    bucket_of = np.argsort(tree.order)
    to_root = np.append(bucket_seconds(tree, float(factors.sizes[asked].mean()) if asked else 1.0), 0.0)
    for b in reversed(range(len(tree.order))):
        to_root[b] += to_root[tree.parents[b]]
    seconds = bucket_seconds(tree).sum() + to_root[bucket_of[asked]].sum()
    refuse_costly("elimination", tree, seconds, int(factors.sizes[asked].max(initial=1)), memory_limit, time_limit)

    buckets = Buckets(factors, tree)
    flat = np.repeat(factors.sizes == 1, factors.sizes).astype(np.float64)
    with progress("elimination", len(asked)) as advance:
        for v in asked:
            flat[factors.state_starts[v] : factors.state_starts[v + 1]] = _marginal(buckets, int(bucket_of[v]))
            advance(1)
    return Answer(Probabilities(graph.variables, posterior.expand(flat)), log_z=buckets.log_z)


def _marginal(buckets: Buckets, b: int) -> Floats:
    """Eliminate all but bucket b's variable. Keeping it changes only the buckets from its own to the root."""
    tree = buckets.tree
    v, carried = int(tree.order[b]), product(buckets.inputs(b).values())
    while (parent := int(tree.parents[b])) >= 0:
        inputs = buckets.inputs(parent) | {b: carried}
        carried, b = summed_onto(product(inputs.values()), [v, *buckets.scope(parent)]), parent
    return probabilities(carried, [v])
