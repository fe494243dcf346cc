"""Checks on the tables of chains, whose rows are distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.names import Name
from bridge.models import checks
from bridge.models.labelled import aligned


def frozen(array: Floats) -> Floats:
    """A read-only copy."""
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy


def of_shape(table: Any, what: str, names: Sequence[Sequence[Name]], axes: str) -> Floats:
    """`names` has those of each axis. `axes` explains them, as in "a row and a column for each state"."""
    array = checks.numbers(aligned(table, names, f"`{what}`", variable=what), f"`{what}`", variable=what)
    shape = tuple(map(len, names))
    if array.shape != shape:
        raise ModelError(f"The shape of `{what}` is {array.shape}, but it must be {shape}: {axes}.", variable=what)
    return array


def distributions(table: Floats, what: str, row_names: Sequence[Name] = ()) -> Floats:
    """A read-only copy of a vector or matrix, with each row checked and normalized."""

    def refuse(row: int, fault: str) -> ModelError:
        where = f"The row of `{what}` for state {row_names[row]!r}" if table.ndim > 1 else f"`{what}`"
        return ModelError(f"{where} {fault}.{checks.transposition_hint(table)}", variable=what, row=row)

    entries = table.flatten()
    checks.normalize_rows(entries, np.arange(0, table.size + 1, table.shape[-1]), refuse)
    return frozen(entries.reshape(table.shape))


def checked_dynamics(states: object, start: Any, transitions: Any) -> tuple[tuple[Name, ...], Floats, Floats]:
    """The states, start and transitions of a Markov chain."""
    names = checks.checked_names(states, "the states")
    first = of_shape(start, "start", [names], "a probability for each state")
    moves = of_shape(transitions, "transitions", [names, names], "a row and a column for each state")
    return names, distributions(first, "start"), distributions(moves, "transitions", names)
