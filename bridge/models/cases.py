"""Tables of cases: a row for each case, a column for each variable, and blanks for what is unknown."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Ints
from bridge.core.errors import EvidenceError, UnknownName
from bridge.core.names import Names
from bridge.models.variables import Variables

if TYPE_CHECKING:
    import pandas as pd

BLANK = -1


def as_frame(cases: Any) -> "pd.DataFrame":
    """A DataFrame, from one, from a list of {variable: state}, or from {variable: column}."""
    import pandas as pd

    rows = isinstance(cases, list | tuple) and all(isinstance(case, Mapping) for case in cases)
    columns = isinstance(cases, Mapping) and all(np.ndim(column) == 1 for column in cases.values())
    if rows or (columns and len({len(column) for column in cases.values()}) == 1):
        cases = pd.DataFrame(cases, dtype=object)
    if not isinstance(cases, pd.DataFrame):
        raise EvidenceError(
            "Give the cases as a DataFrame with a column for each variable, or as a list of {variable: state}, "
            f"not as this {type(cases).__name__}. bridge.load_cases reads a file."
        )
    if len(cases) == 0:
        raise EvidenceError("There are no cases.")
    return cases


def state_positions(variables: Variables, frame: "pd.DataFrame") -> Ints:
    """[case, variable] state positions, BLANK for a blank cell or an absent column.

    A column that matches no variable is an error: were it a misspelt one, ignoring it would change the answers.
    """
    positions = np.full((len(frame), len(variables)), BLANK)
    seen: dict[int, Any] = {}
    for label, column in frame.items():
        v = variables.names.find(label)
        if v is None:
            raise UnknownName(
                f"The column {label!r} matches no variable. {variables.names.hint(label)} "
                "If it is not evidence, drop it or make it the index."
            )
        if v in seen:
            raise EvidenceError(f"The columns {seen[v]!r} and {label!r} both name {variables.names[v]!r}.")
        seen[v] = label
        positions[:, v] = _column_positions(variables, v, column)
    return positions


def _column_positions(variables: Variables, v: int, column: "pd.Series") -> Ints:
    states, name = Names(variables.states[v]), variables.names[v]
    try:
        codes, cells = column.factorize()
    except TypeError:
        raise EvidenceError(
            f"The column of {name!r} holds a set, list or mapping. A cell holds one state, or is blank; "
            "infer takes other kinds of evidence."
        ) from None
    found = []
    for code, cell in enumerate(cells):
        position = states.find(cell)
        if position is None and str(cell).strip():
            row = column.index[np.argmax(codes == code)]
            raise UnknownName(f"Row {row}: no state of {name!r} is called '{cell}'. {states.hint(cell)}")
        found.append(BLANK if position is None else position)
    return np.array([*found, BLANK])[codes]  # pandas gives a missing cell the code -1


def frame_of(variables: Variables, positions: Ints) -> "pd.DataFrame":
    """[case, variable] state positions, as a table of state names."""
    import pandas as pd

    columns = {name: pd.Index(variables.states[v]).take(positions[:, v]) for v, name in enumerate(variables.names)}
    return pd.DataFrame(columns, copy=False)
