"""What an answer says about each variable."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.names import Name, Names
from bridge.core.variables import Variables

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


class Moment(NamedTuple):
    mean: float
    sd: float


@dataclass(frozen=True, eq=False, repr=False)
class Moments(Marginals):
    """The mean and sd of each variable and, from a sampler, the `standard_errors` of the means."""

    variables: Names
    means: Floats
    sds: Floats
    standard_errors: Floats | None = None

    @property
    def names(self) -> Names:
        return self.variables

    def __getitem__(self, name: Name) -> Moment:
        v = self.names.position(name)
        return Moment(float(self.means[v]), float(self.sds[v]))

    def only(self, variables: Sequence[int]) -> "Moments":
        kept = list(variables)
        errors = None if self.standard_errors is None else self.standard_errors[kept]
        return Moments(self.names.only(kept), self.means[kept], self.sds[kept], errors)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.to_numpy()).all())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each variable."""
        import pandas as pd

        frame = pd.DataFrame({**self.names.columns(), "mean": self.means, "sd": self.sds})
        return frame if self.standard_errors is None else frame.assign(standard_error=self.standard_errors)

    def to_numpy(self) -> Floats:
        """Variables x (mean, sd)."""
        return np.column_stack([self.means, self.sds])


class Distribution(dict[Name, float]):
    """{state: probability}. A state is found under the same spellings as in evidence."""

    __slots__ = ()

    def __missing__(self, typed: Name) -> float:
        states = tuple(self)
        return self[states[Names(states).position(typed, "state")]]


@dataclass(frozen=True, eq=False, repr=False)
class Probabilities(Marginals):
    """Marginals of discrete variables: flat `probabilities` and, from a sampler, their `standard_errors`.

    `measured` has the moments of a network's measurements, whose names follow the others.
    """

    variables: Variables
    probabilities: Floats
    standard_errors: Floats | None = None
    measured: Moments | None = None

    @cached_property
    def names(self) -> Names:
        return self.variables.names if self.measured is None else self.variables.names.followed_by(self.measured.names)

    def __len__(self) -> int:
        return len(self.variables) + len(self.measured or ())

    def __getitem__(self, name: Name) -> Distribution | Moment:
        if self.measured is None:
            v = self.variables.names.position(name)
        elif (v := self._position(name, self.measured)) >= len(self.variables):
            return self.measured[name]
        values = self.probabilities[self.variables.span(v)].tolist()
        return Distribution(zip(self.variables.states[v], values, strict=True))

    def _position(self, name: Name, measured: Moments) -> int:
        """As `names.position`, without listing the names of a long dynamic network unless they are in doubt."""
        among_discrete, among_measured = self.variables.names.find(name), measured.names.find(name)
        if among_measured is None and among_discrete is not None:
            return among_discrete
        if among_discrete is None and among_measured is not None:
            return len(self.variables) + among_measured
        return self.names.position(name)

    def only(self, variables: Sequence[int]) -> "Probabilities":
        count = len(self.variables)
        discrete, others = [v for v in variables if v < count], [v - count for v in variables if v >= count]
        spans = [self.variables.span(v) for v in discrete]
        flat = np.array([state for span in spans for state in range(span.start, span.stop)], dtype=np.int64)
        errors = None if self.standard_errors is None else self.standard_errors[flat]
        measured = self.measured.only(others) if others and self.measured is not None else None
        return Probabilities(self.variables.only(discrete), self.probabilities[flat], errors, measured)

    def is_finite(self) -> bool:
        return math.isfinite(self.probabilities.sum()) and (self.measured is None or self.measured.is_finite())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state of each variable. A measurement has one row, with its mean and sd."""
        import pandas as pd

        columns: dict[str, Any] = {
            **{title: each.repeat(self.variables.sizes) for title, each in self.variables.names.columns().items()},
            "state": np.array([state for states in self.variables.states for state in states], dtype=object),
            "probability": self.probabilities,
        }
        if self.standard_errors is not None:
            columns["standard_error"] = self.standard_errors
        frame = pd.DataFrame(columns)
        if self.measured is None:
            return frame
        return (
            pd.concat([frame, self.measured.to_frame()], ignore_index=True) if len(frame) else self.measured.to_frame()
        )

    def to_numpy(self) -> Floats:
        """Variables x states, where all have equally many states, as the steps of a chain do."""
        if self.measured is not None or self.variables.ragged:
            raise NotApplicable("The variables have different numbers of states. Use to_frame().")
        return self.probabilities.reshape(len(self), -1)
