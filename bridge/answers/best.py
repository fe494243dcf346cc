"""The most probable joint state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bridge.core.arrays import Ints
from bridge.core.display import Displayed
from bridge.core.names import Name
from bridge.models.cases import frame_of
from bridge.models.dynamic import DynamicProblem, Repeated
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Discrete
from bridge.models.timeline import Timeline

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Best(Displayed):
    """`states` maps every variable to its state or value, or lists a chain's. `log_weight` includes the evidence.

    `labels` is the index that a sequence or log came with, if any.
    """

    states: Mapping[Name, Any] | Sequence[Name]
    log_weight: float
    labels: "pd.Index | None" = field(default=None, compare=False, repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of a sequence or log, or else for each variable."""
        import pandas as pd

        states = self.states
        if isinstance(states, StatesByStep):
            frame = frame_of(states.variables.of_step, states.positions.reshape(states.variables.steps, -1))
        elif isinstance(states, Mapping):
            return pd.DataFrame(states.items(), columns=["variable", "state"], dtype=object)
        else:
            frame = pd.DataFrame({"state": states})
        return frame.set_axis(Timeline(len(frame), self.labels).to_index())


class StatesByStep(Mapping[Name, Name]):
    """{(variable, step): state} for a dynamic network, held as one array. A step may also be given by its label."""

    def __init__(self, variables: Repeated, positions: Ints) -> None:
        self.variables, self.positions = variables, positions

    def __getitem__(self, name: Name) -> Name:
        v = self.variables.names.position(name)
        return self.variables.states[v][self.positions[v]]

    def __iter__(self) -> Iterator[Name]:
        return iter(self.variables.names)

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return repr(self.variables.named(self.positions))


def best_of(problem: Discrete, positions: Ints, log_weight: float) -> Best:
    """From the position of each variable's state."""
    if isinstance(problem, ChainProblem):
        return Best(problem.spec.codes.named(positions), log_weight, problem.labels)
    if isinstance(problem, DynamicProblem):
        return Best(StatesByStep(problem.variables, positions), log_weight, problem.labels)
    return Best(problem.variables.named(positions), log_weight)
