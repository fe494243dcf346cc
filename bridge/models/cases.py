"""Tables of cases: a row for each case, a column for each variable, and blanks for what is unknown."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, as_written
from bridge.core.errors import EvidenceError, UnknownName
from bridge.core.names import Name, Names, as_number
from bridge.core.variables import Variables
from bridge.emissions.numeric import BLANK_TEXTS
from bridge.models.evidence import Measurement
from bridge.models.spec import NetworkSpec

if TYPE_CHECKING:
    import pandas as pd

BLANK = -1


class Cases(NamedTuple):
    """A table of cases, read against a network.

    `positions[case, variable]` holds state positions or BLANK, and `values[case, measurement]` numbers or NaN. A
    cell that names no state is left blank, and `unknown` then has a message for its case.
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
        """The same cases, or an error if a cell names no state."""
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


def as_frame(cases: object) -> "pd.DataFrame":
    """A DataFrame, from one, from a list of {variable: state}, or from {variable: column}."""
    import pandas as pd

    rows = isinstance(cases, list | tuple) and all(isinstance(case, Mapping) for case in cases)
    columns = list(cases.values()) if isinstance(cases, Mapping) else []
    if rows or (all(np.ndim(column) == 1 for column in columns) and len(set(map(len, columns))) == 1):
        cases = pd.DataFrame(cases, dtype=object)
    if not isinstance(cases, pd.DataFrame):
        raise EvidenceError(
            "Give the cases as a DataFrame with a column for each variable, or as a list of {variable: state}, "
            f"not as this {type(cases).__name__}. bridge.load_cases reads a file."
        )
    if len(cases) == 0:
        raise EvidenceError("There are no cases.")
    return cases


def read_cases(network: NetworkSpec, cases: object) -> Cases:
    """Whatever a user passed as cases, with raw numbers put in their bins."""
    return _read(network.numbered, network.measurements, network.names, as_frame(cases))


def state_positions(variables: Variables, frame: "pd.DataFrame") -> Ints:
    """[case, variable] state positions, BLANK for a blank cell or an absent column. Every cell must name a state."""
    return _read(variables, (), variables.names, frame).known().positions


def _read(variables: Variables, measurements: Sequence[Measurement], names: Names, frame: "pd.DataFrame") -> Cases:
    """A column that matches no variable is an error: were it a misspelt one, ignoring it would change the answers."""
    positions = np.full((len(frame), len(variables)), BLANK)
    values = np.full((len(frame), len(measurements)), np.nan)
    unknown: dict[int, str] = {}
    seen: dict[int, object] = {}
    for label, column in frame.items():
        v = names.find(label)
        if v is None:
            raise UnknownName(
                f"The column {label!r} matches no variable. {names.hint(label)} "
                "If it is not evidence, drop it or make it the index."
            )
        if v in seen:
            raise EvidenceError(f"The columns {seen[v]!r} and {label!r} both name {names[v]!r}.")
        seen[v] = label
        if v < len(variables):
            positions[:, v] = _column_positions(variables, v, column, unknown)
        else:
            values[:, v - len(variables)] = _column_values(measurements[v - len(variables)], column)
    return Cases(frame.index, positions, values, unknown)


def numbers_in(column: "pd.Series | pd.Index") -> Floats:
    """A numeric column as it is written, with NaN for a blank."""
    width = column.dtype.itemsize if column.dtype.kind == "f" else 8
    return as_written(column.to_numpy(dtype=f"f{width}", na_value=np.nan))


def _column_positions(variables: Variables, v: int, column: "pd.Series", unknown: dict[int, str]) -> Ints:
    """Adds to `unknown` the cases whose cell names no state."""
    states, name = Names(variables.states[v]), variables.names[v]
    if v in variables.bins and column.dtype.kind in "iuf":
        numbers = numbers_in(column)
        if not np.isinf(numbers).any():
            return np.where(np.isnan(numbers), BLANK, np.searchsorted(variables.bins[v], numbers))
    codes, cells = _distinct_cells(name, column)
    found, faults = [], {}
    for code, cell in enumerate(cells):
        raw = v in variables.bins and as_number(cell) is not None
        position = variables.state_position(v, cell) if raw else states.find(cell)
        if position is None and str(cell).strip() not in BLANK_TEXTS:
            faults[code] = f"no state of {name!r} is called '{cell}'. {states.hint(cell)}"
        found.append(BLANK if position is None else position)
    for case in np.flatnonzero(np.isin(codes, list(faults))).tolist() if faults else ():
        unknown.setdefault(case, f"Row {column.index[case]}: {faults[codes[case]]}")
    return np.array([*found, BLANK])[codes]


def _column_values(measurement: Measurement, column: "pd.Series") -> Floats:
    if column.dtype.kind in "iuf":
        with suppress(EvidenceError):  # the search below names the row
            return measurement.family.encode(column.to_numpy(dtype=np.float64, na_value=np.nan), Names(()))[:, 0]
    codes, cells = _distinct_cells(measurement.name, column)
    found = []
    for code, cell in enumerate(cells):
        try:
            found.append(np.nan if str(cell).strip() in BLANK_TEXTS else measurement.at(cell).value)
        except EvidenceError as error:
            raise EvidenceError(f"Row {column.index[np.argmax(codes == code)]}: {error}") from None
    return np.array([*found, np.nan])[codes]


def _distinct_cells(name: Name, column: "pd.Series") -> tuple[Ints, "pd.Index"]:
    """The distinct cells, after the position of each cell among them. A missing cell has the position -1."""
    try:
        return column.factorize()
    except TypeError:
        raise EvidenceError(
            f"The column of {name!r} holds a set, list or mapping. A cell holds one state, or is blank; "
            "infer takes other kinds of evidence."
        ) from None


def frame_of(variables: Variables, positions: Ints) -> "pd.DataFrame":
    """[case, variable] state positions, as a table of state names."""
    import pandas as pd

    columns = {name: pd.Index(variables.states[v]).take(positions[:, v]) for v, name in enumerate(variables.names)}
    return pd.DataFrame(columns, copy=False)
