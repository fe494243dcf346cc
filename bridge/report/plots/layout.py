"""Where the nodes of a graph go. Distances are in pitches: nodes 1 apart along either axis do not overlap."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from bridge.core.arrays import Floats

#: The room in a layer for an arrow that passes through it.
LANE = 0.14

WIDEST_LAYER, SWEEPS = 8, 24


class Layout(NamedTuple):
    """The centre of each node, with y growing downwards, and for each edge the points that it passes on its way."""

    centres: dict[Hashable, Floats]
    bends: dict[tuple[Hashable, Hashable], list[Floats]]


def layered(dag: nx.DiGraph, plates: Mapping[Hashable, str] | None = None) -> Layout:
    """Sugiyama's method: arrows point down, and a node's long ones share a lane in each layer that they cross.

    Nodes with the same entry in `plates` lie in a rectangle that holds no other node.
    """
    depth = _depths(dag)
    proper, routes = nx.DiGraph(), {}
    proper.add_nodes_from(dag)
    for u, v in dag.edges:
        lanes = {(u, level): level for level in range(depth[u] + 1, depth[v])}
        routes[u, v] = list(lanes)
        depth |= lanes
        nx.add_path(proper, [u, *lanes, v])
    walk = list(nx.dfs_preorder_nodes(proper.to_undirected()))
    layers = _untangled(proper, [[node for node in walk if depth[node] == d] for d in range(max(depth.values()) + 1)])
    widths = {node: 1.0 if node in dag else LANE for node in proper}
    across = _spaced(proper, layers, widths)
    if plates:
        across = _boxed(proper, depth, widths, across, _blocks(plates, routes, depth))
    at = {node: np.array([across[node], depth[node]]) for node in proper}
    return Layout({node: at[node] for node in dag}, {edge: [at[n] for n in lanes] for edge, lanes in routes.items()})


def _depths(dag: nx.DiGraph) -> dict[Hashable, int]:
    """Each node below its parents, as low as shortens its arrows, and lower still where a layer is full."""
    depth = {node: d for d, layer in enumerate(nx.topological_generations(dag)) for node in layer}
    for node in reversed(list(depth)):
        if dag.out_degree(node) > dag.in_degree(node):
            depth[node] = min(depth[child] for child in dag.successors(node)) - 1
    filled: Counter[int] = Counter()
    for node in sorted(dag, key=lambda node: (depth[node], -dag.out_degree(node))):
        depth[node] = max([depth[node], *(depth[parent] + 1 for parent in dag.predecessors(node))])
        while filled[depth[node]] == WIDEST_LAYER:
            depth[node] += 1
        filled[depth[node]] += 1
    return depth


def _untangled(proper: nx.DiGraph, layers: list[list[Hashable]]) -> list[list[Hashable]]:
    """Sort each layer by the mean place of its nodes' neighbours, down and up in turn, and keep the best order."""

    def places(layer: list[Hashable]) -> dict[Hashable, float]:
        return {node: (i + 0.5) / len(layer) for i, node in enumerate(layer)}

    def crossings(order: list[list[Hashable]]) -> int:
        count = 0
        for upper, lower in pairwise(map(places, order)):
            ends = np.array([(upper[u], lower[v]) for u, v in proper.out_edges(upper)]).reshape(-1, 2)
            count += int(((ends[:, None] - ends).prod(axis=2) < 0).sum())
        return count

    tried = [layers]
    for sweep in range(SWEEPS):
        step, neighbours = (-1, proper.succ) if sweep % 2 else (1, proper.pred)
        order = tried[-1][::step]
        for d in range(1, len(order)):
            fixed, own = places(order[d - 1]), places(order[d])
            pull = {node: np.mean([fixed[other] for other in neighbours[node]] or own[node]) for node in own}
            order[d] = sorted(own, key=pull.__getitem__)
        tried.append(order[::step])
    return min(tried, key=crossings)


def _spaced(proper: nx.DiGraph, layers: list[list[Hashable]], widths: dict[Hashable, float]) -> dict[Hashable, float]:
    """Move each node towards its neighbours, as far as its layer's order and the widths allow."""
    across = dict.fromkeys(proper, 0.0)
    for layer in (layers + layers[::-1]) * SWEEPS:
        own = np.array([widths[node] for node in layer])
        packed = np.cumsum(own) - own / 2
        wanted = np.array([np.mean([across[n] for n in nx.all_neighbors(proper, node)] or 0) for node in layer])
        # A slight pull to the middle keeps the drawing narrow.
        across.update(zip(layer, isotonic_regression(0.9 * wanted - packed).x + packed, strict=True))
    return across


def _blocks(
    plates: Mapping[Hashable, str], routes: Mapping[Any, list[Any]], depth: Mapping[Hashable, int]
) -> list[list[Hashable]]:
    """The nodes of each plate, with the lanes that lead to or from them within its layers. Others are on their own."""
    owners: dict[Hashable, Hashable] = {node: (plate,) for node, plate in plates.items()}
    for ends, lanes in routes.items():
        for plate in (plates[end] for end in ends if end in plates):
            levels = [depth[node] for node in plates if plates[node] == plate]
            owners |= {lane: (plate,) for lane in lanes if min(levels) <= depth[lane] <= max(levels)}
    blocks = defaultdict(list)
    for node in depth:
        blocks[owners.get(node, node)].append(node)
    return list(blocks.values())


def _boxed(
    proper: nx.DiGraph,
    depth: Mapping[Hashable, int],
    widths: Mapping[Hashable, float],
    across: Mapping[Hashable, float],
    blocks: list[list[Hashable]],
) -> dict[Hashable, float]:
    """Make each block a rigid rectangle, and move it towards its neighbours as far as the others allow."""
    blocks = sorted(blocks, key=lambda block: float(np.mean([across[node] for node in block])))
    tops, bottoms = (np.array([end(depth[node] for node in block) for block in blocks]) for end in (min, max))
    halves = np.zeros(len(blocks))
    places: dict[Hashable, tuple[int, float]] = {}  # each node's block, and its distance from the block's centre
    for b, block in enumerate(blocks):
        for _, members in groupby(sorted(block, key=lambda node: (depth[node], across[node])), depth.get):
            row = list(members)
            own = np.array([widths[node] for node in row])
            places |= {node: (b, x) for node, x in zip(row, own.cumsum() - own / 2 - own.sum() / 2, strict=True)}
            halves[b] = max(halves[b], own.sum() / 2)
    # room[a, b] is the least distance from a to a block b on its right that shares a layer with it.
    shares = np.triu((tops[:, None] <= bottoms) & (tops <= bottoms[:, None]), 1)
    room, centres = np.where(shares, halves[:, None] + halves, -np.inf), np.zeros(len(blocks))
    for b in range(len(blocks)):
        centres[b] = (centres + room[:, b]).max(initial=0)
    for b in [*range(len(blocks)), *reversed(range(len(blocks)))] * SWEEPS:
        pairs = [(places[node], places[other]) for node in blocks[b] for other in nx.all_neighbors(proper, node)]
        pulls = [centres[a] + theirs - ours for (_, ours), (a, theirs) in pairs if a != b]
        centres[b] = np.clip(np.mean(pulls or centres), (centres + room[:, b]).max(), (centres - room[b]).min())
    return {node: centres[b] + offset for node, (b, offset) in places.items()}


def spread(graph: nx.Graph) -> Layout:
    """Kamada and Kawai's method, turned so that the edges of a grid run level, with overlaps pushed apart."""
    nodes = list(graph)
    hops = nx.floyd_warshall_numpy(graph)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() / 2 + 1.2
    # Classical scaling is a start from which a grid does not fold. The noise parts nodes that it puts together.
    centring = np.eye(len(nodes)) - 1 / len(nodes)
    values, vectors = np.linalg.eigh(-0.5 * centring @ hops**2 @ centring)
    start = np.random.default_rng(0).normal(scale=0.05, size=(len(nodes), 2))
    start += (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]
    lengths = {u: dict(zip(nodes, row, strict=True)) for u, row in zip(nodes, hops, strict=True)}
    found = nx.kamada_kawai_layout(graph, lengths, dict(zip(nodes, start, strict=True)))
    at = np.array([complex(*found[node]) for node in nodes])
    edges = (at[:, None] - at)[hops == 1]
    if len(edges):
        at *= np.exp(-0.25j * np.angle((edges**4).sum())) / np.median(np.abs(edges))
    if np.ptp(at.imag) > np.ptp(at.real):
        at *= 1j
    return Layout(dict(zip(nodes, _apart(np.column_stack([at.real, at.imag])), strict=True)), {})


def _apart(points: Floats) -> Floats:
    for _ in range(300):
        offsets = points[:, None] - points
        distances = np.abs(offsets).max(axis=2) + np.eye(len(points))
        points = points + 0.3 * (offsets * (1 / distances - 1).clip(0, 5)[..., None]).sum(axis=1)
    return points / min(distances.min(), 1)
