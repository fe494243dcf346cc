"""Counting how often draws fall in each entry of each table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.factors import Factors

COUNT, BATCHED, BATCH_SQUARES, HALF_SQUARES = range(4)


@compiled
def tally(terms: Factors, draws: NDArray[Any], batches: int, length: int) -> Floats:
    """[4, entry]: sums over `draws[variable, chain, draw]`, for the variance of batch means.

    Each chain ends in two halves, of `batches` batches of `length` draws each. The rows are each entry's count in
    all draws, its count in the batches, and the sums of its squared counts by batch and by half.
    """
    _, chains, count = draws.shape
    sums = np.zeros((4, len(terms.log_tables)))
    in_batch, in_half = np.zeros(sums.shape[1], np.int64), np.zeros(sums.shape[1], np.int64)
    offsets = np.empty(count, np.int64)
    for term in range(len(terms.table_starts) - 1):
        first, end = terms.table_starts[term], terms.table_starts[term + 1]
        for chain in range(chains):
            for t in range(count):
                offsets[t] = 0
            for at in range(terms.scope_starts[term], terms.scope_starts[term + 1]):
                size, states = terms.sizes[terms.scopes[at]], draws[terms.scopes[at], chain]
                for t in range(count):
                    offsets[t] = offsets[t] * size + states[t]
            spare = count - 2 * batches * length
            for t in range(spare):
                sums[COUNT, first + offsets[t]] += 1
            for batch in range(2 * batches):
                for t in range(spare + batch * length, spare + (batch + 1) * length):
                    in_batch[first + offsets[t]] += 1
                for entry in range(first, end):
                    sums[BATCH_SQUARES, entry] += in_batch[entry] ** 2
                    in_half[entry] += in_batch[entry]
                    in_batch[entry] = 0
                if (batch + 1) % batches == 0:
                    for entry in range(first, end):
                        sums[COUNT, entry] += in_half[entry]
                        sums[BATCHED, entry] += in_half[entry]
                        sums[HALF_SQUARES, entry] += in_half[entry] ** 2
                        in_half[entry] = 0
    return sums
