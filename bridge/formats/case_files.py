"""Cases from CSV, TSV and Excel: a row for each case, under a header that names the variables."""

from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.core.errors import EvidenceError, NotApplicable
from bridge.core.names import Name, Names, listing
from bridge.core.options import choice
from bridge.core.variables import Variables
from bridge.formats import cells
from bridge.formats.disk import PathLike, as_path
from bridge.formats.faults import Fault, at_line, naming, notice
from bridge.formats.sheets import Body, Sheet, Types, column_called, titles_of, without_empty_end
from bridge.models.spec import Spec, checked_spec, discrete


def load_cases(
    path: PathLike,
    model: Spec | None = None,
    *,
    numbers: bool = False,
    blank_lines: str = "skip",
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A DataFrame with a row for each case, and None for a blank (NaN among numbers).

    With a model, columns and cells take its own names, in its order. Other columns are left out with a warning,
    but the first of them becomes the index. Without a model, every cell is text, unless `numbers` asks for columns of
    numbers to be read as such. With `blank_lines="missing"`, every blank row is a case in which nothing is known.
    """
    cases = read_cases(path, model, numbers=numbers, blank_lines=blank_lines, decimal=decimal, encoding=encoding)
    return cases.set_axis(cases.index.get_level_values(0)) if cases.index.nlevels > 1 else cases


def read_cases(
    path: PathLike,
    model: Spec | None,
    *,
    numbers: bool = False,
    blank_lines: str = "skip",
    decimal: str | None = None,
    encoding: str | None = None,
    keep_unknown: bool = False,
) -> pd.DataFrame:
    """The same, with all the columns that name no variable in the index.

    With `keep_unknown`, a cell that names no state stays as it was typed, for a batch to report with its case.
    """
    if model is not None and checked_spec(model).reads_sequences:
        raise NotApplicable("This model reads sequences, not cases. Use bridge.load_sequences.")
    problem = None if model is None else discrete(model.given())
    keep_blanks = choice("meaning of blank lines", blank_lines, ("skip", "missing")) == "missing"
    with naming(path := as_path(path), of_data=True):
        sheet = Sheet(path, encoding, decimal)
        if problem is None:
            return _without_model(sheet, numbers, keep_blanks)
        return cases_in(sheet, problem.names, problem.variables, keep_blanks, keep_unknown)


def _without_model(sheet: Sheet, numbers: bool, keep_blanks: bool) -> pd.DataFrame:
    row = sheet.first_full_row()
    header = titles_of(sheet.top[row])
    named = [position for position, title in enumerate(header) if title]
    above = sheet.top[row - 1] if row else []
    if sum(map(bool, above)) > 1 and any(cells.looks_numeric(header[at]) or sheet.recurs(row, at) for at in named):
        raise Fault("This header leaves a column without a name. Name every column.", sheet.lines[row - 1])
    counts = Counter(header)
    for position, title in enumerate(header):
        if title and counts[title] > 1:
            raise Fault(f"Two columns are called {title!r}.", sheet.lines[row])
        if not title and sheet.sample(row + 1, position):
            notice(f"Column {position} has no name, and is left out.")
    numeric = [at for at in named if numbers and cells.holds_numbers(sheet.sample(row + 1, at))]
    body = _cases(sheet, row, sheet.body(row + 1, header, Types(numeric, set(named) - set(numeric))), keep_blanks)
    columns: dict[Name, NDArray[np.generic]] = {}
    for at in named:
        column, title = body.column(at), column_called(header, at)
        columns[header[at]] = column.as_floats(title) if at in numeric else column.as_categories(title, cells.MISSING)
    return as_frame(columns, pd.RangeIndex(len(body.lines)))


def cases_in(
    sheet: Sheet, names: Names, variables: Variables, keep_blanks: bool = False, keep_unknown: bool = False
) -> pd.DataFrame:
    """`names` lists the discrete `variables`, and then the measurements."""
    row = sheet.row_naming(names)
    if row is None:
        raise EvidenceError(f"No row at the top names a variable. The header should name some of {listing(names)}.")
    header = titles_of(sheet.top[row])
    with at_line(sheet.lines[row]):
        columns = VariableColumns(names, variables, matched(header, names))
    others = sorted(set(range(len(header))) - set(columns.positions.values()))
    if unknown := [header[at] for at in others if header[at]]:
        notice(f"No variable is called {listing(unknown)}, so nothing in those columns is used as data.")
    numeric = columns.numeric(sheet, row + 1)
    body = sheet.body(row + 1, header, Types(numeric, set(columns.positions.values()) - set(numeric), others))
    body = _cases(sheet, row, body, keep_blanks)
    labels = [pd.Index(body.column(at).as_words(), dtype=object, name=header[at] or "case") for at in others]
    labels = [each for each in labels if each.notna().any()] or [pd.RangeIndex(len(body.lines))]
    return as_frame(
        columns.read(body, numeric, keep_unknown), pd.MultiIndex.from_arrays(labels) if len(labels) > 1 else labels[0]
    )


def _cases(sheet: Sheet, header_row: int, body: Body, keep_blanks: bool) -> Body:
    if not keep_blanks:
        body = without_empty_end(body)
        if len(titles_of(sheet.top[header_row])) == 1 and body.blank.any():
            notice(
                f"Blank lines, such as line {body.lines[body.blank][0]}, are skipped. If they are cases in which "
                "nothing is known, keep them with blank_lines='missing' (--blank-lines missing on the command line)."
            )
        body = body.only(~body.blank)
    if not len(body.lines):
        raise Fault("There are no cases below the header.", sheet.lines[header_row])
    return body


class VariableColumns(NamedTuple):
    """The column of each of a network's variables that has one. `names` lists `variables`, then the measurements."""

    names: Names
    variables: Variables
    positions: Mapping[int, int]

    def numeric(self, sheet: Sheet, first: int) -> list[int]:
        """The columns of measurements, and of binned variables that are given as raw numbers."""

        def is_raw(v: int, position: int) -> bool:
            sample, states = sheet.sample(first, position), Names(self.variables.states[v])
            return cells.mostly_numeric(sample) and all(states.find(cell) is None for cell in sample)

        count, bins = len(self.variables), self.variables.bins
        return [at for v, at in self.positions.items() if v >= count or (v in bins and is_raw(v, at))]

    def read(self, body: Body, numeric: list[int], keep_unknown: bool = False) -> dict[Name, NDArray[np.generic]]:
        """The states of each variable, in the model's order; a measurement's numbers."""
        columns: dict[Name, NDArray[np.generic]] = {}
        variables = self.variables
        for v, at in sorted(self.positions.items()):
            name, column = self.names[v], body.column(at)
            if at not in numeric:
                kind = f"state of {name!r}"
                columns[name] = column.as_states(variables.states[v], kind, variables.bins.get(v), keep_unknown)
                continue
            columns[name] = values = column.as_floats(f"the column {name!r}")
            if v in variables.bins:
                states = np.array(variables.states[v], dtype=object)[np.searchsorted(variables.bins[v], values)]
                columns[name] = np.where(np.isnan(values), np.array(None), states)
        return columns


def matched(header: list[str], names: Names) -> dict[int, int]:
    """The column of each variable. A near miss is refused, since leaving it out would change the answers."""
    position_of: dict[int, int] = {}
    for position, title in enumerate(header):
        v = names.find(title)
        if v is not None and position_of.setdefault(v, position) != position:
            raise EvidenceError(f"Two columns name {names[v]!r}.")
    absent = {str(name).casefold(): name for v, name in enumerate(names) if v not in position_of}
    for title in (title for title in header if title and names.find(title) is None):
        for near in get_close_matches(title.casefold(), absent, n=1, cutoff=0.75):
            raise EvidenceError(
                f"The column {title!r} matches no variable. Did you mean {absent[near]!r}? Rename it, or remove it."
            )
    return position_of


def as_frame(columns: Mapping[Name, NDArray[np.generic]], index: pd.Index) -> pd.DataFrame:
    """Names stay the objects that they are, with None for a blank; pandas would make a type of its own of them."""
    series = {name: pd.Series(column, dtype=column.dtype, copy=False) for name, column in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(len(index)), copy=False).set_axis(index)
