"""Finding a network's arrows with pgmpy's HillClimbSearch, given a fast score and restarts."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations, islice

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import xlogy

from bridge.core.arrays import Floats, Ints
from bridge.core.quiet import quiet

with quiet():
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
    from pgmpy.structure_score import BaseStructureScore

Arrow = tuple[int, int]

#: The score of a variable with these parents. A graph's score is the sum over its variables.
LocalScore = Callable[[int, Iterable[int]], float]

#: A restart searches again among this many neighbouring variables. pgmpy's steps are quadratic in their number.
NEIGHBOURHOOD = 8

#: The search makes no table larger than this.
MOST_ENTRIES = 100_000


class Score:
    """The quotient normalized maximum likelihood (qNML) of Silander and others (2018), with each result kept.

    Like BIC it is the log likelihood less a penalty for the table's size, and has nothing to tune. It finds more of
    the weak arrows. `columns` is [variable, case] without blanks. `shares` says how much of each was observed and not
    filled in: filled cells add noise but no information, so the penalty grows with them.
    """

    def __init__(self, columns: Ints, sizes: Sequence[int], shares: Floats) -> None:
        self.columns, self.sizes, self.shares = np.ascontiguousarray(columns, dtype=np.int32), sizes, shares.tolist()
        self.kept: dict[tuple[int, frozenset[int]], float] = {}

    def __call__(self, variable: int, parents: Iterable[int]) -> float:
        key = variable, frozenset(parents)
        if key not in self.kept:
            self.kept[key] = self._computed(variable, sorted(key[1]))
        return self.kept[key]

    def of(self, graph: nx.DiGraph, variables: Iterable[int]) -> float:
        return sum(self(v, graph.pred[v]) for v in variables)

    def _computed(self, variable: int, parents: Sequence[int]) -> float:
        size, cases = self.sizes[variable], self.columns.shape[1]
        rows = math.prod(self.sizes[v] for v in parents)
        # The penalty levels off once a table has more entries than there are cases, and no longer deters overfitting.
        if parents and rows * size > (MOST_ENTRIES if len(parents) == 1 else min(cases, MOST_ENTRIES)):
            return -1e3 * cases * math.log(rows * size)  # finite, since required arrows may lead here
        entries, stride = self.columns[variable], size
        for v in parents:
            entries, stride = entries + stride * self.columns[v], stride * self.sizes[v]
        counts = np.bincount(entries, minlength=stride).reshape(rows, size)
        totals = counts.sum(axis=1)
        penalty = _regret(cases, rows * size) - _regret(cases, rows)
        share = min(self.shares[v] for v in (variable, *parents))
        return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum()) - penalty / share


def _regret(cases: int, states: int) -> float:
    """The log of the NML normalizer of a categorical variable, as Szpankowski and Weinberger (2012) approximate it."""
    if states == 1:
        return 0.0
    ratio = states / cases
    c = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    return cases * (math.log(ratio) + (ratio + 2) * math.log(c) - 1 / c) - 0.5 * math.log(c + 2 / ratio)


class _ScoreObject(BaseStructureScore):
    """A score in the form that pgmpy takes."""

    def __init__(self, local_score: LocalScore) -> None:
        self.local_score = local_score


class Search:
    """`graph` is the best found so far. It has every `required` arrow and no `forbidden` one."""

    def __init__(self, count: int, required: Collection[Arrow], forbidden: Collection[Arrow]) -> None:
        self.required, self.forbidden = set(required), set(forbidden)
        self.graph = nx.empty_graph(count, nx.DiGraph)
        self.graph.add_edges_from(required)

    def start_from_tree(self, score: Score) -> None:
        """Add the best forest (Chow and Liu), which saves the climb most of its steps."""
        gains = nx.Graph()
        for u, v in combinations(self.graph, 2):
            if (gain := score(v, [u]) - score(v, [])) > 0:
                gains.add_edge(u, v, weight=gain)
        for u, v in nx.dfs_edges(nx.maximum_spanning_tree(gains)):
            if (u, v) not in self.forbidden and not nx.has_path(self.graph, v, u):
                self.graph.add_edge(u, v)

    def climb(self, score: Score) -> None:
        """Climb from the graph, over all variables."""
        self.graph = self._climbed(score, list(self.graph), self.graph.edges)

    def restart(self, score: Score, centre: int, rng: np.random.Generator) -> None:
        """Point the arrows near one variable in random directions, climb among those variables, and keep the better.

        Hill climbing mostly gets stuck by pointing an arrow the wrong way early on, which no single step can undo.
        """
        skeleton = self.graph.to_undirected(as_view=True)
        nearest = (v for layer in nx.bfs_layers(skeleton, centre) for v in rng.permutation(layer).tolist())
        variables = rng.permutation(list(islice(nearest, NEIGHBOURHOOD))).tolist()
        if len(variables) < 2:
            return
        start = nx.DiGraph([arrow for arrow in self.required if set(arrow) <= set(variables)])
        start.add_nodes_from(variables)
        for u, v in combinations(variables, 2):
            if skeleton.has_edge(u, v) and not nx.has_path(start, v, u):
                start.add_edge(u, v)
        found = self._climbed(score, variables, start.edges)
        no_worse = score.of(found, variables) >= score.of(self.graph, variables) - 1e-6
        if no_worse and nx.is_directed_acyclic_graph(found):
            self.graph = found

    def _climbed(self, score: Score, variables: list[int], start: Iterable[Arrow]) -> nx.DiGraph:
        """The graph with the arrows among `variables` as pgmpy's search leaves them. The others stay."""
        members = set(variables)
        outside = {v: [u for u in self.graph.pred[v] if u not in members] for v in variables}
        required, forbidden = (
            [arrow for arrow in arrows if members.issuperset(arrow)] for arrows in (self.required, self.forbidden)
        )
        with quiet():
            dag = DAG()
            dag.add_nodes_from(variables)
            dag.add_edges_from(list(start))
            search = HillClimbSearch(
                _ScoreObject(lambda v, parents: score(v, (*parents, *outside[v]))),
                start_dag=dag,
                tabu_length=0,
                expert_knowledge=ExpertKnowledge(forbidden_edges=forbidden, required_edges=required),
                return_type="dag",
                show_progress=False,
            )
            search.fit(pd.DataFrame(np.zeros((2, len(variables))), columns=variables))  # the score holds the data
        found = nx.empty_graph(len(self.graph), nx.DiGraph)
        found.add_edges_from(arrow for arrow in self.graph.edges if not members.issuperset(arrow))
        found.add_edges_from((int(u), int(v)) for u, v in search.causal_graph_.edges)
        return found
