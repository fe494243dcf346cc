"""The numbers of answers as flat arrays, so that tables and plots treat all kinds of model alike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.core.names import Name
from bridge.models.continuous import Continuous
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Problem, discrete
from bridge.models.variables import Variables

if TYPE_CHECKING:
    from bridge.checking.comparison import Comparison

MOMENTS = ("mean", "sd")

#: A probability above this is 1 but for rounding.
CERTAIN = 1 - 1e-14

DENIALS = ("no", "false", "absent", "0")


@dataclass(frozen=True, eq=False)
class Readings:
    """A value for each state of each variable. The "states" of a continuous variable are its mean and its sd."""

    variables: Variables
    values: Floats
    errors: Floats | None
    discrete: bool

    def labels(self) -> Iterator[tuple[Name, Name]]:
        for name, states in zip(self.variables.names, self.variables.states, strict=True):
            for state in states:
                yield name, state

    def owner(self, row: int) -> int:
        """The position of the variable that a value belongs to."""
        return int(np.searchsorted(self.variables.starts, row, side="right")) - 1

    def label(self, row: int) -> tuple[Name, Name]:
        v = self.owner(row)
        return self.variables.names[v], self.variables.states[v][row - self.variables.starts[v]]


def readings(answer: Answer) -> Readings:
    marginals = answer.marginals
    if isinstance(marginals, Probabilities):
        return Readings(marginals.variables, marginals.probabilities, marginals.standard_errors, True)
    moments: Any = marginals
    values, errors = np.column_stack([moments.means, moments.sds]).ravel(), moments.standard_errors
    flat_errors = None if errors is None else np.column_stack([errors, np.zeros_like(errors)]).ravel()
    return Readings(Variables(list(answer), [MOMENTS] * len(answer)), values, flat_errors, False)


@dataclass(frozen=True, eq=False)
class Lineup:
    """The readings of several methods, row by row. `reference` is the exact answer's, where there is one."""

    methods: Mapping[str, Readings]
    reference: Readings | None

    @property
    def first(self) -> Readings:
        return self.reference or next(iter(self.methods.values()))

    @property
    def columns(self) -> Mapping[str, Readings]:
        """The methods, after the exact answer if it was not asked for."""
        return {"exact": self.reference, **self.methods} if self.reference else self.methods

    @cached_property
    def units(self) -> Floats:
        """For each row, what errors are measured in: 1 for a probability, and else the variable's sd."""
        values = self.first.values
        return np.ones(len(values)) if self.first.discrete else np.repeat(np.where(values > 0, values, 1)[1::2], 2)

    @cached_property
    def gaps(self) -> Floats:
        """For each row, the largest error, or with no exact answer the range."""
        values = np.array([each.values for each in self.methods.values()])
        gaps = np.abs(values - self.reference.values).max(axis=0) if self.reference else np.ptp(values, axis=0)
        return gaps / self.units

    @cached_property
    def telling(self) -> Ints:
        """The rows worth showing: none of a variable that all methods find settled, and one of two that sum to 1."""
        variables = self.first.variables
        if not self.first.discrete:
            varies = np.repeat(self.first.values[1::2] > 0, 2)
            return np.flatnonzero(varies | (not varies.any()))
        starts, sizes = variables.starts[:-1], variables.sizes
        settled = np.logical_or.reduceat((self.first.values > CERTAIN) & (self.gaps < 1 - CERTAIN), starts)
        keep = np.repeat(~settled | settled.all(), sizes)
        # Of two states the first is kept, unless it is a denial: "x = 1" reads better than "x = 0".
        pairs = np.flatnonzero(sizes == 2).tolist()
        keep[starts[pairs] + np.array([str(variables.states[v][0]).lower() not in DENIALS for v in pairs], int)] = False
        return np.flatnonzero(keep)

    def worst(self, most: int) -> Ints:
        """The telling rows with the largest gaps, in the model's order."""
        return np.sort(self.telling[np.argsort(-self.gaps[self.telling], kind="stable")[:most]])


def lineup(result: "Comparison") -> Lineup | None:
    """None if no method gave an answer."""
    methods = {name: readings(answer) for name, answer in result.answers.items()}
    return Lineup(methods, None if result.reference is None else readings(result.reference)) if methods else None


def observed_in(problem: Problem) -> dict[Name, str]:
    """For each variable of a network or density that has evidence, that evidence in words."""
    if isinstance(problem, Continuous):
        return {
            name: f"{name} = {x:g}" for name, x in zip(problem.names, problem.values, strict=True) if not np.isnan(x)
        }
    return {problem.names[finding.variable]: finding.text for finding in discrete(problem).findings}


def seen_at(chain: ChainProblem, step: int) -> str:
    """The observation at a step, and in brackets its state if that is known; blank if nothing is."""
    text = re.sub(" in state (.*)", r" (\1)", chain.describe(step).removeprefix(f"step {step}").removeprefix(" ="))
    return re.sub(r"\d+\.\d{6,}", lambda digits: f"{float(digits[0]):.4g}", text).strip()
