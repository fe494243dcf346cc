"""Tables of cases: a row for each case, a column for each variable, and blanks for what is unknown."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import EvidenceError, UnknownName
from bridge.core.names import Name, Names, listing
from bridge.core.variables import Variables
from bridge.inputs.cases import BLANK, as_frame, as_numbers, as_positions
from bridge.inputs.cells import Notation, place_of, refuse_totals
from bridge.models.evidence import Measurement
from bridge.models.spec import NetworkSpec

if TYPE_CHECKING:
    import pandas as pd


class Cases(NamedTuple):
    """A table of cases, read against a network.

    `positions[case, variable]` holds state positions or BLANK, and `values[case, measurement]` numbers or NaN. A
    cell that is neither is left blank, and `unknown` then has a message for its case.
    """

    labels: "pd.Index"
    positions: Ints
    values: Floats
    unknown: dict[int, str]

    @property
    def given(self) -> Bools:
        """[case, the network's names]: whether the cell is filled."""
        return np.hstack([self.positions != BLANK, ~np.isnan(self.values)])

    def known(self) -> "Cases":
        """The same cases, or an error if a cell cannot be read."""
        if self.unknown:
            raise UnknownName(self.unknown[min(self.unknown)])
        return self

    def take(self, rows: Ints | Bools) -> "Cases":
        """Some of the cases."""
        chosen = np.arange(len(self.labels))[rows].tolist() if self.unknown else []
        unknown = {new: self.unknown[old] for new, old in enumerate(chosen) if old in self.unknown}
        return Cases(self.labels[rows], self.positions[rows], self.values[rows], unknown)

    def evidence(self, network: NetworkSpec, case: int) -> dict[Name, Name | float]:
        """One case as evidence."""
        filled = np.flatnonzero(self.positions[case] != BLANK).tolist()
        measured = {each.name: value for each, value in zip(network.measurements, self.values[case], strict=True)}
        return network.numbered.only(filled).named(self.positions[case, filled]) | measured


def read_cases(network: NetworkSpec, cases: object) -> Cases:
    """Whatever a user passed as cases, with raw numbers put in their bins."""
    refuse_totals(frame := as_frame(cases), network.numbered.states)
    return _read(network.numbered, network.measurements, network.names, frame)


def state_positions(variables: Variables, frame: "pd.DataFrame") -> Ints:
    """[case, variable] state positions, BLANK for a blank cell or an absent column. Every cell must name a state."""
    return _read(variables, (), variables.names, frame).known().positions


def _read(variables: Variables, measurements: Sequence[Measurement], names: Names, frame: "pd.DataFrame") -> Cases:
    positions = np.full((len(frame), len(variables)), BLANK)
    values = np.full((len(frame), len(measurements)), np.nan)
    notation, unknown = Notation(frame=frame), dict[int, str]()
    for v, at in _columns_of(names, list(frame.columns)).items():
        column, kind = frame.iloc[:, at], f"state of {names[v]!r}"
        if v < len(variables):
            positions[:, v], faults = as_positions(column, variables.states[v], kind, variables.bins.get(v), notation)
        else:
            values[:, v - len(variables)], faults = _measured(measurements[v - len(variables)], column, notation)
        unknown = {row: f"{place_of(frame.index, row)}: {fault}" for row, fault in faults.items()} | unknown
    return Cases(frame.index, positions, values, {row: text[0].upper() + text[1:] for row, text in unknown.items()})


def _columns_of(names: Names, titles: Sequence[object]) -> dict[int, int]:
    """A column that matches no variable is an error: were it a misspelt one, ignoring it would change the answers."""
    if strangers := [title for title in titles if names.find(title) is None]:
        hints = dict.fromkeys(map(names.hint, strangers))
        which = "The column {} matches" if len(strangers) == 1 else "The columns {} match"
        raise UnknownName(
            f"{which.format(listing(strangers, len(strangers)))} no variable. {' '.join(hints)} "
            f"Use frame.drop(columns={strangers}) to leave out what is not evidence."
        )
    found: dict[int, int] = {}
    for at, title in enumerate(titles):
        if found.setdefault(v := names.position(title), at) != at:
            raise EvidenceError(f"The columns {titles[found[v]]!r} and {title!r} both name {names[v]!r}.")
    return found


def _measured(measurement: Measurement, column: "pd.Series", notation: Notation) -> tuple[Floats, dict[int, str]]:
    """A number that the measurement cannot take, such as a negative count, is a fault too."""
    values, faults = as_numbers(column, notation)
    try:
        return measurement.family.encode(values, Names(()))[:, 0], faults
    except EvidenceError:
        refused = {}
    for value in np.unique(values[~np.isnan(values)]).tolist():
        try:
            measurement.at(value)
        except EvidenceError as error:
            refused[value] = str(error)
    is_refused = np.isin(values, list(refused))
    faults |= {row: refused[values[row]] for row in np.flatnonzero(is_refused).tolist()}
    return np.where(is_refused, np.nan, values), faults


def frame_of(variables: Variables, positions: Ints) -> "pd.DataFrame":
    """[case, variable] state positions, as a table of state names."""
    import pandas as pd

    columns = {name: pd.Index(variables.states[v]).take(positions[:, v]) for v, name in enumerate(variables.names)}
    return pd.DataFrame(columns, copy=False)
