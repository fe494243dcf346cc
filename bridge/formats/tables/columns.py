"""Which columns of a table hold a chain's observations, and what they hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.errors import EvidenceError
from bridge.formats.faults import Fault
from bridge.formats.tables import cells
from bridge.formats.tables.sheet import TOP, Sheet
from bridge.graph.names import Name, Names, listing
from bridge.models.crf import CRF
from bridge.models.emissions import Categorical, Gaussian, Poisson
from bridge.models.hmm import HMM
from bridge.models.markov_chain import MarkovChain
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Spec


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
        """Whether this is an index, a step number or a year."""
        if self.titles and self.titles[position].casefold() in ("", "step"):
            return True
        top = [cell.strip() for cell in self.top(position)]
        return len(top) > 3 and top[0].isdecimal() and top == [str(int(top[0][:18]) + i) for i in range(len(top))]

    def holds(self, position: int, names: Names) -> bool:
        top = self.top(position)
        known = {cell for cell in set(top) if cells.position_in(names, cell) is not None}
        return 2 * sum(cell in known for cell in top) > len(top)


def symbols_of(model: Spec | None) -> Names | None:
    """The names that a file for this model holds: symbols, states or labels."""
    if isinstance(model, HMM):
        return Names(model.emissions.symbols) if isinstance(model.emissions, Categorical) else None
    return model.codes.names if isinstance(model, MarkovChain | CRF) else None


def observations(
    table: Columns, chosen: list[int], taken: tuple[int | None, ...], model: Spec | None, decimal: str | None
) -> Any:
    """A list or an array, with an entry for each row. With no columns `chosen`, those that suit the model are,
    among the ones not `taken`."""
    body, symbols = table.body, symbols_of(model)
    free = [position for position in range(table.width) if position not in taken]
    free = [position for position in free if not table.counts_rows(position)] or free
    if isinstance(model, CRF):
        inputs = [position for position in free if not table.holds(position, model.codes.names)]
        return _features(table, chosen or inputs or free, model)
    if symbols is not None:
        suitable = [position for position in free if table.holds(position, symbols)]
        (position,) = _settled(table, chosen, suitable or free, 1)
        return cells.as_names(body.column(position), body.lines, symbols, "symbol")
    if isinstance(model, HMM):
        suitable = [position for position in free if table.is_numeric(position)]
        chosen = _settled(table, chosen, suitable or free, _dimensions(model))
    else:
        if not (chosen or decimal or table.titles) and body.separator == "," and table.width == 2:
            _refuse_split_decimals(table)
        chosen = _settled(table, chosen, free, None if all(map(table.is_numeric, chosen or free)) else 1, True)
        if not table.is_numeric(chosen[0]) or any(re.match(r"\s*0\d", cell) for cell in table.top(chosen[0])):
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


def _refuse_split_decimals(table: Columns) -> None:
    if all(cell.lstrip("-").isdecimal() for position in (0, 1) for cell in table.top(position)):
        raise Fault(
            f"{','.join(table.body.rows[0])!r} may be two numbers, or one with a decimal comma. "
            "Give the decimal mark with decimal= (--decimal on the command line).",
            table.body.lines[0],
        )


def _dimensions(model: HMM) -> int:
    assert isinstance(model.emissions, Gaussian | Poisson)
    table = model.emissions.means if isinstance(model.emissions, Gaussian) else model.emissions.rates
    return int(table.size // len(table))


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


def feature_prefix(title: str) -> str:
    return f"{title.casefold()}="


def _features(table: Columns, chosen: list[int], model: CRF) -> list[list[str]]:
    """A cell is the name of a feature; under a header, that name is "column=cell"."""
    columns = []
    for position in chosen:
        prefix = feature_prefix(table.titles[position]) if table.titles else ""
        columns.append([text and prefix + text for text in cells.as_text(table.body.column(position))])
    steps = [[name for name in step if name] for step in zip(*columns, strict=True)]
    if model.weights and not any(name in model.weights for step in steps for name in step):
        raise EvidenceError(
            f"The CRF knows none of these features, such as {listing(steps[0], 3)}. Its own are like "
            f"{listing(list(model.weights)[:3])}. Lay the file out like the one that it was trained on."
        )
    return steps
