"""From the columns of a raw table to variables: states for categories, and bins for numbers."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.core import checks
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.names import Name, Names, as_number, spelling
from bridge.core.options import whole
from bridge.emissions.numeric import BLANK_TEXTS
from bridge.models.cases import numbers_in

#: Whole numbers that take no more values than this, such as ratings, are states and not bins.
MOST_WHOLE_STATES = 10

#: More categories than this make tables that no data set fills.
MOST_STATES = 1000

#: A column of whole numbers with a name such as "id", "case_id" or "caseId" is an id if they all differ.
ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$|^Unnamed: \d+$")

Bins = int | Sequence[float] | Mapping[Name, int | Sequence[float]] | None


class Column(NamedTuple):
    """The states of a variable and, if they are bins, the edges between them."""

    states: Sequence[Name]
    edges: Sequence[float] | None = None


def columns_of(frame: pd.DataFrame, bins: Bins) -> dict[Name, Column]:
    """`bins` is the number of bins for every numeric column, or {column: a number of bins, or their inner edges}."""
    names = Names(checks.checked_names(list(frame.columns), "the columns"))
    chosen = {names.position(name, "column"): each for name, each in bins.items()} if isinstance(bins, Mapping) else {}
    count = _usual_count(len(frame)) if bins is None or isinstance(bins, Mapping) else whole("bins", bins, 2)
    return {name: _column(name, frame.iloc[:, c], chosen.get(c), count) for c, name in enumerate(names)}


def blanked_texts(frame: pd.DataFrame) -> Iterator[str]:
    """A note on each column in which a text such as "NA", which could also be a state, was taken for a blank."""
    for name, column in frame.items():
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
            texts = column[column.isin(set(BLANK_TEXTS) - {""})]
            if len(texts):
                count, text = len(texts), texts.iloc[0]
                yield f"In {name!r}, {count:,} cell(s) such as {text!r} are blanks. If not, {_as_categories(name)}."


def _usual_count(rows: int) -> int:
    """More bins lose less of a number, but need more rows to fill their tables."""
    return 5 if rows >= 100 else 3


def _column(name: Name, column: pd.Series, chosen: int | Sequence[float] | None, usual_count: int) -> Column:
    if isinstance(column.dtype, pd.CategoricalDtype) and chosen is None and len(column.cat.categories):
        return Column([_state(category) for category in column.cat.categories if str(category).strip()])
    cells, counts = _filled_cells(name, column)
    numbers = _numbers(cells)
    words = np.isnan(numbers)
    if words.any():
        if chosen is not None or np.count_nonzero(~words) > max(MOST_WHOLE_STATES, 4 * int(words.sum())):
            raise EvidenceError(
                f"The column {name!r} should hold finite numbers, but has {spelling(cells[words.argmax()])!r}. Make "
                f"such cells blank if they mean that the value is missing, or {_as_categories(name)}."
            )
        return Column(_categories(name, cells, counts))
    values, place = np.unique(numbers, return_inverse=True)
    counts = np.bincount(place, counts).astype(np.int64)
    if chosen is None and (values == values.round()).all():
        if len(values) <= max(2, min(MOST_WHOLE_STATES, int(counts.sum()) // 3)):
            return Column(list(map(int, values)))
        _refuse_numbered_ids(name, values, counts)
    if chosen is None or isinstance(chosen, Real):
        edges = _quantile_edges(values, counts, usual_count if chosen is None else whole(f"bins[{name!r}]", chosen, 2))
    else:
        edges = _given_edges(name, chosen)
    return Column(_bin_names(edges), edges)


def _filled_cells(name: Name, column: pd.Series) -> tuple[pd.Index, Ints]:
    """The different cells that are not blank, and how often each occurs."""
    kind = pd.api.types.infer_dtype(column)
    written_dates = kind == "string" and column.dropna()[:20].str.fullmatch(r"\d{4}[-/]\d\d[-/]\d\d.*").all()
    if kind.startswith(("date", "time", "period")) or (written_dates and column.nunique() > MOST_WHOLE_STATES):
        raise EvidenceError(
            f"The column {name!r} holds dates or times. Drop it, {_as_index(name)}, or turn it into something that "
            "recurs, such as the month."
        )
    try:
        codes, cells = column.factorize()
    except TypeError:
        raise EvidenceError(
            f"The column {name!r} holds lists or mappings. A cell holds one value, or is blank."
        ) from None
    counts = np.bincount(codes[codes >= 0], minlength=len(cells))
    filled = slice(None) if column.dtype.kind in "iuf" else [str(cell).strip() not in BLANK_TEXTS for cell in cells]
    if not counts[filled].size:
        raise EvidenceError(f"The column {name!r} is blank in every row. Drop it.")
    return cells[filled], counts[filled]


def _numbers(cells: pd.Index) -> Floats:
    """With NaN for a cell that is no finite number. Codes are none: "007", or an integer too long for a float."""
    if cells.dtype.kind in "iu" and cells.max() > 2**53:
        return np.full(len(cells), np.nan)
    if cells.dtype.kind not in "iuf":
        if any(re.fullmatch(r"\s*[0+]\d+\s*", str(cell)) for cell in cells):
            return np.full(len(cells), np.nan)
        return np.array(list(map(as_number, cells)), dtype=np.float64)
    numbers = numbers_in(cells)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _state(cell: object) -> Name:
    text = spelling(cell)
    return int(text) if not isinstance(cell, str) and text.removeprefix("-").isdecimal() else text


def _as_index(name: Name) -> str:
    return f"make it the index (--index {name} on the command line)"


def _as_categories(name: Name) -> str:
    return f'give the column the type "category" if {name!r} really has these states'


def _categories(name: Name, cells: pd.Index, counts: Ints) -> list[Name]:
    once, rows = int(np.count_nonzero(counts == 1)), int(counts.sum())
    if len(cells) > MOST_STATES or once == rows >= 6 or (once >= 20 and once > rows / 10):
        raise EvidenceError(
            f"The column {name!r} looks like an id or free text: it has {len(cells):,} different values in {rows:,} "
            f"rows, which say nothing about a new case. Drop it, {_as_index(name)}, or {_as_categories(name)}."
        )
    states: dict[str, str] = {}
    for state in sorted({unicodedata.normalize("NFC", spelling(cell)).strip() for cell in cells}):
        if states.setdefault(state.casefold(), state) != state:
            raise EvidenceError(
                f"The column {name!r} has both {states[state.casefold()]!r} and {state!r}. Spell them alike, or "
                f"{_as_categories(name)}."
            )
    return list(states.values())


def _refuse_numbered_ids(name: Name, values: Floats, counts: Ints) -> None:
    """Measured whole numbers that lie this close together would have about `ties` pairs of equal ones."""
    ties = len(values) ** 2 / (2 * (values[-1] - values[0] + 1))
    if counts.max() == 1 and (ties >= 10 or ID_NAME.search(str(name))):
        raise EvidenceError(
            f"The column {name!r} looks like an id: it has a different whole number in every row. Drop it, "
            f"{_as_index(name)}, or pass bins={{{name!r}: 5}} if it is a quantity."
        )


def _quantile_edges(values: Floats, counts: Ints, count: int) -> list[float]:
    """Edges that put about equally many rows in each bin. Ties may leave fewer bins, but none is empty."""
    below = np.cumsum(counts[:-1]) / counts.sum()  # the share of rows below each gap between two values
    count = min(count, 2 * len(values))
    gaps = {int(np.abs(below - q / count).argmin()) for q in range(1, count)} if len(below) else set()
    return [_round_number(float(values[gap]), float(values[gap + 1])) for gap in sorted(gaps)]


def _round_number(low: float, high: float) -> float:
    """A number with few digits in [low, high), near the middle."""
    middles = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    shortest = (each for digits, middle in enumerate(middles, 1) for each in (middle, float(f"{low:.{digits}g}")))
    return next((each for each in shortest if low <= each < high), low)


def _given_edges(name: Name, given: object) -> list[float]:
    """The outer bins are always open, so -inf and inf may be written or left out."""
    edges = checks.numbers(given, f"the bins of {name!r}", variable=name)
    if edges.ndim != 1 or np.isnan(edges).any() or (edges[1:] <= edges[:-1]).any():
        raise OptionError(f"Give the bins of {name!r} as their number, or as a list of the rising edges between them.")
    return edges[np.isfinite(edges)].tolist()


def _bin_names(edges: Sequence[float]) -> list[Name]:
    if not edges:
        return ["any"]
    texts = [repr(edge).removesuffix(".0") for edge in edges]
    return [f"up to {texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts)), f"over {texts[-1]}"]
