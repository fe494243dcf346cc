"""Where a file of sequences starts, and which of its columns are observed.

A column is chosen by the user, by the model's own names or by its title. Its values can rule it out, as words do where
the model reads numbers, but they never choose between columns that could both be meant.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from bridge.core.errors import EvidenceError
from bridge.core.labelled import named_columns
from bridge.core.names import Name, Names, listing
from bridge.emissions import Gaussian
from bridge.formats import cells
from bridge.formats.faults import Fault, notice
from bridge.formats.sheets import Sheet, is_comment, titles_of
from bridge.models.crf import CRF
from bridge.models.dynamic import DynamicNetwork
from bridge.models.hmm import HMM
from bridge.models.spec import Spec

#: Titles of columns that number the rows or tell the time.
_COUNTERS = ("", "step", "index", "id")
_CLOCKS = (*_COUNTERS, "time", "timestamp", "datetime", "date", "day", "week", "month", "year")

#: Titles of columns that hold the words of a text.
WORDS = ("word", "words", "token", "tokens", "form")

_USUAL_TITLES = frozenset((*_CLOCKS, *WORDS, "tag", "label", "state", "symbol", "observation", "sequence")) - {""}
_SAY_WHETHER_HEADER = "with header=True or header=False (--header or --no-header on the command line)"


@dataclass(frozen=True)
class Columns:
    """A sheet whose steps start at the row `first`. Where it has no header, each title is ""."""

    sheet: Sheet
    first: int
    titles: list[str]
    has_header: bool

    @property
    def choices(self) -> str:
        return listing(self.titles, 20) if self.has_header else f"0 to {len(self.titles) - 1}"

    def position(self, typed: Name) -> int:
        """Of a title, or else of a position from 0."""
        position = Names(self.titles).find(typed) if isinstance(typed, str) and self.has_header else None
        if position is not None and self.titles.count(self.titles[position]) > 1:
            raise EvidenceError(f"Two columns are called {typed!r}. Give the position of one, from 0.")
        if position is None and (position := Names(range(len(self.titles))).find(typed)) is None:
            raise EvidenceError(f"No column is called {typed!r}. The columns are {self.choices}.")
        return position

    def sample(self, position: int) -> list[str]:
        return self.sheet.sample(self.first, position)

    def is_titled(self, position: int, titles: Sequence[str]) -> bool:
        return self.has_header and self.titles[position].casefold() in titles

    def is_clock(self, position: int) -> bool:
        is_timed = self.is_titled(position, _CLOCKS) or self.titles[position] == "t"  # a capital T is a temperature
        return is_timed or cells.holds_dates(self.sample(position))

    def say_which(self, reason: str) -> EvidenceError:
        return EvidenceError(f"{reason} Say which with columns= (--column on the command line), among {self.choices}.")


def columns_of(sheet: Sheet, model: Spec | None, asked: Sequence[Name | None], header: bool | None) -> Columns:
    """`asked` has the columns that the user named. Those, or the model's, show where the header is."""
    known = model.names if isinstance(model, DynamicNetwork) else model.columns if isinstance(model, HMM) else ()
    names = [name for name in (*asked, *known) if isinstance(name, str) and not name.isdecimal()]
    first = sheet.first_full_row()
    named = sheet.row_naming(Names(names)) if names and header is not False else None
    if named is not None and (named <= first or _is_header(sheet, named, ()) is not False):
        first, header = named, True
    if header is None:
        header = _has_header(sheet, first, model)
    if header:
        return Columns(sheet, first + 1, titles_of(sheet.top[first]) or [""], True)
    # What looked like a title may then be a step with blanks.
    first = next((number for number, row in enumerate(sheet.top) if not is_comment(row)), 0)
    width = max([1, *(len(titles_of(row)) for row in sheet.top[first:])])
    sheet.check_width(sheet.top[first], width, sheet.lines[first])
    return Columns(sheet, first, [""] * width, False)


def _has_header(sheet: Sheet, first: int, model: Spec | None) -> bool:
    row, line = sheet.top[first], sheet.lines[first]
    if isinstance(model, CRF) and model.weights:  # trained on bare words, it has few features such as "3:00"
        by_column = 2 * sum(":" in feature for feature in model.weights) >= len(model.weights)
        return by_column and any(_has_features_of(model, title) for title in row)
    below = [cell for each in sheet.top[first + 1 :] for cell in each if cell]
    if row == list(map(str, range(len(row)))) and below and all("." in cell for cell in below):
        raise Fault(
            f"This row may be data, or the numbers that pandas gives to columns. Say {_SAY_WHETHER_HEADER}.", line
        )
    found = _is_header(sheet, first, [symbol for symbols in cells.column_symbols(model) for symbol in symbols])
    if found is None and below and not cells.column_symbols(model):
        notice(f"Line {line} is taken as the names of the columns. Say whether it is, {_SAY_WHETHER_HEADER}.")
    return found is not False


def _is_header(sheet: Sheet, row: int, symbols: Sequence[Name]) -> bool | None:
    """Whether a row names the columns of the rows below it. None where nothing shows."""
    titles, names = sheet.top[row], Names(symbols)
    words = {
        at: title for at, title in enumerate(titles) if not cells.is_missing(title) and title not in ("None", "null")
    }
    below = {at: sheet.sample(row + 1, at) for at in range(len(titles))}
    if titles == ["", *map(str, range(len(titles) - 1))] and below[0][:1] == ["0"]:
        return True  # a DataFrame with no names of its own
    if not words or any(cells.position_in(names, title) is not None for title in words.values()):
        return False
    for at, title in words.items():
        is_word = title[0].isalpha() and not cells.holds_dates([title])
        if is_word and (cells.mostly_numeric(below[at]) or cells.holds_dates(below[at])):
            return True
    if not cells.NOT_AVAILABLE.isdisjoint(titles) or not all(title[0].isalpha() for title in words.values()):
        return False
    if any(sheet.recurs(row, at) for at in words if len(titles) == 1 or words[at].casefold() not in _USUAL_TITLES):
        return False
    if len(titles) == 1 and _is_like(titles[0], symbols):
        return False  # a misspelt first symbol is to be refused, not skipped
    return words[max(words)].casefold() in _USUAL_TITLES or None


def observed_columns(
    table: Columns, chosen: list[int], free: list[int], model: Spec | None
) -> tuple[list[int], list[int]]:
    """The columns of observations, and those that were passed over because their titles are those of clocks."""
    if isinstance(model, HMM) and table.has_header:
        own = Names(model.columns)
        if all(own.find(table.titles[at]) is not None for at in chosen) and len(chosen) in (0, len(own)):
            chosen = named_columns(table.titles, model.columns) or chosen
    chosen = chosen or [at for at in free if re.fullmatch(r"observation( \d+)?", table.titles[at])]  # as `sample` saves
    clocks = [] if chosen else [at for at in free if table.is_clock(at)]
    if clocks == free:
        clocks = [at for at in free if cells.holds_dates(table.sample(at))]
    symbols = cells.column_symbols(model)
    found = chosen or [at for at in free if at not in clocks]
    if not chosen and symbols and len(found) > len(symbols):
        others = [at for at in found if not any(_could_hold(table.sample(at), each) for each in symbols)]
        found = [at for at in found if at not in others]
        for at in others if len(found) == len(symbols) else ():
            sample = table.sample(at)
            if not cells.mostly_numeric(sample) and 1 < len(set(sample)) <= len(sample) / 2:
                notice(
                    f"The column {table.titles[at] or at!r} is left out, since the model cannot read it. If it tells "
                    "sequences apart, name it with by= (--by on the command line)."
                )
    if symbols and len(found) != len(symbols):
        raise table.say_which(f"The observations must be in {len(symbols)} column(s).")
    is_settled = symbols or chosen or len(found) == 1 or all(cells.mostly_numeric(table.sample(at)) for at in found)
    if not (found and is_settled):
        raise table.say_which("The observations may be in any of the columns, or in several.")
    return found, clocks


def _could_hold(sample: list[str], symbols: Sequence[Name]) -> bool:
    """Only a column with no trace of a number, or of these symbols, is ruled out."""
    takes_digits = not symbols or any(str(symbol).isdecimal() for symbol in symbols)
    return not sample or any(
        (takes_digits and re.search(r"\d", cell)) or _is_like(cell, symbols) for cell in set(sample)
    )


def _is_like(cell: str, symbols: Sequence[Name]) -> bool:
    return bool(get_close_matches(cell.casefold(), [str(symbol).casefold() for symbol in symbols], 1, 0.65))


def feature_columns(table: Columns, free: list[int], model: CRF, labelled: bool) -> list[int]:
    """The columns of a CRF's input. A file to be tagged may also hold labels, which must not be read as features."""
    found = [at for at in free if not table.is_titled(at, _COUNTERS)]
    if model.weights and not labelled and table.has_header:
        found = [at for at in free if _has_features_of(model, table.titles[at])] or found
    elif model.weights and not labelled and len(found) > 1:
        tags = [at for at in found if all(model.codes.names.find(cell) is not None for cell in table.sample(at))]
        for at in tags:
            if 2 * sum(cell in model.weights for cell in table.sample(at)) > len(table.sample(at)):
                raise table.say_which(f"Column {at} may hold features or labels.")
        found = [at for at in found if at not in tags]
    if not found:
        raise EvidenceError(
            f"The file has labels, but no column of words or other features. Its columns are {table.choices}."
        )
    return found


def feature_prefix(title: str) -> str:
    """Under a header, a cell gives the feature "column:cell", as an entry of a mapping does."""
    return f"{title.casefold()}:" if title else ""


def _has_features_of(model: CRF, title: str) -> bool:
    return bool(prefix := feature_prefix(title)) and any(feature.startswith(prefix) for feature in model.weights)


def refuse_split_decimals(table: Columns, model: Spec | None) -> None:
    """Rows such as 12,5 with no header."""
    one_real = isinstance(model, HMM) and isinstance(model.emissions, Gaussian) and model.emissions.width == 1
    if not (model is None or one_real) or table.has_header or table.sheet.separator != "," or len(table.titles) != 2:
        return
    if all(cell.lstrip("-").isdecimal() for position in (0, 1) for cell in table.sample(position)):
        raise Fault(
            f"{','.join(table.sheet.top[table.first])!r} may be two numbers, or one with a decimal comma. "
            "Give the decimal mark with decimal= (--decimal on the command line).",
            table.sheet.lines[table.first],
        )
