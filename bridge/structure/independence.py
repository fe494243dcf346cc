"""Conditional independence, measured on the numbers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

from bridge.core.arrays import Floats
from bridge.core.display import Displayed
from bridge.core.errors import OptionError, TooLarge
from bridge.core.names import Name, Names
from bridge.models.spec import Evidence, Spec, discrete
from bridge.queries.infer import problem_of
from bridge.queries.joint import joint
from bridge.structure.graphs import Group, moral_graph, network_problem, three_groups

#: A dependence below this is rounding.
TOLERANCE = 1e-9

#: The most table entries that a check of the global property may read: 12 binary variables.
MOST_WORK = 2**24

Statement = tuple[Sequence[int], Sequence[int], Sequence[int]]


class Property(NamedTuple):
    """The largest `dependence` among the property's `statements`, and the (a, b, given) that has it, if any."""

    statements: int
    dependence: float
    worst: tuple[tuple[Name, ...], ...] | None

    @property
    def holds(self) -> bool:
        return self.dependence <= TOLERANCE


@dataclass(frozen=True)
class MarkovProperties(Displayed):
    """`global_`: separated sets are independent given what separates them. `local`: a variable is independent of
    all others given its neighbours. `pairwise`: variables with no edge are independent given all others."""

    global_: Property
    local: Property
    pairwise: Property


def dependence(model: Spec, a: Group, b: Group, given: Group = (), evidence: Evidence = None) -> float:
    """The largest |P(a, b | given) - P(a | given) P(b | given)| over all states. It is 0 for independence."""
    one, other, known = three_groups(problem_of(model, evidence).names, a, b, given)
    table = joint(model, [*one, *other, *known], evidence).table
    axes, split = range(table.ndim), len(one) + len(other)
    return _dependence(table, axes[: len(one)], axes[len(one) : split], axes[split:])


def markov_properties(model: Spec, edges: Iterable[tuple[Name, Name]] | None = None) -> MarkovProperties:
    """Test every independence that the moral graph claims, or that the undirected graph with these `edges` does."""
    problem = discrete(network_problem(model))
    problem.discrete_only(range(len(problem.names)), "markov_properties")
    variables = problem.variables
    if len(variables) + np.log2(variables.sizes).sum() > math.log2(MOST_WORK):
        raise TooLarge(
            f"The global property of {len(variables):,} variables is too much to check; the limit is about 12 binary "
            "ones. Test single statements with structure.dependence."
        )
    claimed = _numbered(variables.names, moral_graph(model) if edges is None else edges)
    table = joint(model, list(variables.names)).table

    def tested(statements: Iterator[Statement]) -> Property:
        sizes = [(_dependence(table, *statement), statement) for statement in statements]
        if not sizes:
            return Property(0, 0.0, None)
        largest, worst = max(sizes, key=lambda size: size[0])
        return Property(len(sizes), largest, tuple(tuple(variables.names[v] for v in group) for group in worst))

    return MarkovProperties(tested(_global(claimed)), tested(_local(claimed)), tested(_pairwise(claimed)))


def _numbered(names: Names, edges: nx.Graph | Iterable[tuple[Name, Name]]) -> nx.Graph:
    listed = edges.edges if isinstance(edges, nx.Graph) else edges
    pairs = list(listed) if isinstance(listed, Iterable) else [listed]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 and pair[0] != pair[1] for pair in pairs):
        raise OptionError("Give `edges` as a list of pairs of different variables, such as [('a', 'b')].")
    numbered = nx.empty_graph(len(names))
    numbered.add_edges_from((names.position(u), names.position(v)) for u, v in pairs)
    return numbered


def _global(graph: nx.Graph) -> Iterator[Statement]:
    """Each part left by removing a set, against the later parts. Every other separation follows from these."""
    for size in range(len(graph) - 1):
        for given in combinations(graph, size):
            parts = sorted(map(sorted, nx.connected_components(nx.restricted_view(graph, given, ()))))
            for p, part in enumerate(parts[:-1]):
                yield part, sorted(v for later in parts[p + 1 :] for v in later), given


def _local(graph: nx.Graph) -> Iterator[Statement]:
    for v in graph:
        if others := sorted(nx.non_neighbors(graph, v)):
            yield [v], others, sorted(graph[v])


def _pairwise(graph: nx.Graph) -> Iterator[Statement]:
    for u, v in combinations(graph, 2):
        if not graph.has_edge(u, v):
            yield [u], [v], [w for w in graph if w not in (u, v)]


def _dependence(table: Floats, a: Sequence[int], b: Sequence[int], given: Sequence[int]) -> float:
    """`a`, `b` and `given` are axes of a joint table."""
    rest = [axis for axis in range(table.ndim) if axis not in (*a, *b, *given)]
    shape = [math.prod(table.shape[axis] for axis in group) for group in (given, a, b)]
    slices = table.transpose([*given, *a, *b, *rest]).reshape([*shape, -1]).sum(axis=-1)
    totals = slices.sum(axis=(1, 2))
    occurs = totals > 1e-290  # nearer to underflow, a slice has lost its digits
    both = slices[occurs] / totals[occurs, None, None]
    return float(np.abs(both - both.sum(axis=2, keepdims=True) * both.sum(axis=1, keepdims=True)).max())
