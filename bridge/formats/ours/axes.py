"""Tables in our own format. Along each axis, entries come as a list in order, or as a mapping from names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.names import Names, listing
from bridge.formats.draft import is_number
from bridge.formats.faults import Fault, excerpt
from bridge.formats.ours.document import within


class Axis(NamedTuple):
    """`kind` reads as "state of 'rain'"."""

    names: Names
    kind: str


def read_table(data: Any, axes: Sequence[Axis], *, deeper: bool = False) -> Any:
    """Nested lists of floats. With `deeper`, further axes without names may follow."""
    if not axes:
        if not (deeper and isinstance(data, list)):
            return read_number(data)
        keys: Sequence[Any] = range(len(data))
    else:
        keys = _keys(data, axes[0])
    rows, key = [], None
    try:
        for key in keys:
            last = len(axes) == 1 and not deeper
            rows.append(read_number(data[key]) if last else read_table(data[key], axes[1:], deeper=deeper))
    except Fault:
        with within(key):
            raise
    return rows


def read_number(data: Any) -> float:
    if (isinstance(data, str) or type(data) is int) and is_number(str(data)):
        return float(str(data))
    found = "nothing" if data is None else excerpt(data) if isinstance(data, str) else f"a {type(data).__name__}"
    raise Fault(f"Expected a number here, but found {found}.")


def _keys(data: Any, axis: Axis) -> Sequence[Any]:
    """The keys or positions of `data`, in the order of the axis."""
    names, kind = axis
    if isinstance(data, list) and len(data) == len(names):
        return range(len(data))
    if not isinstance(data, dict):
        found = f"{len(data)} entries" if isinstance(data, list) else "no list or mapping"
        raise Fault(f"Expected an entry for each {kind} ({listing(names)}), but found {found}.")
    keys: dict[int, Any] = {}
    for key in data:
        position = names.find(key)
        if position is None or position in keys:
            with within(key):
                if position is None:
                    raise Fault(f"No {kind} is called {key!r}. {names.hint(key)}")
                raise Fault(f"The {kind} {names[position]!r} is named twice.")
        keys[position] = key
    if len(keys) < len(names):
        missing = [name for position, name in enumerate(names) if position not in keys]
        raise Fault(f"Expected an entry for each {kind}, but there is none for {listing(missing)}.")
    return [keys[position] for position in range(len(names))]


def keys_of_row(data: Any, axes: Sequence[Axis], row: int | None) -> list[Any]:
    """The way to a row, counted in C order over these axes, of a table that has been read."""
    keys = []
    for axis, position in zip(axes, np.unravel_index(row or 0, [len(axis.names) for axis in axes] or 1), strict=False):
        keys.append(_keys(data, axis)[int(position)])
        data = data[keys[-1]]
    return [] if row is None else keys


def named_rows(table: Floats, axes: Sequence[Sequence[Any]]) -> Any:
    """Mappings along the first axes, from these names, and lists along the rest."""
    if not axes:
        return np.asarray(table).tolist()
    return {name: named_rows(part, axes[1:]) for name, part in zip(axes[0], table, strict=True)}
