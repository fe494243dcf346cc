"""CSV, TSV and Excel files as people save them. The layout is told from the top rows, and pandas parses the rest."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.names import Names
from bridge.core.options import choice
from bridge.formats import cells
from bridge.formats.disk import MOST_BYTES, read_bytes, read_text, suffix_of
from bridge.formats.faults import Fault, is_number, notice

#: The layout is told from this many rows.
TOP = 200

# Before version 3.1, pandas may miss the last bit of a number unless it is asked not to.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\s"]|\t)"? *(?=\n)', re.IGNORECASE | re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+−]?\d[\d.\xa0\u202f]*,\d+")
_TOTALS = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|mean|合计|总计|平均)(?:\s*\(.*\))?", re.IGNORECASE)


class Types(NamedTuple):
    """The positions of columns, by how pandas is to parse them. `names` recur, and `labels`, such as ids, need not."""

    numbers: Sequence[int]
    names: Collection[int]
    labels: Sequence[int] = ()
    iso_dates: Sequence[int] = ()


@dataclass(frozen=True)
class Body:
    """The rows below the header, with a column for each position.

    A `blank` row is a line with nothing on it. An `empty` one is that, or a row of blank cells.
    """

    frame: pd.DataFrame
    lines: Ints
    blank: Bools
    empty: Bools

    def column(self, position: int) -> cells.Column:
        return cells.Column(self.frame[position], self.lines)

    def only(self, kept: Bools) -> "Body":
        return self if kept.all() else Body(self.frame[kept], self.lines[kept], self.blank[kept], self.empty[kept])


class Sheet:
    """The text of a table. `top` has its first rows, without the spaces around cells; a blank line has no cells."""

    def __init__(self, path: Path, encoding: str | None = None, decimal: str | None = None) -> None:
        suffix, self.decimal = suffix_of(path), decimal and choice("decimal mark", decimal, (".", ","))
        if suffix in (".xls", ".ods", ".json", ".yaml", ".yml"):
            raise Fault("Tables of data are read from CSV, TSV and .xlsx. Save this one as CSV.")
        if suffix == ".xlsx":
            self.text, self.separator = _excel_as_csv(path), ","
        else:
            self.text, self.separator = _separated(read_text(path, encoding), suffix, decimal)
        if not re.search(rf"[^\s{re.escape(self.separator)}]", self.text):
            raise Fault("The file is empty.")
        top = list(islice(self.rows(), TOP))
        self.lines, self.top = [line for line, _ in top], [row for _, row in top]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line. This is slow; `body` reads many rows."""
        plain = cache(cells.plain)
        return ((line, list(map(plain, row))) for line, row in _records(_lines(self.text), self.separator))

    def first_full_row(self) -> int:
        """The first row that is not a title, a comment, a `Label:` with its value, or a row of group names."""
        top = self.top
        used = {position for row in top[len(top) // 2 :] for position, cell in enumerate(row) if cell}
        for number, row in enumerate(top):
            filled = {position for position, cell in enumerate(row) if cell}
            if not filled or is_comment(row) or row[0].endswith(":") or (number == 0 and _starts_with_title(top)):
                continue
            # pandas and R leave the name of the index blank.
            if filled >= used - {0} or all(cells.looks_numeric(row[position]) for position in filled):
                return number
        return next((number for number, row in enumerate(top) if any(row)), 0)

    def row_naming(self, names: Names) -> int | None:
        """The first row that holds one of these names, and is as full as the row that holds the most."""
        known = {cell for cell in set().union(*self.top) if names.find(cell) is not None}
        counts = [len(known.intersection(row)) for row in self.top]
        filled = [sum(map(bool, row[1:])) for row in self.top]
        best = counts.index(max(counts))
        return next((n for n, count in enumerate(counts) if count and filled[n] >= filled[best]), None)

    def sample(self, first: int, position: int) -> list[str]:
        """A column's cells among the top rows from `first` on, but for the missing ones."""
        found = (row[position] for row in self.top[first:] if len(row) > position)
        return [cell for cell in found if not cells.is_missing(cell)]

    def recurs(self, row: int, position: int) -> bool:
        """Whether a cell of the top appears again in its column, anywhere below."""
        cell, mark = self.top[row][position], re.escape(self.separator)
        below = self._from_row(row + 1)
        pattern = rf'(?m)^(?:[^{mark}\n]*+{mark}){{{position}}} *"?{re.escape(cell)}"? *(?:{mark}|$)'
        return cell in below and re.search(pattern, below) is not None

    def body(self, first: int, header: list[str], types: Types) -> Body:
        """The rows from `first` on. `header` has the title of each column, or "" for one that has none."""
        text, width, numbers = self._from_row(first), len(header), types.numbers
        marks = cells.marks_shown(cell for position in numbers for cell in self.sample(first, position))
        mark = self.decimal or marks or ("" if self.separator == ";" else ".")
        frame = self._parsed(text, first, width, types, mark or ".")
        plain = bool(mark) and all(frame[position].dtype.kind in "iuf" for position in numbers)
        if not plain:  # marks between thousands, a slip, or no telling what a mark means
            frame = self._parsed(text, first, width, types._replace(numbers=(), labels=[*types.labels, *numbers]), ".")
        body = self._checked(frame if plain else frame.copy(), text, first, width)
        if numbers and not plain:
            titles = [column_called(header, position) for position in numbers]
            values = cells.as_numbers(list(map(body.column, numbers)), titles, self.separator, self.decimal)
            for position, column in zip(numbers, values, strict=True):
                body.frame[position] = column
        _refuse_totals(body, numbers, text, self.separator)
        return body

    def _from_row(self, row: int) -> str:
        if row >= len(self.lines):
            return ""
        return self.text[sum(map(len, islice(_lines(self.text), self.lines[row] - 1))) :]

    def _parsed(self, text: str, first: int, width: int, types: Types, decimal: str) -> pd.DataFrame:
        columns = range(max([width, *map(len, self.top[first:])]))
        # A first row of our own holds pandas to this many columns, and keeps it from reading names as numbers.
        own = ("?" if at in types.names else "" for at in columns)
        content = f"{self.separator.join(own) or ' '}\n{text}".encode()
        options = {
            "sep": self.separator,
            "quoting": csv.QUOTE_NONE if self.separator == "\t" else csv.QUOTE_MINIMAL,
            "header": None,
            "names": columns,
            "dtype": dict.fromkeys(types.names, "category") | dict.fromkeys(types.labels, "object"),
            "parse_dates": list(types.iso_dates) or None,
            "date_format": "ISO8601" if types.iso_dates else None,
            "decimal": decimal,
            "na_values": {at: cells.MISSING_NUMBERS if at in types.numbers else [""] for at in columns},
            "keep_default_na": False,
            "skip_blank_lines": False,
            "skipinitialspace": True,
            "low_memory": False,
            **_EXACT_FLOATS,
        }
        try:
            return pd.read_csv(io.BytesIO(content), **options).iloc[1:]
        except pd.errors.ParserError:  # a row is longer than those at the top, which is fine if the rest is blank
            for line, row in _records(_lines(text), self.separator, self.lines[first]):
                self.check_width(row, width, line)
        try:
            return pd.read_csv(io.BytesIO(content), usecols=columns, **options).iloc[1:]
        except pd.errors.ParserError as error:
            raise Fault(f"This is not a table ({error}).") from None

    def _checked(self, frame: pd.DataFrame, text: str, first: int, width: int) -> Body:
        """pandas pads a short row without a word, so those that end in a blank are read again."""
        start = self.lines[first] if text else 1
        doubtful = np.flatnonzero(frame[width - 1].isna())
        if len(doubtful) and '"' not in text and text.count(self.separator) == len(frame) * (frame.shape[1] - 1):
            doubtful = doubtful[frame.iloc[doubtful].isna().all(axis=1)]  # no row is short, but some may be empty
        for extra in range(width, frame.shape[1]):
            doubtful = np.union1d(doubtful, np.flatnonzero(frame[extra].notna()))
        if self.separator != "\t" and '"' in text and text.count("\n", 0, -1) + 1 != len(frame):  # cells with breaks
            records = list(_records(_lines(text), self.separator, start))
            lines, rows = np.array([line for line, _ in records]), [records[row][1] for row in doubtful]
        else:
            lines, typed = np.arange(start, start + len(frame)), text.split("\n") if len(doubtful) else []
            rows = [row for _, row in _records(map(typed.__getitem__, doubtful.tolist()), self.separator, None)]
        blank, empty = np.zeros((2, len(frame)), dtype=bool)
        blank[doubtful] = [not row for row in rows]
        empty[doubtful] = [row != [""] and not "".join(row).strip() for row in rows]  # pandas writes a lone blank as ""
        for row, line in zip(rows, lines[doubtful].tolist(), strict=True):
            self.check_width(row, width, line)
        return Body(frame, lines, blank, empty)

    def check_width(self, row: list[str], width: int, line: int) -> None:
        if len(row) != width and "".join(row if len(row) < width else row[width:]).strip():
            raise Fault(
                f"This row has {len(row)} cells, but the table has {width} columns. "
                f"Write an empty cell for what is unknown, and quote a cell that holds {self.separator!r}.",
                line,
            )


def without_empty_end(body: Body) -> Body:
    """Spreadsheets save rows of blank cells below a table. They could be data too, so the user is told."""
    end = len(body.empty) - int(np.argmin(body.empty[::-1])) if not body.empty.all() else 0
    dropped = body.lines[end:][~body.blank[end:]]
    if len(dropped) and end:
        notice(
            f"From line {dropped[0]} on, {len(dropped):,} row(s) of blank cells are left out. To keep them as missing "
            "data, give blank_lines='missing' (--blank-lines missing on the command line)."
        )
    return body.only(np.arange(len(body.empty)) < end)


def titles_of(row: list[str]) -> list[str]:
    """A row's cells, up to the last that holds something."""
    return row[: max((position + 1 for position, cell in enumerate(row) if cell), default=0)]


def column_called(header: list[str], position: int) -> str:
    """For messages."""
    return f"the column {header[position]!r}" if header[position] else f"column {position}"


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith("# ")


def _starts_with_title(top: list[list[str]]) -> bool:
    """Over a single column, a title is told from the header by the empty row and the word that follow it."""
    if len(top) < 4 or any(top[0][1:]) or any(top[1]) or not top[2] or not top[2][0][:1].isalpha():
        return False
    return " " in top[0][0] or cells.mostly_numeric(row[0] for row in top[3:] if row)


def _refuse_totals(body: Body, numbers: Collection[int], text: str, separator: str) -> None:
    """A last row of sums would pass for data. It is known by its label or, in any language, by the arithmetic."""
    filled = np.flatnonzero(~body.empty)
    if len(filled) < 2:
        return
    ending = text[-(2**16) :].rstrip(f" \n{separator}").rpartition("\n")[2]
    label, *others = [cells.plain(cell) for cell in ending.split(separator)]
    labelled = _TOTALS.fullmatch(label.strip(' :"')) and re.search(r"\d", "".join(others)) and text.count(label) == 1
    columns = (body.frame[position].to_numpy(float)[: filled[-1] + 1] for position in numbers)
    if labelled or (0 < len(numbers) < body.frame.shape[1] and all(map(_ends_in_sum, columns))):
        raise Fault(f"This looks like a row of totals ({label!r:.40}), not data. Remove it.", body.lines[filled[-1]])


def _ends_in_sum(column: Floats) -> bool:
    above, last = column[:-1], column[-1]
    if (abs(above[-TOP:]) >= abs(last)).any() or not np.isfinite(last):
        return False
    with np.errstate(all="ignore"):
        return bool(np.count_nonzero(abs(above) > 0) >= 5 and np.isclose(np.nansum(above), last))


def _excel_as_csv(path: Path) -> str:
    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MOST_BYTES:
            raise Fault(f"The workbook holds more than {MOST_BYTES >> 20} MiB, which is the limit.")
        sheets = pd.read_excel(content, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    except Fault:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged workbook
        raise Fault(f"This is not a workbook that can be read ({error}). Save it as CSV.") from None
    filled = [name for name, sheet in sheets.items() if sheet.size]
    if len(filled) > 1:
        notice(f"The workbook has {len(filled)} sheets. Only the first, {filled[0]!r}, is read.")
    text = sheets[filled[0]].to_csv(header=False, index=False, lineterminator="\n", na_rep="#ERROR") if filled else ""
    return re.sub(r'(?m)^(?:,+|"")$', "", text)


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _records(
    lines: Iterable[str], separator: str, first: int | None = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line, counted from `first`."""
    typed = (line if line.strip(" \n") else "\n" for line in lines)
    # A lone quote is a word in a corpus, so TSV has no quoting but for a pair around a whole cell.
    quote = None if separator == "\t" else '"'
    reader, read = csv.reader(typed, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            yield (first or 0) + read, row
            read = reader.line_num
    except csv.Error as error:
        raise Fault(
            f"The quotes in a row do not pair up, or a cell is too long ({error}).", first and first + read
        ) from None


def _separated(text: str, suffix: str, decimal: str | None) -> tuple[str, str]:
    """The text, and the separator under which the most of its top rows have one same width."""
    if declared := _SEPARATOR_LINE.match(text):
        return text[declared.end() :], declared[1]
    usual = "," if suffix == ".csv" else "\t"
    lines = [line.strip(" \n") for line in islice(_lines(text), TOP) if line.strip()]
    parted = [line for line in lines if "," in line or ";" in line or "\t" in line]
    if not parted and _are_spaced_columns(lines):
        return re.sub(r"(?m)(?<=\S) +(?=\S)", "\t", text), "\t"
    if parted and all(map(_DECIMAL_COMMA.fullmatch, parted)) and (len(parted) < len(lines) or decimal == ","):
        return text, ";" if usual == "," else usual  # one column, of numbers such as 12,5

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for _, row in _records(lines, separator, strict=False) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max("\t;,", key=agreement)
    needed = len(lines) // 2 if usual == "\t" else 0  # in a list of words, some are commas
    return text, best if agreement(best) > needed else usual


def _are_spaced_columns(lines: list[str]) -> bool:
    """Columns of numbers parted by spaces, as NumPy saves them. Rows such as `170 120` could be one number each."""
    rows = [line.split() for line in lines]
    if len(rows) < 2 or len(rows[0]) < 2 or len(set(map(len, rows))) > 1:
        return False
    data = lines if is_number(rows[0][0]) else lines[1:]
    return all(is_number(word) for line in data for word in line.split()) and not all(map(cells.looks_numeric, data))
