"""A Bayesian network as a reader collects it, with the line of each part."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name, Names
from bridge.formats.faults import Fault, excerpt, notice
from bridge.formats.limits import Allowance
from bridge.models.bayesian import BayesianNetwork


class Draft:
    """Declare every variable, then give each its parents and its table, then build."""

    def __init__(self) -> None:
        self.variables: dict[Name, Sequence[Name]] = {}
        self.parents: dict[Name, Sequence[Name]] = {}
        self.tables: dict[Name, Any] = {}
        #: For tables written a row at a time: from the number of a row to its line. Called only for an error.
        self.row_lines: dict[Name, Callable[[int], int | None]] = {}
        self._lines: dict[Name | None, int | None] = {}
        self._allowance = Allowance()

    def declare(self, name: Name, states: Sequence[Name], line: int | None) -> None:
        if name in self.variables:
            raise Fault(f"The variable {name!r} is declared twice.", line)
        if not states:
            raise Fault(f"The variable {name!r} has no states.", line)
        if len(set(states)) < len(states):
            twice = Counter(states).most_common(1)[0][0]
            raise Fault(f"The variable {name!r} has the state {twice!r} twice.", line)
        self.variables[name], self._lines[name] = states, line

    def family(self, name: Name, parents: Sequence[Name], line: int | None) -> list[int]:
        """Record a variable's parents, and return the shape of its table."""
        if name in self.parents:
            raise Fault(f"The variable {name!r} has two tables.", line)
        try:
            shape = [len(self.variables[member]) for member in (*parents, name)]
            self._allowance.take(shape, f"The table of {name!r}")
        except KeyError as error:
            hint = Names(list(self.variables)).hint(error.args[0]) if self.variables else ""
            raise Fault(f"No variable {error} is declared. {hint}".strip(), line) from None
        except Fault as fault:
            raise Fault(str(fault), line) from None
        self.parents[name], self._lines[name] = parents, line
        return shape

    def build(self) -> BayesianNetwork:
        if not self.variables:
            raise Fault("The file declares no variable.")
        try:
            return BayesianNetwork(self.variables, self.parents, self.tables)
        except ModelError as error:
            line = self._lines.get(error.variable)
            if error.row is not None and error.variable in self.row_lines:
                line = self.row_lines[error.variable](error.row) or line
            raise Fault(str(error), line) from None


def numbers(words: Sequence[str], count: int, what: str, line: int | None = None) -> Floats:
    """Exactly `count` numbers. `what` reads as "The table of 'rain'"."""
    try:
        values = np.array(words, dtype=np.float64)
    except ValueError:
        raise Fault(f"{what} holds {excerpt(first_non_number(words))}, which is not a number.", line) from None
    if len(values) != count:
        raise Fault(f"{what} has {len(values):,} numbers, but needs {count:,}.", line)
    return values


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def first_non_number(words: Sequence[str]) -> str:
    return next(word for word in words if not is_number(word))


def unmodelled(name: str, kind: str, line: int) -> Fault:
    return Fault(
        f"The node {name!r} is of the kind {kind!r}. Only discrete chance nodes are modelled: "
        "remove it, or make it one, in the tool that saved the file.",
        line,
    )


def notice_observation(name: str, saved_property: str) -> None:
    """JavaBayes saves evidence in the model, as the property "observed STATE"."""
    keyword, _, state = saved_property.strip().partition(" ")
    if keyword == "observed":
        notice(
            f"The file also saves the observation {name} = {state}. It is not applied: give it as evidence to use it."
        )
