"""How often each state of a variable occurs in groups of cases, against how often the model expects it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints, starts_of
from bridge.learning.misfit.residuals import MOST_STATES, Residuals

Marks = NDArray[np.float32]


class Finding(NamedTuple):
    """A test and its worst figure. `p_value` is its own, and it is the best of `tries` tests.

    `sources` are the columns that group the cases, and `cases` is the number behind the figure.
    """

    test: str
    name: str
    event: str
    given: str
    sources: Sequence[str]
    cases: int
    data: float
    model: float
    effect: float
    p_value: float
    tries: int = 1


class Grouping(NamedTuple):
    """The cases, grouped by the states of some `sources`. Case n is in the group `codes[n]`; -1 is none."""

    sources: tuple[str, ...]
    words: Sequence[str]
    codes: Ints

    @classmethod
    def by(cls, column: Residuals, cases: Ints, lag: int, steps: Ints) -> "Grouping":
        """By the state `lag` steps earlier. `steps` has the place of each of the cases in its sequence."""
        codes = np.where(steps >= lag, column.codes.take(cases - lag, mode="clip"), -1)
        kept, codes = _commonest(codes, MOST_STATES)
        name = f"{column.name}[t-{lag}]" if lag else column.name
        return cls((name,), [name + column.words[k].removeprefix(column.name) for k in kept], codes)

    def crossed(self, other: "Grouping", most: int = MOST_STATES**2) -> "Grouping":
        width = len(other.words)
        kept, codes = _commonest(
            np.where((self.codes < 0) | (other.codes < 0), -1, self.codes * width + other.codes), most
        )
        words = [f"{self.words[k // width]} and {other.words[k % width]}" for k in kept]
        return Grouping(tuple(dict.fromkeys(self.sources + other.sources)), words, codes)


def _commonest(codes: Ints, most: int) -> tuple[list[int], Ints]:
    """The commonest codes, and each case's position among them, or -1."""
    counts = np.bincount(codes + 1, minlength=2)[1:]
    kept = np.sort(np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, most)])
    positions = np.full(len(counts) + 1, -1)
    positions[kept] = np.arange(len(kept))
    return kept.tolist(), positions[codes]


def marks_of(groupings: Sequence[Grouping], cases: slice | Ints = slice(None)) -> Marks:
    """[group, case]: 1 where the case is in the group."""
    return np.vstack([np.arange(len(each.words))[:, None] == each.codes[cases] for each in groupings], dtype=np.float32)


class Shares:
    """One variable in some cases. `terms` [case, ...] holds what is summed over each group."""

    def __init__(self, column: Residuals, cases: Ints) -> None:
        self.column, self.count = column, int(column.seen[cases].sum())
        self.states, occurs, chances = column.outcomes(cases)
        self.gaps, self.variances = (occurs - chances).astype(np.float32), (chances * (1 - chances)).astype(np.float32)
        self.terms = np.vstack([self.gaps, self.variances, occurs, column.seen[cases]], dtype=np.float32).T

    def findings(self, test: str, groupings: Sequence[Grouping], marks: Marks | None = None) -> Iterator[Finding]:
        """A test for each grouping, of all its groups and all the states together.

        A count that is off by d, and has the variance v, has the deviance 2 v h(|d| / v), where h(x) is
        (1 + x) log(1 + x) - x. That is d² / v for large counts, and by Bennett's inequality no overstatement for small
        ones. The states' counts are correlated, at worst in pairs, so half the sum is taken as chi-squared with half
        as many degrees of freedom.
        """
        from scipy.special import chdtrc

        sums = ((marks_of(groupings) if marks is None else marks) @ self.terms).astype(np.float64)
        gaps, variances, occurred = np.split(sums[:, :-1], 3, axis=1)
        spread = np.maximum(variances, 1e-12)
        deviances = 2 * ((spread + np.abs(gaps)) * np.log1p(np.abs(gaps) / spread) - np.abs(gaps))
        starts = starts_of([len(each.words) for each in groupings])
        # The deviance of a count that is expected to be near 0 has less than one degree of freedom.
        totals, freedom = (
            np.add.reduceat(each.sum(axis=1), starts[:-1]) / 2 for each in (deviances, np.minimum(spread**0.25, 1))
        )
        effects = np.sqrt(np.maximum(totals - freedom, 0) / max(self.count, 1))
        p_values = chdtrc(np.maximum(freedom, 1), np.maximum(totals, 0))
        ranked = deviances * np.where(gaps > 0, 1.001, 1.0) - (sums[:, -1:] == 0)
        for g, grouping in enumerate(groupings):
            group, state = divmod(int(ranked[starts[g] : starts[g + 1]].argmax()), len(self.states))
            at = starts[g] + group
            if count := sums.item(at, -1):
                data = occurred.item(at, state) / count
                yield Finding(
                    test,
                    self.column.name,
                    self.column.words[self.states[state]],
                    grouping.words[group],
                    grouping.sources,
                    int(count),
                    data,
                    min(max(data - gaps.item(at, state) / count, 0.0), 1.0),
                    effects.item(g),
                    p_values.item(g),
                )

    def likeliest_two(self, groupings: Sequence[Grouping], marks: Marks, cases: Ints) -> Grouping:
        """The two groupings that, crossed, best predict the residuals. `marks` is theirs, in some of the `cases`."""
        starts = starts_of([len(each.words) for each in groupings])[:-1]
        # The residuals of all states sum to 0, so the last says nothing new.
        gaps, variances = self.gaps[:-1, cases], self.variances[:-1].mean(axis=1)
        counts = marks @ marks.T
        squares = sum(((marks * own) @ marks.T) ** 2 / (each + 1e-6) for own, each in zip(gaps, variances, strict=True))
        scores, freedom = (
            np.add.reduceat(np.add.reduceat(each, starts, axis=0), starts, axis=1)
            for each in (squares / (counts + 1), len(gaps) * counts / (counts + 1))
        )
        excess: Floats = (scores - freedom) / np.sqrt(freedom + 1)
        excess[np.tril_indices(len(groupings))] = -np.inf
        one, other = divmod(int(excess.argmax()), len(groupings))
        return groupings[one].crossed(groupings[other])
