"""What exact inference would cost."""

from collections.abc import Iterable

from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.engines.builtin.graph.junction_tree import plan_for
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.graph.plan import Plan
from bridge.models.spec import Evidence, Spec, discrete, positions_of
from bridge.queries.infer import discrete_targets, explaining_clashes, problem_of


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
    limits = Limits.checked(memory_limit, time_limit)
    graph, asked = graph_of(problem, limits), None if targets is None else positions_of(problem, targets)
    with explaining_clashes(problem):
        return plan_for(graph, graph.posterior_for(asked and discrete_targets(discrete(problem), asked)), limits)
