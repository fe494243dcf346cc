"""The sum over all joint states."""

import math
from collections.abc import Sequence

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.answers.measurements import with_measurements
from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.enumeration.reading import log_tables, reading_of
from bridge.models.spec import Discrete

#: The most joint states that are summed, unless the user gives `memory_limit`.
MOST_STATES = 2**26


def joint_states(problem: Discrete) -> float:
    """The number of joint states that the evidence allows, or inf where a float cannot hold it."""
    sizes = problem.variables.sizes.astype(np.float64)
    if np.count_nonzero(sizes > 1) - len(problem.findings) > 1024:
        return math.inf
    for finding in problem.findings:
        sizes[finding.variable] = np.count_nonzero(finding.log_likelihood > -np.inf) or 1
    with np.errstate(over="ignore"):
        return float(sizes.prod())


class Enumeration:
    """`weights` has an axis for each variable in `axes`, over its `allowed` states. Its largest entry is 1."""

    def __init__(self, problem: Discrete, limits: Limits) -> None:
        needed = 8 * joint_states(problem)
        if limits.memory is None:
            limits = Limits(min(limits.memory_allowed(needed), 8 * MOST_STATES))
        limits.require_memory(needed, "The weights of all joint states", 'Try method="exact".')
        self.sizes = problem.variables.sizes
        self.allowed = [np.arange(size) for size in self.sizes]
        for v, logs in problem.derived(reading_of).known.items():
            self.allowed[v] = np.flatnonzero(logs > -np.inf)
        self.axes = [v for v, states in enumerate(self.allowed) if len(states) != 1]
        alike: dict[tuple[int, ...], list[Floats]] = {}
        for scope, table in log_tables(problem):
            cut = table[np.ix_(*(self.allowed[v] for v in scope))].transpose(np.argsort(scope).tolist())
            term = cut.reshape([len(self.allowed[v]) if v in scope else 1 for v in self.axes])
            alike.setdefault(term.shape, []).append(term)
        logs = np.zeros([len(self.allowed[v]) for v in self.axes])
        for terms in alike.values():
            logs += np.stack(terms, axis=-1).sum(axis=-1)  # NumPy sums by halves, so rounding errors do not add up
        self.best_log_weight = float(logs.max(initial=-np.inf))
        if self.best_log_weight == -np.inf:
            raise ImpossibleEvidence
        logs -= self.best_log_weight
        with np.errstate(under="ignore"):
            self.weights = np.exp(logs, out=logs)

    def joint(self, scope: Sequence[int]) -> Floats:
        """The posterior of these variables, with an axis for each."""
        summed = self.weights.sum(axis=tuple(axis for axis, v in enumerate(self.axes) if v not in scope))
        rising = sorted(scope)
        cut = summed.reshape([len(self.allowed[v]) for v in rising]).transpose([rising.index(v) for v in scope])
        table = np.zeros(self.sizes[list(scope)])
        table[np.ix_(*(self.allowed[v] for v in scope))] = cut / cut.sum()
        return table


def on_discrete(problem: Discrete, *, limits: Limits = DEFAULT_LIMITS) -> Answer:
    states = Enumeration(problem, limits)
    flat = np.concatenate([states.joint([v]) for v in range(len(problem.variables))])
    measured = problem.derived(reading_of).measurements
    marginals = with_measurements(Probabilities(problem.variables, flat), problem, states.joint, own=measured)
    return Answer(marginals, log_z=states.best_log_weight + math.log(states.weights.sum()))


def scope_joints(
    problem: Discrete, scopes: Sequence[Sequence[int]], *, limits: Limits = DEFAULT_LIMITS
) -> list[Floats]:
    """The posterior of each scope, with an axis for each of its variables."""
    return list(map(Enumeration(problem, limits).joint, scopes))
