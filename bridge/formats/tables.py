"""The table in a CSV, TSV or Excel file: where its header is, and its cells. `inputs/` says what they mean."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names
from bridge.core.options import choice
from bridge.formats.delimited import TOP, TextGrid
from bridge.formats.disk import read_bytes, read_text, suffix_of
from bridge.formats.faults import Fault, at_line
from bridge.inputs.cases import as_numbers, as_positions
from bridge.inputs.cells import Cells, Notation, distinct, looks_numeric, marks_a_blank, refuse_totals, tidied
from bridge.inputs.dates import is_date
from bridge.inputs.notices import notice
from bridge.inputs.profiles import Profile, profile, profile_of_cells

if TYPE_CHECKING:
    from bridge.formats.workbooks import WorkbookGrid

#: So many full rows above a header may be remarks.
MOST_REMARKS = 20


@dataclass(frozen=True)
class Body:
    """The rows below the header, under their lines, with a column for each position and NaN for a blank cell.

    A `blank` row is a line with nothing on it. An `empty` one is that, or a row of blank cells. The `frame` may
    be packed, with categories, floats and dates for text; `cells` undoes that.
    """

    frame: pd.DataFrame
    blank: Bools
    empty: Bools
    notation: Notation
    as_typed: Callable[[], pd.DataFrame]

    @property
    def lines(self) -> Ints:
        return self.frame.index.to_numpy()

    def only(self, kept: Bools) -> "Body":
        if kept.all():
            return self
        return replace(self, frame=self.frame[kept], blank=self.blank[kept], empty=self.empty[kept])

    def cells(self, position: int) -> pd.Series:
        """As the file has them."""
        column = self.frame[position]
        return self.as_typed()[position].loc[column.index] if column.dtype.kind in "fM" else column.astype(object)

    def profile(self, position: int, title: Name | None) -> Profile:
        column = self.frame[position]
        if column.dtype == "category":  # which no user declared
            return profile_of_cells(*distinct(column), column.index, title, self.notation)
        return profile(column, title, self.notation)

    def words(self, position: int) -> Cells:
        """The words of a text, in which only an empty cell is missing."""
        column = self.frame[position]
        codes, cells = distinct(self.cells(position) if column.dtype.kind in "fM" else column)
        return np.array([*(tidied(cell) or None for cell in cells), None], object)[codes]

    def numbers(self, position: int, title: Name | None, keep_unknown: bool = False) -> NDArray[Any]:
        """With NaN for what is missing. With `keep_unknown`, a cell that is no number stays as it is."""
        column = self.frame[position]
        values, faults = as_numbers(column.rename(title), self.notation)
        for row, message in () if keep_unknown else faults.items():
            raise Fault(f"{message} Leave the cell blank if it is missing.", int(self.lines[row]))
        return np.where(np.isin(np.arange(len(values)), list(faults)), column, values) if faults else values

    def states(
        self, position: int, states: Sequence[Name], kind: str, bins: Floats | None = None, keep_unknown: bool = False
    ) -> Cells:
        """The model's own names, and None for what is missing. `kind` reads as "state of 'rain'"."""
        column = self.cells(position) if self.frame[position].dtype.kind == "M" else self.frame[position]
        if column.dtype == "category":
            kinds = pd.Series(column.array.categories, dtype=object)
            positions, faults = as_positions(kinds, states, kind, bins, self.notation)
            if not faults:
                return np.array([*states, None], object)[np.append(positions, -1)].take(column.array.codes)
        positions, faults = as_positions(column, states, kind, bins, self.notation)
        for row, message in () if keep_unknown else faults.items():
            with at_line(int(self.lines[row])):
                raise EvidenceError(f"{message} Leave the cell blank if it is missing.")
        named = np.array([*states, None], object)[positions]
        named[list(faults)] = column.iloc[list(faults)].to_numpy(object)
        return named


class Sheet:
    """`top` has the first rows as text, and `lines` their lines. A blank line has no cells."""

    def __init__(self, path: Path, encoding: str | None = None, decimal: str | None = None) -> None:
        suffix, self.decimal = suffix_of(path), decimal and choice("decimal mark", decimal, (".", ","))
        if suffix in (".xls", ".ods", ".json", ".yaml", ".yml"):
            raise Fault("Tables of data are read from CSV, TSV and .xlsx. Save this one as CSV.")
        self._grid: TextGrid | WorkbookGrid
        if suffix == ".xlsx":
            from bridge.formats import workbooks

            self._grid = workbooks.WorkbookGrid(read_bytes(path))
        else:
            self._grid = TextGrid(read_text(path, encoding), suffix, decimal)
        self._packed = cache(self._grid.packed)
        self.top, self.lines, self.separator = self.rows(TOP), self._grid.lines[:TOP].tolist(), self._grid.separator
        if not any(map(any, self.top)) and self.cells.isna().all(axis=None):
            raise Fault("The file is empty.")

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every row, under its line. For a large file, `body` is much quicker."""
        return self._grid.cells(0)

    def rows(self, count: int | None = None) -> list[list[str]]:
        """The first rows as text, or all of them."""
        cells = self._grid.cells(0, count).to_numpy(object, na_value="").tolist()
        return [list(map(tidied, row[:width])) for row, width in zip(cells, self._grid.widths.tolist(), strict=False)]

    def below(self, row: int, position: int) -> list[str]:
        """A few hundred of the filled cells below a row, spread evenly down to the end of the file."""
        cells = self._packed(row + 1)[0].get(position, pd.Series()).dropna()
        texts = map(tidied, cells.iloc[:: 1 + len(cells) // TOP])
        return [text for text in texts if not marks_a_blank(text, among_numbers=True)]

    def header_row(self) -> int:
        """The first row that is not a title, a remark such as `Site: Oslo`, or a row of group names."""
        top = self.top
        used = {position for row in top[len(top) // 2 :] for position, cell in enumerate(row) if cell}
        needed = used - {0}  # pandas and R leave the name of the index blank
        filled = {n: {position for position, cell in enumerate(row) if cell} for n, row in enumerate(top) if any(row)}
        full = [n for n, own in filled.items() if own >= needed or all(looks_numeric(top[n][at]) for at in own)]
        first = next(iter(full or filled), 0)
        for count, (above, n) in enumerate(pairwise(full[:MOST_REMARKS]), 1):
            is_marked = is_comment(top[above]) or (re.search(":( |$)", top[above][0]) and top[above][-1][-1:] != ":")
            if not is_marked and (len(used) > 2 or self._may_be_data(above)):
                break
            is_prose = " " in top[above][0] and (len(used) == 1 or n > above + 1)
            if is_marked:
                is_header = (is_comment(top[above]) and len(used) == 1) or any(self._titles_in(n))
            else:
                is_header = (is_prose or (count > 1 and len(used) == 2)) and all(self._titles_in(n))
            first = n if is_header else first
        return first

    def _may_be_data(self, row: int) -> bool:
        cells = self.top[row]
        return _is_value(cells[0]) or any(self.recurs(row, at) for at, cell in enumerate(cells) if cell)

    def _titles_in(self, row: int) -> list[bool]:
        """For each cell, whether it is unlike those below: a word above numbers or dates, or above words that recur."""
        cells = {at: cell for at, cell in enumerate(self.top[row]) if cell}
        if any(_is_value(cell) or self.recurs(row, at) for at, cell in cells.items()):
            return [False]
        below = [profile([each[at] for each in self.top[row + 1 :] if at < len(each)]) for at in cells]
        return [each.kind != "words" or 2 * len(each.values) <= each.counts.sum() for each in below]

    def row_naming(self, names: Names) -> int | None:
        """The first row that holds one of these names, and is as full as the row that holds the most."""
        known = {cell for cell in set().union(*self.top) if names.find(cell) is not None}
        counts = [len(known.intersection(row)) for row in self.top]
        filled = [sum(map(bool, row[1:])) for row in self.top]
        best = counts.index(max(counts))
        return next((n for n, count in enumerate(counts) if count and filled[n] >= filled[best]), None)

    def recurs(self, row: int, position: int) -> bool:
        """Whether a cell of the top appears again in its column, anywhere below."""
        cell = self.top[row][position]
        if any(each[position : position + 1] == [cell] for each in self.top[row + 1 :]):
            return True
        if len(self._grid.lines) <= TOP or self._grid.count(cell) < 2:
            return False
        return cell in map(tidied, distinct(self._grid.cells(row + 1, columns=[position])[position])[1])

    def body(self, first: int, width: int) -> Body:
        """The rows from `first` on, each of which must have `width` cells, or none."""
        (cells, mark), widths = self._packed(first), self._grid.widths[first:]
        empty = np.ones(len(cells), bool)
        for _, column in cells.items():
            if empty.any():
                empty &= pd.isna(column.array)
        wrong = np.flatnonzero(~empty & ((widths < width) | cells.iloc[:, width:].notna().any(axis=1).to_numpy()))
        if len(wrong):
            quoting = f", and quote a cell that holds {self.separator!r}" if self.separator else ""
            raise Fault(
                f"This row has {widths[wrong[0]]} cells, but the table has {width} columns. "
                f"Write an empty cell for what is unknown{quoting}.",
                int(cells.index[wrong[0]]),
            )
        frame = cells.iloc[:, :width]
        if not empty.all():
            end = len(empty) - int(np.argmin(empty[::-1]))
            with at_line(int(frame.index[end - 1])):
                refuse_totals(frame.iloc[:end])
        # pandas writes a blank in a single column as "", which is a step or a case like any other.
        empty &= (widths != 1) | (width > 1)
        notation = Notation(self.decimal, self.separator == ";", frame, mark)
        return Body(frame, widths == 0, empty, notation, cache(partial(self._grid.cells, first)))


def _is_value(cell: str) -> bool:
    return looks_numeric(cell) or is_date(cell) or marks_a_blank(cell, among_numbers=True)


def without_empty_end(body: Body) -> Body:
    """Spreadsheets save rows of blank cells below a table. They could be data too, so the user is told."""
    end = len(body.empty) - int(np.argmin(body.empty[::-1])) if not body.empty.all() else 0
    dropped = body.lines[end:][~body.blank[end:]]
    if len(dropped) and end:
        notice(
            f"From line {dropped[0]} on, {len(dropped):,} row(s) of blank cells are left out. To keep them as missing "
            "data, give blank_lines='missing'."
        )
    return body.only(np.arange(len(body.empty)) < end)


def tell_notes(columns: Iterable[Profile]) -> None:
    """For a reader that returns the cells as they were read. Its frame no longer holds a mark that was blanked."""
    for note in (note for column in columns for note in column.notes):
        notice(re.sub(r"use frame.astype.*", "give it another name in the file.", note))


def titles_of(row: list[str]) -> list[str]:
    """A row's cells, up to the last that holds something."""
    return row[: max((position + 1 for position, cell in enumerate(row) if cell), default=0)]


def is_comment(row: list[str]) -> bool:
    """A title such as "# of kids" starts in the same way."""
    return bool(row) and row[0].startswith("# ") and not row[0].casefold().startswith("# of ")
