"""Asking what exact inference would cost."""

from collections.abc import Iterable
from typing import Any

from bridge.core.names import Name
from bridge.engines.builtin.junction_tree import plan_for
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.plan import Plan
from bridge.engines.builtin.relevance import posterior_for
from bridge.models.spec import Spec
from bridge.queries.infer import checked_options, explaining_clashes, problem_of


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
    graph = graph_of(problem)
    options = checked_options(problem, {"targets": targets, "memory_limit": memory_limit, "time_limit": time_limit})
    with explaining_clashes(problem):
        return plan_for(graph, posterior_for(graph, options.pop("targets", None)), **options)
