"""Products of a sparse matrix of feature values [steps, features] with dense tables over the labels.

Row t has the `values` in the `columns` at `[starts[t]:starts[t + 1]]`. A column of -1 is skipped.
"""

import numpy as np

from bridge.kernels.factors import Floats, Ints
from bridge.kernels.jit import compiled


@compiled
def product(starts: Ints, columns: Ints, values: Floats, table: Floats) -> Floats:
    """sparse @ table."""
    out = np.zeros((len(starts) - 1, table.shape[1]))
    for t in range(len(starts) - 1):
        for entry in range(starts[t], starts[t + 1]):
            if columns[entry] >= 0:
                column, value = np.uint64(columns[entry]), values[entry]
                for k in range(table.shape[1]):
                    out[t, k] += value * table[column, k]
    return out


@compiled
def transposed_product(starts: Ints, columns: Ints, values: Floats, table: Floats, width: int) -> Floats:
    """sparse.T @ table, for a sparse matrix of `width` columns."""
    out = np.zeros((width, table.shape[1]))
    for t in range(len(starts) - 1):
        for entry in range(starts[t], starts[t + 1]):
            if columns[entry] >= 0:
                column, value = np.uint64(columns[entry]), values[entry]
                for k in range(table.shape[1]):
                    out[column, k] += value * table[t, k]
    return out
