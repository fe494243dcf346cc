"""What exact inference would cost, and the limits that a user sets on that."""

from collections.abc import Iterable

from bridge.core.names import Name
from bridge.core.options import number
from bridge.engines.builtin.graph.junction_tree import plan_for
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.plan import Plan
from bridge.models.spec import Evidence, Spec, discrete
from bridge.queries.infer import discrete_targets, explaining_clashes, positions_of, problem_of


def plan(
    model: Spec,
    evidence: Evidence = None,
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Plan:
    """The order, width, memory and work of exact inference, before any of it is spent."""
    problem = problem_of(model, evidence)
    limits = checked_limits(memory_limit, time_limit)
    graph, asked = graph_of(problem, memory_limit), None if targets is None else positions_of(problem, targets)
    with explaining_clashes(problem):
        return plan_for(graph, graph.posterior_for(asked and discrete_targets(discrete(problem), asked)), *limits)


def checked_limits(memory_limit: float | None, time_limit: float | None) -> tuple[float | None, float | None]:
    return (
        None if memory_limit is None else number("memory_limit", memory_limit),
        None if time_limit is None else number("time_limit", time_limit),
    )
