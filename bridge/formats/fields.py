"""The parts of a model in our own format: mappings with known keys, lists of names, tables and emission families.

Along each axis of a table, entries come as a list in order, or as a mapping from names.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name, Names, listing
from bridge.emissions import FAMILIES, Emissions
from bridge.formats.faults import Fault, excerpt, is_number, within
from bridge.models.spec import Spec


def mapping(data: object, what: str) -> dict[Any, Any]:
    """A key with nothing after it holds an empty mapping."""
    if data is not None and not isinstance(data, dict):
        raise Fault(f"Write {what} as a mapping, with a line such as `key: value` for each entry.")
    return data or {}


def named_parts(data: object, what: str) -> dict[Any, Any]:
    """A mapping, or a list of [name, part] pairs, which is how JSON keeps a name an integer."""
    if isinstance(data, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in data):
        checks.checked_names([name for name, _ in data], what)
        return dict(data)
    return mapping(data, what)


def with_keys(data: object, what: str, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Any]:
    """A mapping that has all of the `required` keys, and no others but `optional` ones."""
    given, known = mapping(data, what), [*required, *optional]
    for key in given:
        if key not in known:
            with within(key):
                raise Fault(f"The key {key!r} has no place in {what}. {Names(known).hint(key)}")
    missing = [key for key in required if key not in given]
    if missing:
        raise Fault(f"There is no {listing(missing)} in {what}.")
    return given


def one_of(data: dict[Any, Any], key: str, choices: Sequence[str]) -> str:
    """The value of a key that must be one of a few words."""
    position = Names(choices).find(data[key]) if isinstance(data.get(key), str) else None
    if position is None:
        with within(key):
            found = f"is {data[key]!r:.60}" if data.get(key) is not None else "is missing"
            raise Fault(f"`{key}` {found}; it must be one of {', '.join(choices)}.")
    return choices[position]


def names_under(data: dict[Any, Any], key: Name, what: str) -> tuple[Name, ...]:
    with within(key):
        if not isinstance(data[key], list) or any(isinstance(name, list | dict) for name in data[key]):
            raise Fault(f"Write {what} as a list of names, such as [a, b]. Quote a name that holds a colon or bracket.")
        return checks.checked_names(data[key], what)


class Axis(NamedTuple):
    """`kind` reads as "state of 'rain'"."""

    names: Names
    kind: str


def read_table(data: Any, axes: Sequence[Axis], *, deeper: bool = False) -> Any:
    """Nested lists of floats. With `deeper`, further axes without names may follow."""
    if not axes:
        if not (deeper and isinstance(data, list)):
            return read_number(data)
        keys: Sequence[Name] = range(len(data))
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


def read_number(data: object) -> float:
    if (isinstance(data, str) or type(data) is int) and is_number(str(data)):
        return float(str(data))
    found = "nothing" if data is None else excerpt(data) if isinstance(data, str) else f"a {type(data).__name__}"
    raise Fault(f"Expected a number here, but found {found}.")


def _keys(data: object, axis: Axis) -> Sequence[Name]:
    """The keys or positions of `data`, in the order of the axis."""
    names, kind = axis
    if isinstance(data, list) and len(data) == len(names):
        return range(len(data))
    if not isinstance(data, dict):
        found = f"{len(data)} entries" if isinstance(data, list) else "no list or mapping"
        raise Fault(f"Expected an entry for each {kind} ({listing(names)}), but found {found}.")
    keys: dict[int, Name] = {}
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


def keys_of_row(data: Any, axes: Sequence[Axis], row: int | None) -> list[Name]:
    """The way to a row, counted in C order over these axes, of a table that has been read."""
    keys = []
    for axis, position in zip(axes, np.unravel_index(row or 0, [len(axis.names) for axis in axes] or 1), strict=False):
        keys.append(_keys(data, axis)[int(position)])
        data = data[keys[-1]]
    return [] if row is None else keys


def named_rows(table: Floats, axes: Sequence[Sequence[Name]]) -> object:
    """Mappings along the first axes, from these names, and lists along the rest."""
    if not axes:
        return np.asarray(table).tolist()
    return {name: named_rows(part, axes[1:]) for name, part in zip(axes[0], table, strict=True)}


@contextmanager
def pointing_at_rows(data: dict[str, Any], axes: Sequence[Axis]) -> Iterator[None]:
    """The errors of a chain or a family give the key of the table at fault, and the number of its row."""
    try:
        yield
    except ModelError as error:
        key = error.variable
        has_rows = key in data and key not in ("start", "columns") and len(axes) == 1
        with within(key, *(keys_of_row(data[str(key)], axes, error.row) if has_rows else ())):
            raise


@dataclass(frozen=True)
class _FamilyReader:
    """Hands a family the fields that it asks for. Its states are the joint states of `axes`."""

    data: dict[str, Any]
    axes: Sequence[Axis]

    def names(self, key: str) -> tuple[Name, ...]:
        return names_under(self.data, key, f"the {key}")

    def table(self, key: str, symbols: Sequence[Name] | None = None) -> Any:
        given, axes = self.data[key], list(self.axes)
        is_flat = isinstance(given, list) and (not axes or not any(isinstance(row, list | dict) for row in given))
        if is_flat and len(axes) != 1:  # an entry for each joint state, as in Python
            axes = [Axis(Names(range(math.prod(len(axis.names) for axis in axes))), "joint state of the parents")]
        last = [] if symbols is None else [Axis(Names(symbols), "symbol")]
        with within(key):
            rows = [read_table(given, [*axes, *last], deeper=symbols is None)]
        for _ in axes:
            rows = [row for part in rows for row in part]
        return rows

    def families(self, key: str) -> dict[Name, Emissions]:
        with within(key):
            families = {}
            for column, part in named_parts(self.data[key], f"`{key}`").items():
                with within(column):
                    families[column] = read_family(part, self.axes)
        return families


def read_family(data: object, axes: Sequence[Axis]) -> Emissions:
    """A `kind`, and the fields of that family."""
    if not isinstance(data, dict):
        raise Fault(f"Write this as a mapping with a `kind`, one of {', '.join(FAMILIES)}, and its numbers.")
    kind = one_of(data, "kind", list(FAMILIES))
    with_keys(data, f"{kind} emissions", ["kind", *_field_names(FAMILIES[kind])])
    with pointing_at_rows(data, axes):
        return FAMILIES[kind].from_fields(_FamilyReader(data, axes))


def write_family(family: Emissions, axes: Sequence[Sequence[Name]]) -> dict[str, object]:
    kind = type(family).__name__
    if FAMILIES.get(kind) is not type(family):
        raise Fault(f"Emissions of the class {kind} are code, which no file can hold.")
    written: dict[str, object] = {"kind": kind}
    for key in _field_names(type(family)):
        value = getattr(family, key)
        if isinstance(value, np.ndarray):
            value = named_rows(value.reshape(*map(len, axes), *value.shape[1:]) if axes else value, axes)
        elif isinstance(value, Mapping):
            parts = {column: write_family(part, axes) for column, part in value.items()}
            value = list(parts.items()) if any(isinstance(column, int) for column in parts) else parts
        written[key] = value
    return written


def _field_names(family: Any) -> list[str]:
    return [field.name for field in fields(family) if field.init]


class Kind(NamedTuple):
    """`version` is the oldest that holds a model, so that older releases open all that they can."""

    read: Callable[[dict[str, Any]], Spec]
    write: Callable[[Any], dict[str, object]]
    version: Callable[[Any], int] = lambda model: 1
