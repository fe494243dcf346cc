"""From a problem to the factor graph that the built-in methods work on."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bridge.core.arrays import concatenated, log_of
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin.graph.factor_graph import FactorGraph, Likelihood
from bridge.engines.builtin.kernels.factors import Factors, pack
from bridge.engines.builtin.sequence.chain import trellis_of
from bridge.models.dynamic import DynamicProblem
from bridge.models.evidence import Finding
from bridge.models.feature_functions import weighted_sum, weights_of
from bridge.models.graph_crf import GraphCRFProblem
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Discrete, NetworkProblem, NetworkSpec, Problem, discrete

#: An unrolled sequence takes this many bytes for each entry of its tables, of which a method holds several copies,
#: and this many for each variable.
BYTES_PER_ENTRY, BYTES_PER_VARIABLE = 80, 1500


def graph_of(problem: Problem, limits: Limits = DEFAULT_LIMITS) -> FactorGraph:
    """The factor graph of a problem over discrete variables. It is made once, so methods share its posterior."""
    return discrete(problem).derived(_lowered, limits)


def _lowered(problem: Discrete, limits: Limits) -> FactorGraph:
    return _LOWERINGS[problem.form](problem, limits)


def _of_network(problem: NetworkProblem | GraphCRFProblem, limits: Limits) -> FactorGraph:
    if isinstance(problem, GraphCRFProblem):
        status = weighted_sum(problem.status, weights_of(problem.spec.status_features))
        pairs = weighted_sum(problem.pairs, weights_of(problem.spec.transition_features))
        return _with_evidence(problem, pack(problem.variables.sizes, problem.scopes, concatenated([status, pairs])))
    return _with_evidence(problem, problem.spec.derived(_packed))


def _packed(spec: NetworkSpec) -> Factors:
    return pack(spec.numbered.sizes, spec.scopes, log_of(concatenated(spec.potentials)))


def _of_chain(problem: ChainProblem, limits: Limits) -> FactorGraph:
    """A factor for the start and one for each move; a finding for each step whose row says anything."""
    variables, size = problem.variables, len(problem.spec.codes.listed)
    _require_room(problem, len(variables), size**2, limits)
    trellis = trellis_of(problem)
    moves = np.broadcast_to(trellis.moves.logs, (len(variables), size, size))[1:]
    factors = pack(variables.sizes, problem.scopes, concatenated([trellis.log_start, moves]))
    logs = trellis.rows.logs[trellis.row_of]
    findings = tuple(Finding(t, logs[t], problem.describe(t)) for t in np.flatnonzero(logs.any(axis=1)).tolist())
    return FactorGraph(variables, factors, problem.spec.directed, findings)


def _of_log(problem: DynamicProblem, limits: Limits) -> FactorGraph:
    first, later = (log_of(concatenated(each.potentials)) for each in (problem.spec.first, problem.spec.later))
    _require_room(problem, problem.steps, len(later), limits)
    logs = np.concatenate([first, np.tile(later, problem.steps - 1)])
    return _with_evidence(problem, pack(problem.variables.sizes, list(problem.scopes), logs))


_LOWERINGS: Mapping[str, Callable[[Any, Limits], FactorGraph]] = {
    "graph": _of_network,
    "sequence": _of_chain,
    "dynamic": _of_log,
}


def _require_room(problem: Discrete, steps: int, entries_per_step: int, limits: Limits) -> None:
    limits.require_memory(
        BYTES_PER_ENTRY * steps * entries_per_step + BYTES_PER_VARIABLE * len(problem.names),
        f"Unrolled into a factor graph, these {steps:,} steps",
        "Use a shorter sequence.",
    )


def _with_evidence(problem: Discrete, factors: Factors) -> FactorGraph:
    return FactorGraph(
        problem.variables, factors, problem.spec.directed, tuple(problem.findings), _likelihoods(problem)
    )


def _likelihoods(problem: Discrete) -> tuple[Likelihood, ...]:
    """A factor over the parents of each observed measurement."""
    found = []
    for measurement in problem.measurements:
        if measurement.observed:
            rows, row_of = measurement.family.log_likelihoods(measurement.encoded)
            found.append(Likelihood(measurement.name, measurement.parents, rows[row_of[0]], measurement.text))
    return tuple(found)
