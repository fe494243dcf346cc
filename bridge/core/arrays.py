"""The array types, and a few small functions on arrays that every folder uses."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def starts_of(lengths: ArrayLike) -> Ints:
    """Where each of a row of pieces starts, and then where the last one ends."""
    counts = np.asarray(lengths, dtype=np.int64)
    starts = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def log_of(weights: ArrayLike) -> Floats:
    """The natural log, with log 0 = -inf."""
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(weights, dtype=np.float64))


def concatenated(tables: Sequence[Floats]) -> Floats:
    """The entries of all tables, one table after another."""
    return np.concatenate(tables, axis=None, dtype=np.float64) if len(tables) else np.zeros(0)


def as_written(numbers: NDArray[np.number]) -> Floats:
    """As 64-bit floats. A narrower float goes by its shortest decimal, so that float32(1.2) is 1.2 and not above it."""
    if numbers.dtype.kind != "f" or numbers.dtype.itemsize >= 8:
        return numbers.astype(np.float64, copy=False)
    distinct, places = np.unique(numbers, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[places]
