"""The numbers of answers as flat arrays, so that tables and plots treat all kinds of model alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Moments, Probabilities
from bridge.core.arrays import Floats, Ints
from bridge.core.names import Name, is_missing
from bridge.core.variables import Steps, Variables
from bridge.inputs.timeline import StepNames
from bridge.models.continuous import Continuous
from bridge.models.hmm import HMMProblem
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Problem, discrete

MOMENTS = ("mean", "sd")

#: A probability above this is 1 but for rounding.
CERTAIN = 1 - 1e-14

#: Of two states, tables and plots show the other one.
NEGATIVE_STATES = ("no", "false", "absent", "0")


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

    def title(self, v: int) -> str:
        """A variable as a reader knows it: "rain", "wear[3]", or for a chain "step 4"."""
        name = self.variables.names[v]
        return f"step {name}" if self.of_steps else str(name)

    @cached_property
    def of_steps(self) -> bool:
        """Whether the variables are the steps of a chain."""
        names = self.variables.names
        return isinstance(self.variables, Steps) or (isinstance(names, StepNames) and isinstance(names[0], int))


def all_readings(answer: Answer) -> list[Readings]:
    """Those of the discrete variables, and those of the continuous ones, as far as the answer has any."""
    marginals, found = answer.marginals, []
    if isinstance(marginals, Probabilities) and len(marginals.variables):
        found.append(Readings(marginals.variables, marginals.probabilities, marginals.standard_errors, True))
    moments = marginals.measured if isinstance(marginals, Probabilities) else marginals
    if isinstance(moments, Moments):
        errors = moments.standard_errors
        flat_errors = None if errors is None else np.column_stack([errors, np.zeros_like(errors)]).ravel()
        variables = Variables(moments.names, [MOMENTS] * len(moments))
        found.append(Readings(variables, moments.to_numpy().ravel(), flat_errors, False))
    return found


def readings(answer: Answer) -> Readings:
    """What a plot with one axis shows: the discrete variables, if there are any."""
    return all_readings(answer)[0]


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
    def informative(self) -> Ints:
        """The rows worth showing: none of a variable that all methods find settled, and one of two that sum to 1."""
        variables = self.first.variables
        if not self.first.discrete:
            varies = np.repeat(self.first.values[1::2] > 0, 2)
            return np.flatnonzero(varies | (not varies.any()))
        starts, sizes = variables.starts[:-1], variables.sizes
        settled = np.logical_or.reduceat((self.first.values > CERTAIN) & (self.gaps < 1 - CERTAIN), starts)
        keep = np.repeat(~settled | settled.all(), sizes)
        # Of two states the first is kept, unless it is a negative: "x = 1" reads better than "x = 0".
        pairs = np.flatnonzero(sizes == 2).tolist()
        keep[
            starts[pairs] + np.array([str(variables.states[v][0]).lower() not in NEGATIVE_STATES for v in pairs], int)
        ] = False
        return np.flatnonzero(keep)

    def worst(self, most: int) -> Ints:
        """The informative rows with the largest gaps, in the model's order."""
        return np.sort(self.informative[np.argsort(-self.gaps[self.informative], kind="stable")[:most]])


def lineups(answers: Mapping[str, Answer], reference: Answer | None) -> list[Lineup]:
    """One for the discrete variables and one for the continuous ones, as far as there are answers on any."""
    parts = list(zip(*map(all_readings, answers.values()), strict=True))
    exact = [None] * len(parts) if reference is None else all_readings(reference)
    return [Lineup(dict(zip(answers, part, strict=True)), own) for part, own in zip(parts, exact, strict=False)]


def observed_in(problem: Problem) -> dict[Name, str]:
    """For each variable of a network or density that has evidence, that evidence in words."""
    if isinstance(problem, Continuous):
        return {
            name: f"{name} = {x:g}" for name, x in zip(problem.names, problem.values, strict=True) if not np.isnan(x)
        }
    network = discrete(problem)
    found = {network.names[finding.variable]: finding.text for finding in network.findings}
    return found | {measurement.name: measurement.text for measurement in network.measurements if measurement.observed}


def seen_at(chain: ChainProblem, step: int) -> str:
    """The observation at a step, and in brackets its state if that is known; blank if nothing is."""
    if not isinstance(chain, HMMProblem):
        return ""
    seen, states, pins = chain.observations[step], chain.spec.states, chain.pins
    known = f" ({states[pins[step]]})" if pins is not None and pins[step] < len(states) else ""
    values = list(seen) if isinstance(seen, list | tuple | np.ndarray) else [seen]
    shown = ["?" if is_missing(x) else f"{x:.4g}" if isinstance(x, float) else str(x) for x in values]
    text = "" if all(map(is_missing, values)) else shown[0] if len(shown) == 1 else f"[{', '.join(shown)}]"
    return (text + known).strip()
