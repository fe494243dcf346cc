"""Belief propagation in pgmpy: messages go in to the roots of the plan's junction tree, then out again."""

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.core.progress import progress
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.plan import found
from bridge.engines.pgmpy.buckets import Buckets, bucket_seconds, refuse_costly
from bridge.engines.pgmpy.log_factors import DiscreteFactor, probabilities, product, quotient, summed_onto
from bridge.models.spec import Discrete


def on_discrete(problem: Discrete, *, memory_limit: float | None = None, time_limit: float | None = None) -> Answer:
    graph = graph_of(problem)
    posterior = graph.posterior
    factors, tree = posterior.factors, found(posterior.tree)
    refuse_costly("propagation", tree, 3 * bucket_seconds(tree).sum(), 1, memory_limit, time_limit)

    buckets = Buckets(factors, tree)
    flat = np.ones(factors.state_starts[-1])
    outward: dict[int, list[DiscreteFactor]] = {}
    with progress("propagation", len(tree.order)) as advance:
        for b, v in reversed(list(enumerate(tree.order.tolist()))):
            inputs = buckets.inputs(b)
            belief = product([*inputs.values(), *outward.pop(b, [])])
            flat[factors.state_starts[v] : factors.state_starts[v + 1]] = probabilities(belief, [v])
            for child, inward in inputs.items():
                if child >= 0:
                    outward[child] = [quotient(summed_onto(belief, buckets.scope(child)), inward)]
            advance(1)
    return Answer(Probabilities(graph.variables, posterior.expand(flat)), log_z=buckets.log_z)
