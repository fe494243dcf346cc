"""CSV and TSV files as grids of text. pandas parses them, and what it passes over in silence is counted here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bridge.core.arrays import Ints
from bridge.core.quiet import quiet
from bridge.formats.faults import Fault, is_number
from bridge.formats.formulas import unguarded
from bridge.inputs.cells import BLANK_MARKS, looks_numeric, mark_shown
from bridge.inputs.profiles import MOST_STATES

#: A table's layout is told from this many rows. What its cells mean is told from all of them.
TOP = 200

#: A grid may have this many cells, when its rows are all made as long as the longest.
MOST_CELLS = 2**27

# Before version 3.1, pandas may miss the last bit of a number unless it is asked not to.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}

_SEPARATOR_LINE = re.compile(r'"?sep=([\t!#-/:-@\\^`|~])"? *(?=\n)', re.IGNORECASE)
_LONG_FRACTION = re.compile(r"-?\d+[.,]\d{2,}(?:e-?\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?")
_DECIMAL_COMMA = re.compile(r"[-+−]?\d[\d.\xa0\u202f]*,\d+")


class TextGrid:
    """Every row of a file, with its line and its number of cells, which is 0 for a blank line."""

    def __init__(self, text: str, suffix: str, decimal: str | None) -> None:
        text, self.separator = _separated(text, suffix, decimal)
        self._content, self._decimal = text.encode() + b"\n" * (not text.endswith("\n")), decimal
        self.lines, self.widths = _shape(text, self._content, self.separator)
        check_size(len(self.lines), self.widths.max())
        self._is_quoted = (self.separator == "\t" and '"' in text) or ("'" in text and re.search(r"'\s*[=+@\t-]", text))
        self._width = int(self.widths.max())
        if (self.widths == 1).any():
            padded = b"\n" + self._content
            padded = re.sub(rb"\n +(?=\n)", b"\n", padded) if b"\n " in padded else padded
            lengths = np.diff(np.flatnonzero(np.frombuffer(padded, np.uint8) == ord("\n")))
            self.widths[lengths[self.lines - 1] == 1] = 0

    def count(self, cell: str) -> float:
        """At least as many as the cells that hold this text."""
        return self._content.count(cell.encode()) if cell.isascii() and '"' not in cell else np.inf

    def cells(self, first: int, count: int | None = None, columns: Sequence[int] | None = None) -> pd.DataFrame:
        """Rows from `first` on as text, under their lines, with NaN for a blank cell."""
        types = dict.fromkeys(range(self._width) if columns is None else columns, "object")
        cells = self._parsed(first, count, types)
        return cells.apply(_unquoted, args=(self.separator,)) if self._is_quoted and len(cells) else cells

    def packed(self, first: int) -> tuple[pd.DataFrame, str | None]:
        """The same cells, in a form that is quicker to read where there are many, and the decimal mark of any floats.

        A column that repeats itself has the type "category". One of very many different fractions, which cannot be
        codes, has floats, and one of ISO dates has dates. The top rows only suggest which form to try.
        """
        if self._is_quoted or len(self.lines) < 10 * TOP:
            return self.cells(first), None
        columns = self.cells(first, TOP).to_numpy().T.tolist()
        top = {at: [cell for cell in cells if isinstance(cell, str)] for at, cells in enumerate(columns)}
        long = [at for at in top if 2 * sum(map(bool, map(_LONG_FRACTION.fullmatch, top[at]))) > len(top[at])]
        mark = self._decimal or mark_shown(cell for at in long for cell in top[at]) or "."
        long = [] if self.separator == ";" and not (self._decimal or mark_shown(top[long[0]] if long else ())) else long
        types = {at: "object" if len({*cells}) == TOP else "category" for at, cells in top.items()}
        dated = [at for at in top if top[at] and all(map(_ISO_DATE.fullmatch, top[at]))]
        options = {"parse_dates": dated, "date_format": "ISO8601"} if dated else {}
        frame = self._parsed(first, None, types | dict.fromkeys([*long, *dated]), decimal=mark, **options)
        floats = [at for at in long if _are_measurements(frame[at].to_numpy())]
        if others := sorted({*long} - {*floats} | {at for at in dated if frame[at].to_numpy().dtype.kind != "M"}):
            frame[others] = self.cells(first, columns=others)
        return frame, mark if floats else None

    def _start_of(self, row: int) -> int:
        if row >= len(self.lines):
            return len(self._content)
        start = 0
        for _ in range(self.lines[row] - 1):
            start = self._content.index(b"\n", start) + 1
        return start

    def _parsed(self, first: int, count: int | None, types: Mapping[int, str | None], **options: Any) -> pd.DataFrame:
        """A column with no type is tried as numbers, or as dates if the options say so."""
        rows = memoryview(self._content)[self._start_of(first) : count and self._start_of(first + count)]
        # A first row of our own holds pandas to this width, and keeps it from reading categories as numbers.
        own = self.separator.join("?" for _ in range(self._width)).encode()
        with quiet():  # pandas warns of a column that turns out not to be numbers
            frame = pd.read_csv(
                io.BytesIO(b"\n".join([own, rows])),
                sep=self.separator,
                quoting=csv.QUOTE_NONE if self.separator == "\t" else csv.QUOTE_MINIMAL,
                header=None,
                usecols=None if len(types) == self._width else list(types),
                dtype={at: kind for at, kind in types.items() if kind},
                na_values={at: [""] if kind else BLANK_MARKS for at, kind in types.items()},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                **options,
                **_EXACT_FLOATS,
            ).iloc[1:]
        return frame.set_axis(pd.Index(self.lines[first : first + len(frame)], name="line"))


def _are_measurements(cells: NDArray[Any]) -> bool:
    if cells.dtype.kind != "f" or np.isinf(cells).any() or not (cells > np.floor(cells)).any():
        return False
    return len(pd.unique(cells[: 3 * MOST_STATES])) > MOST_STATES + 1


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
