"""Evidence on a network: a state, a set of states, a likelihood for each state, or a measured value."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats, log_of
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, as_number, is_missing, listing
from bridge.core.variables import Variables
from bridge.inputs.timeline import is_pandas

if TYPE_CHECKING:
    from bridge.emissions.family import Emissions


class Finding(NamedTuple):
    """What is known about one variable: a log likelihood for each state, and the same in words."""

    variable: int
    log_likelihood: Floats
    text: str


class Measurement(NamedTuple):
    """A number that depends on discrete `parents`. `value` is NaN if it is unobserved.

    `family` has one state for each joint state of the parents, with the last parent varying fastest.
    """

    name: Name
    parents: tuple[int, ...]
    family: "Emissions"
    value: float = math.nan

    @property
    def observed(self) -> bool:
        return not math.isnan(self.value)

    @property
    def encoded(self) -> Floats:
        """The value as a sequence of one step, which is what the family's densities take."""
        return np.array([[self.value]])

    @property
    def text(self) -> str:
        return f"{self.name} = {self.value:g}"

    def at(self, known: object) -> "Measurement":
        """The same measurement with a user's value, checked."""
        value = None if isinstance(known, bool | np.bool_) else as_number(known)
        if value is None:
            raise EvidenceError(f"{self.name!r} is a measurement, so its evidence is one finite number, not {known!r}.")
        try:
            self.family.encode([value], Names(()))
        except EvidenceError:
            kind = type(self.family).__name__
            raise EvidenceError(f"{self.name!r} is a {kind} measurement, which cannot be {value:g}.") from None
        return self._replace(value=value)


def known_by_position(names: Names, evidence: Any) -> dict[int, Any]:
    """What a user's evidence says of each variable, in the variables' order. None and NaN say nothing."""
    if evidence is None:
        return {}
    if not hasattr(evidence, "items"):
        raise EvidenceError(
            f"Evidence for a network is a mapping such as {{'variable': 'state'}}, not a {type(evidence).__name__}."
        )
    if hasattr(evidence, "columns"):
        raise EvidenceError("The evidence is a table of cases. Use infer_many or most_probable_many for those.")
    found = {}
    # A Series would widen a float32 on the way out, which can carry it over the edge of a bin.
    for name, known in zip(evidence.index, evidence.array, strict=True) if is_pandas(evidence) else evidence.items():
        variable = names.position(name)
        if variable in found:
            raise EvidenceError(f"The evidence names {names[variable]!r} twice.")
        if not is_missing(known):
            found[variable] = known
    return dict(sorted(found.items()))


def findings_of(variables: Variables, evidence: Any) -> tuple[Finding, ...]:
    """Check a user's evidence on discrete variables."""
    return tuple(finding(variables, v, known) for v, known in known_by_position(variables.names, evidence).items())


def finding(variables: Variables, variable: int, known: Any) -> Finding:
    name, states = variables.names[variable], variables.states[variable]
    known = known.tolist() if isinstance(known, np.ndarray) else known
    if isinstance(known, Mapping):
        weights = _likelihood(variables, variable, known)
        pairs = ", ".join(f"{state}: {weight:g}" for state, weight in zip(states, weights, strict=True))
        return Finding(variable, log_of(weights), f"{name} with likelihood ({pairs})")
    log_likelihood = np.full(len(states), -np.inf)
    if not isinstance(known, set | frozenset | list | tuple | range):
        position = variables.state_position(variable, known)
        log_likelihood[position] = 0.0
        return Finding(variable, log_likelihood, f"{name} = {states[position]}")
    if len(known) == 0:
        raise EvidenceError(f"The evidence allows {name!r} no state. Leave it out if nothing is known.")
    fractions = (state for state in known if isinstance(state, float | np.floating) and str(state) not in states)
    if variable not in variables.bins and next(fractions, None) is not None:
        raise EvidenceError(
            f"A list in the evidence on {name!r} means 'one of these states'. "
            f"Give a likelihood as a mapping with a number for each of {listing(states)}."
        )
    positions = sorted({variables.state_position(variable, state) for state in known})
    log_likelihood[positions] = 0.0
    return Finding(variable, log_likelihood, f"{name} = {' or '.join(str(states[p]) for p in positions)}")


def _likelihood(variables: Variables, variable: int, known: Mapping[Any, Any]) -> Floats:
    name, states = variables.names[variable], variables.states[variable]
    weights: dict[int, float] = {}
    for state, weight in known.items():
        position = variables.state_position(variable, state)
        if position in weights:
            raise EvidenceError(f"The likelihood for {name!r} names {states[position]!r} twice.")
        if not isinstance(weight, int | float | np.integer | np.floating) or not 0 <= weight < math.inf:
            raise EvidenceError(
                f"The likelihood of {name} = {state} is {weight!r}; it must be a finite number, 0 or more."
            )
        weights[position] = float(weight)
    missing = [state for position, state in enumerate(states) if position not in weights]
    if missing:
        raise EvidenceError(f"The likelihood for {name!r} must name every state; it lacks {listing(missing)}.")
    return np.array([weights[position] for position in range(len(states))])
