"""Which columns of a table hold a chain's observations, and what they hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names, listing
from bridge.formats.draft import is_number
from bridge.formats.faults import Fault
from bridge.formats.tables import cells
from bridge.formats.tables.sheet import TOP, Sheet
from bridge.models.crf import CRF
from bridge.models.emissions import Categorical, Gaussian
from bridge.models.hmm import HMM
from bridge.models.labelled import named_columns
from bridge.models.markov_chain import MarkovChain
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Spec

_CLOCKS = ("t", "time", "timestamp", "date", "day", "week", "month", "year", "index", "id")


@dataclass(frozen=True)
class Columns:
    """`titles` is empty where the file has no header."""

    titles: list[str]
    width: int
    body: Sheet

    @property
    def choices(self) -> str:
        return listing(self.titles, 20) if self.titles else f"0 to {self.width - 1}"

    def position(self, typed: Name) -> int:
        """Of a name, or else of a position from 0."""
        position = Names(self.titles).find(typed) if isinstance(typed, str) else None
        if position is None:
            position = Names(range(self.width)).find(typed)
        if position is None:
            raise EvidenceError(f"No column is called {typed!r}. The columns are {self.choices}.")
        if self.titles and self.titles.count(self.titles[position]) > 1 and isinstance(typed, str):
            raise EvidenceError(f"Two columns are called {typed!r}. Give the position of one, from 0.")
        return position

    def top(self, position: int) -> list[str]:
        return [row[position] for row in self.body.rows[: 20 * TOP] if not cells.is_missing(row[position])]

    def is_numeric(self, position: int) -> bool:
        return cells.mostly_numeric(self.top(position))

    def counts_rows(self, position: int) -> bool:
        """Whether this is an index, a step number, a year or a clock."""
        title = self.titles[position].casefold() if self.titles else None
        if title in ("", "step"):
            return True
        top = [cell.strip().replace(",", ".") for cell in self.top(position)]
        if len(top) <= 3 or not all(is_number(cell) and len(cell) < 20 and "e" not in cell.lower() for cell in top):
            return False
        gaps = np.diff(list(map(float, top)))
        return bool((gaps > 0).all() if title in _CLOCKS else top[0].isdecimal() and (gaps == 1).all())

    def holds(self, position: int, names: Names) -> bool:
        top = self.top(position)
        known = {cell for cell in set(top) if cells.position_in(names, cell) is not None}
        return 2 * sum(cell in known for cell in top) > len(top)


def symbols_of(model: Spec | None) -> Names | None:
    """The names that a file for this model holds: symbols, states or labels."""
    if isinstance(model, HMM):
        return Names(model.emissions.symbols) if isinstance(model.emissions, Categorical) else None
    return model.codes.names if isinstance(model, MarkovChain | CRF) else None


def observed_columns(
    table: Columns, chosen: list[int], group: int | None, labels: int | None, model: Spec | None
) -> list[int]:
    """Where the observations are: in the columns `chosen`, or else in those of the others that suit the model."""
    free = [position for position in range(table.width) if position not in (group, labels)]
    if isinstance(model, CRF) and model.weights and labels is None:
        return chosen or _inputs(table, free, model)
    if isinstance(model, HMM) and table.titles:
        by_name = not chosen or {table.titles[position] for position in chosen} == set(model.columns)
        if by_name and (named := named_columns(table.titles, model.columns)):
            return named
    drawn = [at for at in free if table.titles and re.fullmatch(r"observation( \d+)?", table.titles[at])]
    free = drawn or [position for position in free if not table.counts_rows(position)] or free
    if isinstance(model, CRF):
        return chosen or free
    if (symbols := symbols_of(model)) is not None:
        return _settled(table, chosen, [position for position in free if table.holds(position, symbols)] or free, 1)
    if isinstance(model, HMM):
        amounts = [position for position in free if cells.mostly_amounts(table.top(position))]
        return _settled(table, chosen, amounts or free, model.emissions.width)
    return _settled(table, chosen, free, None if all(map(table.is_numeric, chosen or free)) else 1, True)


def _inputs(table: Columns, free: list[int], model: CRF) -> list[int]:
    """The columns of features in a file that may also hold the labels."""
    if table.titles:
        return [position for position in free if _knows(model, table.titles[position])] or free
    labels = [position for position in free if table.holds(position, model.codes.names)]
    for position in labels:
        if len(free) > 1 and table.holds(position, Names(list(model.weights))):
            raise EvidenceError(
                f"Column {position} may hold features or labels. "
                "Say which hold features with columns= (--column on the command line)."
            )
    return [position for position in free if position not in labels and not table.counts_rows(position)] or free


def observations(table: Columns, chosen: list[int], model: Spec | None, decimal: str | None) -> Any:
    """A list or an array, with an entry for each row."""
    body, symbols = table.body, symbols_of(model)
    if isinstance(model, CRF):
        return _features(table, chosen, model)
    if symbols is not None:
        return cells.as_names(body.column(chosen[0]), body.lines, symbols, "symbol")
    if model is None and len(chosen) == 1:
        top = table.top(chosen[0])
        is_code = any(re.match(r"\s*0\d", cell) for cell in top) and all(cell.strip().isdecimal() for cell in top)
        if is_code or not table.is_numeric(chosen[0]):
            return cells.as_text(body.column(chosen[0]))
    values = cells.as_numbers(list(map(body.column, chosen)), body.lines, body.separator, decimal)
    if np.isinf(values).any():
        raise Fault("This row holds an infinite number.", body.lines[np.argwhere(np.isinf(values))[0, 0]])
    if len(chosen) > 1:
        return values
    column = values[:, 0]
    if model is None and not (column % 1 > 0).any() and not (abs(column) > 2**53).any():  # symbols or counts
        return [None if value != value else int(value) for value in column.tolist()]
    return column


def known_states(table: Columns, position: int, model: Spec | None) -> Sequence[Name | None]:
    column = table.body.column(position)
    if isinstance(model, ChainSpec) and model.codes.listed:
        return cells.as_names(column, table.body.lines, model.codes.names, "state or label")
    return cells.as_text(column)


def refuse_split_decimals(table: Columns, model: Spec | None) -> None:
    one_real = isinstance(model, HMM) and isinstance(model.emissions, Gaussian) and model.emissions.width == 1
    if table.titles or table.body.separator != "," or table.width != 2 or not (model is None or one_real):
        return
    if all(cell.lstrip("-").isdecimal() for position in (0, 1) for cell in table.top(position)):
        raise Fault(
            f"{','.join(table.body.rows[0])!r} may be two numbers, or one with a decimal comma. "
            "Give the decimal mark with decimal= (--decimal on the command line).",
            table.body.lines[0],
        )


def _settled(
    table: Columns, chosen: list[int], suitable: list[int], count: int | None, any_numbers: bool = False
) -> list[int]:
    if not (chosen or suitable) or (count is not None and len(chosen or suitable) != count):
        needs = "one column" if count in (1, None) else f"{count} columns"
        raise EvidenceError(
            f"The observations must be in {needs}{', or in several of numbers' if any_numbers else ''}. "
            f"Say which with columns= (--column on the command line), among {table.choices}."
        )
    return chosen or suitable


def _prefix(title: str) -> str:
    return f"{title.casefold()}:"


def _knows(model: CRF, title: str) -> bool:
    prefix = _prefix(title)
    return bool(title) and any(feature.startswith(prefix) for feature in model.weights)


def names_inputs(row: list[str], model: CRF) -> bool:
    """Whether a row names columns that the CRF reads. Trained on bare words, it has few features such as "3:00"."""
    by_column = 2 * sum(":" in feature for feature in model.weights) >= len(model.weights)
    return by_column and any(_knows(model, title) for title in row)


def _features(table: Columns, chosen: list[int], model: CRF) -> list[list[str]]:
    """A cell is the name of a feature; under a header, that name is "column:cell", as it is for a mapping."""
    columns = []
    for position in chosen:
        prefix = _prefix(table.titles[position]) if table.titles else ""
        columns.append([text and prefix + text for text in cells.as_text(table.body.column(position))])
    steps = [[name for name in step if name] for step in zip(*columns, strict=True)]
    if model.weights and not any(name in model.weights for step in steps for name in step):
        raise EvidenceError(
            f"The CRF knows none of these features, such as {listing(steps[0], 3)}. Its own are like "
            f"{listing(list(model.weights)[:3])}. Lay the file out like the one that it was trained on."
        )
    return steps
