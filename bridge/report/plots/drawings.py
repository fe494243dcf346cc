"""What the graph of each kind of model shows: which variables, their cards, and where they go."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import networkx as nx
import numpy as np

from bridge.core.names import Name, Names
from bridge.models.sequences import SequenceProblem
from bridge.models.spec import Problem
from bridge.report.plots.cards import Card, card_of
from bridge.report.plots.layout import Layout, layered, spread
from bridge.report.plots.pymc_cards import card_of_node, is_element
from bridge.report.pymc_models import nodes_of
from bridge.report.readings import Readings
from bridge.report.style import label
from bridge.structure.graphs import graph_of

if TYPE_CHECKING:
    import pymc as pm

MOST_STEPS, MOST_SLICES = 8, 4


class Drawing(NamedTuple):
    """`part` says in words which part of a large graph is `shown`. `plates` has the label of each array's plate."""

    shown: nx.Graph
    layout: Layout
    cards: Mapping[Hashable, Card]
    part: str
    plates: Mapping[Hashable, str] = {}


def of_network(problem: Problem, read: list[Readings], around: Name | None, most: int) -> Drawing:
    observed, is_set = problem.evidence_in_words(), problem.spec.interventions
    centre = [] if around is None else [problem.names[problem.names.position(around)]]
    shown, part = _nearest(graph_of(problem), [*centre, *observed], most)
    titles = {name: f"do({label(name, 16)})" if name in is_set else label(name, 20) for name in shown}
    cards: dict[Hashable, Card] = {name: card_of(name, title, read, name in observed) for name, title in titles.items()}
    if shown.is_directed():
        return Drawing(shown, layered(shown), cards, part)
    # Its edges run in all directions, so they need more room between the cards.
    return Drawing(shown, Layout({node: 1.2 * at for node, at in spread(shown).centres.items()}, {}), cards, part)


def of_pymc(model: "pm.Model", given: Sequence[Name], read: list[Readings], around: Name | None, most: int) -> Drawing:
    """The variables as they were written, with a plate round the arrays of equal dimensions."""
    nodes = {node.name: node for node in nodes_of(model)}
    full, names = nx.DiGraph(), Names(list(nodes))
    full.add_nodes_from(nodes)
    full.add_edges_from((parent, node.name) for node in nodes.values() for parent in node.parents)
    centre: list[Name] = []
    if around is not None:
        centre = [name for name in nodes if is_element(around, name)] or [names[names.position(around)]]
    shown, part = _nearest(full, [*centre, *(name for name in nodes if nodes[name].observed)], most)
    cards = {name: card_of_node(nodes[name], read, given) for name in shown}
    plates = {name: nodes[name].plate for name in shown if nodes[name].plate}
    return Drawing(shown, layered(shown, plates), cards, part, plates)


def _nearest(full: nx.Graph, starts: Sequence[Name], most: int) -> tuple[nx.Graph, str]:
    """The `most` nodes nearest to the first start, and words for the title if those are not all."""
    starts = [*starts, *full]
    shown = full.copy()
    shown.remove_nodes_from(set(full).difference(islice(_outwards(full.to_undirected(), starts), most)))
    return shown, f"The {most} of {len(full):,} variables nearest to {label(starts[0], 20)}" * (len(shown) < len(full))


def _outwards(undirected: nx.Graph, starts: Iterable[Name]) -> Iterable[Name]:
    reached = set()
    for start in starts:
        for layer in () if start in reached else nx.bfs_layers(undirected, [start]):
            reached.update(layer)
            yield from layer


def of_steps(problem: SequenceProblem, read: list[Readings], around: Name | None, most: int) -> Drawing:
    """A few steps from left to right, each laid out alike. Below a chain's step is what was seen there."""
    total, names, is_chain = len(problem.timeline), problem.names_at(0), not problem.spec.step_columns.by_name
    count = min(max(most // len(names), 2), MOST_STEPS if is_chain else MOST_SLICES, total)
    first = max(min((0 if around is None else problem.step_of(around)) - count // 2, total - count), 0)
    one_step = nx.DiGraph()
    one_step.add_nodes_from(names)
    one_step.add_edges_from(problem.links_at(0))
    within = layered(one_step)
    stride = np.ptp([x for x, _ in within.centres.values()]) + (1 if is_chain else 1.25)
    shown, layout = nx.DiGraph() if problem.spec.directed else nx.Graph(), Layout({}, {})
    cards: dict[Hashable, Card] = {}
    for step in range(first, first + count):
        own, shift = dict(zip(names, problem.names_at(step), strict=True)), np.array([stride * (step - first), 0])
        for name, node in own.items():
            title = f"step {node}" if is_chain else label(node, 20)
            cards[node] = card_of(node, title, read, node in problem.observed_at(step))
            layout.centres[node] = within.centres[name] + shift
        layout.bends.update({(own[u], own[v]): [at + shift for at in via] for (u, v), via in within.bends.items()})
        shown.add_edges_from((u, v) for u, v in problem.links_at(step) if u in cards)
        if is_chain and (seen := problem.seen_at(step)):
            shown.add_edge(step, ("seen", step))
            cards["seen", step] = Card(label(seen, 20), observed=True)
            layout.centres["seen", step] = layout.centres[step] + (0, 0.8)
    return Drawing(shown, layout, cards, f"Steps {first:,} to {first + count - 1:,} of {total:,}" * (count < total))
