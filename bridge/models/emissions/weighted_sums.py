"""Weighted sums of observations for each state: the counting step of emissions."""

import math

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled


@compiled
def moments(values: Floats, beliefs: Floats, centres: Floats) -> Floats:
    """[3, D, K]: the sums over t of beliefs[t, k] * (values[t, d] - centres[d, k]) ** (0, 1, 2), skipping NaN."""
    width, size = centres.shape
    sums = np.zeros((3, width, size))
    for t in range(len(values)):
        for d in range(width):
            value = values[t, d]
            if not math.isnan(value):
                for k in range(size):
                    weight, gap = beliefs[t, k], value - centres[d, k]
                    sums[0, d, k] += weight
                    sums[1, d, k] += weight * gap
                    sums[2, d, k] += weight * gap * gap
    return sums


@compiled
def symbol_counts(symbols: Ints, beliefs: Floats, count: int) -> Floats:
    """[count, K]: the sum of beliefs[t] over the steps that show each symbol."""
    sums = np.zeros((count, beliefs.shape[1]))
    for t in range(len(symbols)):
        symbol = np.uint64(symbols[t])
        for k in range(beliefs.shape[1]):
            sums[symbol, k] += beliefs[t, k]
    return sums
