"""Cases from CSV and TSV: a row for each case, under a header that names the variables."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

from bridge.core.errors import EvidenceError, NotApplicable
from bridge.core.names import Name, Names, listing
from bridge.formats.disk import PathLike, as_path
from bridge.formats.faults import Fault, at_line, naming, notice
from bridge.formats.tables import cells
from bridge.formats.tables.header import first_full_row
from bridge.formats.tables.sheet import Sheet, filled_width, plain_cells, read_sheet
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Spec, discrete
from bridge.models.variables import Variables
from bridge.queries.infer import problem_of

if TYPE_CHECKING:
    import pandas as pd


def load_cases(path: PathLike, model: Spec | None = None, *, encoding: str | None = None) -> "pd.DataFrame":
    """A DataFrame with a row for each case, and None for a blank.

    With a model, columns and cells take its own names, in its order. Other columns are left out with a warning,
    but a first one becomes the index. Without a model, every cell is text.
    """
    import pandas as pd

    if isinstance(model, ChainSpec):
        raise NotApplicable("This model reads sequences, not cases. Use bridge.load_sequences.")
    path, variables = as_path(path), None if model is None else discrete(problem_of(model)).variables
    with naming(path, of_data=True):
        sheet = read_sheet(path, encoding)
        if variables is None:
            return pd.DataFrame(_text_columns(sheet), dtype=object)
        columns, labels = state_columns(sheet, variables)
        return pd.DataFrame(columns, index=labels and pd.Index(labels[1], name=labels[0]), dtype=object)


def _table(sheet: Sheet, header: int) -> tuple[list[str], Sheet]:
    titles = plain_cells(sheet.rows[header][: filled_width(sheet.rows[header])])
    body = sheet.below(header).rectangle(len(titles))
    if not body.rows:
        raise Fault("There are no cases below the header.", sheet.lines[header])
    return titles, body


def _text_columns(sheet: Sheet) -> dict[str, Sequence[str | None]]:
    header = first_full_row(sheet)
    titles, body = _table(sheet, header)
    body.refuse_totals()
    columns: dict[str, Sequence[str | None]] = {}
    for position, title in enumerate(titles):
        if title in columns:
            raise Fault(f"Two columns are called {title!r}.", sheet.lines[header])
        if title:
            columns[title] = cells.as_text(body.column(position))
        elif any(map(str.strip, body.column(position))):
            notice(f"Column {position + 1} has no name, and is left out.")
    return columns


def state_columns(
    sheet: Sheet, variables: Variables
) -> tuple[dict[Name, list[Name | None]], tuple[str, list[str]] | None]:
    """The states of each variable that has a column; and the first column's title and cells, if it is no variable."""
    names = variables.names
    header = _header(sheet, variables)
    titles, body = _table(sheet, header)
    with at_line(sheet.lines[header]):
        position_of = _matched(titles, names)
    columns = {
        names[v]: cells.as_names(
            body.column(position), body.lines, Names(variables.states[v]), f"state of {names[v]!r}"
        )
        for v, position in sorted(position_of.items())
    }
    if 0 in position_of.values():
        return columns, None
    body.refuse_totals()
    labels = plain_cells(body.column(0))
    return columns, (titles[0] or "case", labels) if any(labels) else None


def _header(sheet: Sheet, variables: Variables) -> int:
    """The row that names the most variables, unless that is a case whose states are also variables' names."""
    names = variables.names
    best = sheet.row_naming(names)
    if best is None:
        raise EvidenceError(f"No row at the top names a variable. The header should name some of {listing(names)}.")
    for number, row in enumerate(map(plain_cells, sheet.rows[:best])):
        pairs = zip(map(names.find, row), sheet.rows[best], strict=False)
        valid = [
            cells.is_missing(cell) or cells.position_in(Names(variables.states[v]), cell) is not None
            for v, cell in pairs
            if v is not None
        ]
        if valid and all(valid) and filled_width(row) >= filled_width(sheet.rows[best]):
            return number
    return best


def _matched(titles: list[str], names: Names) -> dict[int, int]:
    """The column of each variable. A near miss is refused, since leaving it out would change the answers."""
    position_of: dict[int, int] = {}
    for position, title in enumerate(titles):
        v = names.find(title)
        if v is not None and position_of.setdefault(v, position) != position:
            raise EvidenceError(f"Two columns name {names[v]!r}.")
    others = [title for title in titles if title and names.find(title) is None]
    absent = {str(name).casefold(): name for v, name in enumerate(names) if v not in position_of}
    for title in others:
        for near in get_close_matches(title.casefold(), absent, n=1, cutoff=0.75):
            raise EvidenceError(
                f"The column {title!r} matches no variable. Did you mean {absent[near]!r}? Rename it, or remove it."
            )
    if others:
        notice(f"No variable is called {listing(others)}, so nothing in those columns is used as data.")
    return position_of
