"""What the cells of a column hold: names, numbers or dates."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, as_number
from bridge.core.quiet import quiet
from bridge.formats.faults import Fault, at_line, excerpt, is_number, notice
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

#: What R, pandas and spreadsheets write for a missing value.
NOT_AVAILABLE = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan"})

#: Weka and Hugin have signs for it as well. A state of the same name comes first.
MISSING = NOT_AVAILABLE | {"", "?", "*"}

#: Among numbers, Python's and JSON's words for nothing count too.
MISSING_NUMBERS = MISSING | {"None", "null"}

_MISSING_IN_ANY_CASE = {mark.casefold() for mark in MISSING}

#: A column with more distinct names than this is a text, in which `The` and `the` are both meant.
_MOST_CATEGORIES = 200

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} '_]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_WITH_MARK = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?:\d{{4}}-\d\d|\d{{1,4}}([-/.])\d\d?\1(?:\d\d?|\d{{4}})"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"(?:[ T]\d\d?:\d.*)?",
    re.IGNORECASE,
)
_GIVE_DECIMAL = "give the decimal mark with decimal= (--decimal on the command line)."
_GIVE_DATE_FORMAT = "Say how dates are written with date_format= (--date-format on the command line)"


@dataclass(frozen=True)
class Column:
    """The cells of a column, with NaN for a blank, and the line of each."""

    cells: "pd.Series"
    lines: Ints

    def meanings(self, meaning: Callable[[str], object], dtype: type = object) -> NDArray[Any]:
        """What each cell means. `meaning` is asked once for each spelling, and an error in it gets the line."""
        is_coded = self.cells.dtype == "category"
        codes, spellings = (self.cells.array.codes, self.cells.array.categories) if is_coded else self.cells.factorize()
        found: list[object] = []
        try:
            found.extend(map(meaning, map(plain, spellings.tolist())))
        except (Fault, EvidenceError):
            with at_line(int(self.lines[np.argmax(codes == len(found))])):
                raise
        return np.array([*found, None], dtype=dtype).take(codes)  # pandas gives a blank the code -1

    def as_states(
        self, states: Sequence[Name], kind: str, bins: Floats | None = None, keep_unknown: bool = False
    ) -> NDArray[np.object_]:
        """The model's own names, and None for what is missing. `kind` reads as "state of 'rain'"."""
        names = Names(states)

        def state(cell: str) -> Name | None:
            try:
                return state_called(cell, names, kind, bins)
            except EvidenceError:
                if keep_unknown:
                    return cell
                raise

        return self.meanings(state)

    def as_words(self) -> NDArray[np.object_]:
        """The words of a text, in which only a blank is missing."""
        return self.meanings(lambda cell: cell or None)

    def as_categories(self, title: str, missing: frozenset[str]) -> NDArray[np.object_]:
        """Names that no model lists, and None for what is missing."""
        spellings: dict[str, set[str]] = {}

        def category(cell: str) -> str | None:
            if not cell or cell in missing:
                return None
            spellings.setdefault(_tidied(cell).casefold().rstrip(".") or cell, set()).add(cell)
            return cell

        found = self.meanings(category)
        twins = next((sorted(each) for each in spellings.values() if len(each) > 1), None)
        if twins and len(spellings) <= _MOST_CATEGORIES:
            notice(
                f"In {title}, {twins[0]!r} and {twins[1]!r} differ only in letter case, width or a full stop, "
                "and are read as two names. If they are one, spell them alike."
            )
        return found

    def as_floats(self, title: str) -> Floats:
        """A column that was parsed as numbers."""
        values = self.cells.to_numpy(np.float64)
        if np.isinf(values).any():
            raise Fault(f"This row holds an infinite number in {title}.", int(self.lines[np.argmax(np.isinf(values))]))
        return values


def column_symbols(model: Spec | None) -> Sequence[Sequence[Name]]:
    """For each column that a chain reads, its symbols, or none where it holds numbers."""
    if isinstance(model, HMM):
        return model.emissions.column_symbols
    return [model.states] if isinstance(model, MarkovChain) else ()


def plain(cell: str) -> str:
    """Without spaces or quotes around it, or our guard against formulas, and with one spelling of each accent."""
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] == '"':  # TSV leaves its quotes to us
        cell = cell[1:-1].replace('""', '"').strip()
    if cell.startswith("'") and guarded(cell[1:]) == cell:
        cell = cell[1:].strip()
    return unicodedata.normalize("NFC", cell)


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if re.match(r"'*(?![-+]\d+(?:\.\d+)?\Z)(?:\s*[=+@-]|[\t\r])", text) else text


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING_IN_ANY_CASE


def position_in(names: Names, cell: str) -> int | None:
    """Also as the 1.0 that a blank in its column makes of a 1, and as the True that a 1 may stand for."""
    position = names.find(cell)
    if position is None and cell.casefold() in ("true", "false") and set(names) <= {0, 1}:
        return names.find(cell.casefold() == "true")
    return names.find(re.sub(r"(?<=\d)[.,]0+$", "", cell)) if position is None else position


def state_called(cell: str, states: Names, kind: str, bins: Floats | None = None) -> Name | None:
    if cell and (position := position_in(states, cell)) is not None:
        return states[position]
    if is_missing(cell):
        return None
    if bins is not None and (number := as_number(cell)) is not None:
        return states[int(np.searchsorted(bins, number))]
    raise EvidenceError(f"No {kind} is called {cell!r:.60}. {states.hint(cell)} Leave the cell blank if it is missing.")


def _tidied(cell: str) -> str:
    """With ASCII digits and minus sign. A space that does not break can only part thousands, so it becomes a _."""
    return unicodedata.normalize("NFKC", re.sub("[\xa0\u202f\u2009]", "_", cell)).replace("−", "-")


def looks_numeric(cell: str) -> bool:
    return any(form.fullmatch(_tidied(cell)) for form in _WITH_MARK.values())


def mostly_numeric(cells: Iterable[str]) -> bool:
    """Most, not all: a column of numbers with a slip in it is to be refused, not taken for names."""
    votes = [
        all(map(looks_numeric, cell.split())) for cell in cells if not is_missing(cell) and cell not in MISSING_NUMBERS
    ]
    return 2 * sum(votes) > len(votes)


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether a column that no model describes is one of numbers. Codes such as 08 are names."""
    are_codes = all(map(str.isdecimal, cells)) and any(len(cell) > 1 and cell[0] == "0" for cell in cells)
    return mostly_numeric(cells) and not are_codes


def marks_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark, if one of these cells can be read with only one of the two."""
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark, form in _WITH_MARK.items() if form.fullmatch(_tidied(cell))]
            if len(marks) == 1:
                return marks[0]
    return None


def as_numbers(columns: Sequence[Column], titles: Sequence[str], separator: str, decimal: str | None) -> list[Floats]:
    """Columns of text, with NaN for what is missing. Without `decimal`, the cells must show which mark they use."""
    shown = decimal or marks_shown(cell.strip(' "') for each in columns for cell in each.cells.dropna().unique())
    mark = shown or "."
    to_python = str.maketrans(mark, ".", " '_" + ".,".replace(mark, ""))

    def number(cell: str, title: str) -> float | None:
        if is_missing(cell) or cell in MISSING_NUMBERS:
            return None
        text = _tidied(cell)
        if not shown and looks_numeric(text) and ("," in text or (separator == ";" and "." in text)):
            raise Fault(f"In {cell!r} the mark may part decimals or thousands. To say which, {_GIVE_DECIMAL}")
        if not _WITH_MARK[mark].fullmatch(text):
            reading = f" with the decimal mark {mark!r}" if looks_numeric(text) else ""
            kind = "a finite number" if is_number(text) and not reading else "a number"
            raise Fault(f"{excerpt(cell)} is not {kind}{reading}, in {title}. Leave the cell blank if it is missing.")
        if " " in text and not decimal:
            raise Fault(
                f"{cell!r} may be several numbers, or one with a space between its thousands. "
                f"If they are several, part them with commas or tabs; if it is one, {_GIVE_DECIMAL}"
            )
        return float(text.translate(to_python))

    return [each.meanings(partial(number, title=title), float) for each, title in zip(columns, titles, strict=True)]


def holds_dates(cells: Sequence[str]) -> bool:
    return 2 * sum(_DATE.fullmatch(cell) is not None for cell in cells) > len(cells)


def holds_iso_dates(cells: Sequence[str]) -> bool:
    """With no zone. pandas reads these fastest while it parses the file."""
    return bool(cells) and all(re.fullmatch(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?", cell) for cell in cells)


def as_dates(column: Column, date_format: str | None) -> "pd.DatetimeIndex":
    """With NaT for a blank. Where day and month could be either way round, the user must say."""
    import pandas as pd

    texts = column.cells
    if texts.dtype.kind == "M":
        return pd.DatetimeIndex(texts)
    first = next((cell for cell in texts if isinstance(cell, str) and _DATE.fullmatch(plain(cell))), "")
    formats = [date_format] if date_format else _formats_of(plain(first))
    readings = {each: _parsed_dates(texts, each) for each in formats}
    misses = {each: np.flatnonzero(dates.isna() & texts.notna().to_numpy()) for each, dates in readings.items()}
    fitting = [each for each in formats if not len(misses[each])]
    if not fitting:
        row = max((rows[0] for rows in misses.values()), default=0)
        raise Fault(
            f"{excerpt(str(texts.iloc[row]))} is not a date like the others. {_GIVE_DATE_FORMAT}, such as %d/%m/%y.",
            int(column.lines[row]),
        )
    if not readings[fitting[0]].equals(readings[fitting[-1]]):
        raise Fault(
            f"In dates such as {first!r}, the day and the month could be either way round. "
            f"{_GIVE_DATE_FORMAT}: {fitting[0]} or {fitting[-1]}."
        )
    return pd.DatetimeIndex(readings[fitting[0]])


def _formats_of(date: str) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    if re.match(r"\d{4}-\d\d\b", date):
        return ["ISO8601"]
    with quiet():
        orders = [False] if re.match(r"\d{4}", date) else [True, False]
        guesses = [guess_datetime_format(date, dayfirst=order) for order in orders]
    return [guess for guess in dict.fromkeys(guesses) if guess]


def _parsed_dates(texts: "pd.Series", date_format: str) -> "pd.DatetimeIndex":
    """Times that name their zone are put in UTC, since the zone's offset may change within the file."""
    import pandas as pd

    zoned = "%z" in date_format or re.search(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)\b", str(texts.iloc[0]))
    try:
        dates = pd.to_datetime(texts.to_numpy(object), format=date_format, errors="coerce", utc=bool(zoned))
        if dates.hasnans:
            tidy = texts.map(plain, na_action="ignore").to_numpy()
            dates = pd.to_datetime(tidy, format=date_format, errors="coerce", utc=bool(zoned))
    except (ValueError, re.error) as error:
        raise Fault(f"The dates cannot be read as {date_format} ({error}).") from None
    return dates
