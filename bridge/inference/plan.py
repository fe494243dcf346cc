"""Asking what exact inference would cost."""

from collections.abc import Iterable
from typing import Any

from bridge.graph.names import Name
from bridge.graph.plan import Plan
from bridge.graph.relevance import posterior_for
from bridge.inference.exact.junction_tree import plan_for
from bridge.inference.infer import checked_options, explaining_clashes
from bridge.models.spec import Spec, lower


def plan(
    model: Spec,
    evidence: Any = None,
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Plan:
    """The order, width, memory and work of exact inference, before any of it is spent."""
    graph = lower(model, evidence).as_graph()
    options = checked_options(graph, {"targets": targets, "memory_limit": memory_limit, "time_limit": time_limit})
    with explaining_clashes(graph):
        return plan_for(graph, posterior_for(graph, options.pop("targets", None)), **options)
