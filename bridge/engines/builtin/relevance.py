"""Leaving out the parts of a Bayesian network that cannot affect a question."""

from collections.abc import Iterable

import numpy as np

from bridge.core.arrays import Bools
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.posterior import Posterior, condition


def ancestors(graph: FactorGraph, variables: Iterable[int]) -> Bools:
    """In a directed graph: whether each variable is one of these, has evidence, or is an ancestor of either."""
    scopes, starts = graph.factors.scopes.tolist(), graph.factors.scope_starts.tolist()
    reached = [False] * len(graph.variables)
    pending = [*variables, *(finding.variable for finding in graph.findings)]
    while pending:
        v = pending.pop()
        if not reached[v]:
            reached[v] = True
            pending += scopes[starts[v] : starts[v + 1] - 1]
    return np.array(reached)


def posterior_for(graph: FactorGraph, targets: Iterable[int] | None) -> Posterior:
    """A posterior with the right Z and the right distribution of the targets.

    In a directed graph the other variables' tables sum to 1, so they are dropped, and those variables pinned.
    """
    if targets is None or not graph.directed:
        return graph.posterior
    relevant = ancestors(graph, targets)
    log_weights = np.where(np.repeat(relevant, graph.factors.sizes), graph.log_evidence, -np.inf)
    log_weights[graph.factors.state_starts[:-1][~relevant]] = 0.0
    return condition(graph.factors, log_weights, relevant)
