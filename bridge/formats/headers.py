"""Where the steps of a file of sequences start. Such a file, unlike one of cases, need not have a header."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, listing
from bridge.formats.faults import Fault
from bridge.formats.tables import Sheet, is_comment, titles_of
from bridge.inputs.cells import looks_numeric, marks_a_blank, position_in
from bridge.inputs.dates import is_date
from bridge.inputs.long_tables import CLOCKS
from bridge.inputs.notices import notice
from bridge.inputs.panels import StepColumns

#: Titles of columns that hold the words of a text.
WORDS = ("word", "words", "token", "tokens", "form")

_USUAL_TITLES = frozenset(
    (*CLOCKS, *WORDS, "id", "index", "tag", "label", "state", "symbol", "observation", "sequence")
)
_SAY_WHETHER_HEADER = "with header=True or header=False"


@dataclass(frozen=True)
class Header:
    """The steps start at the row `first`. Where the file has no header, each title is the column's position."""

    first: int
    titles: Sequence[Name]

    def __bool__(self) -> bool:
        return isinstance(self.titles[0], str)

    def position(self, typed: Name) -> int:
        """Of a title, or else of a position from 0."""
        position = Names(self.titles).find(typed) if isinstance(typed, str) else None
        if position is not None and self.titles.count(self.titles[position]) > 1:
            raise EvidenceError(f"Two columns are called {typed!r}. Give the position of one, from 0.")
        if position is None and (position := Names(range(len(self.titles))).find(typed)) is None:
            raise EvidenceError(f"No column is called {typed!r}. The columns are {listing(self.titles)}.")
        return position


def header_of(sheet: Sheet, reads: StepColumns, asked: Sequence[object], has_header: bool | None) -> Header:
    """`asked` has the columns that the user named. Those, or the model's, show where the header is."""
    names = [name for name in (*asked, *reads.names) if isinstance(name, str) and not name.isdecimal()]
    first = _first_row(sheet)
    named = sheet.row_naming(Names(names)) if names and has_header is not False else None
    if named is not None and (named <= first or _is_header(sheet, named, ()) is not False):
        first, has_header = named, True
    if _has_header(sheet, first, reads) if has_header is None else has_header:
        return Header(first + 1, titles_of(sheet.top[first]) or [""])
    if reads.by_name:
        raise EvidenceError(
            f"No row at the top names a variable. The header should name some of {listing(reads.names)}."
        )
    # What looked like a title may then be a step with blanks.
    first = next((number for number, row in enumerate(sheet.top) if not is_comment(row)), 0)
    return Header(first, range(max([1, *(len(titles_of(row)) for row in sheet.top[first:])])))


def _first_row(sheet: Sheet) -> int:
    """Words that fill a row are steps, and not remarks, unless a header surely follows."""
    found, top = sheet.header_row(), sheet.top
    if len(top[found]) == 1 and top[found + 1 : found + 2] == [[]] and top[found + 2 :]:
        found += 2  # perhaps a title, and a gap below it
    full = (n for n, row in enumerate(top[:found]) if all(row) and len(row) >= len(top[found]) and not is_comment(row))
    first = next(full, found)
    return found if first < found and _is_header(sheet, found, ()) else first


def _has_header(sheet: Sheet, first: int, reads: StepColumns) -> bool:
    row, line = sheet.top[first], sheet.lines[first]
    if reads.features:  # trained on bare words, a CRF has few features such as "3:00"
        prefixes = [feature.partition(":")[0] for feature in reads.features if ":" in feature]
        return 2 * len(prefixes) >= len(reads.features) and not set(prefixes).isdisjoint(map(str.casefold, row))
    below = [cell for at in range(len(row)) for cell in sheet.below(first, at)]
    if row == list(map(str, range(len(row)))) and below and all("." in cell for cell in below):
        raise Fault(
            f"This row may be data, or the numbers that pandas gives to columns. Say {_SAY_WHETHER_HEADER}.", line
        )
    found = _is_header(sheet, first, [symbol for symbols in reads.symbols for symbol in symbols])
    if found is None and below and not reads.symbols:
        notice(f"Line {line} is taken as the names of the columns. Say whether it is, {_SAY_WHETHER_HEADER}.")
    return found is not False


def _is_header(sheet: Sheet, row: int, symbols: Sequence[Name]) -> bool | None:
    """Whether a row names the columns of the rows below it. None where nothing shows."""
    titles, names = sheet.top[row], Names(symbols)
    words = {at: title for at, title in enumerate(titles) if not marks_a_blank(title, among_numbers=True)}
    if titles == ["", *map(str, range(len(titles) - 1))] and sheet.below(row, 0)[:1] == ["0"]:
        return True  # a DataFrame with no names of its own
    if not words or (symbols and any(position_in(names, title) is not None for title in words.values())):
        return False
    for at, title in words.items():
        below = [is_date(cell) or all(map(looks_numeric, cell.split())) for cell in sheet.below(row, at)]
        if any(map(str.isalpha, title.lstrip("#%( ")[:1])) and not is_date(title) and 2 * sum(below) > len(below):
            return True
    if len(words) < sum(map(bool, titles)) or not all(title[0].isalpha() for title in words.values()):
        return False
    if any(sheet.recurs(row, at) for at in words if len(titles) == 1 or words[at].casefold() not in _USUAL_TITLES):
        return False
    if len(titles) == 1 and get_close_matches(
        titles[0].casefold(), [str(each).casefold() for each in symbols], 1, 0.65
    ):
        return False  # a misspelt first symbol is to be refused, not skipped
    return words[max(words)].casefold() in _USUAL_TITLES or None
