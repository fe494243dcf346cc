"""Specs to pgmpy's models, and back."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, ModelError, NotApplicable
from bridge.core.limits import DEFAULT_LIMITS
from bridge.core.names import Name, listing, spelling
from bridge.core.quiet import quiet
from bridge.core.variables import Variables
from bridge.engines.pgmpy.triangulation import ROOT
from bridge.engines.pgmpy.unrolling import Table, from_weights, tables_of
from bridge.models.bayesian import BayesianNetwork
from bridge.models.dynamic import DynamicNetwork
from bridge.models.markov import LARGEST_EXPONENT, MarkovNetwork
from bridge.models.spec import Discrete, Evidence, Spec, checked_spec, discrete

with quiet():
    from pgmpy import config, models
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

#: The states of each node of a pgmpy model, under pgmpy's names.
States = dict[Hashable, list[Hashable]]


class _SameAsPlain(type):
    """pgmpy multiplies factors only if `set(map(type, factors))` has one member. Users add plain factors to ours."""

    def __hash__(cls) -> int:
        return hash(DiscreteFactor)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is DiscreteFactor


class DistinctFactor(DiscreteFactor, metaclass=_SameAsPlain):
    """pgmpy's inference keeps factors in sets, where equal ones count once. Hashed by identity, these never merge,
    not even when they become equal only once evidence is applied."""

    __hash__ = object.__hash__


class DistinctCPD(TabularCPD):
    """A CPD that turns into a DistinctFactor."""

    def copy(self) -> TabularCPD:
        copy = super().copy()
        copy.__class__ = DistinctCPD
        return copy

    def to_factor(self) -> DistinctFactor:
        return DistinctFactor(self.variables, self.cardinality, self.values, self.state_names)


def to_pgmpy(model: Spec, evidence: Evidence = None) -> models.DiscreteBayesianNetwork | models.DiscreteMarkovNetwork:
    """A DiscreteBayesianNetwork for a BayesianNetwork, and otherwise a DiscreteMarkovNetwork.

    Evidence is built in as factors, so with it the result is always a Markov network, whose Z is the weight of the
    evidence. A chain unrolls over its observations into the variables 0 to T-1, and a dynamic network over its log
    into the variables (name, step).
    """
    problem = discrete(checked_spec(model).given(evidence))
    if evidence is None and problem.measurements:
        raise NotApplicable(
            f"pgmpy's tables cannot hold the measurements {listing(each.name for each in problem.measurements)}. "
            "Pass evidence, or {} for none: observed measurements become factors, and the others are left out."
        )
    DEFAULT_LIMITS.require_memory(
        2 * table_bytes(problem), "In pgmpy, this model's tables", "Convert a shorter sequence."
    )
    variables, tables = problem.variables, tables_of(problem)
    if evidence is None and model.directed and not model.reads_sequences:
        return _bayesian_network(variables, tables)
    for table in tables:
        top = table.logs.max()
        if evidence is not None and LARGEST_EXPONENT < abs(top) < np.inf:
            raise NotApplicable(
                f"A factor on {listing(variables.names[v] for v in table.scope) or 'no variable'} has weights near "
                f"exp({top:.0f}), which pgmpy's tables cannot hold. The method `propagation` rescales them first."
            )
    # pgmpy's algorithms lose a factor that has no variable.
    constant = np.prod([table.weights for table in tables if not table.scope])
    first, *others = [table for table in tables if table.scope] + _ones_for_loose(variables, tables)
    factors = []
    for scope, weights, _ in (from_weights(first.scope, constant * first.weights), *others):
        states = _states_of(variables, scope)
        factors.append(DistinctFactor(list(states), weights.shape, weights, states))
    return _markov_network(variables.names, factors)


def table_bytes(problem: Discrete) -> float:
    """The size of one copy of the model's tables as pgmpy's factors, each of which also holds a few dictionaries."""
    sizes = problem.variables.sizes.tolist()
    return sum(8.0 * math.prod(sizes[v] for v in scope) + 4000 for scope in problem.scopes)


def _states_of(variables: Variables, scope: Sequence[int]) -> dict[Name, list[Name]]:
    return {variables.names[v]: list(variables.states[v]) for v in scope}


def _ones_for_loose(variables: Variables, tables: Sequence[Table]) -> list[Table]:
    """pgmpy knows a variable only through a factor."""
    covered = {v for table in tables for v in table.scope}
    return [from_weights([v], np.ones(size)) for v, size in enumerate(variables.sizes) if v not in covered]


def _bayesian_network(variables: Variables, tables: Sequence[Table]) -> models.DiscreteBayesianNetwork:
    network = models.DiscreteBayesianNetwork()
    network.add_nodes_from(variables.names)
    for scope, weights, _ in tables:
        states = _states_of(variables, scope)
        (*parents, name), (*sizes, size) = states, weights.shape
        network.add_edges_from([(parent, name) for parent in parents])
        # add_cpds would search the whole list each time.
        network.cpds.append(
            DistinctCPD(name, size, weights.reshape(-1, size).T, parents or None, sizes or None, states)
        )
    return network


def _markov_network(nodes: Iterable[Name], factors: list[DiscreteFactor]) -> models.DiscreteMarkovNetwork:
    network = models.DiscreteMarkovNetwork()
    network.add_nodes_from(nodes)
    network.add_edges_from([edge for factor in factors for edge in itertools.combinations(factor.variables, 2)])
    network.factors.extend(factors)  # add_factors would list all nodes each time
    return network


@contextmanager
def in_double_precision() -> Iterator[None]:
    """A user may have set all of pgmpy to float32 or to torch, but the methods must be exact to 1e-9."""
    settings = vars(config).copy()
    config.set_backend("numpy", dtype="float64")
    try:
        yield
    finally:
        vars(config).update(settings)


class ScaledNetwork(NamedTuple):
    """What the methods run on: a Markov network whose variables and states are numbered, and pgmpy's `evidence`.

    Its weights times exp(`log_scale`) are the problem's.
    """

    network: models.DiscreteMarkovNetwork
    evidence: dict[int, int]
    log_scale: float


def evidence_of(problem: Discrete) -> dict[int, int]:
    """The state of each variable that is observed, or has only one."""
    return dict.fromkeys(np.flatnonzero(problem.variables.sizes == 1).tolist(), 0) | problem.observed


def scaled_network(problem: Discrete) -> ScaledNetwork:
    """The tables of `to_pgmpy`, each divided by a constant so that no sum of products of them is above 1.

    For that, a table must sum to at most 1 over the variables that no earlier table holds, as a CPD does. A positive
    weight stays positive: one below exp(-LARGEST_EXPONENT) is raised to that, and the methods check for harm.
    """
    evidence, tables = evidence_of(problem), tables_of(problem)
    tables += [*_ones_for_loose(problem.variables, tables), from_weights([ROOT], np.ones(1))]
    factors, log_scales, seen = [], [], set(evidence)
    for scope, _, logs in tables:
        agreeing = logs[tuple(slice(evidence[v], evidence[v] + 1) if v in evidence else slice(None) for v in scope)]
        new_axes = tuple(axis for axis, v in enumerate(scope) if v not in seen)
        log_scales.append(_log_scale(agreeing, new_axes))
        scaled = np.exp(np.clip(logs - log_scales[-1], -LARGEST_EXPONENT, LARGEST_EXPONENT)) * (logs > -np.inf)
        factors.append(DistinctFactor(list(scope) or [ROOT], logs.shape or [1], scaled))
        seen.update(scope)
    network = _markov_network([ROOT, *range(len(problem.variables))], factors)
    return ScaledNetwork(network, evidence, math.fsum(log_scales))


def _log_scale(logs: Floats, axes: tuple[int, ...]) -> float:
    """The log of the largest sum of the weights along these axes."""
    top = float(logs.max())
    if top == -np.inf:
        raise ImpossibleEvidence
    with np.errstate(under="ignore"):
        return top + math.log(np.exp(logs - top).sum(axis=axes).max())


def from_pgmpy(model: object) -> BayesianNetwork | MarkovNetwork | DynamicNetwork:
    """From a discrete Bayesian network, dynamic Bayesian network, Markov network or factor graph.

    Names that are neither strings nor integers, such as True or a tuple, become their text; 1.0 becomes "1".
    """
    if isinstance(model, models.DiscreteBayesianNetwork):
        return _from_bayesian(model)
    if isinstance(model, models.DynamicBayesianNetwork):
        return _from_dynamic(model)
    if not isinstance(model, models.DiscreteMarkovNetwork | models.FactorGraph):
        raise ModelError(
            "from_pgmpy takes a DiscreteBayesianNetwork, a DynamicBayesianNetwork, a DiscreteMarkovNetwork or a "
            f"FactorGraph, not a {type(model).__name__}."
        )
    states = {node: factor.state_names[node] for factor in reversed(model.factors) for node in factor.variables}
    nodes = [node for node in model.nodes if not isinstance(node, DiscreteFactor)]
    factors = [(_names(factor.variables), _aligned(factor, states)) for factor in model.factors]
    return MarkovNetwork(_variables(nodes, states, "factor"), factors)


def _check_cpds(model: models.DiscreteBayesianNetwork | models.DynamicBayesianNetwork) -> None:
    for cpd in model.cpds:
        if not isinstance(cpd, TabularCPD):
            raise ModelError(f"The CPD of {cpd.variable!r} is a {type(cpd).__name__}; only tables are modelled.")
        if set(cpd.variables[1:]) != set(model.predecessors(cpd.variable)):
            raise ModelError(f"The CPD of {cpd.variable!r} and the arrows into it name different parents.")


def _from_bayesian(model: models.DiscreteBayesianNetwork) -> BayesianNetwork:
    _check_cpds(model)
    states = {cpd.variable: cpd.state_names[cpd.variable] for cpd in model.cpds}
    variables = _variables(list(model.nodes), states, "CPD")
    children = _names(states)
    parents = [_names(cpd.variables[1:]) for cpd in model.cpds]
    tables = [np.moveaxis(_aligned(cpd, states), 0, -1) for cpd in model.cpds]
    return BayesianNetwork(
        variables, dict(zip(children, parents, strict=True)), dict(zip(children, tables, strict=True))
    )


def _from_dynamic(model: models.DynamicBayesianNetwork) -> DynamicNetwork:
    """Its nodes are (variable, 0) and (variable, 1). A variable with no parent in the step before needs one CPD."""
    _check_cpds(model)
    cpds = {(cpd.variable[0], cpd.variable[1]): cpd for cpd in reversed(model.cpds)}  # pgmpy reads the first of two
    nodes = list(dict.fromkeys(node[0] for node in model.nodes))
    states = {node: cpd.state_names[cpd.variable] for (node, _), cpd in cpds.items()}
    variables = _variables(nodes, states, "CPD")
    previous, parents, start, tables = {}, {}, {}, {}
    for name, node in zip(variables, nodes, strict=True):
        sources = [(u[0], u[1]) for u in model.predecessors((node, 1))] if (node, 1) in model else []
        earlier, same = ([u for u, step in sources if step == wanted] for wanted in (0, 1))
        if earlier and (node, 1) not in cpds:
            raise ModelError(f"The pgmpy model has no CPD for {(node, 1)!r}. Add one first.")
        previous[name], parents[name] = _names(earlier), _names(same)
        found = {
            step: _arranged(cpds[node, step], states, [(u, 0) for u in earlier if step], [*same, node], step)
            for step in (0, 1)
            if (node, step) in cpds
        }
        tables[name] = found[max(found)]
        if 0 in found and not np.array_equal(found[0], tables[name]):
            start[name] = found[0]
    return DynamicNetwork(variables, previous, parents, start, tables)


def _arranged(
    cpd: TabularCPD, states: States, earlier: list[tuple[Hashable, int]], same: list[Hashable], step: int
) -> Floats:
    """A dynamic network's CPD with the axes `earlier`, and then the variables `same` of its own step."""
    table = _aligned(cpd, {node: states[node[0]] for node in cpd.variables})
    return table.transpose([cpd.variables.index(node) for node in (*earlier, *((u, step) for u in same))])


def _names(names: Iterable[Hashable]) -> list[Name]:
    plain = (name.item() if isinstance(name, np.generic) else name for name in names)
    return [name if isinstance(name, str | int) and not isinstance(name, bool) else spelling(name) for name in plain]


def _variables(nodes: list[Hashable], states: States, part: str) -> dict[Name, list[Name]]:
    bare = [node for node in nodes if node not in states]
    if bare:
        raise ModelError(f"The pgmpy model has no {part} for {listing(bare)}. Add one first.")
    return {name: _names(states[node]) for name, node in zip(_names(nodes), nodes, strict=True)}


def _aligned(factor: DiscreteFactor, states: States) -> Floats:
    """A factor's table, with each axis in the order of `states`: pgmpy lets each factor have its own."""
    table = np.asarray(factor.values, dtype=np.float64)
    for axis, node in enumerate(factor.variables):
        own = factor.name_to_no.get(node) or dict(zip(range(table.shape[axis]), itertools.count()))
        if own.keys() != set(states[node]) or len(own) != table.shape[axis]:
            raise ModelError(
                f"The tables disagree on the states of {node!r}: {listing(states[node])} in one, "
                f"{listing(own)} in another. Give each the same state_names."
            )
        table = table.take([own[state] for state in states[node]], axis)
    return table
