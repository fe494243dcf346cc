"""The numbers of answers as flat arrays, so that tables and plots treat all kinds of model alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Moments, Probabilities
from bridge.answers.verdict import Comparison
from bridge.core.arrays import Floats, Ints
from bridge.core.names import Name
from bridge.core.variables import Steps, Variables
from bridge.inputs.timeline import StepNames
from bridge.report.sheet import MOST_ROWS

MOMENTS = ("mean", "sd")

#: A probability above this is 1 but for rounding.
CERTAIN = 1 - 1e-14

#: Of two states, tables and plots show the other one.
NEGATIVE_STATES = ("no", "false", "absent", "0")

#: The statuses of answers that can be used, and all statuses from the most trusted to the least.
USABLE = ("agrees", "passes")
TRUST = (*USABLE, "unchecked", "unconverged", "biased", "disagrees", "failed", "skipped")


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

    @cached_property
    def units(self) -> Floats:
        """For each row, what errors are measured in: 1 for a probability, and else the variable's sd."""
        values = self.values
        return np.ones(len(values)) if self.discrete else np.repeat(np.where(values > 0, values, 1)[1::2], 2)

    def in_rows_of(self, other: "Readings") -> "Readings":
        """Methods may differ in the Deterministics that they cover, and in the values of a count that they drew."""
        if self.variables is other.variables or self.of_steps or list(self.labels()) == list(other.labels()):
            return self
        own = {label: row for row, label in enumerate(self.labels())}
        rows, absent = [own.get(label, -1) for label in other.labels()], 0.0 if self.discrete else np.nan
        errors = None if self.errors is None else np.append(self.errors, 0)[rows]
        return Readings(other.variables, np.append(self.values, absent)[rows], errors, self.discrete)


def all_readings(answer: Answer) -> list[Readings]:
    """Those of the discrete variables and those of the continuous ones, but a long list after a short one."""
    marginals, found = answer.marginals, []
    if isinstance(marginals, Probabilities) and len(marginals.variables):
        found.append(Readings(marginals.variables, marginals.probabilities, marginals.standard_errors, True))
    moments = marginals.measured if isinstance(marginals, Probabilities) else marginals
    if isinstance(moments, Moments):
        errors = moments.standard_errors
        flat_errors = None if errors is None else np.column_stack([errors, np.zeros_like(errors)]).ravel()
        variables = Variables(moments.names, [MOMENTS] * len(moments))
        found.append(Readings(variables, moments.to_numpy().ravel(), flat_errors, False))
    return sorted(found, key=lambda read: max(len(read.values), MOST_ROWS))


@dataclass(frozen=True, eq=False)
class Lineup:
    """The readings of several methods, row by row.

    Errors are measured from `first`, the readings of the method `baseline`. `exact` says that those are the truth.
    """

    methods: Mapping[str, Readings]
    first: Readings
    baseline: str
    exact: bool

    @property
    def columns(self) -> Mapping[str, Readings]:
        """The methods, after the exact answer if it was not asked for."""
        return {self.baseline: self.first, **self.methods} if self.exact else self.methods

    def errors(self, method: str) -> Floats:
        return np.abs(self.columns[method].values - self.first.values) / self.first.units

    @cached_property
    def gaps(self) -> Floats:
        """For each row, the largest error."""
        return np.nan_to_num([self.errors(method) for method in self.methods]).max(axis=0)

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


def most_trusted(result: Comparison) -> Answer | None:
    """The exact answer, or else the one that the verdicts held others against, or else the best sampler's."""
    used = {verdict.against for verdict in result.verdicts.values()}

    def distrust(method: str) -> tuple[float, ...]:
        status, ess = result.verdicts[method].status, getattr(result.answers[method], "ess", 0)
        return status == "disagrees", method not in used, status not in USABLE, not ess, TRUST.index(status), -ess

    if result.reference is not None or not result.answers:
        return result.reference
    return result.answers[min(result.answers, key=distrust)]


def lineups(source: Comparison | Answer) -> list[Lineup]:
    """One for the discrete variables and one for the continuous ones, as far as there are answers on any."""
    if isinstance(source, Answer):
        return [Lineup({source.method: read}, read, source.method, False) for read in all_readings(source)]
    baseline = most_trusted(source)
    if baseline is None or not source.answers:
        return []
    found = [(method, read) for method, answer in source.answers.items() for read in all_readings(answer)]
    return [
        Lineup(
            {method: read.in_rows_of(first) for method, read in found if read.discrete == first.discrete},
            first,
            baseline.method,
            baseline is source.reference,
        )
        for first in all_readings(baseline)
    ]
