"""How bins, arrows and tables are learnt in turn: once from the cases, and again from each resample of them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.core.limits import Limits
from bridge.learning.network.binning import network_of
from bridge.learning.network.leaning import JEFFREYS, normalized
from bridge.learning.network.score import Score
from bridge.learning.network.structure_search import Rules, Search
from bridge.learning.network.training_set import Parents, TrainingSet
from bridge.models.bayesian import BayesianNetwork

#: Exact inference on a learnt network needs no more table entries than this, so that any question is answered at once.
MOST_INFERRED = 4e6

#: EM solves each case with a blank in every iteration. All of them may need this many entries, or each a few.
MOST_INFERRED_BY_EM, FEW_INFERRED = 1e8, 1e4

#: No bin holds more than this share of the cases, if the tables can afford that. Under FEW_CASES, it is twice as much.
WIDEST, FEW_CASES = 0.3, 100

#: The most entries that bins may give a table, for each case. Rows that do not lean on others need more cases each.
ROOM, ROOM_WITHOUT_LEANING = 1.0, 0.1

# Resampling shows the noise of a fit, but not the bias from an arrow left out or a bin too wide. So the refits behind
# an interval keep doubtful arrows, and have finer bins.
BOLD_WIDEST, BOLD_ROOM = 0.14, 16.0


class Learnt(NamedTuple):
    """`dropped` counts the arrows that made inference too costly. `hurried` says that time cut the search short."""

    sample: TrainingSet
    parents: Parents
    dropped: int = 0
    hurried: bool = False


@dataclass(frozen=True)
class Recipe:
    """`parents` are the user's, or None for a search. So are `pseudo_counts`, one for each table, or None to lean."""

    parents: Parents | None
    rules: Rules
    pseudo_counts: Sequence[float] | None
    limits: Limits

    def learn(
        self, sample: TrainingSet, rng: np.random.Generator, rounds: int, restarts: int, bold: bool = False
    ) -> Learnt:
        """Each round chooses bins for the last round's arrows, searches, and fills the blanks in afresh."""
        parents, order, dropped = self.parents, list[int](), 0
        deadline = time.monotonic() + self.limits.time_allowed() / 2  # the rest is for EM
        incomplete, sweeps = int(sample.blank.any(axis=0).sum()), math.ceil(10 * (1 - sample.shares.min()))
        inferred = min(MOST_INFERRED, max(FEW_INFERRED, MOST_INFERRED_BY_EM / max(incomplete, 1)))
        for left in reversed(range(rounds)):
            sample.cut_to_search(parents)
            if self.parents is None:
                sample.refill_from_seen(rng)
                search = Search(Score(sample.states, sample.sizes, sample.shares), self.rules, rng, deadline, order)
                search.run(0 if left else restarts)
                search.widen(_widest_tables(sample, bold), bold)
                dropped, parents, order = search.thin(inferred), search.parents, search.order
            if not left or time.monotonic() > deadline:
                break
            sample.refill(parents or [], sweeps, rng)
        assert parents is not None
        widest = (BOLD_WIDEST if bold else WIDEST) * (1 + (len(sample) < FEW_CASES))
        room = ROOM_WITHOUT_LEANING if self.pseudo_counts else BOLD_ROOM if bold else ROOM
        sample.cut_to_keep(parents, widest, room * len(sample), inferred / len(parents), rng if bold else None)
        sample.refill(parents, sweeps + (sweeps > 0), rng)
        return Learnt(sample, parents, dropped, self.parents is None and time.monotonic() > deadline)

    def arrows(self, resample: TrainingSet, rng: np.random.Generator) -> Parents:
        """The arrows that the same search finds on a resample."""
        if self.parents is not None:
            return self.parents
        return self.learn(resample, rng, rounds=1, restarts=0).parents

    def network(self, resample: TrainingSet, rng: np.random.Generator) -> BayesianNetwork:
        """A whole fit to a resample. Each pseudo-count gets a random weight, as each case has."""
        learnt = self.learn(resample, rng, rounds=1, restarts=0, bold=True)
        counts = resample.counts(learnt.parents)
        if self.pseudo_counts is None:
            priors = resample.leanings(learnt.parents)
        else:
            priors = [
                np.full(each.shape, given or JEFFREYS) for each, given in zip(counts, self.pseudo_counts, strict=True)
            ]
        # The gamma draw for a tiny pseudo-count can be exactly 0.
        tables = [
            normalized(each + rng.gamma(prior) + 1e-12 * prior) for each, prior in zip(counts, priors, strict=True)
        ]
        return network_of(learnt.sample.settled().columns, learnt.parents, tables)


def _widest_tables(sample: TrainingSet, bold: bool) -> list[float]:
    """The entries up to which each table may be widened. Among numbers, that would mostly make up for coarse bins."""
    for_numbers, for_others = (ROOM / 4, BOLD_ROOM / 2) if bold else (0.0, ROOM)
    return [len(sample) * (for_numbers if v in sample.grids else for_others) for v in range(len(sample.sizes))]
