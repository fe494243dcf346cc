"""Products of a sparse matrix of feature values [steps, features] with dense tables over the labels.

Row t has the records `entries[starts[t]:starts[t + 1]]`, each with a column and a value. A column of -1 is skipped.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled


def product(starts: Ints, entries: NDArray[Any], table: Floats) -> Floats:
    """sparse @ table."""
    out = np.zeros((len(starts) - 1, table.shape[1]))
    _add_product(starts, entries, table, out)
    return out


@compiled(allocates=False)
def _add_product(starts: Ints, entries: NDArray[Any], table: Floats, out: Floats) -> None:
    for t in range(len(starts) - 1):
        for e in range(starts[t], starts[t + 1]):
            column, value = entries[e]["column"], entries[e]["value"]
            if column >= 0 and value != 0.0:
                for k in range(table.shape[1]):
                    out[t, k] += value * table[column, k]


@compiled
def transposed_product(starts: Ints, entries: NDArray[Any], table: Floats, width: int) -> Floats:
    """sparse.T @ table, for a sparse matrix of `width` columns."""
    out = np.zeros((width, table.shape[1]))
    for t in range(len(starts) - 1):
        for e in range(starts[t], starts[t + 1]):
            column, value = entries[e]["column"], entries[e]["value"]
            if column >= 0 and value != 0.0:
                for k in range(table.shape[1]):
                    out[column, k] += value * table[t, k]
    return out
