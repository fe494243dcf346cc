"""Discrete variables with their states, and the flat numbering of all those states."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.core.names import Name, Names, as_number


class Variables:
    """Variable v is called `names[v]`, has `states[v]`, and owns `[starts[v]:starts[v + 1]]` of a flat array.

    A variable in `bins` stands for a number: its state i covers (bins[v][i - 1], bins[v][i]], and the two outer
    states are open.
    """

    def __init__(
        self, names: Sequence[Name], states: Sequence[tuple[Name, ...]], bins: Mapping[int, Floats] | None = None
    ) -> None:
        self.names = names if isinstance(names, Names) else Names(names)
        self.states = states
        self.bins = bins or {}

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(states) for states in self.states], dtype=np.int64)

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.sizes)

    @property
    def ragged(self) -> bool:
        """Whether the variables differ in their numbers of states."""
        return bool(self.sizes.min() != self.sizes.max())

    def span(self, variable: int) -> slice:
        """A variable's part of a flat array."""
        return slice(self.starts[variable], self.starts[variable + 1])

    def state_position(self, variable: int, typed: object) -> int:
        if variable in self.bins and (number := as_number(typed)) is not None:
            return int(np.searchsorted(self.bins[variable], number))
        return Names(self.states[variable]).position(typed, f"state of {self.names[variable]!r}")

    def named(self, joint_state: Ints) -> dict[Name, Name]:
        """One state position per variable, as {variable: state}."""
        return {
            name: states[position]
            for name, states, position in zip(self.names, self.states, joint_state.tolist(), strict=True)
        }

    def only(self, variables: Sequence[int]) -> "Variables":
        bins = {place: self.bins[v] for place, v in enumerate(variables) if v in self.bins}
        return Variables(self.names.only(variables), [self.states[v] for v in variables], bins)


class Steps(Variables):
    """The variables of a chain: 0 to count - 1, all with the same states. Nothing is stored per step."""

    def __init__(self, count: int, states: tuple[Name, ...]) -> None:
        shared = np.empty(1, dtype=object)
        shared[0] = states
        repeated: Any = np.broadcast_to(shared, count)
        super().__init__(range(count), repeated)
        self.shared_states = states

    @cached_property
    def sizes(self) -> Ints:
        return np.full(len(self), len(self.shared_states), dtype=np.int64)

    @property
    def ragged(self) -> bool:
        return False

    def span(self, variable: int) -> slice:
        size = len(self.shared_states)
        return slice(variable * size, (variable + 1) * size)
