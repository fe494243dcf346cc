"""The sum over all joint states. It reads the spec for itself, so it can decide between the other engines."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.marginals import Probabilities
from bridge.answers.measurements import with_measurements
from bridge.core.arrays import Floats, log_of
from bridge.core.errors import ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.emissions import Emissions
from bridge.models.crf import CRFProblem
from bridge.models.dynamic import DynamicProblem
from bridge.models.feature_functions import Weighted
from bridge.models.graph_crf import GraphCRFProblem
from bridge.models.hmm import HMMProblem
from bridge.models.spec import Discrete, NetworkProblem

#: The most joint states that are summed, unless the user gives `memory_limit`.
MOST_STATES = 2**26

#: The variables of a term of the log weight, and its value at each of their joint states.
Term = tuple[Sequence[int], Floats]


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
        for finding in problem.findings:
            self.allowed[finding.variable] = np.flatnonzero(finding.log_likelihood > -np.inf)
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
    marginals = with_measurements(Probabilities(problem.variables, flat), problem, states.joint)
    return Answer(marginals, log_z=states.best_log_weight + math.log(states.weights.sum()))


def scope_joints(
    problem: Discrete, scopes: Sequence[Sequence[int]], *, limits: Limits = DEFAULT_LIMITS
) -> list[Floats]:
    """The posterior of each scope, with an axis for each of its variables."""
    return list(map(Enumeration(problem, limits).joint, scopes))


def best_log_weight(problem: Discrete, *, limits: Limits = DEFAULT_LIMITS) -> float:
    """The log weight of the most probable joint state."""
    return Enumeration(problem, limits).best_log_weight


def log_tables(problem: Discrete) -> list[Term]:
    """The terms whose sum is the log weight of a joint state, with the evidence."""
    return [*_model_terms(problem), *_evidence_terms(problem)]


def _model_terms(problem: Discrete) -> Iterator[Term]:
    if isinstance(problem, NetworkProblem):
        yield from zip(problem.scopes, map(log_of, problem.spec.potentials), strict=True)
    elif isinstance(problem, DynamicProblem):
        width = len(problem.spec.numbered)
        for t in range(problem.steps):
            step = problem.spec.slice_at(t)
            for offsets, table in zip(step.scopes, step.potentials, strict=True):
                yield [t * width + v for v in offsets], log_of(table)
    elif isinstance(problem, HMMProblem):
        hmm, log_moves = problem.spec, log_of(problem.spec.transitions)
        for t in range(len(problem.variables)):
            yield ((t - 1, t), log_moves) if t else ([0], log_of(hmm.start))
            yield [t], _log_densities(hmm.emissions, problem.values[t])
    elif isinstance(problem, CRFProblem):
        yield from _crf_terms(problem)
    else:
        assert isinstance(problem, GraphCRFProblem)
        crf, nodes = problem.spec, len(problem.variables)
        for scope, values in zip(problem.scopes[:nodes], problem.status, strict=True):
            yield from _feature_terms(scope, values, crf.status_features)
        for scope, values in zip(problem.scopes[nodes:], problem.pairs, strict=True):
            yield from _feature_terms(scope, values, crf.transition_features)


def _evidence_terms(problem: Discrete) -> Iterator[Term]:
    for finding in problem.findings:
        yield [finding.variable], finding.log_likelihood
    for each in problem.measurements:
        if each.observed:
            shape = problem.variables.sizes[list(each.parents)]
            yield each.parents, _log_densities(each.family, each.value).reshape(shape)


def _log_densities(family: Emissions, value: object) -> Floats:
    return np.array([family.log_density(value, state) for state in range(family.state_count)])


def _crf_terms(problem: CRFProblem) -> Iterator[Term]:
    crf = problem.spec
    for t in range(len(problem.variables)):
        if t:
            yield (t - 1, t), crf.transitions
        if problem.features is not None:
            starts, entries = problem.features
            for column, value in entries[starts[t] : starts[t + 1]].tolist():
                if column >= 0:
                    yield [t], value * crf.table[column]
        if problem.function_values is not None:
            status, moves = problem.function_values
            yield from _feature_terms([t], status[t], crf.status_features)
            if t:
                yield from _feature_terms((t - 1, t), moves[t], crf.transition_features)


def _feature_terms(scope: Sequence[int], values: Floats, features: Weighted) -> Iterator[Term]:
    for value, (_, weight) in zip(np.moveaxis(values, -1, 0), features, strict=True):
        yield scope, log_of(value == 0) if weight == -np.inf else weight * value
