"""The cases that a network is being learnt from, under bins that change as it is learnt, with their blanks filled."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bridge.core.arrays import Bools, Floats, Ints
from bridge.learning.network.binning import Column, means_by
from bridge.learning.network.cuts import halving_cuts, telling_cuts
from bridge.learning.network.leaning import counted, leaning, normalized
from bridge.learning.network.score import Score, Tally, joint_states, members
from bridge.learning.network.structure_search import cliques
from bridge.models.cases import BLANK, Cases

Parents = Sequence[Sequence[int]]

#: Every bin multiplies the parameters that an arrow must pay for, so the search sees few. The network may have more.
MOST_CUTS_TO_SEARCH, MOST_CUTS = 4, 8

#: A relation with more joint states than this could hardly pay for a cut.
MOST_RELATED = 60

#: Halving bins until none has more than this share of the cases leaves two of them, or four.
HALF, QUARTER = 0.7, 0.3

#: If this share of a variable is seen, the draws for its blanks hardly weaken its links.
MOSTLY_SEEN = 0.85

#: A link that the draws lack is lost, while the search can still reject a needless one. So they pay less for links.
LENIENCE = 2.0


class TrainingSet:
    """`cells[variable, case]` is a state, or for a number whose bins are learnt the cell of its grid.

    `states` is the same under the present `cuts`. Where `blank` is set, both hold a draw. A resample
    lists its `distinct` cases.
    """

    def __init__(self, columns: Sequence[Column], cells: Ints, blank: Bools, distinct: Ints | None = None) -> None:
        self.columns, self.cells, self.blank, self.distinct = columns, cells, blank, distinct
        self.grids = {v: column.grid for v, column in enumerate(columns) if column.grid is not None}
        self.states, self.sizes = cells.copy(), [len(column.states) for column in columns]
        self.cuts: dict[int, list[int]] = {}
        self.histograms = {v: np.bincount(cells[v, ~blank[v]], minlength=grid.size) for v, grid in self.grids.items()}

    @classmethod
    def of(cls, columns: Sequence[Column], codes: Ints, rng: np.random.Generator) -> "TrainingSet":
        """From the codes [variable, case] of a table, with each blank filled from a random case."""
        cells, blank = codes.copy(), codes < 0
        for v in np.flatnonzero(blank.any(axis=1)):
            cells[v, blank[v]] = rng.choice(cells[v, ~blank[v]] if not blank[v].all() else [0], blank[v].sum())
        return cls(columns, cells, blank)

    def __len__(self) -> int:
        return self.cells.shape[1]

    @property
    def shares(self) -> Floats:
        """How much of each variable is not blank."""
        return np.maximum(1 - np.count_nonzero(self.blank, axis=1) / len(self), 1 / len(self))

    def resampled(self, rng: np.random.Generator) -> "TrainingSet":
        """As many cases, drawn with replacement, and not yet cut."""
        cases = np.sort(rng.integers(len(self), size=len(self)))
        distinct = np.flatnonzero(np.diff(cases, prepend=-1))
        return TrainingSet(self.columns, self.cells.take(cases, axis=1), self.blank.take(cases, axis=1), distinct)

    def settled(self) -> "TrainingSet":
        """The same cases, with the present bins for good."""
        columns = list(self.columns)
        for v, grid in self.grids.items():
            name, cuts = columns[v].name, self.cuts[v]
            centres = means_by(grid.bins(cuts), np.asarray(columns[v].centres), self.histograms[v], len(cuts) + 1)
            columns[v] = Column.binned(name, grid.edges(cuts), centres)
        return TrainingSet(columns, self.states, self.blank)

    def cut(self, cuts: Mapping[int, Sequence[int]]) -> None:
        for v, each in cuts.items():
            self.cuts[v], self.sizes[v] = sorted(each), len(each) + 1
            self.states[v] = self.grids[v].bins(self.cuts[v]).take(self.cells[v])

    def halved(self, v: int, cuts: Sequence[int], widest: float) -> list[int]:
        return [*cuts, *(cut for _, cut in halving_cuts(self.histograms[v], cuts, widest))]

    def cut_to_search(self, parents: Parents | None) -> None:
        """A few bins for each number, by its neighbours in a graph or else by all the other variables."""
        if not self.grids:
            return
        if not self.cuts:
            self.cut({v: self.halved(v, grid.spikes, QUARTER) for v, grid in self.grids.items()})
        if parents is None:
            tally = Tally(self.states, list(self.sizes))
        cuts = {}
        for v, grid in self.grids.items():
            if parents is None:
                counts = tally.counts(self._seen_cells(v), grid.size + 1)[:-1, None].astype(np.int64)
                relations = [each for u, each in enumerate(np.split(counts, tally.starts[1:-1], axis=2)) if u != v]
            else:
                relations = self._relations(v, parents)
            telling = [cut for _, cut in telling_cuts(grid, relations, MOST_CUTS_TO_SEARCH)]
            cuts[v] = [*grid.spikes, *telling] or self.halved(v, [], HALF)
        self.cut(cuts)

    def cut_to_keep(
        self, parents: Parents, widest: float, room: float, clique_room: float, rng: np.random.Generator | None
    ) -> None:
        """The bins of the network: the most telling cuts first, and then those that halve the fullest bins.

        Past two bins, a cut is made only if no table then has more entries than `room`, nor any table of exact
        inference more than `clique_room`.
        """
        if not self.grids:
            return
        cuts, offers = {}, []
        for v, grid in self.grids.items():
            telling = telling_cuts(grid, self._relations(v, parents), MOST_CUTS)
            halving = halving_cuts(self.histograms[v], [*grid.spikes, *(cut for _, cut in telling)], widest, rng)
            ranked = [*((1 + gain, cut) for gain, cut in telling), *halving]
            sure = 0 if grid.spikes and not telling else 1
            cuts[v] = [*grid.spikes, *(cut for _, cut in ranked[:sure])]
            # A cut may have gained only thanks to an earlier one, so it must not overtake that.
            worths = np.minimum.accumulate([worth for worth, _ in ranked]).tolist()
            offers += [(-worths[k], k, v, ranked[k][1]) for k in range(sure, len(ranked))]
        scopes = [[*sources, v] for v, sources in enumerate(parents)] + cliques(parents, self.sizes)
        inside = np.zeros((len(parents), len(scopes)))
        for place, scope in enumerate(scopes):
            inside[scope, place] = 1
        sizes = [len(cuts[v]) + 1 if v in cuts else size for v, size in enumerate(self.sizes)]
        slack = np.log(np.repeat([room, clique_room], len(parents))) - np.log(sizes) @ inside
        for _, _, v, cut in sorted(offers):
            growth = inside[v] * np.log1p(1 / (len(cuts[v]) + 1))
            if (growth <= np.maximum(slack, 0)).all():
                slack -= growth
                cuts[v].append(cut)
        self.cut(cuts)

    def cases(self, labels: pd.Index) -> Cases:
        """With the blanks blank again."""
        positions = np.where(self.blank, BLANK, self.states).T.astype(np.int64, order="C")
        return Cases(labels, positions, np.empty((len(self), 0)), {})

    def counts(self, parents: Parents) -> list[Floats]:
        return [counted(self.states, self.sizes, [*sources, v]) for v, sources in enumerate(parents)]

    def leanings(self, parents: Parents) -> list[Floats]:
        """The pseudo-counts of each table."""
        once = None if self.distinct is None else self.states.take(self.distinct, axis=1)
        return [
            leaning(counts, None if once is None else counted(once, self.sizes, [*parents[v], v]))
            for v, counts in enumerate(self.counts(parents))
        ]

    def refill(self, parents: Parents, sweeps: int, rng: np.random.Generator) -> None:
        """Draw each blank again, given its case's other cells and tables counted from the last filling.

        This is stochastic EM, with a sweep of Gibbs sampling as its E step, so it needs no exact inference.
        """
        scopes, priors = [[*sources, v] for v, sources in enumerate(parents)], list[Floats]()
        for sweep in range(sweeps):
            counts, priors = self.counts(parents), priors if sweep % 4 else self.leanings(parents)
            logs = [np.log(normalized(each + prior)) for each, prior in zip(counts, priors, strict=True)]
            for v in np.flatnonzero(self.blank.any(axis=1)).tolist():
                cases = np.flatnonzero(self.blank[v])
                weights = np.zeros((len(cases), self.sizes[v]))
                for scope, table in zip(scopes, logs, strict=True):
                    if v in scope:
                        others = tuple(self.states[u, cases] for u in scope if u != v)
                        weights += np.moveaxis(table, scope.index(v), -1)[others]
                self._draw(v, cases, weights, rng)

    def refill_from_seen(self, rng: np.random.Generator) -> None:
        """Draw the blanks of each much-blank variable from those variables that predict it in the cases that show it.

        Draws from a network lack every link that it lacks, and would so hide that link from the next search.
        """
        for v in np.flatnonzero((self.shares < MOSTLY_SEEN) & ~self.blank.all(axis=1)).tolist():
            seen, cases = self.states.compress(~self.blank[v], axis=1), np.flatnonzero(self.blank[v])
            score, chosen = Score(seen, self.sizes, np.full(len(self.sizes), LENIENCE)), 0
            while (best := int((scores := score.with_each(v, chosen)).argmax())) != v and scores[best] > scores[v]:
                chosen |= 1 << best
            sources = list(members(chosen))
            counts = counted(seen, self.sizes, [*sources, v])
            logs = np.log(counts + leaning(counts))[tuple(self.states[u, cases] for u in sources)]
            self._draw(v, cases, logs, rng)

    def _draw(self, v: int, cases: Ints, logs: Floats, rng: np.random.Generator) -> None:
        """Fill these cases in, by the log weights [case, state]."""
        self.states[v, cases] = drawn = (logs + rng.gumbel(size=(len(cases), self.sizes[v]))).argmax(axis=1)
        self.cells[v, cases] = self._cells_within(v, drawn, rng) if v in self.grids else drawn

    def _cells_within(self, v: int, bins: Ints, rng: np.random.Generator) -> Ints:
        """A random cell of each of these bins, as common as it is among the cases."""
        below = np.append(0, np.cumsum(self.histograms[v] + 1e-3))
        ends = below[[0, *self.cuts[v], -1]]
        return np.searchsorted(below, rng.uniform(ends[bins], ends[bins + 1]), side="right") - 1

    def _seen_cells(self, v: int) -> Ints:
        """With one cell more for the blanks, whose draws say nothing about where to cut."""
        return np.where(self.blank[v], np.int32(self.grids[v].size), self.cells[v])

    def _relations(self, v: int, parents: Parents) -> list[Ints]:
        """The counts of a number against its parents, and against each child given that child's other parents."""
        pairs: list[tuple[Sequence[int], Sequence[int]]] = [([], parents[v])] if parents[v] else []
        pairs += [([u for u in sources if u != v], [child]) for child, sources in enumerate(parents) if v in sources]
        # A change that a large table is too thin to show may be plain in one pair.
        pairs += [([], [u]) for fixed, told in pairs if len(fixed) + len(told) > 1 for u in told]
        return [
            self.relation(v, fixed, told)
            for fixed, told in pairs
            if math.prod(self.sizes[u] for u in (*fixed, *told)) <= max(MOST_RELATED, self.sizes[told[0]])
        ]

    def relation(self, v: int, fixed: Sequence[int], told: Sequence[int]) -> Ints:
        """The counts [cell of a number, joint state of `fixed`, joint state of `told`]."""
        (states, count), size = joint_states(self.states, self.sizes, [*fixed, *told]), self.grids[v].size
        counts = np.bincount(self._seen_cells(v).astype(np.int64) * count + states, minlength=(size + 1) * count)
        return counts[:-count].reshape(size, -1, math.prod(self.sizes[u] for u in told))
