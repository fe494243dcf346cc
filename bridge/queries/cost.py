"""Asking what exact inference would cost."""

from collections.abc import Iterable
from typing import Any

from bridge.core.names import Name
from bridge.engines.builtin.junction_tree import plan_for
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.plan import Plan
from bridge.models.spec import Spec, discrete
from bridge.queries.infer import checked_options, discrete_targets, explaining_clashes, positions_of, problem_of


def plan(
    model: Spec,
    evidence: Any = None,
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Plan:
    """The order, width, memory and work of exact inference, before any of it is spent."""
    problem = problem_of(model, evidence)
    limits = checked_options(problem, {"memory_limit": memory_limit, "time_limit": time_limit})
    graph, asked = graph_of(problem, memory_limit), None if targets is None else positions_of(problem, targets)
    with explaining_clashes(problem):
        return plan_for(graph, graph.posterior_for(asked and discrete_targets(discrete(problem), asked)), **limits)
