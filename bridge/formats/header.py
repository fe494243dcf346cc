"""Where a table starts, and whether its first row is a header, when no names are known to look for."""

from difflib import get_close_matches

from bridge.formats import cells
from bridge.formats.sheet import TOP, Sheet, plain_cells
from bridge.graph.names import Names


def first_full_row(sheet: Sheet) -> int:
    """The first row that is not a title, a comment or a row of group names."""
    top = [plain_cells(row) for row in sheet.rows[:TOP]]
    used = {position for row in top[len(top) // 2 :] for position, cell in enumerate(row) if cell}
    for number, row in enumerate(top):
        filled = {position for position, cell in enumerate(row) if cell}
        if not filled or (len(row[0]) > 2 and (row[0].startswith("# ") or row[0].endswith(":"))):
            continue
        if all(cells.looks_numeric(row[position]) for position in filled):
            return number
        title = filled == {0} and len(top) > number + 2 and not any(top[number + 1]) and number == 0
        title = title and row[0] not in (below[0] for below in top[1:] if below) and " " in row[0]
        if filled >= used - {0} and not title:  # pandas and R leave the name of the index blank
            return number
    return next((number for number, row in enumerate(top) if any(row)), 0)


def is_header(row: list[str], body: Sheet, symbols: Names | None) -> bool | None:
    """Whether a first row names the columns of the rows below it. None where nothing shows."""
    titles = plain_cells(row)
    if symbols is not None and any(cells.position_in(symbols, title) is not None for title in titles if title):
        return False
    if not titles[0] and titles[1:] == [str(position) for position in range(len(titles) - 1)] and body.rows:
        return plain_cells(body.rows[0])[:1] == ["0"]  # a DataFrame with no names of its own
    words = {position: title for position, title in enumerate(titles) if not cells.is_missing(title)}
    columns = {position: [row[position] for row in body.rows if len(row) > position] for position in words}
    if any(title[0].isalpha() and cells.mostly_numeric(columns[position][:TOP]) for position, title in words.items()):
        return True
    if not words or any(
        not title[0].isalpha() or row[position] in columns[position] for position, title in words.items()
    ):
        return False
    if symbols is not None:  # a misspelt first symbol is to be refused, not skipped
        spellings = [str(symbol).casefold() for symbol in symbols]
        return False if len(words) == 1 and get_close_matches(titles[0].casefold(), spellings, cutoff=0.65) else None
    return None
