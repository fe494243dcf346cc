"""Running a plan: for marginals, the best state or draws; for one case or many; whole or in slices."""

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
from bridge.engines.builtin.kernels import junction
from bridge.engines.builtin.kernels.workspace import workspace_for
from bridge.engines.builtin.plan import TABLE_SHARE, Plan

# Expected seconds: of a job worth sharing among workers, and of one piece of many cases.
WORTH_SHARING = 0.1
PIECE = 0.05
MOST_PIECE_ENTRIES = 2**20


@dataclass(frozen=True)
class Task:
    """What to compute besides log Z."""

    targets: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the variables whose marginals are wanted
    counts: bool = False  # P(scope) for each factor, summed over the cases
    maximize: bool = False
    draws: int = 0
    seed: int = 0


class Outcome(NamedTuple):
    """An impossible case has a log Z of -inf, and zeros elsewhere. When maximizing, `log_z` is the best weight's."""

    log_z: Floats  # [case]
    marginals: Floats  # [case, the targets' states one after another]
    counts: Floats  # laid out like the factors' tables
    states: Ints  # [case, variable, draw]


def solve(plan: Plan, task: Task) -> Outcome:
    """With no case held fixed. Raises ImpossibleEvidence if Z is zero."""
    outcome = solve_cases(plan, task, np.full((1, len(plan.tree.order)), -1), np.ones(1))
    if outcome.log_z[0] == -np.inf:
        raise ImpossibleEvidence
    return outcome


def solve_cases(plan: Plan, task: Task, rows: Ints, weights: Floats) -> Outcome:
    """Each row holds some variables at a state position, and has -1 for the others."""
    if plan.refusal:
        raise TooLarge(plan.refusal)
    seconds, meter = plan.seconds, np.zeros(2)
    if plan.cutset:
        pieces: Iterator[tuple[Ints, Floats]] = (
            (part, weights[r : r + 1]) for r in range(len(rows)) for part in _slices(plan, rows[r])
        )
        count = len(rows) * plan.slices
    else:
        step = max(1, int(min(PIECE * len(rows) / seconds, MOST_PIECE_ENTRIES / plan.factors.state_starts[-1])))
        pieces = ((rows[r : r + step], weights[r : r + step]) for r in range(0, len(rows), step))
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


def _solve_piece(plan: Plan, task: Task, rows: Ints, weights: Floats, meter: Floats, number: int) -> Outcome:
    factors, tree, count = plan.factors, plan.tree, len(plan.tree.order)
    space, log_scale = workspace_for(factors, tree, plan.layout)
    wanted = np.full(count, task.counts or len(task.targets) == count)
    if not wanted[0] and len(task.targets):
        for b in np.argsort(tree.order)[task.targets].tolist():
            while b >= 0 and not wanted[b]:
                wanted[b], b = True, tree.parents[b]
    draws = (count, task.draws)
    uniforms = np.random.default_rng([task.seed, number]).random(draws) if task.draws else np.zeros((count, 1))
    outcome = Outcome(
        np.zeros(len(rows)),
        np.zeros((len(rows), factors.state_starts[-1] if len(task.targets) else 0)),
        np.zeros(len(factors.log_tables) if task.counts else 0),
        np.zeros((len(rows), count, task.draws or int(task.maximize)), np.int64),
    )
    job = junction.Job(rows, weights, task.maximize, wanted, uniforms, *outcome, np.require(meter, requirements="W"))
    junction.run(factors, tree, plan.layout, space, job)
    marginals = outcome.marginals
    if len(task.targets):
        marginals = marginals[:, flat_states(factors.state_starts, task.targets)]
    return outcome._replace(log_z=outcome.log_z + log_scale, marginals=marginals)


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
    if task.maximize or other.log_z[0] == -np.inf:
        return other if other.log_z[0] > one.log_z[0] else one
    log_z = np.logaddexp(one.log_z, other.log_z)
    own, others = math.exp(one.log_z[0] - log_z[0]), math.exp(other.log_z[0] - log_z[0])
    states = np.where(rng.random(task.draws) < others, other.states, one.states)
    return Outcome(
        log_z, own * one.marginals + others * other.marginals, own * one.counts + others * other.counts, states
    )


def _stacked(parts: Iterator[Outcome]) -> Outcome:
    """The outcomes of consecutive cases, as one."""
    first = next(parts)
    by_case, counts = [(first.log_z, first.marginals, first.states)], first.counts
    for part in parts:
        by_case.append((part.log_z, part.marginals, part.states))
        counts += part.counts
    log_z, marginals, states = map(np.concatenate, zip(*by_case, strict=True)) if len(by_case) > 1 else by_case[0]
    return Outcome(log_z, marginals, counts, states)
