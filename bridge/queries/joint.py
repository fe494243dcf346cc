"""The joint distribution of a few variables."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import EvidenceError, TooLarge
from bridge.core.limits import Limits
from bridge.core.names import Name, listing
from bridge.core.variables import Variables
from bridge.engines.builtin.graph.junction_tree import joint_tables
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.models.spec import Evidence, Spec, discrete
from bridge.queries.infer import explaining_clashes, positions_of, problem_of

if TYPE_CHECKING:
    import pandas as pd

# The result, and the junction tree's copies of a factor of the same size.
BYTES_PER_ENTRY = 64
MOST_AXES = 64  # NumPy's limit


@dataclass(frozen=True, eq=False, repr=False)
class Joint(Displayed):
    """`table` has one axis for each of `variables`, along which lie its `states`. `joint["yes", "no"]` is an entry."""

    axes: Variables
    table: Floats
    log_z: float

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.axes.names)

    @property
    def states(self) -> tuple[tuple[Name, ...], ...]:
        return tuple(self.axes.states)

    def __getitem__(self, states: object) -> float:
        if isinstance(states, Mapping):
            states = tuple(states.get(name) for name in self.variables)
        states = states if isinstance(states, tuple) else (states,)
        if len(states) != len(self.axes):
            raise EvidenceError(f"Give one state for each of {listing(self.variables)}, in that order.")
        return float(self.table[tuple(self.axes.state_position(axis, state) for axis, state in enumerate(states))])

    def __repr__(self) -> str:
        return f"<Joint of {listing(self.variables)}>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each joint state: a column for each variable, then the probability."""
        import pandas as pd

        index = pd.MultiIndex.from_product(self.states, names=self.variables)
        return pd.Series(self.table.ravel(), index, name="probability").reset_index(allow_duplicates=True)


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
