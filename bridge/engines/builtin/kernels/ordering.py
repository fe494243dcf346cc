"""A greedy elimination order: next comes the variable whose neighbours lack the fewest edges among them."""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.factors import Factors

#: No bucket holds more variables than this. Past it, an order is given up as hopeless.
WIDEST = 56

_DONE, _FULL, _TOO_WIDE = 0, 1, 2


class _Graph(NamedTuple):
    """An undirected graph with weighted vertices, which keeps each vertex's fill-in up to date.

    The fill-in of v is the sum of weight[a] * weight[b] over pairs of its neighbours that are not joined.
    """

    weight: Floats
    waiting: Bools  # the vertices that may not be eliminated yet
    fill: Floats
    around: Floats  # the total weight of each vertex's neighbours
    degree: Ints  # -1 once eliminated
    head: Ints  # each vertex's neighbours are a linked list of arcs; arc 0 ends it, and `target[0]` counts arcs
    following: Ints
    target: Ints
    edges: Ints  # an open hash set of joined pairs
    score: Floats  # a tournament: the leaves are the second half, and each inner node holds its subtree's least


def min_fill(factors: Factors, sizes: Ints, weight: Floats, last: Bools | None = None) -> Ints | None:
    """All variables in order, or None if a bucket would pass WIDEST. Variables of size 1 are joined to none.

    The variables that are marked `last` come after all the others.
    """
    count = len(sizes)
    most_arcs = 2 * WIDEST * count + 3  # an order narrow enough joins no more pairs than this
    leaves, room = 1 << count.bit_length(), 1 << min(8 * len(factors.scopes) + 64, most_arcs).bit_length()
    while True:
        lists = np.zeros(count, np.int64), np.zeros(count, np.int64), np.empty(room, np.int64), np.zeros(room, np.int64)
        score = np.full(2 * leaves, np.inf)
        waiting = np.zeros(count, np.bool_) if last is None else last.copy()
        graph = _Graph(weight, waiting, np.zeros(count), np.zeros(count), *lists, np.zeros(room, np.int64), score)
        order = np.empty(count, np.int64)
        outcome = _eliminate(factors, sizes, graph, order, np.empty(WIDEST, np.int64))
        if outcome != _FULL or room > most_arcs:
            return order if outcome == _DONE else None
        room *= 4


@compiled(work=lambda factors, *rest: 20 * len(factors.scopes), only_indexes=True, allocates=False)
def _eliminate(factors: Factors, sizes: Ints, graph: _Graph, order: Ints, neighbours: Ints) -> int:
    for f in range(len(factors.scope_starts) - 1):
        if not _join_all(graph, factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]], sizes):
            return _FULL
    for v in range(len(sizes)):
        _rescore(graph, v)
    leaves = len(graph.score) // 2
    for step in range(len(order)):
        if graph.score[1] == np.inf:
            for v in range(len(sizes)):
                graph.waiting[v] = False
                _rescore(graph, v)
        node = 1
        while node < leaves:
            node = 2 * node + (graph.score[2 * node + 1] < graph.score[2 * node])
        v = order[step] = node - leaves
        if graph.degree[v] >= WIDEST:
            return _TOO_WIDE
        _drop_eliminated(graph, v)
        count, arc = 0, graph.head[v]
        while arc:
            neighbours[count] = graph.target[arc]
            count += 1
            arc = graph.following[arc]
        if not _join_all(graph, neighbours[:count], sizes):
            return _FULL
        graph.degree[v] = -1
        _rescore(graph, v)
        for u in neighbours[:count]:
            # The neighbours of u that v lacks are all but v itself and v's own, which now form a clique.
            lacking = graph.around[u] - graph.weight[v] - (graph.around[v] - graph.weight[u])
            graph.fill[u] -= graph.weight[v] * lacking
            graph.around[u] -= graph.weight[v]
            graph.degree[u] -= 1
            _rescore(graph, u)
    return _DONE


@compiled(allocates=False)
def _join_all(graph: _Graph, members: Ints, sizes: Ints) -> bool:
    """Make a clique. False if the graph runs out of room."""
    for i, a in enumerate(members):
        for b in members[:i]:
            slot = _slot(graph, a, b)
            if graph.edges[slot] or sizes[a] == 1 or sizes[b] == 1:
                continue
            if graph.target[0] + 3 > len(graph.target):
                return False
            graph.edges[slot] = _key(a, b)
            few, many = (a, b) if graph.degree[a] < graph.degree[b] else (b, a)
            _drop_eliminated(graph, few)
            shared, arc = 0.0, graph.head[few]
            while arc:
                w = graph.target[arc]
                if graph.edges[_slot(graph, w, many)]:
                    shared += graph.weight[w]
                    graph.fill[w] -= graph.weight[a] * graph.weight[b]
                    _rescore(graph, w)
                arc = graph.following[arc]
            for end, other in ((a, b), (b, a)):
                graph.fill[end] += graph.weight[other] * (graph.around[end] - shared)
                graph.around[end] += graph.weight[other]
                graph.degree[end] += 1
                arc = graph.target[0] = graph.target[0] + 1
                graph.target[arc], graph.following[arc], graph.head[end] = other, graph.head[end], arc
    return True


@compiled(inline=True, allocates=False)
def _drop_eliminated(graph: _Graph, v: int) -> None:
    """Unlink v's arcs to eliminated vertices. One vertex of a ring gains such an arc at every step."""
    before, arc = 0, graph.head[v]
    while arc:
        if graph.degree[graph.target[arc]] >= 0:
            before = arc
        elif before:
            graph.following[before] = graph.following[arc]
        else:
            graph.head[v] = graph.following[arc]
        arc = graph.following[arc]


@compiled(inline=True, allocates=False)
def _key(a: int, b: int) -> int:
    return (max(a, b) << 32) + min(a, b)


@compiled(inline=True, allocates=False)
def _slot(graph: _Graph, a: int, b: int) -> int:
    """Where the edge is in the hash set, or the empty slot where it belongs."""
    key, mask = _key(a, b), len(graph.edges) - 1
    slot = (max(a, b) * 0x9E3779B1 + min(a, b) * 0x85EBCA6B >> 7) & mask
    while graph.edges[slot] != 0 and graph.edges[slot] != key:
        slot = (slot + 1) & mask
    return slot


@compiled(inline=True, allocates=False)
def _rescore(graph: _Graph, v: int) -> None:
    node = len(graph.score) // 2 + v
    least = np.inf if graph.degree[v] < 0 or graph.waiting[v] else graph.fill[v]
    while node and graph.score[node] != least:
        graph.score[node] = least
        least = min(least, graph.score[node ^ 1])
        node //= 2
