"""Specs, which are frozen values that compare by content, and problems, which are specs with their evidence.

A problem is all that the engines share. It holds no product of tables, no order and no emission density: each engine
works those out for itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import ModelError, NotApplicable, OptionError
from bridge.core.names import Name, Names
from bridge.core.values import Derives, Frozen, Value
from bridge.core.variables import Variables
from bridge.models.evidence import Finding, Measurement, finding, known_by_position

#: What a user passes as evidence: a mapping, a sequence, a DataFrame or None. Each kind of spec checks its own.
Evidence: TypeAlias = object

FormName: TypeAlias = Literal["graph", "sequence", "dynamic", "field", "density", "mixed"]


class Spec(Value, Displayed, ABC):
    """A model as plain data, checked once when it is built."""

    #: What a file or the chapter calls the model. It is shown with results, and is not part of the value.
    name: str = ""

    #: Whether numbers in arrays of draws are the states themselves, as for a network from `from_pymc`, not positions.
    draws_hold_values: bool = False

    #: The variables that `intervene` has set, with their states.
    interventions: Mapping[Name, Name] = Frozen()

    #: The form that the built-in engine gives it.
    form: ClassVar[FormName] = "graph"

    #: Whether each table is the distribution of its last variable given the others.
    directed: ClassVar[bool] = False

    #: Whether evidence is a sequence, which also sets the number of variables.
    reads_sequences: ClassVar[bool] = False

    @abstractmethod
    def given(self, evidence: Evidence = None) -> "Problem":
        """This model with a user's evidence, checked against it."""

    def named(self, name: str) -> Self:
        """The same model under a name."""
        renamed = object.__new__(type(self))
        renamed.__dict__.update(self.__dict__, name=name)
        return renamed

    @property
    def title(self) -> str:
        """What results are about, such as "alarm" or "alarm under do(BP = LOW)". It may be empty."""
        return self.name


class Problem(Derives, ABC):
    """A spec, and evidence whose names are resolved to positions."""

    spec: Spec

    #: The evidence as the user gave it, in a tuple of one. Only `enumeration` reads it, to check all other readings.
    written: tuple[Evidence] | None = None

    #: The continuous leaves of a network. Their names come last in `names`.
    measurements: Sequence[Measurement] = ()

    @property
    def form(self) -> FormName:
        return self.spec.form

    @property
    @abstractmethod
    def names(self) -> Names:
        """The variables that an answer covers."""

    @property
    def with_states(self) -> Variables:
        """The variables whose values are named states. They come first in `names`."""
        return Variables((), ())

    def evidence_in_words(self) -> dict[Name, str]:
        """For each variable that has evidence, a text such as "rain = yes"."""
        return {}


class Discrete(Problem):
    """A problem over discrete variables, which are numbered as in `variables`.

    `findings` is what the evidence says of those variables directly. `scopes` lists the variables of each of the
    model's tables over them.
    """

    variables: Variables
    scopes: Sequence[Sequence[int]]
    findings: Sequence[Finding]

    @property
    def names(self) -> Names:
        return self.variables.names

    @property
    def with_states(self) -> Variables:
        return self.variables

    def evidence_in_words(self) -> dict[Name, str]:
        found = {self.names[each.variable]: each.text for each in self.findings}
        return found | {each.name: each.text for each in self.measurements if each.observed}

    def discrete_only(self, positions: Sequence[int], verb: str) -> Sequence[int]:
        """Refuse a position in `names` that is a measurement's."""
        for v in positions:
            if v >= len(self.variables):
                raise NotApplicable(f"{verb} takes discrete variables, but {self.names[v]!r} is a measurement.")
        return positions

    @cached_property
    def observed(self) -> dict[int, int]:
        """The position of the state of each variable that the evidence fixes."""
        allowed = {found.variable: np.flatnonzero(found.log_likelihood > -np.inf) for found in self.findings}
        return {v: int(states[0]) for v, states in allowed.items() if len(states) == 1}


@dataclass(frozen=True, eq=False)
class NetworkProblem(Discrete):
    """`scopes` follows the order of the spec's tables."""

    spec: "NetworkSpec"
    variables: Variables
    scopes: Sequence[Sequence[int]]
    findings: Sequence[Finding]
    measurements: Sequence[Measurement] = ()

    @property
    def names(self) -> Names:
        return self.spec.names


class NetworkSpec(Spec):
    """A spec with a fixed list of tables.

    `numbered` holds its discrete variables. `potentials` are its tables over them, as they were written, and `scopes`
    lists the variables of each. `measurements` are its continuous leaves, none observed.
    """

    numbered: Variables
    scopes: Sequence[Sequence[int]]
    potentials: Sequence[Floats]
    measurements: Sequence[Measurement] = ()

    @cached_property
    def names(self) -> Names:
        """The discrete variables, and then the measurements."""
        return Names([*self.numbered.names, *(measurement.name for measurement in self.measurements)])

    def given(self, evidence: Evidence = None) -> NetworkProblem:
        known, count = known_by_position(self.names, evidence), len(self.numbered)
        findings = tuple(finding(self.numbered, v, known[v]) for v in known if v < count)
        measured = tuple(each.at(known[v]) if v in known else each for v, each in enumerate(self.measurements, count))
        return NetworkProblem(self, self.numbered, self.scopes, findings, measured)


def discrete(problem: Problem, advice: str = "") -> Discrete:
    if not isinstance(problem, Discrete):
        raise NotApplicable(f"This needs a model whose variables are discrete. {advice}".rstrip())
    return problem


def checked_spec(model: object) -> Spec:
    """Whatever a user passed as a model, or an error that says what to pass instead."""
    if not isinstance(model, Spec):
        advice = "Pass a spec, such as a BayesianNetwork"
        if isinstance(model, tuple):
            advice = "Unpack it first, as in `model, evidence = weather()`"
        elif isinstance(model, str) or hasattr(model, "__fspath__"):
            advice = "Read a file with bridge.load"
        elif type(model).__module__.startswith("pgmpy"):
            advice = "Convert it with bridge.from_pgmpy"
        elif isinstance(getattr(model, "model", None), Spec):
            advice = "Pass its .model"
        raise ModelError(f"A {type(model).__name__} is not a model. {advice}.")
    return model


def positions_of(problem: Problem, names: Any) -> list[int]:
    """The positions of one variable or several, each once."""
    if isinstance(names, Mapping) and any(isinstance(value, str | int) for value in names.values()):
        raise OptionError("Give the variables as a list of names. What is observed goes in the evidence.")
    is_pair = isinstance(names, tuple) and problem.names.find(names) is not None  # such as ("wear", 3)
    several = isinstance(names, Iterable) and not isinstance(names, str) and not is_pair
    positions = [v for name in (names if several else [names]) for v in problem.names.meant_by(name)]
    if not positions:
        raise OptionError("The list of variables is empty. Name at least one.")
    return sorted(positions) if isinstance(names, set | frozenset) else list(dict.fromkeys(positions))
