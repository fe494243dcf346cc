"""Excel workbooks as grids, in which numbers, dates, truth values and text stay what they are."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.utils import range_boundaries

from bridge.core.errors import BridgeError
from bridge.core.names import listing
from bridge.core.quiet import quiet
from bridge.formats.delimited import check_size
from bridge.formats.disk import MOST_BYTES
from bridge.formats.faults import Fault
from bridge.inputs.notices import notice


class WorkbookGrid:
    """The sheet that holds the table, with the members of a `TextGrid`."""

    separator = ""

    def __init__(self, content: bytes) -> None:
        self._cells = _table_in(content)
        self.lines = self._cells.index.to_numpy()
        self.widths = np.where(self._cells.notna().any(axis=1), self._cells.shape[1], 0)

    def count(self, cell: str) -> float:
        return np.inf

    def cells(self, first: int, count: int | None = None, columns: Sequence[int] | None = None) -> pd.DataFrame:
        return self._cells.iloc[first:, slice(None) if columns is None else columns].iloc[:count]

    def packed(self, first: int) -> tuple[pd.DataFrame, None]:
        return self.cells(first), None


def _table_in(content: bytes) -> pd.DataFrame:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
            raise Fault(f"The workbook holds more than {MOST_BYTES >> 20} MiB, which is the limit.")
        with quiet():  # openpyxl warns of each style and extension that it passes over
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = {sheet.title: _cells(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
            sheets = {title: cells for title, cells in sheets.items() if cells.notna().any(axis=None)}
            title = _sheet_with_table(sheets)
            markup = archive.read(book[title]._worksheet_path)  # a read-only sheet offers no other way to its merges
            if re.search(rb"<(?:\w+:)?f[ >]", markup):
                _refuse_unworked(book[title], openpyxl.load_workbook(io.BytesIO(content), read_only=True)[title])
            cells = _with_merges_filled(sheets[title], markup)
    except (BridgeError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no one error for a damaged workbook
        raise Fault(f"This is not a workbook that can be read ({error}). Save it as CSV.") from None
    if len(sheets) > 1:
        notice(f"The workbook has {len(sheets)} sheets. Only {title!r} is read.")
    return cells


def _cells(sheet: Any) -> pd.DataFrame:
    sheet.reset_dimensions()  # the size that a sheet declares may be wrong
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(row)
        check_size(len(rows), width := max(width, len(row)))
    cells = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="line"), dtype=object)
    return cells.mask(cells.isna() | cells.isin(["", "#N/A"]))


def _sheet_with_table(sheets: dict[str, pd.DataFrame]) -> str:
    """The first that is not a page of notes, unless a larger one has other columns."""

    def is_notes(cells: pd.DataFrame) -> bool:
        texts = cells.stack().dropna()
        return cells.count(axis=1).max() == 1 and texts.is_unique and all(isinstance(text, str) for text in texts)

    def top_row(title: str) -> list[object]:
        return sheets[title].dropna(how="all").iloc[0].dropna().tolist()

    if not sheets:
        raise Fault("The file is empty, but for any hidden sheets.")
    tables = [title for title, cells in sheets.items() if len(sheets) == 1 or not is_notes(cells)] or list(sheets)
    if top_row(tables[0]) != top_row(max(tables, key=lambda title: sheets[title].count().sum())):
        raise Fault(
            f"The table may be on any of the sheets {listing(tables, len(tables))}. "
            "Hide or delete the others, or save the right one as CSV."
        )
    return tables[0]


def _refuse_unworked(values: Any, formulas: Any) -> None:
    """A program that writes a formula need not store its value. One that gives an empty text has another type."""
    formulas.reset_dimensions()
    for stored, typed in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        for value, formula in zip(stored, typed, strict=True):
            if formula.data_type == "f" and value.value is None and value.data_type == "n":
                raise Fault(
                    f"The formula in {formula.coordinate} has no stored value. "
                    "Open the workbook in a spreadsheet program, and save it again.",
                    formula.row,
                )


def _with_merges_filled(cells: pd.DataFrame, markup: bytes) -> pd.DataFrame:
    """A cell that is merged down a column holds for each of its rows. One merged across columns is a title."""
    values = cells.to_numpy(copy=True)
    for span in re.findall(rb'mergeCell ref="(\w+:\w+)"', markup):
        left, top, right, bottom = range_boundaries(span.decode())
        if left == right <= values.shape[1] and top <= len(values):
            values[top:bottom, left - 1] = values[top - 1, left - 1]
    if values.shape[1] > 1:  # a row in which every cell is merged upwards is part of the row above
        values[cells.isna().all(axis=1)] = np.nan
    return pd.DataFrame(values, cells.index, dtype=object)
