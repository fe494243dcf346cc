"""Variable elimination laid out message by message, for following by hand."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import OptionError
from bridge.core.names import Name
from bridge.engines.builtin.factor_graph import FactorGraph
from bridge.engines.builtin.kernels.buckets import tree_of
from bridge.engines.builtin.kernels.factors import Factors, with_tables
from bridge.engines.builtin.kernels.restrict import restrict
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.order import best_tree
from bridge.engines.builtin.plan import found
from bridge.engines.pgmpy.buckets import Buckets, bucket_seconds, clique_entries, refuse_costly
from bridge.engines.pgmpy.log_factors import log_factor, log_table, probabilities, product
from bridge.models.spec import Spec
from bridge.queries.infer import explaining_clashes, positions_of, problem_of
from bridge.queries.joint import Joint


class Message(NamedTuple):
    """What is left of the factors on `eliminated` once it is summed out. `log_table` has one axis per `scope`."""

    name: str
    eliminated: Name
    scope: tuple[Name, ...]
    states: tuple[tuple[Name, ...], ...]
    log_table: Floats

    @property
    def table(self) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.log_table)


class Operations(NamedTuple):
    """Multiplications and additions for all marginals: one for each table at each entry of the product it joins."""

    brute_force: int
    elimination: int  # one pass for each variable
    propagation: int  # one pass in and one out


@dataclass(frozen=True, eq=False)
class EliminationSteps(Displayed):
    """The `messages` in order, and the posterior `marginal` of the variables that are left."""

    messages: tuple[Message, ...]
    marginal: Joint
    operations: Operations


def elimination_steps(model: Spec, order: Iterable[Name] | None = None, evidence: Any = None) -> EliminationSteps:
    """Sum out the variables of `order` in turn, in pgmpy. By default, all but one in a good order.

    Evidence joins as a factor on its variable, so an observed variable is summed out like any other.
    """
    problem = problem_of(model, evidence)
    graph = graph_of(problem)
    factors = _with_evidence(graph)
    planned = found(best_tree(factors, factors.sizes))
    first = planned.order[:-1].tolist() if order is None else positions_of(problem, order)
    left = sorted(set(range(len(graph.variables))).difference(first))
    if not left:
        raise OptionError("The order sums out every variable. Leave out those whose marginal you want.")
    tree = found(tree_of(factors, factors.sizes, np.array(first + left)))
    widening = max(1.0, math.prod(map(float, factors.sizes[left])) / clique_entries(tree).max())
    refuse_costly("this elimination", tree, bucket_seconds(tree).sum(), widening, None, None)
    with explaining_clashes(problem):
        buckets = Buckets(factors, tree)
    remaining = [
        table
        for b in range(len(first), len(tree.order))
        for number, table in buckets.inputs(b).items()
        if number < len(first)
    ]
    ones = log_factor(left, np.zeros(factors.sizes[left]))
    marginal = Joint(graph.variables.only(left), probabilities(product([ones, *remaining]), left), buckets.log_z)
    prefix = _numbering_prefix(list(graph.names))
    messages = tuple(_message(graph, buckets, b, prefix) for b in range(len(first)))
    one_pass = int(clique_entries(planned) @ np.diff(planned.input_starts))
    brute_force = math.prod(factors.sizes.tolist()) * (len(factors.table_starts) - 1)
    return EliminationSteps(messages, marginal, Operations(brute_force, len(tree.order) * one_pass, 2 * one_pass))


def _with_evidence(graph: FactorGraph) -> Factors:
    """The model's factors, less any with an empty scope, and one for each finding."""
    everything = np.ones(len(graph.factors.table_starts) - 1, dtype=np.bool_)
    factors, _ = restrict(graph.factors, np.zeros(len(graph.log_evidence)), everything)
    scopes = [[finding.variable] for finding in graph.findings]
    return with_tables(factors, scopes, [finding.log_likelihood for finding in graph.findings])


def _numbering_prefix(names: Sequence[Name]) -> str | None:
    """The "x" of x1, x2, ..., where every name is one prefix and one digit."""
    prefixes = {str(name)[:-1] for name in names}
    return prefixes.pop() if len(prefixes) == 1 and all(str(name)[-1:].isdecimal() for name in names) else None


def _message(graph: FactorGraph, buckets: Buckets, b: int, prefix: str | None) -> Message:
    eliminated, scope = graph.names[int(buckets.tree.order[b])], sorted(buckets.scope(b))
    receivers = graph.variables.only(scope)
    if prefix is None:
        name = f"m[{eliminated} → {', '.join(map(str, receivers.names))}]"
    else:
        name = "m" + "".join(str(each).removeprefix(prefix) for each in (eliminated, *receivers.names))
    table = log_table(buckets.messages[b], scope)
    return Message(name, eliminated, tuple(receivers.names), tuple(receivers.states), table)
