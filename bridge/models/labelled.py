"""pandas tables, which are read by their labels: `value_counts` and `crosstab` choose an order of their own."""

from collections.abc import Sequence
from typing import Any

from bridge.errors import EvidenceError, ModelError
from bridge.graph.names import Names, listing


def labels_of(table: Any) -> list[list[Any]]:
    """The labels along each axis of a Series or DataFrame. Other tables have none."""
    return [axis.tolist() for axis in table.axes] if hasattr(table, "iloc") else []


def order_of(labels: Sequence[Any], names: Sequence[Any], what: str, **place: Any) -> list[int]:
    """The position among the labels of each name. Labels that are none of the names, or mere positions, stay put."""
    found, unchanged = list(map(Names(names).find, labels)), list(range(len(labels)))
    if len(labels) == len(names) and set(found) == set(unchanged):
        return sorted(unchanged, key=lambda at: found[at] or 0)
    if len(labels) != len(names) or set(found) == {None} or list(labels) == unchanged:
        return unchanged
    raise ModelError(f"The labels of {what} are {listing(labels)}, but they must be {listing(names)}.", **place)


def aligned(table: Any, axes: Sequence[Sequence[Any]], what: str, **place: Any) -> Any:
    """The table in the order of these names, of which a table with fewer axes takes the last."""
    labels = labels_of(table)
    if not 0 < len(labels) <= len(axes):
        return table
    axes = axes[-len(labels) :]
    texts, names = ([set(map(str, axis)) for axis in each] for each in (labels, axes))
    if texts != names and texts == names[::-1] and labels[0] != list(range(len(labels[0]))):
        raise ModelError(f"By its labels, {what} is transposed: its rows must be {listing(axes[0])}.", **place)
    for axis, (given, wanted) in enumerate(zip(labels, axes, strict=True)):
        table = table.take(order_of(given, wanted, what, **place), axis=axis)
    return table


def named_columns(titles: Sequence[Any], columns: Sequence[Any]) -> list[int]:
    """The positions of a model's `columns` among the titles of a table; empty if the table names none of them."""
    found = list(map(Names(titles).find, columns))
    absent = [name for name, position in zip(columns, found, strict=True) if position is None]
    if 0 < len(absent) < len(columns):
        raise EvidenceError(
            f"The model reads the columns {listing(columns)}, but the data lacks {listing(absent)}. "
            f"Its columns are {listing(titles)}; rename the right one."
        )
    return [position for position in found if position is not None]


def in_columns(observations: Any, columns: Sequence[Any]) -> Any:
    """Those columns of a DataFrame, if it has them. Anything else is left as it is."""
    positions = columns and hasattr(observations, "columns") and named_columns(list(observations.columns), columns)
    return observations[[observations.columns[at] for at in positions]] if positions else observations
