"""Where to cut a number into bins: where its relation to other variables changes, and round any spike.

A column is first cut finely, into the cells of a `Grid`. Cut c then parts the cells below c from the others.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.learning.network.score import n_log_n

#: A grid has a cut at each of this many quantiles, and at evenly spaced numbers, which find the gaps between clusters.
QUANTILES, EVEN_STEPS = 100, 40

#: A value is a spike if this share of the rows has it, in at least this many rows, and few rows have its neighbours.
SPIKE_SHARE, SPIKE_ROWS, SPIKE_RATIO = 0.1, 10, 4

#: Only the tallest spikes get bins of their own.
MOST_SPIKES = 2

#: A cut pays this much log likelihood for each parameter that it adds to a relation, after the first.
PRICE = 2.0

#: No cut leaves a smaller share of the cases than this between itself and another.
SLIVER = 0.01


class Grid(NamedTuple):
    """Cut c lies between the values `lows[c - 1]` and `highs[c - 1]`. The cuts in `spikes` are always made."""

    lows: Floats
    highs: Floats
    spikes: Sequence[int]

    @classmethod
    def of(cls, values: Floats, counts: Ints) -> "Grid":
        """From a column's different values in rising order, and how often each occurs."""
        below, padded = np.cumsum(counts), np.pad(counts, 1)
        tall = counts >= SPIKE_RATIO * np.maximum(padded[:-2], padded[2:])
        spikes = np.flatnonzero(tall & (counts >= max(SPIKE_ROWS, SPIKE_SHARE * below[-1])))
        spikes = spikes[np.argsort(-counts[spikes])[:MOST_SPIKES]]
        at_quantiles = np.searchsorted(below, np.linspace(0, below[-1], QUANTILES + 1))
        at_steps = np.searchsorted(values, 2 * np.linspace(values[0] / 2, values[-1] / 2, EVEN_STEPS + 1)) - 1
        ties = at_quantiles[counts[at_quantiles] > 1]
        gaps = np.unique(np.concatenate([at_quantiles, ties - 1, at_steps, spikes]))  # gap g follows value g
        gaps = gaps[(gaps >= 0) & (gaps < len(values) - 1)]
        after, before = np.isin(gaps, spikes), np.isin(gaps + 1, spikes)
        highs = np.where(after, values[gaps], values[gaps + 1])  # a spike's bin ends with the spike
        return cls(values[gaps], highs, (np.flatnonzero(after | before) + 1).tolist())

    @property
    def size(self) -> int:
        return len(self.lows) + 1

    def edges(self, cuts: Sequence[int]) -> list[float]:
        return [round_number(float(self.lows[cut - 1]), float(self.highs[cut - 1])) for cut in cuts]

    def bins(self, cuts: Sequence[int]) -> Ints:
        """The bin of each cell."""
        return np.searchsorted(cuts, np.arange(self.size), side="right").astype(np.int32)


def round_number(low: float, high: float) -> float:
    """A number with few digits in [low, high), near the middle."""
    middles = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    shortest = (each for digits, middle in enumerate(middles, 1) for each in (middle, float(f"{low:.{digits}g}")))
    return next((each for each in shortest if low <= each < high), low)


def telling_cuts(grid: Grid, relations: Sequence[Ints], most: int) -> list[tuple[float, int]]:
    """Up to `most` cuts that tell more about other variables than chance would, each after its gain in log likelihood.

    A relation is a table of counts, [cell, state of what is held fixed, state of what the number may tell about].
    Bins are split one at a time. A relation counts by as much as its gain exceeds the price of its parameters, so
    that one which changes at a cut is not drowned by many that do not.
    """
    if not relations or grid.size < 2:
        return []
    parts = [part for each in relations for part in (each.reshape(grid.size, -1), each.sum(axis=2))]
    below = np.zeros((grid.size + 1, sum(part.shape[1] for part in parts)), dtype=np.int64)
    np.cumsum(np.hstack(parts), axis=0, out=below[1:])
    starts = np.cumsum([0, *(part.shape[1] for part in parts[:-1])])
    table, chance = n_log_n(1 << int(below[-1].max()).bit_length()), math.log(grid.size * len(relations))
    cases = below[:, : starts[1]].sum(axis=1)
    sliver = SLIVER * cases[-1]

    def by_relation(terms: Floats) -> Floats:
        sums = np.add.reduceat(terms, starts, axis=-1)
        return sums[..., ::2] - sums[..., 1::2]

    def best_split(low: int, high: int) -> tuple[float, int, int, int]:
        if high - low < 2:
            return 0.0, low, low, high
        left, whole = below[low + 1 : high] - below[low], below[high] - below[low]
        gains = by_relation(table.take(left) + table.take(whole - left) - table.take(whole))
        totals = np.maximum(gains - PRICE * (by_relation(np.sign(whole)) - 1).clip(0) - 1, 0).sum(axis=1)
        if low > 0:
            totals[cases[low + 1 : high] - cases[low] < sliver] = 0
        if high < grid.size:
            totals[cases[high] - cases[low + 1 : high] < sliver] = 0
        return chance - float(totals.max()), low + 1 + int(totals.argmax()), low, high

    splits, found = [best_split(*each) for each in pairwise([0, *grid.spikes, grid.size])], list[tuple[float, int]]()
    heapq.heapify(splits)
    while len(found) < most and splits[0][0] < 0:
        loss, cut, low, high = heapq.heappop(splits)
        found.append((-loss, cut))
        heapq.heappush(splits, best_split(low, cut))
        heapq.heappush(splits, best_split(cut, high))
    return found


def halving_cuts(
    counts: Ints, cuts: Sequence[int], widest: float, rng: np.random.Generator | None = None
) -> Iterator[tuple[float, int]]:
    """Cuts that halve the fullest bin until none holds more than the share `widest`, each after that bin's share.

    `counts` has the cases in each cell. With `rng`, a cut falls anywhere in the middle half of its bin.
    """
    below = np.append(0, np.cumsum(counts)) / max(counts.sum(), 1)
    bins = sorted((below[low] - below[high], low, high) for low, high in pairwise([0, *sorted(cuts), len(counts)]))
    while bins and -bins[0][0] > widest:
        share, low, high = heapq.heappop(bins)
        inner = low + np.flatnonzero((below[low:high] > below[low]) & (below[low:high] < below[high]))
        if len(inner):
            middle = below[low] - share * (0.5 if rng is None else rng.uniform(0.25, 0.75))
            cut = int(inner[np.abs(below[inner] - middle).argmin()])
            yield float(-share), cut
            heapq.heappush(bins, (below[low] - below[cut], low, cut))
            heapq.heappush(bins, (below[cut] - below[high], cut, high))
