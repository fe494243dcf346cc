"""CSV and TSV as spreadsheets and people save them: rows of text, each with its line."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

from bridge.core.names import Names
from bridge.formats.disk import read_text, suffix_of
from bridge.formats.faults import Fault

#: A header is looked for among this many rows.
TOP = 50

# Wider rows are mostly cases, where a few states fill millions of cells: sharing them saves memory and time.
_NARROW = 8

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"? *(?=\n)', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.]+,\d+")
_TOTALS = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|mean|合计|总计|平均)(?:\s*\(.*\))?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """A blank line is a row of no cells. Cells are as typed, spaces included."""

    rows: list[list[str]]
    lines: list[int]
    separator: str

    def below(self, row: int) -> "Sheet":
        return Sheet(self.rows[row + 1 :], self.lines[row + 1 :], self.separator)

    def only(self, rows: list[int]) -> "Sheet":
        return Sheet([self.rows[row] for row in rows], [self.lines[row] for row in rows], self.separator)

    def row_naming(self, names: Names) -> int | None:
        """The first of the top rows that holds the most of these names."""
        counts = [len({names.find(cell) for cell in row} - {None}) for row in map(plain_cells, self.rows[:TOP])]
        return counts.index(max(counts)) if any(counts) else None

    def rectangle(self, width: int) -> "Sheet":
        """Without its blank lines, and checked: a row with a cell too few or too many would shift the others."""
        kept = self.only([i for i, row in enumerate(self.rows) if row]) if [] in self.rows else self
        for row, line in zip(kept.rows, kept.lines, strict=True):
            if len(row) != width and (len(row) < width or any(map(str.strip, row[width:]))):
                raise Fault(
                    f"This row has {len(row)} cells, but the table has {width} columns. "
                    f"Write an empty cell for what is unknown, and quote a cell that holds {self.separator!r}.",
                    line,
                )
        return kept

    def column(self, position: int) -> list[str]:
        return list(map(itemgetter(position), self.rows))

    def refuse_totals(self) -> None:
        """A last row of sums would pass for data. With no number beside it, "total" is just a word."""
        label, *others = self.rows[-1] if self.rows else [""]
        numbers = any(re.search(r"\d", cell) for cell in others)
        if numbers and _TOTALS.fullmatch(label.strip(" :")) and self.column(0).count(label) == 1:
            raise Fault(f"This looks like a row of totals ({label!r}), not data. Remove it.", self.lines[-1])


def read_sheet(path: Path, encoding: str | None, decimal: str | None = None) -> Sheet:
    """Without the empty rows at its end. The separator is a tab, a semicolon or a comma."""
    if suffix_of(path) in (".xlsx", ".xls", ".ods", ".json", ".yaml", ".yml"):
        raise Fault("Tables of data are read from CSV and TSV. Save this one as CSV.")
    text = read_text(path, encoding)
    declared = _SEPARATOR_LINE.match(text)
    usual = "," if suffix_of(path) == ".csv" else "\t"
    separator = declared[1] if declared and declared[1] not in '" ' else _separator(text, usual, decimal)
    rows, lines = [], []
    for line, row in _records(text[declared.end() :] if declared else text, separator):
        rows.append(list(map(sys.intern, row)) if len(row) > _NARROW else row)
        lines.append(line)
    while rows and not any(map(str.strip, rows[-1])) and rows[-1] != [""]:  # pandas writes a lone blank as ""
        del rows[-1], lines[-1]
    if not rows:
        raise Fault("The file is empty.")
    return Sheet(rows, lines, separator)


def _records(text: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    if separator == "\t":  # a lone quote is a word in a corpus, so only a pair around a whole cell quotes it
        for line, row in enumerate(text.split("\n"), 1):
            cells = row.split("\t") if row.strip(" ") else []
            yield line, [_unquoted(cell) for cell in cells] if '"' in row else cells
        return
    typed = (row if row.strip() else "\n" for row in io.StringIO(text))
    reader, line = csv.reader(typed, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Fault(f"The quotes in this row do not pair up, or a cell is too long ({error}).", line) from None


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _separator(text: str, usual: str, decimal: str | None) -> str:
    """The one under which the most of the top rows have one same width, or else the `usual` one for the suffix."""
    top = "".join(islice(io.StringIO(text[: 2**22]), 4 * TOP))
    lines = [line.strip(" ") for line in top.split("\n") if line.strip()]
    parted = [line for line in lines if "," in line or ";" in line or "\t" in line]
    if parted and all(map(_DECIMAL_COMMA.fullmatch, parted)) and (len(parted) < len(lines) or decimal == ","):
        return ";" if usual == "," else usual  # one column, of numbers such as 12,5

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for _, row in _records(top, separator, strict=False) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max("\t;,", key=agreement)
    needed = len(lines) // 2 if usual == "\t" else 0  # in a list of words, some are commas
    return best if agreement(best) > needed else usual


def filled_width(row: list[str]) -> int:
    """The number of cells, up to the last that holds something."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell.strip()), 0)


def plain_cells(row: list[str]) -> list[str]:
    return [unguarded(cell).strip() for cell in row]


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if re.match(r"'*(?![-+]\d+(?:\.\d+)?\Z)(?:\s*[=+@-]|[\t\r])", text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell
