"""Products with a sparse matrix [steps, features] of a CRF's feature values, as `Vocabulary.encode` gives it."""

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

Entries = NDArray[np.void]


def product(starts: Ints, entries: Entries, table: Floats) -> Floats:
    """sparse @ table."""
    out = np.zeros((len(starts) - 1, table.shape[1]))
    _add_product(starts, entries, table, False, out)
    return out


def transposed_product(starts: Ints, entries: Entries, table: Floats, features: int) -> Floats:
    """sparse.T @ table."""
    out = np.zeros((features, table.shape[1]))
    _add_product(starts, entries, table, True, out)
    return out


def _add_product_in_numpy(starts: Ints, entries: Entries, table: Floats, transposed: bool, out: Floats) -> None:
    known = entries["column"] >= 0
    steps = np.repeat(np.arange(len(starts) - 1), np.diff(starts))[known]
    columns, values = entries["column"][known], entries["value"][known]
    targets, sources = (columns, steps) if transposed else (steps, columns)
    for k in range(table.shape[1]):
        out[:, k] += np.bincount(targets, values * table[sources, k], len(out))


@compiled(
    work=lambda starts, entries, table, *rest: table.shape[1] * (5 + len(entries) / 150),
    in_numpy=_add_product_in_numpy,
    allocates=False,
)
def _add_product(starts: Ints, entries: Entries, table: Floats, transposed: bool, out: Floats) -> None:
    for t in range(len(starts) - 1):
        for e in range(starts[t], starts[t + 1]):
            column, value = entries[e]["column"], entries[e]["value"]
            if column >= 0 and value != 0.0:
                target, source = (column, t) if transposed else (t, column)
                for k in range(table.shape[1]):
                    out[target, k] += value * table[source, k]
