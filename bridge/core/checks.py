"""Checks on the names and numbers that specs are built from."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import ModelError
from bridge.core.labelled import aligned
from bridge.core.names import Name, Names
from bridge.core.variables import Variables

#: A row may miss 1 by this much, which covers tables printed to three decimals.
ROUNDING = 0.005

#: This word stands for a table whose entries are all equal.
UNIFORM = "uniform"


def checked_names(names: object, what: str, **place: Any) -> tuple[Name, ...]:
    """One or more distinct names. `what` reads as "the states of 'rain'"."""
    if isinstance(names, str | bytes | set | frozenset) or not isinstance(names, Iterable):
        raise ModelError(f"Give {what} as a list of names, in order, not as {names!r}.", **place)
    checked = tuple(name if type(name) is str else _as_name(name, what, place) for name in names)
    if not checked:
        raise ModelError(f"The list of {what} is empty.", **place)
    if len(set(map(str, checked))) < len(checked):
        twice = Counter(map(str, checked)).most_common(1)[0][0]
        raise ModelError(f"Among {what}, {twice!r} appears twice (1 and '1' are the same name).", **place)
    return checked


def _as_name(value: object, what: str, place: Mapping[str, Any]) -> Name:
    """A whole number is an integer. A truth value, any other number and an interval of pandas go by their text."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else str(value)
    if isinstance(value, bool) or type(value).__name__ == "Interval":
        return str(value)
    if isinstance(value, str | int):
        return value
    raise ModelError(f"Among {what}, {value!r} is not a string or a number.", **place)


def checked_variables(variables: object) -> Variables:
    """From a mapping of each variable to its states."""
    if not isinstance(variables, Mapping):
        raise ModelError("Give the variables as a mapping from each name to its states: {'rain': ['no', 'yes']}.")
    names = checked_names(list(variables), "the variables")
    states = [
        checked_names(given, f"the states of {name!r}", variable=name)
        for name, given in zip(names, variables.values(), strict=True)
    ]
    return Variables(names, states)


def checked_scope(names: Names, scope: object, what: str, **place: Any) -> list[int]:
    """The positions of a list of distinct variables. `what` reads as "the parents of 'grass'"."""
    if isinstance(scope, str | set | frozenset) or not isinstance(scope, Iterable):
        example = f", such as [{scope!r}]" if isinstance(scope, str | int) else ""
        raise ModelError(f"Give {what} as a list of variables, in order{example}.", **place)
    positions = []
    for name in scope:
        position = names.find(name)
        if position is None:
            raise ModelError(f"Among {what}, {name!r} is not a variable. {names.hint(name)}", **place)
        positions.append(position)
    if len(set(positions)) < len(positions):
        twice = names[Counter(positions).most_common(1)[0][0]]
        raise ModelError(f"Among {what}, {twice!r} appears twice.", **place)
    return positions


def numbers(table: Any, what: str, **place: Any) -> Floats:
    """Nested lists or an array, as floats. The result may share memory with the argument."""
    try:
        if np.iscomplexobj(table) if isinstance(table, np.ndarray) else table is None:
            raise TypeError
        return np.asarray(table, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ModelError(f"Give {what} as numbers, in rows of equal length.", **place) from None


def shaped(table: Any, variables: Variables, scope: Sequence[int], what: str, **place: Any) -> Floats:
    """A table with one axis for each variable of the scope."""
    states = [variables.states[v] for v in scope]
    if isinstance(table, str) and table == UNIFORM:
        return np.full(tuple(map(len, states)), 1 / len(states[-1]) if states else 1.0)
    if hasattr(table, "columns") and [table.columns.name, table.index.name] == [variables.names[v] for v in scope]:
        table = table.T
    array, shape = numbers(aligned(table, states, what, **place), what, **place), tuple(map(len, states))
    if array.shape != shape:
        axes = ", ".join(str(variables.names[v]) for v in scope)
        turned = " It looks transposed." if sorted(array.shape) == sorted(shape) else ""
        raise ModelError(
            f"The shape of {what} is {array.shape}, but its axes are ({axes}), so it must be {shape}.{turned}",
            **place,
        )
    return array


def first_bad_weight(entries: Floats) -> int | None:
    """The position of the first entry that is negative, infinite or NaN."""
    if entries.size == 0 or (entries.min() >= 0 and entries.max() < np.inf):
        return None
    return int(np.argmin((entries >= 0) & (entries < np.inf)))


def normalize_rows(entries: Floats, row_starts: Ints, refuse: Callable[[int, str], ModelError]) -> None:
    """Make each row of a flat array sum to 1, in place; `refuse(row, "sums to 0.91, not 1")` builds the error.

    A row that is off by floating-point error alone is left as it is, so that saving and loading changes no bit.
    """
    bad = first_bad_weight(entries)
    if bad is not None:
        row = int(np.searchsorted(row_starts, bad, side="right")) - 1
        raise refuse(row, f"holds {entries[bad]:g}, which is not a probability")
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(entries, row_starts[:-1])
    misses, lengths = np.abs(sums - 1), np.diff(row_starts)
    if misses.max() > ROUNDING:
        row = int(np.argmax(misses > ROUNDING))
        raise refuse(row, f"sums to {sums[row]:.6g}, not 1")
    rounded = misses > 2 * np.finfo(np.float64).eps * lengths
    if rounded.any():
        entries /= np.repeat(np.where(rounded, sums, 1.0), lengths)


def transposition_hint(table: Floats) -> str:
    """A sentence for a table whose columns, not rows, are distributions."""
    with np.errstate(over="ignore", invalid="ignore"):
        turned = table.ndim > 1 and np.allclose(table.sum(axis=0), 1, rtol=0, atol=ROUNDING)
    return " Its columns sum to 1, so it looks transposed." if turned else ""


def frozen_views(entries: Floats, shapes: Sequence[tuple[int, ...]], starts: Ints) -> list[Floats]:
    """Read-only tables that share the memory of one flat array."""
    entries.flags.writeable = False
    bounds = starts.tolist()
    return [entries[bounds[i] : bounds[i + 1]].reshape(shape) for i, shape in enumerate(shapes)]


def frozen(array: Floats) -> Floats:
    """A read-only copy."""
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy


def of_shape(table: Any, what: str, names: Sequence[Sequence[Name]], axes: str) -> Floats:
    """`names` has those of each axis. `axes` explains them, as in "a row and a column for each state"."""
    array = numbers(aligned(table, names, f"`{what}`", variable=what), f"`{what}`", variable=what)
    shape = tuple(map(len, names))
    if array.shape != shape:
        raise ModelError(f"The shape of `{what}` is {array.shape}, but it must be {shape}: {axes}.", variable=what)
    return array


def distributions(table: Floats, what: str, row_names: Sequence[Name] = ()) -> Floats:
    """A read-only copy of a vector or matrix, with each row checked and normalized."""

    def refuse(row: int, fault: str) -> ModelError:
        where = f"The row of `{what}` for state {row_names[row]!r}" if table.ndim > 1 else f"`{what}`"
        return ModelError(f"{where} {fault}.{transposition_hint(table)}", variable=what, row=row)

    entries = table.flatten()
    normalize_rows(entries, np.arange(0, table.size + 1, table.shape[-1]), refuse)
    return frozen(entries.reshape(table.shape))


def checked_dynamics(states: object, start: Any, transitions: Any) -> tuple[tuple[Name, ...], Floats, Floats]:
    """The states, start and transitions of a Markov chain."""
    names = checked_names(states, "the states")
    first = of_shape(start, "start", [names], "a probability for each state")
    moves = of_shape(transitions, "transitions", [names, names], "a row and a column for each state")
    return names, distributions(first, "start"), distributions(moves, "transitions", names)
