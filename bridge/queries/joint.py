"""The joint distribution of a few variables."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bridge.answers.joint import Joint
from bridge.core.errors import TooLarge
from bridge.core.limits import Limits
from bridge.core.names import Name
from bridge.engines.builtin.graph.junction_tree import joint_tables
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.models.spec import Evidence, Spec, discrete, positions_of
from bridge.queries.infer import explaining_clashes, problem_of

if TYPE_CHECKING:
    pass

# The result, and the junction tree's copies of a factor of the same size.
BYTES_PER_ENTRY = 64
MOST_AXES = 64  # NumPy's limit


def joint(
    model: Spec,
    variables: Iterable[Name],
    evidence: Evidence = None,
    *,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Joint:
    """The exact posterior of several variables together, wherever they lie in the graph."""
    problem = discrete(problem_of(model, evidence))
    limits = Limits.checked(memory_limit, time_limit)
    targets = problem.discrete_only(positions_of(problem, variables), "joint")
    axes, advice = problem.variables.only(targets), "Ask for fewer, or use most_probable(targets=) or sample."
    needed = BYTES_PER_ENTRY * math.prod(map(float, axes.sizes))
    limits.require_memory(needed, f"The joint states of these {len(targets)} variables", advice)
    if len(targets) > MOST_AXES:
        raise TooLarge(f"A joint table holds at most {MOST_AXES} variables. {advice}")
    with explaining_clashes(problem):
        (table,), log_z = joint_tables(graph_of(problem, limits), [targets], limits)
    return Joint(axes, table, log_z)
