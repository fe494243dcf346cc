"""The graph, with a card of posterior bars for each variable."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bridge.answers.answer import Answer
from bridge.answers.verdict import Comparison
from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.core.options import whole
from bridge.inputs.timeline import At
from bridge.models.bayesian import BayesianNetwork
from bridge.models.continuous import Continuous
from bridge.models.dynamic import DynamicProblem
from bridge.models.hmm import HMMProblem
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Evidence, Problem, Spec
from bridge.queries.infer import problem_of
from bridge.report.plots.cards import GAP, Card, card_of, draw_card, draw_edge
from bridge.report.plots.layout import Layout, layered, spread
from bridge.report.plots.sources import posterior_of
from bridge.report.readings import Readings, all_readings, observed_in, seen_at
from bridge.report.style import figure_of, label, panel
from bridge.report.views.of_answers import heading_of
from bridge.structure.graphs import graph_of

MOST_STEPS, MOST_SLICES = 8, 4

#: The part of a graph that is shown, where its nodes go, their cards, and words for the title.
Drawing = tuple[nx.Graph, Layout, Mapping[Hashable, Card], str]


def graph(
    model: Spec | Comparison,
    evidence: Evidence = None,
    *,
    answer: Answer | None = None,
    around: Name | None = None,
    most: int = 40,
    ax: Axes | None = None,
) -> Figure:
    """The graph of a model or a comparison, with the evidence marked and the bars of `answer`, or the exact ones.

    Of a large model it shows the `most` variables nearest to `around`: by default the one on which the methods
    differ most, or else one with evidence.
    """
    problem, answer, worst = posterior_of(model, evidence, answer)
    most, read = whole("most", most, 1), [] if answer is None else all_readings(answer)
    if isinstance(problem, ChainProblem):
        centre = 0 if around is None else problem.names.position(around, "step")
        shown, layout, cards, part = _unrolled(problem, read, centre, min(most, MOST_STEPS))
    elif isinstance(problem, DynamicProblem):
        around = worst if around is None else around
        centre = 0 if around is None else _step_of(problem, around)
        shown, layout, cards, part = _slices(problem, read, centre, most)
    else:
        # A continuous form keeps the edges of its free variables only, so the graph is taken from the model.
        full = graph_of(problem_of(getattr(model, "model", model)) if isinstance(problem, Continuous) else problem)
        shown, layout, cards, part = _network(problem, full, read, worst if around is None else around, most)
    width = max(card.width for card in cards.values())
    pitch = np.array([width, max(card.height for card in cards.values())]) + GAP
    if not (shown.is_directed() or isinstance(problem, ChainProblem)):
        pitch += 0.2
    points = pitch * np.array([*layout.centres.values(), *(p for bends in layout.bends.values() for p in bends)])
    reach = np.zeros_like(points) + 0.05
    reach[: len(cards)] += [(width / 2, cards[node].height / 2) for node in layout.centres]
    low, high = (points - reach).min(axis=0), (points + reach).max(axis=0)
    size, given = high - low, ax is not None
    with panel(ax, max(size[0], 4.2) + 0.1, size[1] + (0.5 if part else 0.33)) as ax:
        room = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi
        scale = float((room / size).min()) if given else 1.0
        spare = 0 if given else max(4.2 - size[0], 0) / 2
        ax.set(xlim=(low[0] - spare, high[0] + spare), ylim=(high[1], low[1]), aspect="equal")
        ax.set_axis_off()
        boxes = {node: draw_card(ax, card, pitch * layout.centres[node], width, scale) for node, card in cards.items()}
        for u, v in shown.edges:
            ends = [pitch * point for point in (layout.centres[u], *layout.bends.get((u, v), ()), layout.centres[v])]
            draw_edge(ax, ends, (boxes[u], boxes[v]), pitch[1] - GAP[1], shown.is_directed(), scale)
        title = "The graph" if answer is None else heading_of(answer)
        marked = "; evidence in amber" if any(card.observed for card in cards.values()) else ""
        ax.set_title(f"{title}{marked}{part}")
        return figure_of(ax)


def _network(problem: Problem, full: nx.Graph, read: list[Readings], around: Name | None, most: int) -> Drawing:
    observed = observed_in(problem)
    centre = problem.names[problem.names.position(around)] if around is not None else (*observed, problem.names[0])[0]
    near = set(islice(_outwards(full.to_undirected(), [centre, *observed, *full]), most))
    shown = full.copy()
    shown.remove_nodes_from(set(full) - near)
    is_set = problem.spec.interventions if isinstance(problem.spec, BayesianNetwork) else {}
    titles = {name: f"do({label(name, 16)})" if name in is_set else label(name, 20) for name in shown}
    cards: dict[Hashable, Card] = {name: card_of(name, title, read, name in observed) for name, title in titles.items()}
    part = f"\nThe {most} of {len(full):,} variables nearest to {label(centre, 20)}" if len(near) < len(full) else ""
    return shown, layered(shown) if shown.is_directed() else spread(shown), cards, part


def _outwards(undirected: nx.Graph, starts: Iterable[Name]) -> Iterable[Name]:
    reached = set()
    for start in starts:
        for layer in () if start in reached else nx.bfs_layers(undirected, [start]):
            reached.update(layer)
            yield from layer


def _unrolled(problem: ChainProblem, read: list[Readings], centre: int, most: int) -> Drawing:
    """A row of steps, with what was seen at each below it."""
    first = max(min(centre - most // 2, len(problem.names) - most), 0)
    steps = range(first, min(first + most, len(problem.names)))
    shown = nx.path_graph(steps, nx.DiGraph if isinstance(problem, HMMProblem) else nx.Graph)
    cards: dict[Hashable, Card] = {step: card_of(step, f"step {step}", read, False) for step in steps}
    centres: dict[Hashable, Floats] = {step: np.array([step, 0.0]) for step in steps}
    for step in filter(lambda step: seen_at(problem, step), steps):
        shown.add_edge(step, ("seen", step))
        cards["seen", step] = Card(label(seen_at(problem, step), 20), observed=True)
        centres["seen", step] = np.array([step, 0.8])
    part = f"\nSteps {steps[0]:,} to {steps[-1]:,} of {len(problem.names):,}" if len(steps) < len(problem.names) else ""
    return shown, Layout(centres, {}), cards, part


def _step_of(problem: DynamicProblem, around: Name) -> int:
    """From a step, or from a variable at a step."""
    position = problem.names.find(around)
    return problem.timeline.position(around, "step") if position is None else problem.names.place(position)[0]


def _slices(problem: DynamicProblem, read: list[Readings], centre: int, most: int) -> Drawing:
    """A few steps of a dynamic network from left to right, each laid out alike."""
    spec = problem.spec
    count = min(max(most // len(spec.variables), 2), MOST_SLICES, problem.steps)
    first = max(min(centre - count // 2, problem.steps - count), 0)
    one_step = nx.DiGraph()
    one_step.add_nodes_from(spec.variables)
    one_step.add_edges_from((parent, name) for name, parents in spec.parents.items() for parent in parents)
    within = layered(one_step)
    stride = np.array([np.ptp([x for x, _ in within.centres.values()]) + 1.25, 0])
    shown, layout = nx.DiGraph(), Layout({}, {})
    cards: dict[Hashable, Card] = {}
    for step in range(first, first + count):
        known = observed_in(problem.between(step, step + 1))
        for name in spec.variables:
            node: Any = At(name, step)
            shown.add_node(node)
            shown.add_edges_from((At(parent, step), node) for parent in spec.parents[name])
            shown.add_edges_from((At(source, step - 1), node) for source in spec.previous[name] if step > first)
            cards[node] = card_of(node, label(node, 20), read, (name, 0) in known)
            layout.centres[node] = within.centres[name] + stride * (step - first)
        for (u, v), bends in within.bends.items():
            layout.bends[(u, step), (v, step)] = [bend + stride * (step - first) for bend in bends]
    part = f"\nSteps {first:,} to {first + count - 1:,} of {problem.steps:,}" if count < problem.steps else ""
    return shown, layout, cards, part
