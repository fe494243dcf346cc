"""Specs to pgmpy's models, and back."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import ModelError, NotApplicable
from bridge.core.names import Name, listing, spelling
from bridge.core.quiet import quiet
from bridge.engines.builtin.kernels.factors import unpack
from bridge.engines.builtin.lowering import graph_of
from bridge.models.bayesian import BayesianNetwork
from bridge.models.markov import MarkovNetwork
from bridge.models.spec import Spec, checked_spec

with quiet():
    from pgmpy import models
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD


class DistinctFactor(DiscreteFactor):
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


def to_pgmpy(model: Spec, evidence: Any = None) -> Any:
    """A DiscreteBayesianNetwork for a BayesianNetwork, and otherwise a DiscreteMarkovNetwork.

    Evidence is built in as factors, so with it the result is always a Markov network, whose Z is the weight of the
    evidence. A chain unrolls over its observations, into the variables 0 to T-1.
    """
    if evidence is None and isinstance(model, BayesianNetwork):
        return _bayesian(model)
    if evidence is None and isinstance(model, MarkovNetwork):
        return _markov(model)
    return _markov(_unrolled(model, evidence))


def _bayesian(model: BayesianNetwork) -> Any:
    network = models.DiscreteBayesianNetwork()
    network.add_nodes_from(model.variables)
    for name, parents in model.parents.items():
        network.add_edges_from([(parent, name) for parent in parents])
        *sizes, size = model.tables[name].shape
        states = {member: list(model.variables[member]) for member in (name, *parents)}
        columns = model.tables[name].reshape(-1, size).T
        # add_cpds would search the whole list each time.
        network.cpds.append(DistinctCPD(name, size, columns, list(parents) or None, sizes or None, states))
    return network


def _markov(model: MarkovNetwork) -> Any:
    factors = [(scope, table) for scope, table in model.factors if scope]
    covered = {name for scope, _ in factors for name in scope}
    # pgmpy knows a variable only through a factor, and has no factor without a variable.
    factors += [((name,), np.ones(len(states))) for name, states in model.variables.items() if name not in covered]
    constant = np.prod([table for scope, table in model.factors if not scope])
    factors[0] = (factors[0][0], factors[0][1] * constant)
    network = models.DiscreteMarkovNetwork()
    network.add_nodes_from(model.variables)
    for scope, table in factors:
        network.add_edges_from(list(itertools.combinations(scope, 2)))
        states = {name: list(model.variables[name]) for name in scope}
        network.factors.append(DistinctFactor(scope, table.shape, table, states))
    return network


def _unrolled(model: Spec, evidence: Any) -> MarkovNetwork:
    graph = graph_of(checked_spec(model).given(evidence))
    names = graph.names
    logs = [*unpack(graph.factors), *(((found.variable,), found.log_likelihood) for found in graph.findings)]
    factors = []
    for scope, log_table in [*logs, ((), np.array(graph.factors.log_constant))]:
        top = log_table.max()
        if np.isfinite(top) and abs(top) > 700:
            raise NotApplicable(
                f"A factor on {listing(names[v] for v in scope) or 'no variable'} has weights near exp({top:.0f}), "
                "which pgmpy's tables cannot hold. The methods `elimination` and `propagation` run pgmpy in logs."
            )
        factors.append(([names[v] for v in scope], np.exp(log_table)))
    return MarkovNetwork(dict(zip(names, graph.variables.states, strict=True)), factors)


def from_pgmpy(model: Any) -> BayesianNetwork | MarkovNetwork:
    """From a discrete Bayesian network, Markov network or factor graph.

    Names that are neither strings nor integers, such as True or a tuple, become their text; 1.0 becomes "1".
    """
    if isinstance(model, models.DiscreteBayesianNetwork):
        return _from_bayesian(model)
    if not isinstance(model, models.DiscreteMarkovNetwork | models.FactorGraph):
        raise ModelError(
            "from_pgmpy takes a DiscreteBayesianNetwork, a DiscreteMarkovNetwork or a FactorGraph, "
            f"not a {type(model).__name__}."
        )
    states = {node: factor.state_names[node] for factor in reversed(model.factors) for node in factor.variables}
    nodes = [node for node in model.nodes if not isinstance(node, DiscreteFactor)]
    factors = [(_names(factor.variables), _aligned(factor, states)) for factor in model.factors]
    return MarkovNetwork(_variables(nodes, states, "factor"), factors)


def _from_bayesian(model: Any) -> BayesianNetwork:
    for cpd in model.cpds:
        if not isinstance(cpd, TabularCPD):
            raise ModelError(f"The CPD of {cpd.variable!r} is a {type(cpd).__name__}; only tables are modelled.")
        if set(cpd.variables[1:]) != set(model.predecessors(cpd.variable)):
            raise ModelError(f"The CPD of {cpd.variable!r} and the arrows into it name different parents.")
    states = {cpd.variable: cpd.state_names[cpd.variable] for cpd in model.cpds}
    variables = _variables(list(model.nodes), states, "CPD")
    children = _names(states)
    parents = [_names(cpd.variables[1:]) for cpd in model.cpds]
    tables = [np.moveaxis(_aligned(cpd, states), 0, -1) for cpd in model.cpds]
    return BayesianNetwork(
        variables, dict(zip(children, parents, strict=True)), dict(zip(children, tables, strict=True))
    )


def _names(names: Iterable[Any]) -> list[Name]:
    plain = (name.item() if isinstance(name, np.generic) else name for name in names)
    return [name if isinstance(name, str | int) and not isinstance(name, bool) else spelling(name) for name in plain]


def _variables(nodes: list[Any], states: dict[Any, list[Any]], part: str) -> dict[Name, list[Name]]:
    bare = [node for node in nodes if node not in states]
    if bare:
        raise ModelError(f"The pgmpy model has no {part} for {listing(bare)}. Add one first.")
    return {name: _names(states[node]) for name, node in zip(_names(nodes), nodes, strict=True)}


def _aligned(factor: Any, states: dict[Any, list[Any]]) -> Floats:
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
