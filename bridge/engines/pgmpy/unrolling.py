"""The first half of the translation: any discrete problem as a list of tables whose product is its weight."""

from collections.abc import Iterator, Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, log_of
from bridge.models.crf import CRFProblem
from bridge.models.dynamic import DynamicProblem
from bridge.models.feature_functions import Weighted
from bridge.models.graph_crf import GraphCRFProblem
from bridge.models.hmm import HMMProblem
from bridge.models.spec import Discrete, NetworkProblem


class Table(NamedTuple):
    """Weights, with an axis for each variable of `scope`, and their logs. Only the logs have room for any size."""

    scope: Sequence[int]
    weights: Floats
    logs: Floats


def from_weights(scope: Sequence[int], weights: Floats) -> Table:
    return Table(scope, weights, log_of(weights))


def from_logs(scope: Sequence[int], logs: Floats) -> Table:
    with np.errstate(over="ignore", under="ignore"):
        return Table(scope, np.exp(logs), logs)


def tables_of(problem: Discrete) -> list[Table]:
    """The model's tables, and then those of the evidence."""
    return [*model_tables(problem), *evidence_tables(problem)]


@singledispatch
def model_tables(problem: Discrete) -> Iterator[Table]:
    """A chain is unrolled over its observations, each of which becomes a table on its step."""
    raise TypeError(f"pgmpy has no translation of a {type(problem).__name__}.")


def evidence_tables(problem: Discrete) -> Iterator[Table]:
    """The likelihood of each finding, and of each measurement that is observed."""
    for finding in problem.findings:
        yield from_logs([finding.variable], finding.log_likelihood)
    for measurement in problem.measurements:
        if measurement.observed:
            shape = problem.variables.sizes[list(measurement.parents)]
            logs = measurement.family.scipy_log_likelihoods(measurement.encoded)
            yield from_logs(measurement.parents, logs.reshape(shape))


@model_tables.register
def _network_tables(problem: NetworkProblem) -> Iterator[Table]:
    return map(from_weights, problem.scopes, problem.spec.potentials)


@model_tables.register
def _dynamic_tables(problem: DynamicProblem) -> Iterator[Table]:
    first, later = problem.spec.first.potentials, problem.spec.later.potentials
    return map(from_weights, problem.scopes, [*first, *list(later) * (problem.steps - 1)])


@model_tables.register
def _graph_crf_tables(problem: GraphCRFProblem) -> Iterator[Table]:
    status = _scores(problem.status, problem.spec.status_features)
    pairs = _scores(problem.pairs, problem.spec.transition_features)
    return map(from_logs, problem.scopes, [*status, *pairs])


@model_tables.register
def _hmm_tables(problem: HMMProblem) -> Iterator[Table]:
    hmm = problem.spec
    move = from_weights((0, 1), hmm.transitions)
    for t, logs in enumerate(hmm.emissions.scipy_log_likelihoods(problem.values)):
        yield move._replace(scope=(t - 1, t)) if t else from_weights([0], hmm.start)
        if logs.any():
            yield from_logs([t], logs)


@model_tables.register
def _crf_tables(problem: CRFProblem) -> Iterator[Table]:
    crf, steps = problem.spec, len(problem.variables)
    status = np.zeros((steps, len(crf.labels)))
    moves = np.broadcast_to(crf.transitions, (steps, *crf.transitions.shape))
    if problem.features is not None:
        starts, entries = problem.features
        known = entries["column"] >= 0
        step_of = np.repeat(np.arange(steps), np.diff(starts))
        np.add.at(status, step_of[known], entries["value"][known, None] * crf.table[entries["column"][known]])
    if problem.function_values is not None:
        status += _scores(problem.function_values[0], crf.status_features)
        moves = moves + _scores(problem.function_values[1], crf.transition_features)
    for t in range(steps):
        if t:
            yield from_logs((t - 1, t), moves[t])
        yield from_logs([t], status[t])


def _scores(values: Floats, features: Weighted) -> Floats:
    """The weighted sum over the last axis. A weight of -inf forbids whatever its feature is not 0 for."""
    total = np.zeros(values.shape[:-1])
    for f, (_, weight) in enumerate(features):
        total += np.where(values[..., f] != 0, weight, 0.0) if weight == -np.inf else weight * values[..., f]
    return total
