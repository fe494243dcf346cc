"""From the columns of a raw table to variables: states for categories, and bins for numbers."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from bridge.core import checks
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import OptionError
from bridge.core.names import Name, Names
from bridge.core.options import whole
from bridge.inputs.profiles import Profile, profiles, refuse_faults
from bridge.learning.network.cuts import Grid, round_number
from bridge.models.bayesian import BayesianNetwork

#: Whole numbers that take no more values than this, such as ratings, are states and not bins.
MOST_WHOLE_STATES = 10

Bins = int | Sequence[float] | Mapping[Name, int | Sequence[float]] | None


class Column(NamedTuple):
    """The states of a variable and, if they are bins, their `edges`. Bins that are yet to be learnt have a `grid`.

    A column of numbers has the mean of each state or cell in `centres`.
    """

    name: Name
    states: Sequence[Name] = ()
    edges: Sequence[float] | None = None
    grid: Grid | None = None
    centres: Floats | None = None

    @classmethod
    def binned(cls, name: Name, edges: Sequence[float], centres: Floats) -> "Column":
        return cls(name, _bin_names(edges), edges, None, centres)

    @property
    def fewest_states(self) -> int:
        return len(self.states) if self.grid is None else max(2, len(self.grid.spikes) + 1)


def read_columns(frame: pd.DataFrame, bins: Bins) -> tuple[list[Column], Ints, list[str]]:
    """The columns; the state or cell of each [column, case], which is -1 for a blank; and notes for the user.

    `bins` is the number of bins for every numeric column, or {column: a number of bins, or their inner edges}.
    """
    names = Names(checks.checked_names(list(frame.columns), "the columns"))
    chosen = {names.position(name, "column"): each for name, each in bins.items()} if isinstance(bins, Mapping) else {}
    count = None if bins is None or isinstance(bins, Mapping) else whole("bins", bins, 2)
    found = profiles(frame)
    refuse_faults(each for c, each in enumerate(found) if not (c in chosen and each.is_whole and not each.slip))
    read = [_column(name, found[c], chosen.get(c), count) for c, name in enumerate(names)]
    codes = [np.append(places, -1).astype(np.int32)[each.codes] for (_, places), each in zip(read, found, strict=True)]
    return [column for column, _ in read], np.array(codes), [note for each in found for note in each.notes]


def network_of(
    columns: Sequence[Column], parents: Sequence[Sequence[int]], tables: Sequence[Floats] | None = None
) -> BayesianNetwork:
    """Over columns whose bins are settled. The tables are uniform unless they are given."""
    names = [column.name for column in columns]
    return BayesianNetwork(
        {column.name: column.states for column in columns},
        {name: [names[u] for u in sources] for name, sources in zip(names, parents, strict=True)},
        checks.UNIFORM if tables is None else dict(zip(names, tables, strict=True)),
        {column.name: column.edges for column in columns if column.edges is not None},
    )


def means_by(groups: Ints, values: Floats, counts: Ints, size: int) -> Floats:
    """The mean value in each group. An empty group gets one that keeps the means in order."""
    totals = np.bincount(groups, counts, size)
    filled = np.flatnonzero(totals)
    if not len(filled):
        return np.zeros(size)
    means = np.bincount(groups, values * (counts / np.maximum(totals[groups], 1)), size)
    return np.interp(np.arange(size), filled, means[filled])


def _column(name: Name, found: Profile, chosen: int | Sequence[float] | None, count: int | None) -> tuple[Column, Ints]:
    """With the state or cell of each of the profile's values."""
    if found.kind != "numbers":
        if chosen is not None:
            raise OptionError(f"`bins` names the column {name!r}, which holds words or categories and not numbers.")
        return Column(name, found.values), np.arange(len(found.values))
    values, counts = found.values, found.counts
    if chosen is None and found.is_whole and len(values) <= max(2, min(MOST_WHOLE_STATES, int(counts.sum()) // 3)):
        return Column(name, list(map(int, values)), centres=values), np.arange(len(values))
    if chosen is None and count is None:
        grid = Grid.of(values, counts)
        cells = np.searchsorted(grid.lows, values)
        return Column(name, grid=grid, centres=means_by(cells, values, counts, grid.size)), cells
    if chosen is None or isinstance(chosen, Real):
        edges = _quantile_edges(values, counts, whole(f"bins[{name!r}]", count if chosen is None else chosen, 2))
    else:
        edges = _given_edges(name, chosen)
    places = np.searchsorted(edges, values)
    return Column.binned(name, edges, means_by(places, values, counts, len(edges) + 1)), places


def _quantile_edges(values: Floats, counts: Ints, count: int) -> list[float]:
    """Edges that put about equally many rows in each bin. Ties may leave fewer bins, but none is empty."""
    below = np.cumsum(counts[:-1]) / counts.sum()  # the share of rows below each gap between two values
    count = min(count, 2 * len(values))
    gaps = {int(np.abs(below - q / count).argmin()) for q in range(1, count)} if len(below) else set()
    return [round_number(float(values[gap]), float(values[gap + 1])) for gap in sorted(gaps)]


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
