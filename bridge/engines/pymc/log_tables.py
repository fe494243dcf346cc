"""A discrete problem as a sum of log tables, read from the spec. This is what every PyMC model of it is built from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, log_of
from bridge.models.crf import CRFProblem
from bridge.models.dynamic import DynamicProblem
from bridge.models.feature_functions import weighted_sum, weights_of
from bridge.models.graph_crf import GraphCRFProblem
from bridge.models.hmm import HMMProblem
from bridge.models.spec import Discrete, NetworkProblem


class LogTables(NamedTuple):
    """Tables of one shape. `scopes` is [table, arity], and `values` is [table, *shape], or [1, *shape] if shared."""

    scopes: Ints
    values: Floats


def log_tables_of(problem: Discrete) -> list[LogTables]:
    """The log weight of a joint state is the sum of its entries in all these tables."""
    return [tables for tables in (*model_tables(problem), *evidence_tables(problem)) if len(tables.scopes)]


def model_tables(problem: Discrete) -> list[LogTables]:
    """The spec's tables. A chain is unrolled, with the likelihood of each step's observation as a table of its own."""
    match problem:
        case NetworkProblem(spec=network):
            return _by_shape(zip(network.scopes, map(log_of, network.potentials), strict=True))
        case GraphCRFProblem(spec=crf):
            scopes, nodes = problem.scopes, len(crf.nodes)
            return [
                LogTables(np.array(scopes[:nodes]), weighted_sum(problem.status, weights_of(crf.status_features))),
                LogTables(np.array(scopes[nodes:]), weighted_sum(problem.pairs, weights_of(crf.transition_features))),
            ]
        case HMMProblem(spec=hmm):
            start = LogTables(np.array([[0]]), log_of(hmm.start)[None])
            return [start, *_chain(hmm.emissions.scipy_log_likelihoods(problem.values), log_of(hmm.transitions)[None])]
        case CRFProblem():
            return _chain(*_crf_scores(problem))
        case DynamicProblem(spec=dynamic):
            firsts = len(dynamic.numbered) * np.arange(problem.steps)[:, None]
            return [
                LogTables(offsets + np.array(scope), log_of(table)[None])
                for step, offsets in ((dynamic.first, firsts[:1]), (dynamic.later, firsts[1:]))
                for scope, table in zip(step.scopes, step.potentials, strict=True)
            ]
    raise TypeError(f"PyMC has no translation of a {type(problem).__name__}.")


def evidence_tables(problem: Discrete) -> list[LogTables]:
    """The likelihood of each finding, and that of each observed measurement as a table over its parents."""
    tables = _by_shape(([finding.variable], finding.log_likelihood) for finding in problem.findings)
    repeated = defaultdict(list)  # a dynamic network's sensor has one family for all steps, and SciPy is slow to call
    for measured in problem.measurements:
        if measured.observed:
            repeated[id(measured.family), *problem.variables.sizes[list(measured.parents)].tolist()].append(measured)
    for (_, *shape), group in repeated.items():
        likelihoods = group[0].family.scipy_log_likelihoods(np.concatenate([measured.encoded for measured in group]))
        scopes = np.array([measured.parents for measured in group], dtype=np.int64)
        tables.append(LogTables(scopes, likelihoods.reshape(len(group), *shape)))
    return tables


def allowed_states(problem: Discrete) -> Bools:
    """Flat: whether the findings leave each state of each variable possible."""
    allowed = np.ones(problem.variables.starts[-1], dtype=np.bool_)
    for finding in problem.findings:
        allowed[problem.variables.span(finding.variable)] = finding.log_likelihood > -np.inf
    return allowed


def log_weights(log_tables: Sequence[LogTables], states: Ints) -> Floats:
    """The log weight of each joint state in [count, variable]."""
    total = np.zeros(len(states))
    for scopes, values in log_tables:
        entries = values[(np.arange(len(scopes)) % len(values), *(states[:, members] for members in scopes.T))]
        total += entries.sum(axis=-1)
    return total


def _by_shape(tables: Iterable[tuple[Sequence[int], Floats]]) -> list[LogTables]:
    alike = defaultdict(list)
    for scope, table in tables:
        alike[table.shape].append((scope, table))
    return [
        LogTables(np.array([scope for scope, _ in group], dtype=np.int64), np.array([table for _, table in group]))
        for group in alike.values()
    ]


def _chain(status: Floats, moves: Floats) -> list[LogTables]:
    """`status` is [step, K], and `moves` is [step - 1 or 1, K, K]."""
    steps = np.arange(len(status))
    return [LogTables(steps[:, None], status), LogTables(np.column_stack([steps[:-1], steps[1:]]), moves)]


def _crf_scores(problem: CRFProblem) -> tuple[Floats, Floats]:
    crf = problem.spec
    status, moves = np.zeros((len(problem.variables), len(crf.labels))), crf.transitions[None]
    if problem.features is not None:
        starts, entries = problem.features
        steps, known = np.repeat(np.arange(len(status)), np.diff(starts)), entries["column"] >= 0
        np.add.at(status, steps[known], entries["value"][known, None] * crf.table[entries["column"][known]])
    if problem.function_values is not None:
        status_values, move_values = problem.function_values
        status += weighted_sum(status_values, weights_of(crf.status_features))
        moves = moves + weighted_sum(move_values[1:], weights_of(crf.transition_features))
    return status, moves
