"""From a problem to the factor graph that the built-in methods work on."""

from bridge.core.arrays import concatenated, log_of
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels.factors import Factors, pack
from bridge.models.bayesian import BayesianNetwork
from bridge.models.feature_functions import weighted_sum, weights_of
from bridge.models.graph_crf import GraphCRFProblem
from bridge.models.markov import MarkovNetwork
from bridge.models.sequences import ChainProblem
from bridge.models.spec import NetworkProblem, NetworkSpec, Problem, discrete


def graph_of(problem: Problem) -> FactorGraph:
    """The factor graph of a problem over discrete variables. It is made once, so methods share its posterior."""
    return discrete(problem).derived(_lowered)


def _lowered(problem: Problem) -> FactorGraph:
    if isinstance(problem, NetworkProblem):
        directed = isinstance(problem.spec, BayesianNetwork)
        return FactorGraph(problem.variables, problem.spec.derived(_packed), directed, tuple(problem.findings))
    if isinstance(problem, GraphCRFProblem):
        status = weighted_sum(problem.status, weights_of(problem.spec.status_features))
        pairs = weighted_sum(problem.pairs, weights_of(problem.spec.transition_features))
        factors = pack(problem.variables.sizes, problem.scopes, concatenated([status, pairs]))
        return FactorGraph(problem.variables, factors, False, tuple(problem.findings))
    assert isinstance(problem, ChainProblem)
    from bridge.engines.builtin.chain import chain_of

    return chain_of(problem).unrolled


def _packed(spec: NetworkSpec) -> Factors:
    if isinstance(spec, BayesianNetwork):
        tables = list(spec.tables.values())
    else:
        assert isinstance(spec, MarkovNetwork)
        tables = [table for _, table in spec.factors]
    return pack(spec.numbered.sizes, spec.scopes, log_of(concatenated(tables)))
