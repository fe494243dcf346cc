"""The rule by which a family is fitted: its M step, its random starts and its prior."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import NotApplicable
from bridge.core.jit import compiled
from bridge.emissions.estimation import Table
from bridge.emissions.family import Emissions, Encoded
from bridge.emissions.numeric import BLOCK, by_dimension

Family = TypeVar("Family", bound=Emissions)

#: Clusters are found among this many steps.
SAMPLE = 2000

#: At each end of a column, this many different values may be far from the rest.
MOST_FAR = 3


class Prior(NamedTuple):
    """A gamma if the part is `positive`, and else a normal, with this mean and sd. Each is [1, n]."""

    positive: bool
    centre: Floats
    spread: Floats


class Far(NamedTuple):
    """The `steps` at which a column lies far outside its other values, which run from `low` to `high`."""

    column: int
    steps: Ints
    low: float
    high: float


class Learner(ABC, Generic[Family]):
    """Fits emissions like `template` to the encoded `values`. `weights` is always P(state) at each step, [steps, K].

    `fixed` names parts to keep, where "emissions" stands for them all. A family of numbers needs only `estimate`;
    for NUTS and ADVI it adds `priors`, `slopes` and `information`.
    """

    def __init__(
        self, template: Family, values: Encoded, fixed: Collection[str], pseudo_counts: Mapping[str, ArrayLike]
    ) -> None:
        self.template, self.values, self.fixed, self.pseudo_counts = template, values, fixed, pseudo_counts

    @abstractmethod
    def estimate(self, old: Family, weights: Floats) -> Family:
        """The M step: the most likely emissions. What is fixed, and a state with no weight, stays as in `old`."""

    # What is learnt.

    @property
    def fixable(self) -> Sequence[str]:
        """The names that `fixed` may hold."""
        return list(self.template.parts)

    def learns(self, part: str) -> bool:
        return part not in self.fixed and "emissions" not in self.fixed

    @property
    def tables(self) -> dict[str, Table]:
        """The parts whose rows are distributions."""
        return {}

    @cached_property
    def free(self) -> dict[str, Bools]:
        """The entries of each part that are learnt."""
        free = {part: np.full(table.shape, self.learns(part)) for part, table in self.template.parts.items()}
        return free | {part: table.free for part, table in self.tables.items()}

    @property
    def parameters(self) -> int:
        """The number of free ones."""
        plain = sum(int(free.sum()) for part, free in self.free.items() if part not in self.tables)
        return plain + sum(table.parameters for table in self.tables.values())

    @property
    def constraints(self) -> Floats:
        """[K, n]: what is held and assumed of each state. States whose rows are equal may change places."""
        held = [np.where(self.free[part], np.inf, table) for part, table in self.template.parts.items()]
        return np.hstack([*held, *(table.pseudo_counts for table in self.tables.values())])

    # The data.

    @cached_property
    def observed(self) -> Bools:
        """The steps that have any value."""
        return ~reduce(np.logical_and, map(np.isnan, self.values.T))

    @property
    def numbers(self) -> Floats:
        """[steps, n]: the columns of the data that are numbers."""
        return self.values

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each column, each [1, D]."""
        seen = np.ma.masked_invalid(self.numbers)
        return seen.min(axis=0, keepdims=True).filled(0.0), seen.max(axis=0, keepdims=True).filled(0.0)

    @cached_property
    def far_values(self) -> list[Far]:
        """Values beyond the bulk of a column by twice its range; or by its range, if they repeat as a code would."""
        found = []
        for d in (d for d, symbols in enumerate(self.template.column_symbols) if not symbols):
            if _is_compact(column := self.values[:, d]):
                continue
            values, repeats = np.unique(column[~np.isnan(column)], return_counts=True)
            if len(values) < 5 * MOST_FAR:
                continue
            low, high = values[MOST_FAR], values[-1 - MOST_FAR]
            far = np.maximum(low - values, values - high) > (high - low) * np.where(repeats > 1, 1, 2)
            if far.any() and repeats[far].sum() < repeats.sum() / 4:
                found.append(Far(d, np.flatnonzero(np.isin(column, values[far])), *values[~far][[0, -1]]))
        return found

    def sums(self, weights: Floats, centres: Floats) -> Floats:
        """[3, K, D]: the sums over the steps of weight * (value - centre) ** (0, 1, 2), without missing values."""
        return _weighted_sums(self.values, weights, by_dimension(centres)).transpose(0, 2, 1)

    @cached_property
    def _standardized(self) -> tuple[Floats, Floats]:
        """The numbers in units of their sd, with the mean in place of a missing one; and those units."""
        seen = np.ma.masked_invalid(self.numbers)
        mean, sd = seen.mean(axis=0).filled(0.0), seen.std(axis=0).filled(0.0)
        units = np.where(sd > 1e-12 * np.abs(mean), sd, 1.0)
        return np.nan_to_num((self.numbers - mean) / units), units

    # EM.

    def random(self, rng: np.random.Generator) -> Family:
        """A start for EM: the estimate from random clusters, each blurred by a little of all the data."""
        if not self.observed.any():
            return self.template
        size, points = self.template.state_count, self._standardized[0]
        if points.shape[1] > 1 and rng.random() < 0.5:  # the states may differ in one column, or in a few
            points = points * rng.dirichlet(np.full(points.shape[1], 0.3))
        # The extremes join the sample, since an outlier may need a state of its own.
        sample = np.vstack([thinned(points, SAMPLE), points[points.argmin(axis=0)], points[points.argmax(axis=0)]])
        cluster = clusters(points, sample, size, rng)
        blur = rng.choice([0.01, 0.1]) * (np.bincount(cluster, minlength=size) + 1) / len(cluster)
        return self.estimate(self.template, (cluster[:, None] == np.arange(size)) + blur)

    def log_prior(self, family: Family) -> float:
        """What pseudo-counts add to EM's objective."""
        return sum(table.log_prior(family.parts[part]) for part, table in self.tables.items())

    def profile(self, family: Family) -> Floats:
        """[K, n]: a point for each state, near those of states that mean the same."""
        (means, variances), units = family.moments(), self._standardized[1]
        return np.hstack([means / units, np.sqrt(variances) / units])

    def collapsed(self, family: Family) -> Bools:
        """The states that have shrunk onto a point, so that their likelihood is arbitrary."""
        return np.zeros(family.state_count, dtype=np.bool_)

    def apart(self, family: Family) -> Bools:
        """The states that have not collapsed amid the values of other states."""
        return np.ones(family.state_count, dtype=np.bool_)

    def widened(self, family: Family, states: Bools, cases: Floats) -> Family:
        """With those states as wide as the others, each of which counts by its `cases`."""
        return family

    def guarded(self, families: Sequence[Family]) -> Self:
        """A learner that keeps every state wide in the columns in which some state of these families collapsed."""
        return self

    def with_room(self, family: Family, weights: Floats) -> Family:
        """With room for a symbol that a state did not show."""
        return family

    # NUTS and ADVI. They move a part that is positive, or a table, on the scale of its logarithm.

    def priors(self) -> dict[str, Prior]:
        """For each part that is not a table, a prior as wide as the data."""
        raise NotApplicable(f'{type(self.template).__name__} emissions have no prior. Fit them with method="em".')

    def slopes(self, family: Family, weights: Floats) -> dict[str, Floats]:
        """The gradient of the weighted log density in each part. For a table, that is the expected counts."""
        return {}

    def information(self, family: Family) -> dict[str, Floats]:
        """The Fisher information of one observation about each entry."""
        return {}


def thinned(values: NDArray[Any], most: int) -> NDArray[Any]:
    """At most `most` rows, spread over all of them. Golden-ratio steps fall in with no period of the data."""
    if len(values) <= most:
        return values
    return values[(np.arange(most) * 0.6180339887498949 % 1 * len(values)).astype(np.int64)]


def clusters(points: Floats, sample: Floats, count: int, rng: np.random.Generator) -> Ints:
    """The cluster of each point, by k-means++ and up to three rounds of k-means on the sample."""
    centres, distances = np.empty((count, points.shape[1])), np.full(len(sample), np.inf)
    for k in range(count):
        chances = distances / distances.sum() if k and distances.any() else None
        centres[k] = sample[rng.choice(len(sample), p=chances)]
        distances = np.minimum(distances, ((sample - centres[k]) ** 2).sum(axis=1))

    def nearest(rows: Floats) -> Ints:
        return ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)

    for _ in range(rng.integers(4)):
        cluster = nearest(sample)
        for k in np.unique(cluster):
            centres[k] = sample[cluster == k].mean(axis=0)
    return nearest(points)


@compiled(work=lambda values, weights, centres: len(values) * centres.size, reorder=True)
def _weighted_sums(values: Floats, weights: Floats, centres: Floats) -> Floats:
    """[3, D, K]: the sums over t of weights[t, k] * (values[t, d] - centres[d, k]) ** (0, 1, 2), skipping NaN."""
    width, size = centres.shape
    sums = np.zeros((3, width, size))
    for first in range(0, len(values), BLOCK):
        rows, own = values[first : first + BLOCK], weights[first : first + BLOCK]
        for d in range(width):
            for k in range(size):
                centre, total, gaps, squares = centres[d, k], 0.0, 0.0, 0.0
                for t in range(len(rows)):
                    gap = rows[t, d] - centre
                    if not math.isnan(gap):
                        total += own[t, k]
                        gaps += own[t, k] * gap
                        squares += own[t, k] * gap * gap
                sums[0, d, k] += total
                sums[1, d, k] += gaps
                sums[2, d, k] += squares
    return sums


def _is_compact(column: Floats) -> bool:
    """Whether a sample shows that no value is far. Its bulk lies within the column's, and needs no long sort."""
    sample = np.unique(thinned(column, 2000))
    if len(sample := sample[~np.isnan(sample)]) < 5 * MOST_FAR:
        return False
    low, high = sample[MOST_FAR], sample[-1 - MOST_FAR]
    return bool(max(low - np.fmin.reduce(column), np.fmax.reduce(column) - high) <= high - low)
