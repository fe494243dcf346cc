"""Evidence on a network: a state, a set of states, or a likelihood for each state."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats, log_of
from bridge.core.errors import EvidenceError
from bridge.core.names import is_missing, listing
from bridge.models.variables import Variables


class Finding(NamedTuple):
    """What is known about one variable: a log likelihood for each state, and the same in words."""

    variable: int
    log_likelihood: Floats
    text: str


def findings_of(variables: Variables, evidence: Any) -> tuple[Finding, ...]:
    """Check a user's evidence. A variable mapped to None or NaN is unobserved."""
    if evidence is None:
        return ()
    if not hasattr(evidence, "items"):
        raise EvidenceError(
            f"Evidence for a network is a mapping such as {{'variable': 'state'}}, not a {type(evidence).__name__}."
        )
    if hasattr(evidence, "columns"):
        raise EvidenceError("The evidence is a table of cases. Use infer_many or most_probable_many for those.")
    found: dict[int, Finding] = {}
    for name, known in evidence.items():
        variable = variables.names.position(name)
        if variable in found:
            raise EvidenceError(f"The evidence names {variables.names[variable]!r} twice.")
        if not is_missing(known):
            found[variable] = finding(variables, variable, known)
    return tuple(found[variable] for variable in sorted(found))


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
    if any(isinstance(state, float | np.floating) and str(state) not in states for state in known):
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
