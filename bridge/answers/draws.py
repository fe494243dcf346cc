"""Between the draws that samplers keep, which number only the posterior's states, and the traces that users see."""

from typing import Any

import numpy as np

from bridge.answers.events import Draws
from bridge.answers.traces import as_trace
from bridge.core.arrays import Ints
from bridge.engines.builtin.factor_graph import FactorGraph


def draw_type(graph: FactorGraph) -> np.dtype[Any]:
    """The smallest integer type for state positions, with room for the sums that histograms take of them."""
    return np.min_scalar_type(-2 * int(graph.variables.sizes.max()))


def unobserved(graph: FactorGraph) -> list[int]:
    """The variables that the evidence does not fix, including those that zeros then force."""
    observed = {found.variable for found in graph.findings if (found.log_likelihood > -np.inf).sum() == 1}
    return [v for v in range(len(graph.variables)) if v not in observed]


def posterior_positions(graph: FactorGraph) -> Ints:
    """Flat: each of the model's states' position among those of the posterior, or -1 if it is ruled out."""
    kept, factors = graph.posterior.kept, graph.posterior.factors
    positions = np.full(graph.variables.starts[-1], -1)
    positions[kept] = np.arange(len(kept)) - np.repeat(factors.state_starts[:-1], factors.sizes)
    return positions


def trace_of(graph: FactorGraph, draws: Draws) -> Any:
    """The trace of the unobserved variables, as the model's state positions. It takes over the memory of `draws`."""
    kept, factors = graph.posterior.kept, graph.posterior.factors
    for v in np.flatnonzero(factors.sizes < graph.variables.sizes):
        draws[v] = (kept[factors.state_starts[v] : factors.state_starts[v + 1]] - graph.variables.starts[v])[draws[v]]
    return as_trace({graph.names[v]: draws[v] for v in unobserved(graph)})
