"""Running a plan: for marginals, the best states or draws; for one case or many; whole or in slices."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import ImpossibleEvidence, TooLarge
from bridge.core.parallel import in_parallel, worker_count
from bridge.core.progress import watched
from bridge.engines.builtin.graph.plan import TABLE_SHARE, Plan
from bridge.engines.builtin.kernels import junction
from bridge.engines.builtin.kernels.workspace import workspace_for

# Expected seconds: of a job worth sharing among workers, and of one piece of many cases.
WORTH_SHARING = 0.1
PIECE = 0.05
MOST_PIECE_ENTRIES = 2**20


@dataclass(frozen=True)
class Task:
    """What to compute besides log Z."""

    targets: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the variables whose marginals are wanted
    counts: bool = False  # P(scope) for each factor, summed over the cases
    best: int = 0  # how many of the best joint states, of the plan's `last` variables if it has such
    draws: int = 0
    seed: int = 0


class Outcome(NamedTuple):
    """An impossible case has a log Z of -inf, and zeros elsewhere. When maximizing, `log_z` is the best weight's."""

    log_z: Floats  # [case]
    marginals: Floats  # [case, the targets' states one after another]
    counts: Floats  # laid out like the factors' tables
    beliefs: Floats  # with `counts`: each case's own P(scope), for the factors that its likelihoods fill
    states: Ints  # [case, variable, draw]
    log_weights: Floats  # [case, draw]: of the best states, in no order; -inf where there are too few


def solve(plan: Plan, task: Task) -> Outcome:
    """With no case held fixed. Raises ImpossibleEvidence if Z is zero."""
    outcome = solve_cases(plan, task, np.full((1, len(plan.tree.order)), -1), np.ones(1))
    if outcome.log_z[0] == -np.inf:
        raise ImpossibleEvidence
    return outcome


def solve_cases(plan: Plan, task: Task, rows: Ints, weights: Floats, likelihoods: Floats | None = None) -> Outcome:
    """Each row holds some variables at a state position, and has -1 for the others.

    `likelihoods[case]` are that case's own log tables for the plan's last factors, which must hold ones.
    """
    if plan.refusal:
        raise TooLarge(plan.refusal)
    seconds, meter = plan.seconds, np.zeros(2)
    logs = np.zeros((len(rows), 0)) if likelihoods is None else likelihoods
    if plan.cutset:
        pieces: Iterator[tuple[Ints, Floats, Floats]] = (
            (part, weights[r : r + 1], logs[r : r + 1]) for r in range(len(rows)) for part in _slices(plan, rows[r])
        )
        count = len(rows) * plan.slices
    else:
        step = max(1, int(min(PIECE * len(rows) / seconds, MOST_PIECE_ENTRIES / plan.factors.state_starts[-1])))
        pieces = ((rows[r : r + step], weights[r : r + step], logs[r : r + step]) for r in range(0, len(rows), step))
        count = math.ceil(len(rows) / step)
    workers = 1
    if count > 1 and seconds > WORTH_SHARING:
        workers = int(min(worker_count(), count, TABLE_SHARE * plan.memory_limit / plan.memory))
    jobs = ((plan, task, *piece, meter, number) for number, piece in enumerate(pieces))
    outcomes = in_parallel(_solve_piece, jobs, workers)
    total = 3 * plan.work  # the way back costs about twice the way in

    def arrivals() -> Iterator[Outcome]:
        for done, outcome in enumerate(outcomes, start=1):
            if meter[1]:
                raise KeyboardInterrupt
            meter[0] = max(meter[0], total * done / count)  # workers elsewhere cannot reach the meter
            yield outcome

    def gather() -> Outcome:
        parts = arrivals()
        if plan.cutset:
            rng, source = np.random.default_rng([task.seed, count]), parts
            sums = (itertools.islice(source, _slice_count(plan, row)) for row in rows)
            parts = (reduce(lambda one, other: _summed(task, rng, one, other), slices) for slices in sums)
        return _stacked(parts)

    return watched(gather, "exact", total, meter) if seconds > WORTH_SHARING else gather()


def _solve_piece(
    plan: Plan, task: Task, rows: Ints, weights: Floats, likelihoods: Floats, meter: Floats, number: int
) -> Outcome:
    factors, tree, count = plan.factors, plan.tree, len(plan.tree.order)
    space, log_scale = workspace_for(factors, tree, plan.layout)
    wanted = np.full(count, task.counts or len(task.targets) == count)
    if not wanted[0] and len(task.targets):
        for b in np.argsort(tree.order)[task.targets].tolist():
            while b >= 0 and not wanted[b]:
                wanted[b], b = True, tree.parents[b]
    draws = (len(rows), count, task.draws)
    uniforms = np.random.default_rng([task.seed, number]).random(draws) if task.draws else np.zeros(draws)
    regrets, heap = np.full((len(rows), task.best), np.inf), np.empty((len(rows), task.best), np.int64)
    regrets[:, -1:], heap[:] = 0.0, np.arange(task.best)
    job = junction.Job(
        rows,
        weights,
        likelihoods,
        maximized=np.full(count, task.best > 0) if plan.last is None else plan.last,
        wanted=wanted,
        uniforms=uniforms,
        log_z=np.zeros(len(rows)),
        marginals=np.zeros((len(rows), factors.state_starts[-1] if len(task.targets) else 0)),
        counts=np.zeros(len(factors.log_tables) if task.counts else 0),
        beliefs=np.zeros((len(rows), likelihoods.shape[1] if task.counts else 0)),
        states=np.zeros((len(rows), count, task.draws or task.best), np.int64),
        regrets=regrets,
        heap=heap,
        meter=np.require(meter, requirements="W"),
    )
    junction.run(factors, tree, plan.layout, space, job)
    marginals, log_z = job.marginals, job.log_z + log_scale
    if len(task.targets):
        marginals = marginals[:, flat_states(factors.state_starts, task.targets)]
    return Outcome(log_z, marginals, job.counts, job.beliefs, job.states, log_z[:, None] - regrets)


def flat_states(starts: Ints, variables: Ints) -> Ints:
    """The flat positions of the states of some variables, one variable after another."""
    sizes = starts[variables + 1] - starts[variables]
    return np.repeat(starts[variables + 1] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


def _slices(plan: Plan, row: Ints) -> Iterator[Ints]:
    """The row, with each joint state of the cutset's variables that it leaves free."""
    free = [v for v in plan.cutset if row[v] < 0]
    for states in itertools.product(*(range(plan.factors.sizes[v]) for v in free)):
        part = row[None].copy()
        part[0, free] = states
        yield part


def _slice_count(plan: Plan, row: Ints) -> int:
    return math.prod(int(plan.factors.sizes[v]) for v in plan.cutset if row[v] < 0)


def _summed(task: Task, rng: np.random.Generator, one: Outcome, other: Outcome) -> Outcome:
    """Two slices of one case, as one."""
    if other.log_z[0] == -np.inf:
        return one
    if task.best:
        states, log_weights = np.dstack([one.states, other.states]), np.hstack([one.log_weights, other.log_weights])
        best = np.argsort(-log_weights[0], kind="stable")[: task.best]
        return one._replace(log_z=log_weights[:, best[0]], states=states[..., best], log_weights=log_weights[:, best])
    log_z = np.logaddexp(one.log_z, other.log_z)
    own, others = math.exp(one.log_z[0] - log_z[0]), math.exp(other.log_z[0] - log_z[0])
    return one._replace(
        log_z=log_z,
        marginals=own * one.marginals + others * other.marginals,
        counts=own * one.counts + others * other.counts,
        beliefs=own * one.beliefs + others * other.beliefs,
        states=np.where(rng.random(task.draws) < others, other.states, one.states),
    )


def _stacked(parts: Iterator[Outcome]) -> Outcome:
    """The outcomes of consecutive cases, as one."""
    outcomes = [next(parts)]
    counts = outcomes[0].counts
    for part in parts:
        counts += part.counts
        outcomes.append(part._replace(counts=np.zeros(0)))
    return Outcome(*map(np.concatenate, zip(*outcomes, strict=True))) if len(outcomes) > 1 else outcomes[0]
