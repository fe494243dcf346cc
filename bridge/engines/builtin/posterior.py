"""Factors with the evidence in them, cut down to the states that can still occur."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import ImpossibleEvidence, NoFeasibleState
from bridge.engines.builtin.kernels import support
from bridge.engines.builtin.kernels.buckets import Tree
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.restrict import restrict
from bridge.engines.builtin.order import best_tree

SEARCH_RESTARTS = 30


@dataclass(frozen=True, eq=False)
class Posterior:
    """The weights of `factors` sum to Z(evidence).

    Variables keep their numbers, but states do not: flat state i here is flat state `kept[i]` of the model. A
    variable with one state left (observed, or forced by zeros) is in no scope, and no scope is empty.
    """

    factors: Factors
    kept: Ints
    model_starts: Ints

    @property
    def free(self) -> Ints:
        """The variables with more than one state left."""
        return np.flatnonzero(self.factors.sizes > 1)

    @cached_property
    def tree(self) -> Tree | None:
        """The elimination order that every exact method follows. None if the model is far too wide."""
        return best_tree(self.factors, self.factors.sizes)

    def expand(self, flat: Floats) -> Floats:
        """[..., flat states here] to [..., flat states of the model], with 0 for those that were dropped."""
        full = np.zeros((*flat.shape[:-1], self.model_starts[-1]))
        full[..., self.kept] = flat
        return full

    def model_states(self, joint_states: Ints) -> Ints:
        """[..., variable] state positions here to those of the model."""
        return self.kept[joint_states + self.factors.state_starts[:-1]] - self.model_starts[:-1]

    def feasible_state(self, rng: np.random.Generator) -> Ints:
        """A random joint state of positive weight, found by search and with no use of the exact answer."""
        return feasible_state(self.factors, rng)


def condition(factors: Factors, log_weights: Floats, wanted: Bools | None = None) -> Posterior:
    """Multiply the `wanted` factors (by default all) by flat weights, and drop states that zeros rule out."""
    if wanted is None:
        wanted = np.ones(len(factors.table_starts) - 1, dtype=np.bool_)
    cut, kept = restrict(factors, log_weights, wanted)
    alive = support.supported(cut)
    if not alive.all():
        everything = np.ones(len(cut.table_starts) - 1, dtype=np.bool_)
        cut, still_kept = restrict(cut, np.where(alive, 0.0, -np.inf), everything)
        kept = kept[still_kept]
    if cut.log_constant == -np.inf:
        raise ImpossibleEvidence
    return Posterior(cut, kept, factors.state_starts)


def feasible_state(factors: Factors, rng: np.random.Generator, restarts: int = SEARCH_RESTARTS) -> Ints:
    """Search again and again with growing patience, setting first the variables that caused most dead ends."""
    blame = np.zeros(len(factors.sizes), dtype=np.int64)
    for attempt in range(restarts):
        order = np.lexsort((rng.random(len(blame)), -blame))
        noise = rng.gumbel(size=factors.state_starts[-1])
        outcome, state = support.search(factors, order, noise, int(100 * 1.3**attempt), blame)
        if outcome == support.FOUND:
            return state
        if outcome == support.IMPOSSIBLE:
            raise ImpossibleEvidence
    raise NoFeasibleState(
        "The search found no joint state of positive probability, and did not prove that there is none. "
        'Check the evidence, or try method="exact".'
    )
