"""What the cells of a column mean: names or numbers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names
from bridge.formats.draft import is_number
from bridge.formats.faults import Fault, at_line, excerpt
from bridge.formats.tables.sheet import unguarded

#: What R, Weka, Hugin and spreadsheets write for a missing value. A state of the same name comes first.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "?", "*"}

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} ']\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_UNIT = re.compile(r"[$€£¥]|(?<=\d)[^\d.,]{1,6}$")
_WITH_MARK = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}


def is_missing(cell: str, *, numeric: bool = False) -> bool:
    """Among numbers, Python's and JSON's words for nothing count too."""
    return cell.strip().casefold() in _MISSING or (numeric and cell.strip() in ("None", "null"))


def position_in(names: Names, cell: str) -> int | None:
    """Also under our guard against formulas, and as the 1.0 that a blank in its column makes of a 1."""
    for typed in (cell, unguarded(cell), re.sub(r"(?<=\d)[.,]0+\s*$", "", cell)):
        if (position := names.find(typed)) is not None:
            return position
    return None


def as_names(cells: Sequence[str], lines: Sequence[int], names: Names, kind: str) -> list[Name | None]:
    """The model's own names, and None for what is missing. `kind` reads as "state of 'rain'"."""
    meanings: dict[str, Name | None] = {}
    for cell in dict.fromkeys(cells):
        position = position_in(names, cell) if cell else None
        if position is None and not is_missing(cell):
            with at_line(lines[cells.index(cell)]):
                raise EvidenceError(
                    f"No {kind} is called {cell!r:.60}. {names.hint(cell)} Leave the cell blank if it is missing."
                )
        meanings[cell] = None if position is None else names[position]
    return list(map(meanings.__getitem__, cells))


def as_text(cells: Sequence[str]) -> list[str | None]:
    """As typed, without the spaces around; None for a blank."""
    meanings = {cell: unguarded(cell).strip() or None for cell in set(cells)}
    return list(map(meanings.__getitem__, cells))


def _tidied(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace("−", "-")


def looks_numeric(cell: str) -> bool:
    return any(form.fullmatch(_tidied(cell)) for form in _WITH_MARK.values())


def mostly_numeric(cells: Iterable[str]) -> bool:
    """Most, not all: a column of numbers with a slip in it is to be refused, not taken for names."""
    votes = [looks_numeric(cell) for cell in cells if not is_missing(cell)]
    return 2 * sum(votes) > len(votes)


def mostly_amounts(cells: Iterable[str]) -> bool:
    """Numbers, perhaps with a unit, as in 3%, $4 or 12 kg."""
    return mostly_numeric(_UNIT.sub("", cell) or cell for cell in cells if not is_missing(cell))


def as_numbers(columns: Sequence[Sequence[str]], lines: Sequence[int], separator: str, decimal: str | None) -> Floats:
    """[rows, columns], with NaN for what is missing. Without `decimal`, the cells must show which mark they use."""
    if decimal == "." or (decimal is None and separator != ";"):
        try:
            return np.array([[float(cell or "nan") for cell in column] for column in columns]).T.copy()
        except ValueError:
            pass
    found = {cell: line for column in columns for cell, line in zip(column, lines, strict=True)}
    texts = {cell: _tidied(cell) for cell in found if not is_missing(cell, numeric=True)}
    mark = decimal or _decimal_mark({text: found[cell] for cell, text in texts.items()}, separator)
    to_python = str.maketrans(mark, ".", " '" + ".,".replace(mark, ""))
    values = dict.fromkeys(found, np.nan)
    for cell, text in texts.items():
        if not _WITH_MARK[mark].fullmatch(text):
            reading = f" with the decimal mark {mark!r}" if looks_numeric(text) else ""
            raise Fault(
                f"{excerpt(cell)} is not a number{reading}. Leave the cell blank if it is missing.", found[cell]
            )
        values[cell] = float(text.translate(to_python))
    return np.array([list(map(values.__getitem__, column)) for column in columns]).T.copy()


def _decimal_mark(texts: dict[str, int], separator: str) -> str:
    doubtful = []
    for text in texts:
        if "," in text or "." in text:
            marks = [mark for mark, form in _WITH_MARK.items() if form.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
            if marks and (separator == ";" or not is_number(text)):
                doubtful.append(text)
    if doubtful:
        raise Fault(
            f"In {doubtful[0]!r} the mark may part decimals or thousands. "
            "Give the decimal mark with decimal= (--decimal on the command line).",
            texts[doubtful[0]],
        )
    return "."
