"""How well a variable's parents explain it, for every further parent at once."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.special import rel_entr, xlogy

from bridge.core.arrays import Floats, Ints, starts_of

#: The search makes no table larger than this.
MOST_ENTRIES = 100_000


def members(variables: int) -> Iterator[int]:
    """The variables of a set. A set is an integer, with a bit for each variable."""
    while variables:
        lowest = variables & -variables
        yield lowest.bit_length() - 1
        variables ^= lowest


def joint_states(columns: Ints, sizes: Sequence[int], scope: Sequence[int]) -> tuple[Ints, int]:
    """The joint state of each case, with the last variable varying fastest, and how many such states there are."""
    if not len(scope):
        return np.zeros(columns.shape[1], columns.dtype), 1
    states = columns[scope[0]]
    for v in scope[1:]:
        states = states * sizes[v] + columns[v]
    return states, math.prod(sizes[v] for v in scope)


class Tally:
    """Counts of any grouping of the cases against every variable. `columns` is [variable, case] without blanks."""

    def __init__(self, columns: Ints, sizes: Sequence[int]) -> None:
        self.columns, self.sizes, self.cases, self.starts = columns, sizes, columns.shape[1], starts_of(sizes)
        kind = np.uint16 if self.cases < 2**16 else np.uint32  # narrow counts are added up several at a time
        self.ones, self.steps = np.ones(self.cases, kind), np.arange(self.cases + 1, dtype=np.int32)
        width = -(-self.starts[-1] // 16) * 16  # whole vector registers
        self.indicators = np.zeros((self.cases, width), kind)
        self.indicators.ravel()[columns + self.starts[:-1, None] + np.arange(self.cases) * width] = 1

    def counts(self, groups: Ints, count: int) -> Ints:
        """[group, flat state of any variable], in one pass over the cases."""
        membership = sparse.csc_array((self.ones, groups, self.steps), shape=(count, self.cases))
        return (membership @ self.indicators)[:, : self.starts[-1]]


@lru_cache(maxsize=1)
def n_log_n(most: int) -> Floats:
    """A table to look counts up in, which is faster than taking logarithms."""
    return xlogy(np.arange(most + 1), np.arange(most + 1))


class Score:
    """The quotient normalized maximum likelihood (qNML) of Silander and others (2018).

    Like BIC it is the log likelihood less a penalty for the table's size, and has nothing to tune. It finds more of
    the weak arrows. `columns` is [variable, case] without blanks. `shares` says how much of each was observed and not
    filled in: filled cells add noise but no information, so the penalty is divided by the smallest share.
    """

    def __init__(self, columns: Ints, sizes: Sequence[int], shares: Floats) -> None:
        self.tally, self.sizes, self.shares = Tally(columns, sizes), sizes, shares
        self.cases, self.n_log_n = columns.shape[1], n_log_n(columns.shape[1])
        self.fits: dict[int, Floats] = {}
        self.penalties: dict[tuple[int, int, float], Floats] = {}

    def with_each(self, variable: int, parents: int) -> Floats:
        """The score of `variable` given `parents` and each other variable in turn. Its own place has it without."""
        scope = list(members(parents))
        rows, family = math.prod(self.sizes[v] for v in scope), parents | 1 << variable
        if family not in self.fits:
            counts = self._counts([variable, *scope])
            self.fits[family] = self._fit(counts)
            if parents not in self.fits:
                self.fits[parents] = self._fit(counts.reshape(self.sizes[variable], rows, -1).sum(axis=0))
        elif parents not in self.fits:
            self.fits[parents] = self._fit(self._counts(scope))
        key = self.sizes[variable], rows, min(self.shares[v] for v in (variable, *scope))
        if key not in self.penalties:
            self.penalties[key] = self._penalties(*key)
        scores = self.fits[family] - self.fits[parents] - self.penalties[key]
        scores, scores[variable] = scores[:-1], scores[-1]
        scores[scope] = -np.inf
        return scores

    def common_gains(self, variable: int, parents: int) -> Floats:
        """About the gain in log likelihood from each further parent, if its effect is the same in every row.

        Such an effect has few parameters however many rows there are, as in the test of Mantel and Haenszel.
        """
        counts = self._counts([variable, *members(parents)]).reshape(self.sizes[variable], -1, self.tally.starts[-1])
        rows = counts[..., : self.sizes[0]].sum(axis=2)
        seen, expected = counts.sum(axis=1), rows / np.maximum(rows.sum(axis=0), 1) @ counts.sum(axis=0)
        return np.add.reduceat(rel_entr(seen, expected).sum(axis=0), self.tally.starts[:-1])

    def _counts(self, scope: Sequence[int]) -> Ints:
        return self.tally.counts(*joint_states(self.tally.columns, self.sizes, scope))

    def _fit(self, counts: Ints) -> Floats:
        """The sum of n log n over the table of the scope with each variable, and last over that of the scope alone."""
        alone = self.n_log_n[counts[:, : self.sizes[0]].sum(axis=1)].sum()
        return np.append(np.add.reduceat(self.n_log_n.take(counts).sum(axis=0), self.tally.starts[:-1]), alone)

    def _penalties(self, size: int, rows: int, share: float) -> Floats:
        """For a table of so many rows with each further parent, and last with none."""
        grown = rows * np.array([*self.sizes, 1.0])
        penalties = _regret(self.cases, grown * size) - _regret(self.cases, grown)
        # The penalty levels off once a table has more entries than there are cases, and no longer deters overfitting.
        too_large = grown * size > (MOST_ENTRIES if rows == 1 else min(self.cases, MOST_ENTRIES))
        too_large[-1] = False
        return np.where(too_large, np.inf, penalties / np.minimum([*self.shares, share], share))


def _regret(cases: int, states: Floats) -> Floats:
    """The log of the NML normalizer of a categorical variable, as Szpankowski and Weinberger (2012) approximate it."""
    ratio = states / cases
    c = 0.5 + 0.5 * np.sqrt(1 + 4 / ratio)
    return (states > 1) * (cases * (np.log(ratio) + (ratio + 2) * np.log(c) - 1 / c) - 0.5 * np.log(c + 2 / ratio))
