"""Whether a variable's one-step residuals remember its past."""

import math
from typing import NamedTuple, Self

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.learning.misfit.residuals import Residuals
from bridge.learning.misfit.shares import Finding

MOST_LAGS = 30

#: A lag is left out if fewer pairs of steps lie so far apart.
FEWEST_PAIRS = 10


class _Series(NamedTuple):
    """`vectors` [step, size], their squared lengths, and 1 where they are `seen`. Elsewhere all three are 0."""

    vectors: Floats
    squares: Floats
    seen: Floats

    @classmethod
    def of(cls, vectors: Floats, places: Ints, length: int) -> Self:
        padded, seen = np.zeros((length, vectors.shape[1])), np.zeros(length)
        padded[places], seen[places] = vectors, 1.0
        return cls(padded, np.einsum("ts,ts->t", padded, padded), seen)

    def between(self, first: int, end: int | None) -> "_Series":
        return _Series(*(each[first:end] for each in self))


def autocorrelations(column: Residuals, cases: Ints, steps: Ints) -> tuple[Floats, list[Finding]]:
    """Those at each lag, and a test of the clearest. `steps` has the place of each of the cases in its sequence.

    The residual of a variable with states is a vector: whether each state occurs, less its chance. A number's residual
    is also tested against its value at the step before, which shows memory that many states would hide.
    """
    lags, seen = min(MOST_LAGS, int(steps.max())), column.seen[cases]
    # Empty steps between the runs keep any lag from reaching across.
    places = np.arange(len(cases)) + lags * ((steps == 0) | (np.diff(cases, prepend=0) != 1)).cumsum()
    if column.scores is None:
        vectors = np.subtract(*column.outcomes(cases[seen])[1:]).T
    else:
        vectors = column.scores[cases[seen], None]
    series = _Series.of(vectors, places[seen], places[-1] + 1)
    by_lag = [_test(column, series.between(n, None), series.between(0, -n), f"at lag {n}") for n in range(1, lags + 1)]
    clearest = sorted(filter(None, by_lag), key=lambda each: (each.p_value, -each.effect))[:1]
    findings = [each._replace(tries=lags) for each in clearest]
    if column.values is not None:
        paired = (steps > 0) & seen & column.seen.take(cases - 1, mode="clip")
        ranks = _ranks_within(column.values[cases[paired] - 1], column.rows[cases[paired]])
        before = _Series.of(ranks[:, None], places[paired], places[-1] + 1)
        findings += filter(None, [_test(column, series, before, "with the value of the step before")])
    return np.array([each.data if each else np.nan for each in by_lag]), findings


def _ranks_within(values: Floats, rows: Ints) -> Floats:
    """Each value's rank among those with the same row, from -1/2 to 1/2."""
    import pandas as pd

    groups = pd.Series(values).groupby(rows)
    return ((groups.rank() - 0.5) / groups.transform("size") - 0.5).to_numpy()


def _test(column: Residuals, now: _Series, before: _Series, given: str) -> Finding | None:
    """Under the model each product has mean 0, whatever came before. With a rare state, a few may be large."""
    count, total = int(now.seen @ before.seen), float(np.vdot(now.vectors, before.vectors))
    scale = math.sqrt((now.squares @ before.seen) * (before.squares @ now.seen))
    if count < FEWEST_PAIRS or scale < 1e-6:
        return None
    variance = max(scale**2 / count, now.squares @ before.squares if column.scores is None else 0.0)
    p_value, correlation = math.erfc(abs(total) / math.sqrt(2 * variance)), total / scale
    return Finding("autocorrelation", column.name, "", given, (), count, correlation, 0.0, abs(correlation), p_value)
