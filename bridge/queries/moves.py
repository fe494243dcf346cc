"""The samplers' updates as matrices over the joint states of a small model."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, log_of
from bridge.core.errors import ImpossibleEvidence, OptionError, TooLarge
from bridge.core.names import Name
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.gibbs import blockings
from bridge.engines.builtin.kernels.factors import unpack
from bridge.engines.pymc.metropolis import redraw_chance
from bridge.engines.pymc.single_site import REST, colouring

MOST_STATES = 2**10


class StateSpace(NamedTuple):
    """The joint states of positive weight: as the posterior's positions [state, variable], and by name."""

    graph: FactorGraph
    positions: Ints
    named: list[dict[Name, Name]]
    log_weights: Floats
    target: Floats

    def same_outside(self, block: list[int]) -> Bools:
        """[state, state]: whether the two differ in no variable outside the block."""
        outside = self.positions.copy()
        outside[:, block] = 0
        _, kinds = np.unique(outside, axis=0, return_inverse=True)
        return kinds[:, None] == kinds


class Move(NamedTuple):
    matrix: Floats
    acceptance_rate: float


def state_space(graph: FactorGraph) -> StateSpace:
    factors, free = graph.posterior.factors, graph.posterior.free
    count = math.prod(map(float, factors.sizes))
    if count > MOST_STATES:
        raise TooLarge(
            f"A transition matrix is limited to {MOST_STATES:,} joint states, and these {len(free):,} unobserved "
            "variables have more. Use a smaller model, or observe some of them."
        )
    positions = np.zeros((int(count), len(factors.sizes)), dtype=np.int64)
    positions[:, free] = list(np.ndindex(*factors.sizes[free]))
    log_weights = np.zeros(len(positions))
    for scope, table in unpack(factors):
        log_weights += table[tuple(positions[:, scope].T)]
    positions, log_weights = positions[log_weights > -np.inf], log_weights[log_weights > -np.inf]
    if not len(positions):
        raise ImpossibleEvidence
    named = [graph.variables.named(state) for state in graph.posterior.model_states(positions)]
    return StateSpace(graph, positions, named, log_weights, _normalized(log_weights))


def gibbs(space: StateSpace, blocks: bool, rng: np.random.Generator) -> list[list[Move]]:
    """For each partition that the sampler starts with, the update of each block."""
    return [
        [Move(_normalized(np.where(space.same_outside(block), space.log_weights, -np.inf)), 1.0) for block in partition]
        for partition in next(blockings(space.graph.posterior.factors, blocks, rng)).partitions
    ]


def single_site(space: StateSpace) -> list[Move]:
    """The update of each variable, in the order of their turns."""
    factors, stay = space.graph.posterior.factors, np.eye(len(space.target))
    order = [v for group in colouring(factors) for v in group]
    offers = [_accepting(space, (space.same_outside([v]) - stay) / (factors.sizes[v] - 1), True) for v in order]
    return [Move(REST * stay + (1 - REST) * matrix, rate) for matrix, rate in offers]


def metropolis(space: StateSpace, probability: Callable[..., Any] | None, hastings: bool) -> Move:
    if probability is None:
        chance, proposed = redraw_chance(space.graph), np.ones((len(space.target),) * 2)
        for states, size in zip(space.positions.T, space.graph.posterior.factors.sizes, strict=True):
            proposed *= chance / size + (1 - chance) * (states[:, None] == states)
        return _accepting(space, proposed, hastings)
    demand = "`proposal_probability(old, new)` must give the probability of proposing `new` from `old`"
    rows = (
        [[probability(old, new) for new in space.named] for old in space.named] if callable(probability) else [[None]]
    )
    if not all(isinstance(q, Real | np.bool_) and float(q) >= 0 for row in rows for q in row):
        raise OptionError(f"{demand}: a number, 0 or more.")
    proposed = np.array(rows, dtype=np.float64)
    if (total := proposed.sum(axis=1).max()) > 1 + 1e-9:
        raise OptionError(f"{demand}, but from one state they sum to {total:g}.")
    return _accepting(space, proposed, hastings)


def _accepting(space: StateSpace, proposed: Floats, hastings: bool) -> Move:
    """T(i, j) = q(i, j) min(1, p(j) q(j, i) / (p(i) q(i, j))). What is rejected, or impossible, stays at i."""
    log_proposed = log_of(proposed)
    log_limit = space.log_weights - space.log_weights[:, None] + (log_proposed.T if hastings else log_proposed)
    accepted = np.exp(np.minimum(log_proposed, log_limit))
    moved = accepted.sum(axis=1)
    return Move(accepted + np.diag(np.maximum(1 - moved, 0)), float(space.target @ moved))


def _normalized(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
