"""Columns whose meaning a model gives: its states, or numbers. A bad cell marks only its own row."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, spelling
from bridge.inputs.cells import Notation, distinct, marks_a_blank, numbers_in, position_in, read_numbers

if TYPE_CHECKING:
    import pandas as pd

BLANK = -1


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


def as_numbers(column: "pd.Series", notation: Notation | None = None) -> tuple[Floats, dict[int, str]]:
    """The numbers, with NaN for a blank; and a message for each row that holds something else, by its position."""
    if column.dtype.kind in "iufb" and not np.isinf(numbers := numbers_in(column)).any():
        return numbers, {}
    codes, cells = distinct(column)
    values, wrong = read_numbers(cells, notation or Notation())
    where = "" if column.name is None else f"In the column {column.name!r}, "
    faults = {at: f"{where}{spelling(cells[at])!r:.60} {reason}." for at, reason in wrong.items()}
    return np.append(values, np.nan)[codes], _by_row(codes, faults)


def as_positions(
    column: "pd.Series", states: Sequence[Name], kind: str, bins: Floats | None = None, notation: Notation | None = None
) -> tuple[Ints, dict[int, str]]:
    """The position of each row's state, or BLANK; and a message for each row that names none.

    `kind` reads as "state of 'rain'". With `bins`, a number stands for the state whose bin it is in.
    """
    if bins is not None and column.dtype.kind in "iuf" and not np.isinf(numbers := numbers_in(column)).any():
        return np.where(np.isnan(numbers), BLANK, np.searchsorted(bins, numbers)), {}
    names, (codes, cells) = Names(states), distinct(column)
    found, faults = np.full(len(cells) + 1, BLANK), {}
    numbers, wrong = np.full(len(cells), np.nan), dict[int, str]()
    if bins is not None:
        numbers, wrong = read_numbers(cells, notation or Notation())
        found[:-1] = np.where(np.isnan(numbers), BLANK, np.searchsorted(bins, numbers))
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        if (position := position_in(names, cells[at])) is not None:
            found[at] = position
        elif "decimal" in wrong.get(at, ""):
            faults[at] = f"No {kind} fits {cells[at]!r:.60}, which {wrong[at]}."
        elif not marks_a_blank(cells[at], among_numbers=bins is not None):
            faults[at] = f"No {kind} is called {spelling(cells[at])!r:.60}. {names.hint(cells[at])}"
    return found[codes], _by_row(codes, faults)


def _by_row(codes: Ints, faults: dict[int, str]) -> dict[int, str]:
    rows = np.flatnonzero(np.isin(codes, list(faults))).tolist() if faults else []
    return {row: faults[codes[row]] for row in rows}
