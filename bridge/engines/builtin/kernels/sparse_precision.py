"""Kernels on a sparse precision matrix, held as compressed rows or columns: `indices[starts[i]:starts[i + 1]]`."""

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled

Sparse = tuple[Ints, Ints, Floats]


@compiled(work=lambda precision, shift, state, noise: len(noise) * len(precision[1]), allocates=False)
def sweep(precision: Sparse, shift: Floats, state: Floats, noise: Floats) -> None:
    """Under exp(shift'x - x'Px / 2), set each variable in turn to its conditional mean plus `noise` of its sds.

    Row i of `noise[sweep, variable]` is replaced by the state after sweep i. Standard normal noise makes this Gibbs
    sampling, and none makes it mean field.
    """
    starts, indices, entries = precision
    for turn in range(len(noise)):
        for v in range(len(state)):
            pull, own = shift[v], 0.0
            for at in range(starts[v], starts[v + 1]):
                if indices[at] == v:
                    own = entries[at]
                else:
                    pull -= entries[at] * state[indices[at]]
            noise[turn, v] = state[v] = pull / own + noise[turn, v] / np.sqrt(own)


@compiled(work=lambda starts, indices: len(indices) ** 1.25)
def filled_pattern(starts: Ints, indices: Ints) -> tuple[Ints, Ints]:
    """The ascending rows, below the diagonal, of each column of a symmetric matrix's Cholesky factor.

    Row i of the factor holds the columns met on the way up the elimination tree from each entry of row i.
    """
    count = len(starts) - 1
    parents, seen = np.zeros(count, np.int64), np.zeros(count, np.int64)
    column_starts, rows = np.zeros(count + 2, np.int64), np.empty(0, np.int64)
    for filling in range(2):  # count, then fill
        for i in range(count):
            seen[i] = i
            for j in indices[starts[i] : starts[i + 1]]:
                while j < i and seen[j] != i:
                    seen[j], parents[j] = i, parents[j] or i
                    if filling:
                        rows[column_starts[j + 1]] = i
                    column_starts[j + 2 - filling] += 1
                    j = parents[j]
        if not filling:
            for j in range(count):
                column_starts[j + 2] += column_starts[j + 1]
            rows = np.empty(column_starts[-1], np.int64)
    return column_starts[:-1], rows


@compiled(work=lambda starts, rows, lower, pivots: np.square(np.diff(starts) + 2).sum())
def selected_inverse(starts: Ints, rows: Ints, lower: Sparse, pivots: Floats) -> tuple[Floats, Floats]:
    """The inverse Z of L D L' on its diagonal and on the filled pattern, by Takahashi's equations.

    From the last column back: Z[i, j] = [i = j] / D[j] - sum over k > j of Z[i, k] L[k, j].
    """
    count = len(pivots)
    diagonal, entries, column, sums = np.empty(count), np.empty(len(rows)), np.zeros(count), np.zeros(count)
    for j in range(count - 1, -1, -1):
        for at in range(lower[0][j], lower[0][j + 1]):
            column[lower[1][at]] = lower[2][at]
        own = rows[starts[j] : starts[j + 1]]
        for k in own:
            sums[k] = diagonal[k] * column[k]
        for k in own:
            weight, total = column[k], 0.0
            for at in range(starts[k], starts[k + 1]):
                sums[rows[at]] += entries[at] * weight
                total += entries[at] * column[rows[at]]
            sums[k] += total
        diagonal[j] = 1 / pivots[j]
        for place, k in enumerate(own):
            entries[starts[j] + place] = -sums[k]
            diagonal[j] += sums[k] * column[k]
        for at in range(lower[0][j], lower[0][j + 1]):
            column[lower[1][at]] = 0.0
    return diagonal, entries
