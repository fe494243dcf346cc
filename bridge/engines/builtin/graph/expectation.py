"""The exact expectation of a function of discrete variables."""

import math

import numpy as np

from bridge.answers.expectation import (
    Expectation,
    Function,
    Unset,
    checked_value,
    state_in,
)
from bridge.core.errors import NotApplicable, TooLarge
from bridge.core.limits import Limits
from bridge.engines.builtin.graph.junction_tree import joint_tables
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.models.spec import Discrete

#: The most joint states on which an exact expectation calls f.
MOST_CALLS = 2**21


def summed(problem: Discrete, f: Function, limits: Limits) -> Expectation:
    """Sum over the variables that f is known to read, and start again whenever it reads another."""
    graph = graph_of(problem, limits)
    posterior, sizes = graph.posterior, graph.variables.sizes
    settled = np.where(posterior.factors.sizes > 1, -1, posterior.model_states(np.zeros_like(sizes)))
    row = np.concatenate([settled, [measurement.value for measurement in problem.measurements]])
    state, read = state_in(problem, row), list[int]()
    while True:
        if math.prod(map(float, sizes[read])) > MOST_CALLS:
            raise TooLarge(
                f"f reads {len(read)} or more variables, which have over {MOST_CALLS:,} joint states. "
                'Try method="independent" or "gibbs".'
            )
        # Even a constant f has no expectation under impossible evidence, so there is always a joint to compute.
        (table,), _ = joint_tables(graph, [read or [0]], limits)
        table, terms = table if read else np.ones(1), []
        try:
            for entry in np.flatnonzero(table):
                row[read] = np.unravel_index(entry, table.shape)[: len(read)]
                terms.append(table.flat[entry] * checked_value(f(state)))
        except Unset as unset:
            read.append(unset.args[0])
        else:
            return Expectation(math.fsum(terms), 0.0, "exact")
        if read[-1] >= len(sizes):
            raise NotApplicable(
                f"f reads the unobserved measurement {problem.names[read[-1]]!r}, over which no exact sum is possible. "
                'Try method="independent". For its mean and sd, use infer.'
            )
