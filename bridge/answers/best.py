"""The most probable joint state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from bridge.core.arrays import Ints
from bridge.core.codes import Codes
from bridge.core.display import Displayed
from bridge.core.names import Name
from bridge.core.variables import Variables
from bridge.inputs.timeline import Selection, Timeline, Unrolled
from bridge.models.sequences import ChainProblem, stepped
from bridge.models.spec import Discrete

if TYPE_CHECKING:
    import pandas as pd


States = Mapping[Name, Any] | Sequence[Name]


class Unnamed(NamedTuple):
    """The position of the state at each step of a path."""

    codes: Codes
    positions: Ints


class _NamedWhenRead:
    """A field that may be given an `Unnamed` path. Listing the names of a long one takes more time than finding it."""

    def __set__(self, best: "Best", states: States | Unnamed) -> None:
        best.__dict__["states"] = states

    def __get__(self, best: "Best | None", owner: type) -> States:
        if best is None:
            raise AttributeError("states")  # which tells `dataclass` that the field has no default
        states = best.__dict__["states"]
        if type(states) is Unnamed:
            states = best.__dict__["states"] = states.codes.named(states.positions)
        return states


@dataclass(frozen=True)
class Best(Displayed):
    """`states` maps every variable to its state or value, or lists a chain's. `log_weight` includes the evidence.

    `labels` is the index that a sequence or log came with, if any.
    """

    states: _NamedWhenRead = _NamedWhenRead()
    log_weight: float  # type: ignore[misc]  # mypy takes the descriptor for a default
    labels: "pd.Index | None" = field(default=None, compare=False, repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of a sequence or log, or else for each variable."""
        import pandas as pd

        states = self.states
        if isinstance(states, StatesByStep):
            return states.to_frame()
        if isinstance(states, Mapping):
            return pd.DataFrame(states.items(), columns=["variable", "state"], dtype=object)
        return pd.DataFrame({"state": states}, Timeline(len(states), self.labels).to_index())


class StatesByStep(Mapping[Name, Name]):
    """{(variable, step): state} for a dynamic network, held as one array. A step may also be given by its label."""

    def __init__(self, variables: Variables, positions: Ints) -> None:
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

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        names, states = self.variables.names, self.variables.states
        assert isinstance(names, Selection) and isinstance(names.whole, Unrolled)
        return names.whole.table(
            names.numbers(), lambda name, own: {name: pd.Index(states[own[0]]).take(self.positions[own])}
        )


def best_of(problem: Discrete, positions: Ints, log_weight: float, targets: Sequence[int] | None = None) -> Best:
    """From the position of the state of each variable, or of each of the targets."""
    variables, steps = problem.variables if targets is None else problem.variables.only(targets), stepped(problem)
    if steps is not None and steps.spec.step_columns.by_name:
        return Best(StatesByStep(variables, positions), log_weight, steps.labels)
    if isinstance(problem, ChainProblem) and targets is None:
        return Best(Unnamed(problem.spec.codes, positions), log_weight, problem.labels)
    return Best(variables.named(positions), log_weight)
