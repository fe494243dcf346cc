"""Each variable's values beside what the model expects of them, given its parents.

Blanks and hidden variables are first drawn once from their posterior. If the model is right, the completed data is then
an exact sample from it, and what a variable's parents leave unexplained is independent of all that comes before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import NotApplicable
from bridge.core.names import Name
from bridge.emissions import Emissions

#: The seed of all draws, so that one fit always gets one verdict. With a usual seed such as 0, the draws could repeat
#: the random numbers that made simulated data.
SEED = 6_180_339_887

#: Of a variable with more states, only the commonest are looked at.
MOST_STATES = 20

#: Residuals of numbers are cut off here, so that one wild value does not decide a correlation.
WIDEST = 5.0


class Residuals(NamedTuple):
    """One variable. In case n it has the state `codes[n]`, and `table[rows[n]]` has the chance of each state.

    `words` has a phrase for each state. A case that is not `seen` has a code that was drawn from those chances.
    `parents` are (position among all residuals, lag) pairs. A number also has its `values` and their normal `scores`,
    and its states are ranges of those. It is not compared with the columns of its own `family` of correlated ones.
    """

    name: str
    words: Sequence[str]
    codes: Ints
    table: Floats
    rows: Ints
    seen: Bools
    parents: Sequence[tuple[int, int]] = ()
    values: Floats | None = None
    scores: Floats | None = None
    family: Emissions | None = None

    def outcomes(self, cases: Ints) -> tuple[Ints, Floats, Floats]:
        """The commonest states; and whether each occurs, and its chance, as [state, case]. Both are 0 where unseen."""
        rows, seen = self.rows[cases], self.seen[cases]
        expected = np.bincount(rows, seen, len(self.table)) @ self.table
        states = np.sort(np.argsort(-expected, kind="stable")[:MOST_STATES])
        occurs = (self.codes[cases] == states[:, None]) & seen
        return states, occurs.astype(np.float64), self.table.T[states].take(rows, axis=1) * seen

    def cut_at(self, levels: Sequence[float], words: Sequence[str]) -> "Residuals":
        """A number, with the ranges between these quantiles of its expected distribution as its states."""
        from scipy.special import ndtri

        assert self.scores is not None
        table = np.diff([0, *levels, 1])[None]
        codes = np.searchsorted(ndtri(levels), self.scores)
        return self._replace(words=words, codes=codes, table=np.broadcast_to(table, (len(self.table), table.size)))


def of_states(
    name: Name, states: Sequence[Name], cells: Ints, table: Floats, rows: Ints, rng: np.random.Generator
) -> Residuals:
    """`cells` is negative for a blank, which only a variable with no children may have."""
    codes, seen = cells.copy(), cells >= 0
    blank = np.flatnonzero(~seen)
    blank = blank[np.argsort(rows[blank], kind="stable")]
    for own in np.split(blank, np.flatnonzero(np.diff(rows[blank])) + 1) if len(blank) else ():
        codes[own] = rng.choice(len(states), len(own), p=table[rows[own[0]]])
    return Residuals(str(name), [f"{name} = {state}" for state in states], codes, table, rows, seen)


def of_numbers(name: Name, values: Floats, levels: Floats, rows: Ints, rng: np.random.Generator) -> Residuals:
    """`levels` is the share of its expected distribution that lies below each value, or NaN."""
    from scipy.special import ndtri

    seen = ~np.isnan(levels)
    scores = ndtri(np.where(seen, levels, rng.random(len(levels)))).clip(-WIDEST, WIDEST)
    uncut = Residuals(str(name), (), rows, np.ones((rows.max() + 1, 1)), rows, seen, (), values, scores)
    words = [f"{name} {third}" for third in ("lower than expected", "about as expected", "higher than expected")]
    return uncut.cut_at([1 / 3, 2 / 3], words)


def levels_of(family: Emissions, values: Floats, rows: Ints, rng: np.random.Generator) -> Floats:
    """The cdf of each of the `values` [case, D] under the family's state in `rows`. NaN if the family has no cdf.

    A count, or a rounded number, stands for a range of values, and gets a random level within that range.
    """
    gaps = [np.diff(np.unique(column[~np.isnan(column)])).min(initial=1.0) for column in values.T]
    half, levels = np.array(gaps) / 2, np.full(values.shape, np.nan)
    order = np.argsort(rows, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if len(order) else ():
        try:
            low, high = (family.take(rows[own[:1]]).cdf(values[own] + shift)[:, 0] for shift in (-half, half))
        except NotApplicable:
            break
        levels[own] = low + (high - low) * rng.random(low.shape)
    return np.where(np.isnan(values), np.nan, levels)
