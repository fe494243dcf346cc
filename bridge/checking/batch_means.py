"""Tests that a series has mean zero, from its sums over batches of successive draws."""

from typing import NamedTuple

import numpy as np

from bridge.answers.traces import Draws
from bridge.core.arrays import Floats, Ints

#: Long runs are thinned, but never to fewer draws than this, and never by more than this factor.
ENOUGH_DRAWS, MOST_THINNING = 10_000, 8

#: A batch holds at least this many effective draws, so that batches are nearly independent.
EFFECTIVE_PER_BATCH = 8

FEWEST_BATCHES, MOST_BATCHES = 50, 256


class Batches(NamedTuple):
    """`draws[variable, draw]` has the chains end to end. Batch b is `edges[b]:edges[b + 1]`.

    `slowdown` is how many of these draws are worth one independent draw.
    """

    draws: Draws
    edges: Ints
    slowdown: float

    def sums(self, series: Floats) -> Floats:
        """[..., draw] to [..., batch]."""
        return np.add.reduceat(series, self.edges[:-1], axis=-1)


def in_batches(draws: Draws, ess: float, most: int = MOST_BATCHES) -> Batches:
    """Cut up `draws[variable, chain, draw]`, whose smallest effective sample size is `ess`."""
    step = int(np.clip(draws[0].size // ENOUGH_DRAWS, 1, MOST_THINNING))
    pooled = np.ascontiguousarray(draws.reshape(len(draws), -1)[:, ::step])
    count = pooled.shape[1]
    batches = min(max(int(min(ess / EFFECTIVE_PER_BATCH, most, MOST_BATCHES)), FEWEST_BATCHES), count)
    return Batches(pooled, np.linspace(0, count, batches + 1).astype(np.int64), max(count / ess, 1.0))


def scores(totals: Floats | float, squares: Floats | float, jump: Floats | float) -> Floats:
    """z scores, from the sums of the batch sums and of their squares.

    A sum over the root of its squares has tails no heavier than a normal's, if its terms are symmetric. Rare events
    make them skewed, and Bernstein's term allows for that: `jump` is the most that one effective draw can add.
    """
    return np.abs(totals) / np.sqrt(squares + 2 / 3 * jump * np.abs(totals) + 1e-12)
