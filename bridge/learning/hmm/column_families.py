"""Choosing an emission family for each column of the data, when `fit` is given only a number of states."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from numbers import Real
from typing import Any

import numpy as np

from bridge.core.codes import Listed
from bridge.core.errors import EvidenceError, OptionError
from bridge.core.labelled import are_names, in_columns
from bridge.core.names import Name, Names, as_number, is_missing, listing
from bridge.emissions import FAMILIES, Categorical, Emissions, Gaussian, Mixed
from bridge.emissions.mixed import cells_of
from bridge.emissions.numeric import is_blank, numeric
from bridge.models.hmm import joined
from bridge.models.sequences import is_nested, listed, naming_the_sequence

FULL_GAUSSIAN = "full-gaussian"

#: A column with more different words than this is checked for being ids, or numbers that were read as text.
FEW_SYMBOLS = 20

#: Gaussians would collapse onto a column of so few different whole numbers, such as a flag.
FEW_LEVELS = 5


def blank_emissions(size: int, sequences: Sequence[object], kind: object) -> tuple[Emissions, Sequence[Name]]:
    """Emissions of `size` equal states, and the names of the columns if the data has any.

    Words are symbols. `kind` is the family of the other columns, or a mapping from columns to families.
    """
    titles = _titles(sequences)
    named = titles if are_names(titles) and len(set(titles)) == len(titles) else []

    def observations(sequence: object) -> Listed:
        return listed(in_columns(sequence, named))

    with naming_the_sequence(sequences, observations):
        pieces = list(map(observations, sequences))
    rows = joined(pieces)
    columns = _columns(rows, named)
    declared = _categories(sequences[0], list(columns))
    # In a plain list of numbers, an entry that is none is named by its sequence; in a table, by its column.
    with naming_the_sequence(pieces if isinstance(_first(rows), Real) else (), numeric):
        families = _families(columns, set(declared), kind)
    full = Names([FULL_GAUSSIAN]).find(kind) is not None
    if len(kinds := set(families.values())) == 1 and Categorical not in kinds:
        with naming_the_sequence(pieces, numeric):
            family = kinds.pop().blank(size, rows)
        return family.with_matrices() if full and isinstance(family, Gaussian) else family, named
    if full:
        raise OptionError('Full covariances need every column to be numbers. Use emissions="gaussian".')
    blanks = {}
    for title, column in columns.items():
        with _naming_the_column(title if named or len(columns) > 1 else None):
            unseen = declared.get(title, []) if families[title] is Categorical else []
            blanks[title] = families[title].blank(size, [*column, *unseen] if unseen else column)
            if len(columns) > 1 or kind is None:
                _check_symbols(blanks[title].column_symbols[0], column)
    return Mixed(blanks) if len(blanks) > 1 else blanks.popitem()[1], named


def _titles(sequences: Sequence[object]) -> list[Name]:
    """The columns of a DataFrame, or the name that every Series has."""
    if hasattr(sequences[0], "columns"):
        return list(sequences[0].columns)
    name = getattr(sequences[0], "name", None)
    return [name] if isinstance(name, str) and all(getattr(each, "name", None) == name for each in sequences) else []


@contextmanager
def _naming_the_column(title: Name | None) -> Iterator[None]:
    try:
        yield
    except EvidenceError as error:
        if title is None:
            raise
        raise EvidenceError(f"In the column {title!r}: {error}") from None


def _columns(rows: Listed, titles: Sequence[Name]) -> dict[Name, Listed]:
    cells: Listed
    if isinstance(rows, np.ndarray) and (rows.ndim == 2 or rows.dtype != object):
        if rows.ndim > 2:
            raise EvidenceError(f"A sequence has a row for each step, but each step here has shape {rows.shape[1:]}.")
        cells = rows.reshape(len(rows), -1).T
    elif is_nested(first := _first(rows)):
        cells = cells_of(rows, titles or range(len(first))).T
    else:
        cells = [rows]
    if not len(cells):
        raise EvidenceError("The data has no columns.")
    return dict(zip(titles or range(len(cells)), cells, strict=True))


def _first(column: Listed) -> Any:
    return next((entry for entry in column if not is_blank(entry)), None)


def _categories(sequence: Any, titles: Sequence[Name]) -> dict[Name, list[object]]:
    """The columns that pandas has been told are categories, each with those that were declared."""
    types = list(sequence.dtypes) if hasattr(sequence, "columns") else [getattr(sequence, "dtype", None)]
    typed = zip(titles, types, strict=False)
    chosen = {title: dtype for title, dtype in typed if str(dtype) in ("category", "bool", "boolean")}
    return {title: list(getattr(dtype, "categories", ())) for title, dtype in chosen.items()}


def _families(columns: Mapping[Name, Listed], categories: set[Name], kind: object) -> dict[Name, type[Emissions]]:
    firsts = {title: _first(column) for title, column in columns.items()}
    if all(first is None for first in firsts.values()):
        raise EvidenceError("Every observation is missing, so there is nothing to learn from.")
    for title, first in firsts.items():
        if first is None:
            raise EvidenceError(f"The column {title!r} is blank at every step, so nothing can be learnt. Drop it.")
        if _is_date(first):
            raise EvidenceError(
                f"The column {title!r} holds dates or times, which no state can emit. "
                f"Make it the index, as in frame.set_index({title!r})."
            )
    words = categories | {title for title, first in firsts.items() if isinstance(first, str | bool | np.bool_)}
    titles = Names(list(columns))
    if isinstance(kind, Mapping):
        chosen = {titles[titles.position(title, "column")]: _family(each) for title, each in kind.items()}
    elif kind is not None:
        family = Gaussian if Names([FULL_GAUSSIAN]).find(kind) is not None else _family(kind)
        chosen = dict.fromkeys([title for title in titles if title not in words] or titles, family)
    else:
        chosen = {}
    numbers = [title for title in titles if title not in words and title not in chosen]
    _check_measurements({title: columns[title] for title in numbers}, len(titles))
    return {title: chosen.get(title, Categorical if title in words else Gaussian) for title in titles}


def _is_date(entry: object) -> bool:
    if isinstance(entry, str):
        return re.match(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[/.]\d\d?[/.]\d{4}", entry) is not None
    return isinstance(entry, date | time | timedelta | np.datetime64) or type(entry).__name__ == "Period"


def _family(kind: object) -> type[Emissions]:
    if isinstance(kind, type) and issubclass(kind, Emissions) and kind is not Mixed:
        return kind
    choices = {name.lower(): family for name, family in FAMILIES.items() if family is not Mixed}
    if (position := Names(list(choices)).find(kind)) is None:
        raise OptionError(
            f"`emissions` is {listing(choices)}, or a mapping from columns to those, or {FULL_GAUSSIAN!r}; "
            f"not {kind!r}."
        )
    return list(choices.values())[position]


def _check_measurements(numbers: Mapping[Name, Listed], width: int) -> None:
    """Whole numbers are taken for measurements only beside fractions, and only if they take more than a few values."""
    levels = {}
    for title, column in numbers.items():
        with _naming_the_column(title if width > 1 else None):
            values = numeric(column)
        if not (values > np.floor(values)).any():
            levels[title] = len(np.unique(values[~np.isnan(values)]))
    unclear = [title for title, count in levels.items() if count <= FEW_LEVELS or len(levels) == len(numbers)]
    if unclear:
        where = f" in {listing(unclear)}" if width > 1 else ""
        each = f", or by column, as in emissions={{{unclear[0]!r}: 'categorical'}}" if width > 1 else ""
        raise OptionError(
            f'The whole numbers{where} may be symbols, counts or measurements. Say which: emissions="categorical", '
            f'"poisson" or "gaussian"{each}.'
        )


def _check_symbols(symbols: Sequence[Name], column: Listed) -> None:
    texts = [symbol for symbol in symbols if isinstance(symbol, str)]
    if len(texts) <= FEW_SYMBOLS:
        return
    if 2 * len(words := [text for text in texts if as_number(text) is None]) < len(texts):
        odd = f", perhaps because of {listing(words, 3)}" if words else ""
        raise EvidenceError(f"The numbers are text{odd}. Convert them, for example with pandas.to_numeric.")
    if len(symbols) == sum(not is_missing(entry) for entry in column):
        raise EvidenceError(
            f"Every step has another value ({listing(symbols, 2)}), as with ids. Drop the column, or make it the index."
        )
