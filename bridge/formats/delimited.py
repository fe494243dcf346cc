"""CSV and TSV files as grids of text. pandas parses them, and what it passes over in silence is counted here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.core.arrays import Ints
from bridge.formats.faults import Fault, is_number
from bridge.formats.formulas import unguarded
from bridge.inputs.cells import looks_numeric

#: A table's layout is told from this many rows. What its cells mean is told from all of them.
TOP = 200

#: A grid may have this many cells, when its rows are all made as long as the longest.
MOST_CELLS = 2**27

_SEPARATOR_LINE = re.compile(r'"?sep=([\t!#-/:-@\\^`|~])"? *(?=\n)', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+−]?\d[\d.\xa0\u202f]*,\d+")


class Grid(NamedTuple):
    """Every row of a file under its line, with NaN for a blank cell. A blank line has a width of 0."""

    cells: pd.DataFrame
    widths: Ints
    separator: str


def grid_of_text(text: str, suffix: str, decimal: str | None) -> Grid:
    text, separator = _separated(text, suffix, decimal)
    content = (text.removesuffix("\n") + "\n").encode()
    lines, widths = _shape(text, content, separator)
    check_size(len(widths), width := max(1, widths.max()))
    cells = pd.read_csv(
        io.BytesIO(f"{separator * (width - 1) or ' '}\n".encode() + content),  # a first row holds pandas to this width
        sep=separator,
        quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL,
        header=0,
        names=range(width),
        index_col=False,
        dtype=object,
        na_values=[""],
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    ).set_axis(pd.Index(lines, name="line"))
    if (separator == "\t" and '"' in text) or ("'" in text and re.search(r"'\s*[=+@\t\r-]", text)):
        cells = cells.apply(_unquoted, args=(separator,))
    if len(single := np.flatnonzero((widths == 1) & cells[0].isna().to_numpy())):
        typed = text.split("\n")  # pandas writes a row of one blank cell as ""
        widths[single] = [bool(typed[line - 1].strip()) for line in lines[single]]
    return Grid(cells, widths, separator)


def check_size(rows: int, columns: int) -> None:
    if int(rows) * int(columns) > MOST_CELLS:
        raise Fault(f"The table has {rows:,} rows of up to {columns:,} cells; the limit is {MOST_CELLS:,} cells.")


def _shape(text: str, content: bytes, separator: str) -> tuple[Ints, Ints]:
    """The line and the number of cells of each row. pandas would pad a short row without a word."""
    kept = f"\n{separator}".encode() + (b"" if separator == "\t" else b'"')
    skeleton = content.translate(None, bytes(set(range(256)) - set(kept))).replace(b'""', b"")
    if b'"' not in skeleton:  # no quotes hold a separator or a line break
        widths = np.diff(np.flatnonzero(np.frombuffer(skeleton, np.uint8) == ord("\n")), prepend=-1)
        return np.arange(1, len(widths) + 1), widths
    shape = np.array([(line, len(row) or 1) for line, row in _records(io.StringIO(text), separator)])
    return shape[:, 0], shape[:, 1]


def _unquoted(column: pd.Series, separator: str) -> pd.Series:
    """Without our guard against formulas, or the quotes around a whole cell that TSV leaves to us."""

    def plain(cell: str) -> str | float:
        if separator == "\t" and len(quoted := cell.strip()) > 1 and quoted[0] == quoted[-1] == '"':
            cell = quoted[1:-1].replace('""', '"')
        return unguarded(cell) or np.nan

    codes, cells = column.factorize()
    return pd.Series(np.array([*map(plain, cells), np.nan], object)[codes], column.index, object)


def _records(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line. A lone quote is a word in a corpus, so TSV has no quoting."""
    quote = None if separator == "\t" else '"'
    reader, read = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            yield read + 1, row
            read = reader.line_num
    except csv.Error as error:
        raise Fault(f"The quotes in a row do not pair up, or a cell is too long ({error}).", read + 1) from None


def _separated(text: str, suffix: str, decimal: str | None) -> tuple[str, str]:
    """The text, and the separator under which the most of its top rows have one same width."""
    if declared := _SEPARATOR_LINE.match(text):
        return text[declared.end() :], declared[1]
    usual = "," if suffix == ".csv" else "\t"
    lines = [match[0].rstrip(" ") for match in islice(re.finditer(r"(?m)^.*\S.*", text), TOP)]
    parted = [line for line in lines if "," in line or ";" in line or "\t" in line]
    if not parted and _are_spaced_columns(lines):
        return re.sub(r"(?m)(?<=\S) +(?=\S)", "\t", text), "\t"
    is_one_column = bool(parted) and (len(parted) < len(lines) or decimal == ",")
    if is_one_column and all(_DECIMAL_COMMA.fullmatch(line.strip()) for line in parted):  # of numbers such as 12,5
        return text, ";" if usual == "," else usual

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
    return all(is_number(word) for line in data for word in line.split()) and not all(map(looks_numeric, data))
