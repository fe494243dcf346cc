"""Where a table starts, and whether its first row is a header, when no names are known to look for."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from bridge.core.names import Names
from bridge.formats.tables import cells
from bridge.formats.tables.sheet import TOP, Sheet, plain_cells


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith("# ") and len(row[0].strip()) > 1


def first_full_row(sheet: Sheet) -> int:
    """The first row that is not a title, a comment, a `Label:` with its value, or a row of group names."""
    top = [plain_cells(row) for row in sheet.rows[:TOP]]
    used = {position for row in top[len(top) // 2 :] for position, cell in enumerate(row) if cell}
    for number, row in enumerate(top):
        filled = {position for position, cell in enumerate(row) if cell}
        if not filled or is_comment(row) or row[0].endswith(":") or (number == 0 and _starts_with_title(top)):
            continue
        # pandas and R leave the name of the index blank.
        if filled >= used - {0} or all(cells.looks_numeric(row[position]) for position in filled):
            return number
    return next((number for number, row in enumerate(top) if any(row)), 0)


def _starts_with_title(top: list[list[str]]) -> bool:
    """Over a single column, a title is told from the header by the empty row and the word that follow it."""
    if len(top) < 4 or any(top[0][1:]) or any(top[1]) or not top[2] or not top[2][0][:1].isalpha():
        return False
    return " " in top[0][0] or cells.mostly_numeric(row[0] for row in top[3:] if row)


def _numbers_or_dates(column: Iterator[str]) -> bool:
    return cells.mostly_numeric(re.sub(r"(?<=\d)[-/.:]\d+[-/.:]\d.*", "", cell) for cell in column)


def may_be_positions(row: list[str], body: Sheet) -> bool:
    """Whether a first row of 0, 1, ... over decimals could be the header that pandas gives to unnamed columns."""
    below = [cell for each in body.rows[:TOP] for cell in each if cell]
    return row == list(map(str, range(len(row)))) and bool(below) and not any(map(str.isdecimal, below))


def is_header(row: list[str], body: Sheet, symbols: Names | None) -> bool | None:
    """Whether a first row names the columns of the rows below it. None where nothing shows."""

    def column(position: int) -> Iterator[str]:
        return (below[position] for below in body.rows if len(below) > position)

    titles = plain_cells(row)
    words = {position: title for position, title in enumerate(titles) if not cells.is_missing(title, numeric=True)}
    if titles == ["", *map(str, range(len(titles) - 1))] and next(column(0), None) == "0":
        return True  # a DataFrame with no names of its own
    if not words or (symbols and any(cells.position_in(symbols, title) is not None for title in words.values())):
        return False
    if any(title[0].isalpha() and _numbers_or_dates(islice(column(at), TOP)) for at, title in words.items()):
        return True
    if any(title in ("NA", "N/A", "#N/A", "NaN", "nan", "?") for title in titles):
        return False
    if any(not title[0].isalpha() or row[at] in column(at) for at, title in words.items()):
        return False
    spellings = [str(symbol).casefold() for symbol in symbols or ()]
    misspelt = len(words) == 1 and get_close_matches(titles[0].casefold(), spellings, cutoff=0.65)
    return False if misspelt else None  # a misspelt first symbol is to be refused, not skipped
