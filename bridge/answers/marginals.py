"""What an answer says about each variable."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.names import Name, Names
from bridge.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd


class Marginals(Mapping[Name, Any]):
    """A mapping from each variable to its marginal."""

    @property
    @abstractmethod
    def names(self) -> Names: ...

    @abstractmethod
    def only(self, variables: Sequence[int]) -> "Marginals":
        """The marginals of the variables at these positions."""

    @abstractmethod
    def is_finite(self) -> bool: ...

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame": ...

    @abstractmethod
    def to_numpy(self) -> Floats: ...

    def __iter__(self) -> Iterator[Name]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Distribution(dict[Name, float]):
    """{state: probability}. A state is found under the same spellings as in evidence."""

    __slots__ = ()

    def __missing__(self, typed: Name) -> float:
        states = tuple(self)
        return self[states[Names(states).position(typed, "state")]]


@dataclass(frozen=True, eq=False, repr=False)
class Probabilities(Marginals):
    """Marginals of discrete variables: flat `probabilities` and, from a sampler, their `standard_errors`."""

    variables: Variables
    probabilities: Floats
    standard_errors: Floats | None = None

    @property
    def names(self) -> Names:
        return self.variables.names

    def __getitem__(self, name: Name) -> Distribution:
        v = self.names.position(name)
        values = self.probabilities[self.variables.span(v)].tolist()
        return Distribution(zip(self.variables.states[v], values, strict=True))

    def only(self, variables: Sequence[int]) -> "Probabilities":
        spans = [self.variables.span(v) for v in variables]
        flat = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        errors = None if self.standard_errors is None else self.standard_errors[flat]
        return Probabilities(self.variables.only(variables), self.probabilities[flat], errors)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.probabilities.sum()))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state of each variable."""
        import pandas as pd

        columns: dict[str, Any] = {
            "variable": np.repeat(np.array(list(self.names), dtype=object), self.variables.sizes),
            "state": np.array([state for states in self.variables.states for state in states], dtype=object),
            "probability": self.probabilities,
        }
        if self.standard_errors is not None:
            columns["standard_error"] = self.standard_errors
        return pd.DataFrame(columns)

    def to_numpy(self) -> Floats:
        """Variables x states, where all have equally many states, as the steps of a chain do."""
        if self.variables.ragged:
            raise NotApplicable("The variables have different numbers of states. Use to_frame().")
        return self.probabilities.reshape(len(self), -1)
