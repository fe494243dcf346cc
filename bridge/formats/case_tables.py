"""Cases from CSV, TSV and Excel: a row for each case, under a header that names the variables."""

from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.core.errors import EvidenceError, FormatError, NotApplicable
from bridge.core.names import Name, Names, listing
from bridge.core.options import choice
from bridge.core.variables import Variables
from bridge.formats.disk import PathLike, as_path
from bridge.formats.faults import Fault, at_line, naming, refuse_all
from bridge.formats.tables import Body, Sheet, is_comment, tell_notes, titles_of, without_empty_end
from bridge.inputs.cells import GIVE_DECIMAL, looks_numeric, tidied
from bridge.inputs.notices import notice
from bridge.inputs.profiles import Profile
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
    but the first of them becomes the index. Without a model, the cells of a CSV file are text, unless `numbers` asks
    for columns of numbers to be read as such. With `blank_lines="missing"`, every blank row is a case in which nothing
    is known.
    """
    if model is not None:
        cases = read_cases(path, model, blank_lines=blank_lines, decimal=decimal, encoding=encoding)
        return cases.set_axis(cases.index.get_level_values(0)) if cases.index.nlevels > 1 else cases
    body, positions = raw_cases(path, blank_lines=blank_lines, decimal=decimal, encoding=encoding)
    columns = {at: body.profile(at, title) for title, at in positions.items()}
    if slips := " ".join(column.slip for column in columns.values() if column.slip):
        if numbers or GIVE_DECIMAL in slips:  # as text, 1.234 would later be read without a doubt
            raise FormatError(f"{as_path(path)}: {slips}")
        notice(slips)
    tell_notes(columns.values())
    cells = {column.name: _cells(body, at, column, numbers) for at, column in columns.items()}
    return frame_from(cells, pd.RangeIndex(len(body.lines)))


def _cells(body: Body, position: int, column: Profile, numbers: bool) -> NDArray[Any]:
    """A cell to which a workbook gives a type keeps it."""
    is_read = column.kind == "numbers" and not (column.slip or column.doubt)
    if is_read and numbers:
        return column.cells
    is_text = body.frame[position].dtype != object or pd.api.types.infer_dtype(body.frame[position]) == "string"
    if column.kind == "words" and is_text:
        return column.cells
    if is_read and is_text and _needs_its_mark(body, position):  # whoever reads the text next will not know the mark
        cells = np.array(list(map(tidied, column.cells.tolist())), object)
    elif is_text:
        cells = body.words(position)
    else:
        cells = np.array([tidied(cell) if isinstance(cell, str) else cell for cell in body.cells(position)], object)
    return np.where(pd.isna(cells) if column.slip else column.codes < 0, np.array(None), cells)


def _needs_its_mark(body: Body, position: int) -> bool:
    return body.notation.decimal == "," or (
        bool(body.notation.decimal) and "," in "".join(filter(None, body.words(position)))
    )


def raw_cases(
    path: PathLike, *, blank_lines: str = "skip", decimal: str | None = None, encoding: str | None = None
) -> tuple[Body, dict[str, int]]:
    """The cells, and the position of each column that has a title."""
    with naming(path := as_path(path), of_data=True):
        sheet = Sheet(path, encoding, decimal)
        row = sheet.header_row()
        header = titles_of(sheet.top[row])
        named = {at: title for at, title in enumerate(header) if title}
        above = sheet.top[row - 1] if row else []
        is_data = sum(map(bool, above)) > 1 and any(looks_numeric(named[at]) or sheet.recurs(row, at) for at in named)
        if is_data or not named:
            raise Fault("This header leaves a column without a name. Name every column.", sheet.lines[max(row - 1, 0)])
        for title in (title for title, count in Counter(named.values()).items() if count > 1):
            raise Fault(f"Two columns are called {title!r}.", sheet.lines[row])
        if any(len(titles_of(each)) >= len(header) and all(each) and not is_comment(each) for each in sheet.top[:row]):
            notice(f"Line {sheet.lines[row]} is taken as the header, and the lines above it as remarks.")
        body = _cases(sheet, row, blank_lines)
        for at in (at for at in body.frame if at not in named and body.frame[at].notna().any()):
            notice(f"Column {at} has no name, and is left out.")
        return body, {title: at for at, title in named.items()}


def read_cases(
    path: PathLike,
    model: Spec,
    *,
    blank_lines: str = "skip",
    decimal: str | None = None,
    encoding: str | None = None,
    keep_unknown: bool = False,
    aside: Collection[Name] = (),
    dropped: Collection[Name] = (),
) -> pd.DataFrame:
    """The same as `load_cases`, with the columns set `aside` and all those that name no variable in the index.

    With `keep_unknown`, a cell that cannot be read stays as it was typed, for a batch to report with its case.
    """
    if checked_spec(model).reads_sequences:
        raise NotApplicable("This model reads sequences, not cases. Use bridge.load_sequences.")
    problem = discrete(model.given())
    with naming(path := as_path(path), of_data=True):
        sheet = Sheet(path, encoding, decimal)
        return cases_in(sheet, problem.names, problem.variables, blank_lines, keep_unknown, aside, dropped)


def cases_in(
    sheet: Sheet,
    names: Names,
    variables: Variables,
    blank_lines: str = "skip",
    keep_unknown: bool = False,
    aside: Collection[Name] = (),
    dropped: Collection[Name] = (),
) -> pd.DataFrame:
    """`names` lists the discrete `variables`, and then the measurements."""
    row = sheet.row_naming(names)
    if row is None:
        raise EvidenceError(f"No row at the top names a variable. The header should name some of {listing(names)}.")
    header, left_out = titles_of(sheet.top[row]), Names([*aside, *dropped])
    for name in (name for name in left_out if names.find(name) is None):
        Names(header).position(name, "column")
    offered = ["" if left_out.find(title) is not None else title for title in header]
    with at_line(sheet.lines[row]):
        positions = matched(offered, names, left_out)
    gone = {at for at, title in enumerate(header) if Names(list(dropped)).find(title) is not None}
    others = sorted(set(range(len(header))) - set(positions.values()) - gone)
    if unknown := [offered[at] for at in others if offered[at]]:
        notice(f"No variable is called {listing(unknown, len(unknown))}, so nothing in those columns is used as data.")
    body = _cases(sheet, row, blank_lines)
    labels = [pd.Index(body.words(at), dtype=object, name=header[at] or "case") for at in others]
    labels = [each for each in labels if each.notna().any()] or [pd.RangeIndex(len(body.lines))]
    columns = variable_columns(body, names, variables, positions, keep_unknown)
    return frame_from(columns, pd.MultiIndex.from_arrays(labels) if len(labels) > 1 else labels[0])


def _cases(sheet: Sheet, header_row: int, blank_lines: str) -> Body:
    body = sheet.body(header_row + 1, len(titles_of(sheet.top[header_row])))
    if choice("meaning of blank lines", blank_lines, ("skip", "missing")) == "skip":
        body = without_empty_end(body)
        if body.frame.shape[1] == 1 and body.blank.any():
            notice(
                f"Blank lines, such as line {body.lines[body.blank][0]}, are skipped. If they are cases in which "
                "nothing is known, keep them with blank_lines='missing'."
            )
        body = body.only(~body.blank)
    if not len(body.lines):
        raise Fault("There are no cases below the header.", sheet.lines[header_row])
    return body


def variable_columns(
    body: Body, names: Names, variables: Variables, positions: Mapping[int, int], keep_unknown: bool = False
) -> dict[Name, NDArray[Any]]:
    """The states of each variable, or a measurement's numbers, from its column. One error names all bad columns."""
    columns: dict[Name, NDArray[Any]] = {}
    faults = []
    for v, at in sorted(positions.items()):
        name, kind = names[v], f"state of {names[v]!r}"
        try:
            if v < len(variables):
                columns[name] = body.states(at, variables.states[v], kind, variables.bins.get(v), keep_unknown)
            else:
                columns[name] = body.numbers(at, name, keep_unknown)
        except Fault as fault:
            faults.append(fault)
    refuse_all(faults)
    return columns


def matched(header: list[str], names: Names, aside: Collection[Name] = ()) -> dict[int, int]:
    """The column of each variable. A near miss is refused, since leaving it out would change the answers."""
    position_of: dict[int, int] = {}
    for position, title in enumerate(header):
        v = names.find(title)
        if v is not None and position_of.setdefault(v, position) != position:
            raise EvidenceError(f"Two columns name {names[v]!r}.")
    absent = {str(name).casefold(): name for v, name in enumerate(names) if v not in position_of and name not in aside}
    misses = {
        title: f"The column {title!r} matches no variable. Did you mean {absent[near]!r}?"
        for title in header
        if title and names.find(title) is None
        for near in get_close_matches(title.casefold(), absent, n=1, cutoff=0.75)
    }
    if misses:
        raise EvidenceError(f"{' '.join(misses.values())} Rename or remove such a column.")
    return position_of


def frame_from(columns: Mapping[Name, NDArray[Any]], index: pd.Index) -> pd.DataFrame:
    """Names stay the objects that they are, with None for a blank; pandas would make a type of its own of them."""
    series = {name: pd.Series(column, dtype=column.dtype, copy=False) for name, column in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(len(index)), copy=False).set_axis(index)
