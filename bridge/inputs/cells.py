"""What a single cell says: nothing, a number or a name. A typed cell keeps its value; only text is interpreted."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints, as_written
from bridge.core.codes import Codes
from bridge.core.errors import EvidenceError
from bridge.core.names import Names, is_missing, spelling
from bridge.inputs.notices import RowError

if TYPE_CHECKING:
    import pandas as pd

#: What R, pandas, spreadsheets, Weka and Hugin write for a missing value. A state of the same name comes first.
BLANK_MARKS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "?", "*"])

_BLANK_IN_ANY_CASE = frozenset(mark.casefold() for mark in BLANK_MARKS)
_BLANK_AMONG_NUMBERS = _BLANK_IN_ANY_CASE | {"none", "null"}

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} ']\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_WITH_MARK = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}
_TOTALS = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|mean|合计|总计|平均)(?:\s*\(.*\))?:?", re.IGNORECASE)
_CURRENCY = re.compile(r"\s*([$€£¥])\s*")
GIVE_DECIMAL = "give the decimal mark, with decimal='.' or decimal=',' when you load the file"

Cells = NDArray[np.object_]


def is_blank(entry: object) -> bool:
    return entry in BLANK_MARKS if isinstance(entry, str) else is_missing(entry)


def marks_a_blank(cell: object, among_numbers: bool = False) -> bool:
    """In any letter case, which is safe where the cell is known not to be a name."""
    marks = _BLANK_AMONG_NUMBERS if among_numbers else _BLANK_IN_ANY_CASE
    return isinstance(cell, str) and cell.strip().casefold() in marks


def tidied(cell: object) -> str:
    """As text, without spaces around it, and with one spelling of each accent."""
    return unicodedata.normalize("NFC", cell if type(cell) is str else spelling(cell)).strip()


def distinct(column: "pd.Series") -> tuple[Ints, Cells]:
    """The position of each row's cell among the distinct cells, or -1 for a missing one; and those cells."""
    import pandas as pd

    if column.dtype == "category":
        codes, cells = column.array.codes, column.array.categories
        used = np.sort(pd.unique(codes))
        used, places = used[used >= 0], np.full(len(cells) + 1, -1)
        places[used] = np.arange(len(used))
        return places.take(codes), cells.to_numpy(object)[used]
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):  # or True would pass for 1
        column = column.map(lambda cell: str(cell) if isinstance(cell, bool | np.bool_) else cell)
    try:
        codes, cells = column.factorize()
    except TypeError:
        raise EvidenceError(
            f"The column {column.name!r} holds a set, list or mapping. A cell holds one state or number, or is blank."
        ) from None
    return codes, (numbers_in(cells).astype(object) if cells.dtype.kind == "f" else cells.to_numpy(object))


def numbers_in(column: "pd.Series | pd.Index") -> Floats:
    """A numeric column as it is written, with NaN for a blank."""
    width = getattr(column.dtype, "itemsize", 8) if column.dtype.kind == "f" else 8
    return as_written(column.to_numpy(dtype=f"f{width}", na_value=np.nan))


def place_of(labels: "pd.Index", row: int) -> str:
    """Such as "row 4". The rows of a file are labelled by their lines."""
    return f"{'line' if labels.name == 'line' else 'row'} {labels[row]}"


def refuse_totals(frame: "pd.DataFrame", states: Iterable[Iterable[Any]] = ()) -> None:
    """A last row that is labelled as a total would pass for data, unless its label is among a model's `states`."""
    if len(frame) < 2:
        return
    cells = frame.iloc[-1].dropna().tolist()
    for label in (cell.strip() for cell in (frame.index[-1], *cells[:1]) if isinstance(cell, str)):
        if not _TOTALS.fullmatch(label):
            continue
        is_state = any(Names(list(each)).find(label) is not None for each in states)
        is_state |= (
            any(label in getattr(dtype, "categories", ()) for dtype in frame.dtypes) and frame.index.name != "line"
        )
        is_alone = not frame.iloc[:-1].isin([label]).any(axis=None) and label not in frame.index[:-1]
        if is_alone and not is_state and any(looks_numeric(tidied(cell)) for cell in cells):
            raise RowError(f"The last row looks like a row of totals ({label!r}), not data. Remove it.", len(frame) - 1)


def position_in(states: Names, cell: object) -> int | None:
    """Also as the 1,0 that a spreadsheet may make of a 1, and with 1 and 0 for true and false or the reverse."""
    position, text = states.find(cell), tidied(cell).casefold()
    if position is None:
        position = states.find(text := re.sub(r"(?<=\d)[.,]0+$", "", text))
    for truths, spellings in ((("0", "1"), ("false", "true")), (("false", "true"), ("0", "1"))):
        if position is None and text in spellings and all(str(state).casefold() in truths for state in states):
            position = states.find(truths[spellings.index(text)])
    return position


class CellCodes(Codes):
    """Codes that read a cell as a table's readers do: a mark such as NA is missing, unless it is one of the names."""

    def __missing__(self, typed: object) -> int:
        if not isinstance(typed, str):
            return super().__missing__(typed)
        position = position_in(self.names, typed)
        if position is None and not marks_a_blank(typed):
            raise KeyError(typed)
        return self.setdefault(typed, len(self.names) if position is None else position)


@dataclass(frozen=True, eq=False)
class Notation:
    """How a table writes numbers as text.

    `decimal` is the mark that the user named. Without it, 1,234 has two readings, and so has 1.234 where the
    `point_is_doubtful`. Other cells of the column may then show the mark, or else those of the whole `frame`,
    with the mark `of_floats` for any that were parsed from text already.
    """

    decimal: str | None = None
    point_is_doubtful: bool = False
    frame: "pd.DataFrame | None" = None
    of_floats: str | None = None

    @cached_property
    def shown(self) -> str | None:
        shown = {self.of_floats}
        for _, column in () if self.frame is None else self.frame.items():
            if column.dtype.kind in "fM":
                continue
            texts = [_ascii(cell) for cell in distinct(column)[1] if isinstance(cell, str)]
            if 2 * sum(map(looks_numeric, texts)) >= len(texts):
                shown.add(mark_shown(texts))
        return marks.pop() if len(marks := shown - {None}) == 1 else None


def looks_numeric(text: str) -> bool:
    """With either decimal mark."""
    text = _CURRENCY.sub("", _ascii(text), count=1)
    return any(form.fullmatch(text) for form in _WITH_MARK.values())


def _ascii(text: str) -> str:
    """With ASCII digits and minus sign. A space that does not break can only part thousands, as an apostrophe does."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFKC", re.sub("[\xa0\u202f\u2009’]", "'", text.strip())).replace("−", "-")


def mark_shown(texts: Iterable[str]) -> str | None:
    """The decimal mark, if one of these can be read with only one of the two."""
    for text in texts:
        if "," in text or "." in text:
            marks = [mark for mark, form in _WITH_MARK.items() if form.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
    return None


def read_numbers(cells: Cells, notation: Notation) -> tuple[Floats, dict[int, str]]:
    """The number in each cell, or NaN. The cells that are neither finite numbers nor blanks are listed with why."""
    values = np.full(len(cells), np.nan)
    is_text = np.fromiter(map(isinstance, cells, repeat(str)), bool, len(cells))
    wrong: dict[int, str] = {}
    for at in np.flatnonzero(~is_text).tolist():
        if isinstance(cells[at], Number) and not isinstance(cells[at], bool | complex):
            values[at] = cells[at] if abs(cells[at]) < 2**1023 else np.inf
        else:
            wrong[at] = "is not a number"
    places = np.flatnonzero(is_text)
    values[places], reasons = _read_texts(cells[places].tolist(), notation)
    wrong |= {int(places[at]): reason for at, reason in reasons.items()}
    wrong |= dict.fromkeys(np.flatnonzero(np.isinf(values)).tolist(), "is infinite")
    return np.where(np.isinf(values), np.nan, values), dict(sorted(wrong.items()))


def _read_texts(texts: list[str], notation: Notation) -> tuple[Any, dict[int, str]]:
    bare = ["nan" if text in BLANK_MARKS else text for text in texts]
    joined = "\n".join(bare)
    mark = notation.decimal or (mark_shown(bare) if "," in joined or notation.point_is_doubtful else ".")
    if not re.search(rf"[^-+\deEna\n{mark or ''}]", joined):
        with suppress(ValueError):
            return np.array([text.replace(",", ".") for text in bare] if mark == "," else bare, np.float64), {}
    texts = list(map(_ascii, texts))
    if len(set(_CURRENCY.findall("\n".join(texts)))) == 1:
        texts = [_CURRENCY.sub("", text, count=1).strip("'") for text in texts]
    mark = notation.decimal or mark_shown(texts)
    doubtful = "" if mark else ".," if notation.point_is_doubtful else ","
    if any(sign in text and looks_numeric(text) for sign in doubtful for text in texts) and (mark := notation.shown):
        doubtful = ""
    if mark == "," and not notation.decimal and not mark_shown(text for text in texts if "." in text):
        doubtful = "."  # 60.125 beside 61,5 is as likely a slip as it is 60125
    form, to_python = _WITH_MARK[mark or "."], str.maketrans(mark or ".", ".", " '" + ("." if mark == "," else ","))
    values, wrong = np.full(len(texts), np.nan), {}
    for at, text in enumerate(texts):
        if not form.fullmatch(text):
            if looks_numeric(text):
                wrong[at] = f"is not a number with the decimal mark {mark or '.'!r}"
            elif not marks_a_blank(text, among_numbers=True):
                wrong[at] = "is infinite" if text.casefold().lstrip("+-") in ("inf", "infinity") else "is not a number"
        elif any(sign in text for sign in doubtful):
            wrong[at] = f"has a mark that may part decimals or thousands; to say which, {GIVE_DECIMAL}"
        elif " " in text and not notation.decimal:
            wrong[at] = f"may be several numbers; if it is one, with a space between its thousands, {GIVE_DECIMAL}"
        else:
            values[at] = float(text.translate(to_python))
    return values, wrong
