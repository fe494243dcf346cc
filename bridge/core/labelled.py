"""pandas tables, which are read by their labels: `value_counts` and `crosstab` choose an order of their own."""

from collections.abc import Sequence
from typing import Any

from bridge.core.errors import EvidenceError, ModelError
from bridge.core.names import Name, Names, listing


def labels_of(table: Any) -> list[list[Any]]:
    """The labels along each axis of a Series or DataFrame. Other tables have none."""
    axes = table.axes if hasattr(table, "iloc") else ()
    return [(axis.get_level_values(0) if axis.nlevels == 1 else axis).tolist() for axis in axes]


def are_names(labels: Sequence[object]) -> bool:
    """Whether labels say more than the 0, 1, ... that pandas gives by default, and could be those of a model."""
    return all(type(label) in (str, int) for label in labels) and list(labels) != list(range(len(labels)))


def order_of(labels: Sequence[object], names: Sequence[Name], what: str, **place: Any) -> list[int]:
    """The position among the labels of each name. A wrong number of labels is left for the check on shapes."""
    found, unchanged = list(map(Names(names).find, labels)), list(range(len(labels)))
    if len(labels) == len(names) and set(found) == set(unchanged):
        return sorted(unchanged, key=lambda at: found[at] or 0)
    if len(labels) != len(names) or list(map(repr, labels)) == list(map(repr, unchanged)):
        return unchanged
    raise ModelError(
        f"The labels of {what} are {listing(labels)}, but they must be {listing(names)}. "
        "The table may be transposed. To have it read by position, pass its .to_numpy().",
        **place,
    )


def aligned(table: Any, axes: Sequence[Sequence[Name] | None], what: str, **place: Any) -> Any:
    """The table in the order of these names, where there are any. A table with fewer axes takes the last ones."""
    if type(table) in (list, tuple) and len(axes) > 1:
        if len(axes) == 2 and {list, tuple}.issuperset(map(type, table)):
            return table  # plain rows, of which there may be millions
        return [aligned(part, axes[1:], what, **place) for part in table]
    if hasattr(table, "iloc") and table.ndim <= len(axes):
        for axis, (labels, names) in enumerate(zip(labels_of(table), axes[-table.ndim :], strict=True)):
            table = table.take(order_of(labels, names, what, **place), axis=axis) if names else table
    return table


def named_columns(titles: Sequence[Name], columns: Sequence[object]) -> list[int]:
    """The positions of a model's `columns` among the titles of a table; empty if the table has no names to go by.

    A table of one column leaves no doubt about which is meant, whatever it is called.
    """
    found = list(map(Names(titles).find, columns))
    absent = [name for name, position in zip(columns, found, strict=True) if position is None]
    has_names = len(titles) > 1 and all(isinstance(title, str) for title in titles)
    if absent and (len(absent) < len(columns) or (has_names and len(titles) == len(columns))):
        raise EvidenceError(
            f"The model reads the columns {listing(columns)}, but the data lacks {listing(absent)}. "
            f"Its columns are {listing(titles)}; rename the right one, or choose the columns in order with .to_numpy() "
            "or columns=."
        )
    return [position for position in found if position is not None]


def in_columns(observations: Any, columns: Sequence[object]) -> Any:
    """Those columns of a DataFrame, if it has them. Anything else is left as it is."""
    positions = columns and hasattr(observations, "columns") and named_columns(list(observations.columns), columns)
    return observations[[observations.columns[at] for at in positions]] if positions else observations
