"""Questions that the graph alone answers. Variables always come back in the model's order."""

from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import networkx as nx

from bridge.core.errors import NotApplicable, OptionError, TooLarge
from bridge.core.names import Name, Names
from bridge.models.continuous import FieldProblem
from bridge.models.graph_crf import GraphCRF
from bridge.models.spec import Problem, Spec, discrete
from bridge.queries.infer import problem_of, spec_of

#: One variable, or several.
Group = Name | Iterable[Name]

MOST_CLIQUES = 200_000


def graph(model: Spec) -> nx.Graph:
    """The model's graph in NetworkX: a DiGraph for a Bayesian network, and else undirected."""
    if isinstance(model, GraphCRF):  # only its features need an input
        model = GraphCRF(model.labels, model.nodes, model.edges)
    return graph_of(network_problem(model))


def network_problem(model: Spec) -> Problem:
    model = spec_of(model)
    if model.reads_sequences:
        raise NotApplicable(
            "This takes a network of a fixed size, but this model's graph is as long as its sequence: each step is "
            "joined to the step before and the step after."
        )
    return problem_of(model)


def graph_of(problem: Problem) -> nx.Graph:
    names = list(problem.names)
    edges: Iterable[tuple[int, int]]
    if isinstance(problem, FieldProblem):
        directed, edges = False, [(u, v) for u, v in zip(*problem.spec.matrix.nonzero(), strict=True) if u < v]
    else:
        directed, tables = problem.spec.directed and problem.form != "sequence", discrete(problem)
        scopes = [*tables.scopes, *((*m.parents, v) for v, m in enumerate(tables.measurements, len(tables.variables)))]
        if directed:
            edges = [(parent, scope[-1]) for scope in scopes for parent in scope[:-1]]
        else:
            edges = [pair for scope in scopes for pair in combinations(scope, 2)]
    result = nx.DiGraph() if directed else nx.Graph()
    result.add_nodes_from(names)
    result.add_edges_from((names[u], names[v]) for u, v in edges)
    return result


def moral_graph(model: Spec) -> nx.Graph:
    """An edge joins variables that share a table: arrows lose their heads, and the parents of a child are joined."""
    own = graph(model)
    return nx.moral_graph(own) if own.is_directed() else own


def cliques(model: Spec) -> list[tuple[Name, ...]]:
    """Every set of variables that are all joined to each other in the moral graph, the smallest first."""
    moral = moral_graph(model)
    return sorted(in_order(moral, nx.enumerate_all_cliques(moral)), key=len)


def maximal_cliques(model: Spec) -> list[tuple[Name, ...]]:
    """The cliques to which no variable can be added."""
    moral = moral_graph(model)
    return in_order(moral, nx.find_cliques(moral))


def in_order(undirected: nx.Graph, found: Iterator[list[Name]]) -> list[tuple[Name, ...]]:
    listed = list(islice(found, MOST_CLIQUES + 1))
    if len(listed) > MOST_CLIQUES:
        raise TooLarge(f"The graph has more than {MOST_CLIQUES:,} such cliques, which is the limit.")
    names = list(undirected)
    position = {name: v for v, name in enumerate(names)}
    return [tuple(names[v] for v in clique) for clique in sorted(sorted(map(position.__getitem__, c)) for c in listed)]


def markov_blanket(model: Spec, variable: Name) -> tuple[Name, ...]:
    """The neighbours in the moral graph: in a Bayesian network, the parents, the children and their other parents."""
    moral = moral_graph(model)
    names = Names(list(moral))
    neighbours = moral[names[names.position(variable)]]
    return tuple(name for name in names if name in neighbours)


def separated(model: Spec, a: Group, b: Group, given: Group = ()) -> bool:
    """Whether every path from `a` to `b` in the moral graph passes through `given`."""
    return _cut_off(moral_graph(model), a, b, given)


def d_separated(model: Spec, a: Group, b: Group, given: Group = ()) -> bool:
    """Whether `given` blocks every trail from `a` to `b`. Without arrows this is plain separation."""
    own = graph(model)
    if not own.is_directed():
        return _cut_off(own, a, b, given)
    return bool(nx.is_d_separator(own, *map(set, three_groups(Names(list(own)), a, b, given))))


def _cut_off(undirected: nx.Graph, a: Group, b: Group, given: Group) -> bool:
    one, other, between = three_groups(Names(list(undirected)), a, b, given)
    undirected.remove_nodes_from(between)
    return set(other).isdisjoint(name for layer in nx.bfs_layers(undirected, one) for name in layer)


def three_groups(names: Names, a: Group, b: Group, given: Group) -> list[list[Name]]:
    """The groups of a statement "a is independent of b given these", checked, as lists of the model's own names."""
    groups, seen = [], set[int]()
    for group in (a, b, () if given is None else given):
        several = group if isinstance(group, Iterable) and not isinstance(group, str) else [group]
        positions = {names.position(name) for name in several}
        if positions & seen:
            raise OptionError(f"{names[min(positions & seen)]!r} is in two of `a`, `b` and `given`. Name it in one.")
        groups.append([names[v] for v in sorted(positions)])
        seen |= positions
    if not (groups[0] and groups[1]):
        raise OptionError("Name at least one variable in each of `a` and `b`.")
    return groups
