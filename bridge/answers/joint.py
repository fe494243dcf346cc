"""The joint distribution of a few variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, glimpse, listing
from bridge.core.variables import Variables

if TYPE_CHECKING:
    import pandas as pd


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
        return f"<Joint of {glimpse(self.variables)}>"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each joint state: a column for each variable, then the probability."""
        import pandas as pd

        index = pd.MultiIndex.from_product(self.states, names=self.variables)
        return pd.Series(self.table.ravel(), index, name="probability").reset_index(allow_duplicates=True)
