"""What the readers and writers of models share: limits, a network as it is collected, and names that can be saved."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name, Names, listing
from bridge.formats.faults import Fault, excerpt, is_number
from bridge.inputs.notices import notice
from bridge.models.bayesian import BayesianNetwork

# The largest published networks use a fiftieth of these.
MOST_ENTRIES = 2**25  # in all the tables of a model
MOST_AXES = 64  # NumPy's own limit

USE_OURS = "Save it as .yaml or .json"


class Allowance:
    """Counts the entries of a model's tables as they are declared, before any is allocated."""

    def __init__(self) -> None:
        self.entries = 0

    def take(self, shape: Sequence[int], what: str) -> int:
        """The number of entries in a table of this shape. `what` reads as "The table of 'rain'"."""
        if len(shape) > MOST_AXES:
            raise Fault(f"{what} is over {len(shape):,} variables; the limit is {MOST_AXES}.")
        size = math.prod(shape)
        self.entries += size
        if self.entries > MOST_ENTRIES:
            raise Fault(f"{what} has {size:,} entries; the limit for all of a file's tables is {MOST_ENTRIES:,}.")
        return size


class Draft:
    """Declare every variable, then give each its parents and its table, then build."""

    def __init__(self) -> None:
        self.variables: dict[Name, Sequence[Name]] = {}
        self.parents: dict[Name, Sequence[Name]] = {}
        self.tables: dict[Name, Floats] = {}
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
        word = next(word for word in words if not is_number(word))
        raise Fault(f"{what} holds {excerpt(word)}, which is not a number.", line) from None
    if len(values) != count:
        raise Fault(f"{what} has {len(values):,} numbers, but needs {count:,}.", line)
    return values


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


def discrete_network(model: object, title: str) -> BayesianNetwork:
    """Other tools' formats hold states and tables, and nothing else. `title` is the format's name."""
    if not isinstance(model, BayesianNetwork):
        raise Fault(f"{title} holds a BayesianNetwork, not a {type(model).__name__}. {USE_OURS}.")
    if model.measurements:
        raise Fault(f"{title} cannot hold the measurement {model.measurements[0].name!r}. {USE_OURS}.")
    if model.bins:
        raise Fault(
            f"{title} cannot hold the bins of {listing(model.bins)}. {USE_OURS}; or, to keep the states alone, "
            "save dataclasses.replace(model, bins={})."
        )
    return model


def spelled(names: Iterable[Name], allowed: str, rule: str) -> list[str]:
    """Names as text, each of which must match a pattern. `rule` reads as "BIF has no way to write a quote"."""
    texts = [str(name) for name in names]
    for text in texts:
        if not re.fullmatch(allowed, text):
            raise Fault(f"The name {text!r} cannot be saved: {rule}. {USE_OURS}, or change the name.")
    return texts


def written_rows(table: Floats, separator: str = " ") -> list[str]:
    """Each innermost row, with as many digits as give the same bits again."""
    width = table.shape[-1] if table.ndim else 1
    return [separator.join(map(repr, row)) for row in table.reshape(-1, width).tolist()]
