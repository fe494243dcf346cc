"""An expected value, and how it is estimated from draws."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.answers.convergence import diagnose
from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import OptionError
from bridge.core.names import Name, Names
from bridge.models.spec import Problem

INDEPENDENT = "independent"

#: A standard error is trusted once f's variance rests on this many independent draws, as an event's does on its visits.
MIN_CARRYING_DRAWS = 30

NEVER_VARIED = "f had one value wherever it was tried. If it has another somewhere rare, that was missed."

Function = Callable[[Mapping[Name, Any]], object]

#: [..., variable]: state positions of discrete variables, and values of the others, in the order of the names.
Rows = NDArray[Any]


@dataclass(frozen=True)
class Expectation(Displayed):
    """E[f], from `draws` draws in all, or exactly. `doubt` says why the standard error cannot be trusted, if so."""

    value: float
    standard_error: float
    method: str
    draws: int | None = None
    doubt: str | None = None


class Unset(BaseException):
    """f read the variable `args[0]`, which has no value yet. An `except Exception` in f must not catch this."""


class LazyState(Mapping[Name, Any]):
    """The {variable: state} that f sees. `value_of(position)` is called on demand, and None raises Unset."""

    def __init__(self, names: Names, value_of: Callable[[int], object]) -> None:
        self._names, self._value_of = names, value_of

    def __getitem__(self, name: Name) -> Any:
        value = self._value_of(v := self._names.position(name))
        if value is None:
            raise Unset(v)
        return value

    def __iter__(self) -> Iterator[Name]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def checked_value(value: object) -> float:
    """What the user's f returned, as a float."""
    number = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real | np.bool_) or not math.isfinite(number):
        raise OptionError(f"`f` must return one finite number for every state, but it returned {value!r}.")
    return float(number)


def average(values: Floats, method: str, doubt: str | None = None) -> Expectation:
    """The mean of `values[chain, draw]`. Its error is sd / sqrt(n) for independent draws, else ArviZ's MCSE."""
    if values.size < 2:
        raise OptionError("A standard error needs at least 2 draws.")
    if method == INDEPENDENT:
        error, ess = values.std(ddof=1) / math.sqrt(values.size), float(values.size)
    else:
        diagnostics = diagnose(values[None])
        error, ess, doubt = diagnostics.mcse[0], diagnostics.ess[0], doubt or diagnostics.doubt(lambda _: "f")
    return Expectation(float(values.mean()), float(error), method, values.size, doubt or _rarity_doubt(values, ess))


def _rarity_doubt(values: Floats, ess: float) -> str | None:
    """ESS / kurtosis counts the draws that carry the variance. For a rare event, that is the number of its visits."""
    if not np.ptp(values):
        return NEVER_VARIED
    squares = np.square((values - values.mean()) / np.ptp(values))
    carrying = ess * squares.mean() ** 2 / np.square(squares).mean()
    if carrying >= MIN_CARRYING_DRAWS:
        return None
    return (
        f"Only about {max(carrying, 1):.0f} independent draw(s) showed the rare values of f, too few to trust the "
        f"standard error. Take about {2 * MIN_CARRYING_DRAWS / carrying:.0f} times as many draws."
    )


def state_in(problem: Problem, row: Rows) -> LazyState:
    """What f sees. A position of -1 and a value of NaN are not set."""
    states = problem.with_states.states

    def value_of(v: int) -> object:
        value = row.item(v)
        if v < len(states):
            return states[v][int(value)] if value >= 0 else None
        return None if math.isnan(value) else value

    return LazyState(problem.names, value_of)
