"""The tree of buckets that an elimination order gives: a junction tree with one clique per variable."""

from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.jit import compiled
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.ordering import WIDEST


class Tree(NamedTuple):
    """Bucket b multiplies its inputs, sums out the variable `order[b]`, and sends the result to `parents[b]`.

    Its clique is `cliques[clique_starts[b]:clique_starts[b + 1]]`: that variable, then the scope of its message in
    elimination order. Its inputs are `inputs[input_starts[b]:input_starts[b + 1]]`, where i >= 0 is the message of
    bucket i and i < 0 is factor ~i. A root has parent -1 and a message of one entry.

    `sizes` is 1 for a variable that will be held at one state; such a variable is in no message.
    """

    order: Ints
    sizes: Ints
    parents: Ints
    clique_starts: Ints
    cliques: Ints
    input_starts: Ints
    inputs: Ints
    messages: Floats  # the number of entries of each message
    work: float  # the number of table entries read or written on the way to the roots


def tree_of(factors: Factors, sizes: Ints, order: Ints) -> Tree | None:
    """None if a bucket would pass WIDEST. No scope may be empty."""
    count, room = len(order), 8 * len(order) + WIDEST
    tables = count + len(factors.scope_starts) - 1
    while True:
        parents, clique_starts, input_starts = np.zeros((3, count + 1), np.int64)
        cliques, inputs = np.empty(room, np.int64), np.empty(tables, np.int64)
        tree = Tree(order, sizes, parents[:-1], clique_starts, cliques, input_starts, inputs, np.empty(count), 0.0)
        work = _fill(factors, tree, tuple(np.full((3, count), _END)), np.empty(tables, np.int64))
        if work >= 0:
            return tree._replace(cliques=cliques[: clique_starts[-1]], work=work) if work < np.inf else None
        room *= 4


_END = np.iinfo(np.int64).max


@compiled(work=lambda factors, tree, *room: 2 * len(factors.scopes), only_indexes=True, allocates=False)
def _fill(factors: Factors, tree: Tree, scratch: tuple[Ints, ...], following: Ints) -> float:
    """Returns the work, infinity for a bucket too wide, or -1 for want of room."""
    rank, seen, head = scratch
    for b, v in enumerate(tree.order):
        rank[v] = b
    for f in range(len(factors.scope_starts) - 2, -1, -1):
        home = _END
        for v in factors.scopes[factors.scope_starts[f] : factors.scope_starts[f + 1]]:
            if tree.sizes[v] > 1:
                home = min(home, rank[v])
        if home == _END:
            home = rank[factors.scopes[factors.scope_starts[f]]]
        following[~f], head[home] = head[home], ~f
    work = 0.0
    for b, own in enumerate(tree.order):
        start, taken = tree.clique_starts[b], tree.input_starts[b]
        if start + WIDEST > len(tree.cliques):
            return -1.0
        tree.cliques[start], seen[own], end, entries, table = own, b, start + 1, 1.0, head[b]
        while table != _END:
            tree.inputs[taken] = table
            taken += 1
            if table < 0:
                scope = factors.scopes[factors.scope_starts[~table] : factors.scope_starts[~table + 1]]
            else:
                scope = tree.cliques[tree.clique_starts[table] + 1 : tree.clique_starts[table + 1]]
            for v in scope:
                if seen[v] != b and tree.sizes[v] > 1:
                    if end - start == WIDEST:
                        return np.inf
                    at = end
                    while rank[tree.cliques[at - 1]] > rank[v]:
                        tree.cliques[at] = tree.cliques[at - 1]
                        at -= 1
                    tree.cliques[at], seen[v] = v, b
                    end += 1
                    entries *= tree.sizes[v]
            table = following[table]
        tree.clique_starts[b + 1], tree.input_starts[b + 1], tree.messages[b] = end, taken, entries
        work += entries * tree.sizes[own] * (taken - tree.input_starts[b] + 1)
        parent = tree.parents[b] = rank[tree.cliques[start + 1]] if end > start + 1 else -1
        if parent >= 0:
            following[b], head[parent] = head[parent], b
    return work


@compiled(work=lambda parents: 2 * len(parents))
def postorder(parents: Ints) -> Ints:
    """The nodes of a forest, each subtree in one run that ends with its root. A root's parent is -1."""
    count = len(parents)
    first_child, sibling = np.full(count + 1, -1), np.full(count, -1)
    for node in range(count):
        sibling[node], first_child[parents[node]] = first_child[parents[node]], node
    nodes, done, node = np.empty(count, np.int64), 0, -1
    while done < count:
        child = first_child[node]
        if child >= 0:
            first_child[node], node = sibling[child], child
        else:
            nodes[done], node = node, parents[node]
            done += 1
    return nodes
