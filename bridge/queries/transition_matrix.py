"""The exact transition matrix of a sampler on a small model."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.answers.transition_matrix import State, TransitionMatrix
from bridge.core.arrays import Bools, Floats, Ints, log_of
from bridge.core.errors import ImpossibleEvidence, OptionError, TooLarge
from bridge.core.options import choice, whole
from bridge.engines import builtin, pymc
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.pymc.log_tables import log_tables_of, log_weights
from bridge.models.spec import Discrete, Evidence, Spec, discrete
from bridge.queries.infer import explaining_clashes, problem_of

if TYPE_CHECKING:
    pass

MOST_STATES = 2**10


def transition_matrix(
    model: Spec,
    evidence: Evidence = None,
    method: str = "gibbs",
    *,
    scan: str = "ordered",
    blocks: bool = True,
    proposal_probability: Callable[[State, State], float] | None = None,
    hastings: bool = True,
    seed: int = 0,
) -> TransitionMatrix:
    """The transition matrix of "gibbs", "single-site" or "metropolis".

    With `scan="ordered"` a step updates every variable or block in turn, as the samplers do. With "random" it
    updates one, taken at random, which is the version that has detailed balance. `blocks` and `seed` choose the
    blocks of "gibbs". `proposal_probability(old, new)` is q(old to new) for "metropolis", and `hastings=False`
    leaves q out of the acceptance probability, to show what that fault does.
    """
    method = choice("sampler with a transition matrix", method, ["gibbs", "single-site", "metropolis"])
    scan, problem = choice("scan", scan, ["ordered", "random"]), discrete(problem_of(model, evidence))
    if method != "metropolis" and (proposal_probability is not None or not hastings):
        raise OptionError('`proposal_probability` and `hastings` belong to method="metropolis".')
    with explaining_clashes(problem):
        space = _state_space(problem)
    if method == "gibbs":
        sweeps = _gibbs(space, blocks, np.random.default_rng(whole("seed", seed)))
    elif method == "single-site":
        sweeps = [_single_site(space)]
    else:
        sweeps = [[_metropolis(space, proposal_probability, hastings)]]

    def combined(updates: list[Floats]) -> Floats:
        return reduce(np.matmul, updates) if scan == "ordered" else np.mean(updates, axis=0)

    sweeps = [sweep or [_Move(np.eye(len(space.target)), 1.0)] for sweep in sweeps]
    matrix = np.mean([combined([move.matrix for move in sweep]) for sweep in sweeps], axis=0)
    moves = list(chain.from_iterable(sweeps))
    rate = np.average([move.acceptance_rate for move in moves], weights=[move.chance for move in moves])
    return TransitionMatrix(method, space.named, matrix, space.target, float(rate))


class _StateSpace(NamedTuple):
    """The joint states of positive weight: as positions [state, variable], and by name."""

    problem: Discrete
    positions: Ints
    named: list[State]
    log_weights: Floats
    target: Floats

    def same_outside(self, block: Sequence[int]) -> Bools:
        """[state, state]: whether the two differ in no variable outside the block."""
        outside = self.positions.copy()
        outside[:, block] = 0
        _, kinds = np.unique(outside, axis=0, return_inverse=True)
        return kinds[:, None] == kinds


class _Move(NamedTuple):
    """One update. It makes an offer with probability `chance`, and `acceptance_rate` is a share of those offers."""

    matrix: Floats
    acceptance_rate: float
    chance: float = 1.0


def _state_space(problem: Discrete) -> _StateSpace:
    posterior = graph_of(problem).posterior  # it has already dropped the states that zeros rule out
    sizes, free = posterior.factors.sizes, posterior.free
    count = math.prod(map(float, sizes))
    if count > MOST_STATES:
        raise TooLarge(
            f"A transition matrix is limited to {MOST_STATES:,} joint states, and these {len(free):,} unobserved "
            "variables have more. Use a smaller model, or observe some of them."
        )
    positions = np.zeros((int(count), len(sizes)), dtype=np.int64)
    positions[:, free] = list(np.ndindex(*sizes[free]))
    positions = posterior.model_states(positions)
    weights = log_weights(log_tables_of(problem), positions)
    positions, weights = positions[weights > -np.inf], weights[weights > -np.inf]
    if not len(positions):
        raise ImpossibleEvidence
    named = [problem.variables.named(state) for state in positions]
    return _StateSpace(problem, positions, named, weights, _normalized(weights))


def _gibbs(space: _StateSpace, blocks: bool, rng: np.random.Generator) -> list[list[_Move]]:
    """For each partition that the sampler settles on, the update of each block."""
    return [
        [_Move(_normalized(np.where(space.same_outside(block), space.log_weights, -np.inf)), 1.0) for block in each]
        for each in builtin.graph.gibbs.partitions_of(space.problem, blocks, rng)
    ]


def _single_site(space: _StateSpace) -> list[_Move]:
    """The update of each variable, in the order of their turns."""
    sizes, stay, moves = space.problem.variables.sizes, np.eye(len(space.target)), []
    binary, wider = pymc.discrete_samplers.scan_of(space.problem)
    for variables, chance in ((binary, pymc.discrete_samplers.FLIP_CHANCE), (wider, 1.0)):
        for v in variables:
            offer = _accepting(space, (space.same_outside([v]) - stay) / (sizes[v] - 1), hastings=True)
            moves.append(_Move(chance * offer.matrix + (1 - chance) * stay, offer.acceptance_rate, chance))
    return moves


def _metropolis(space: _StateSpace, probability: Callable[[State, State], float] | None, hastings: bool) -> _Move:
    if probability is None:
        proposed, sizes = np.ones((len(space.target),) * 2), space.problem.variables.sizes
        chances = pymc.discrete_samplers.redraw_chances(space.problem)
        for states, size, chance in zip(space.positions.T, sizes, chances, strict=True):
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


def _accepting(space: _StateSpace, proposed: Floats, hastings: bool) -> _Move:
    """T(i, j) = q(i, j) min(1, p(j) q(j, i) / (p(i) q(i, j))). What is rejected, or impossible, stays at i."""
    log_proposed = log_of(proposed)
    log_limit = space.log_weights - space.log_weights[:, None] + (log_proposed.T if hastings else log_proposed)
    accepted = np.exp(np.minimum(log_proposed, log_limit))
    moved = accepted.sum(axis=1)
    return _Move(accepted + np.diag(np.maximum(1 - moved, 0)), float(space.target @ moved))


def _normalized(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
