"""From a problem to the factor graph that the built-in methods work on."""

import numpy as np

from bridge.core.arrays import concatenated, log_of
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin.graph.factor_graph import FactorGraph, Likelihood
from bridge.engines.builtin.kernels.factors import Factors, pack
from bridge.engines.builtin.sequence.chain import chain_of
from bridge.models.bayesian import BayesianNetwork
from bridge.models.dynamic import DynamicProblem
from bridge.models.feature_functions import weighted_sum, weights_of
from bridge.models.graph_crf import GraphCRFProblem
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Discrete, NetworkProblem, NetworkSpec, Problem, discrete

#: An unrolled sequence takes this many bytes for each entry of its tables, of which a method holds several copies,
#: and this many for each variable.
BYTES_PER_ENTRY, BYTES_PER_VARIABLE = 80, 1500


def graph_of(problem: Problem, limits: Limits = DEFAULT_LIMITS) -> FactorGraph:
    """The factor graph of a problem over discrete variables. It is made once, so methods share its posterior."""
    if isinstance(problem, ChainProblem):
        _require_room(problem, len(problem.variables), len(problem.spec.codes.listed) ** 2, limits)
    elif isinstance(problem, DynamicProblem):
        _require_room(problem, problem.steps, sum(table.size for table in problem.spec.later.potentials), limits)
    return discrete(problem).derived(_lowered)


def _require_room(problem: Discrete, steps: int, entries_per_step: int, limits: Limits) -> None:
    limits.require_memory(
        BYTES_PER_ENTRY * steps * entries_per_step + BYTES_PER_VARIABLE * len(problem.names),
        f"Unrolled into a factor graph, these {steps:,} steps",
        "Use a shorter sequence.",
    )


def _likelihoods(problem: Discrete) -> tuple[Likelihood, ...]:
    """A factor over the parents of each observed measurement."""
    found = []
    for measurement in problem.measurements:
        if measurement.observed:
            rows, row_of = measurement.family.log_likelihoods(measurement.encoded)
            found.append(Likelihood(measurement.name, measurement.parents, rows[row_of[0]], measurement.text))
    return tuple(found)


def _lowered(problem: Problem) -> FactorGraph:
    if isinstance(problem, NetworkProblem):
        directed, factors = isinstance(problem.spec, BayesianNetwork), problem.spec.derived(_packed)
        return FactorGraph(problem.variables, factors, directed, tuple(problem.findings), _likelihoods(problem))
    if isinstance(problem, DynamicProblem):
        first, later = (log_of(concatenated(each.potentials)) for each in (problem.spec.first, problem.spec.later))
        logs = np.concatenate([first, np.tile(later, problem.steps - 1)])
        factors = pack(problem.variables.sizes, list(problem.scopes), logs)
        return FactorGraph(problem.variables, factors, True, tuple(problem.findings), _likelihoods(problem))
    if isinstance(problem, GraphCRFProblem):
        status = weighted_sum(problem.status, weights_of(problem.spec.status_features))
        pairs = weighted_sum(problem.pairs, weights_of(problem.spec.transition_features))
        factors = pack(problem.variables.sizes, problem.scopes, concatenated([status, pairs]))
        return FactorGraph(problem.variables, factors, False, tuple(problem.findings))
    assert isinstance(problem, ChainProblem)
    return chain_of(problem).unrolled


def _packed(spec: NetworkSpec) -> Factors:
    return pack(spec.numbered.sizes, spec.scopes, log_of(concatenated(spec.potentials)))
