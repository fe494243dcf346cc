"""The graph, with a card of posterior bars for each variable."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bridge.answers.answer import Answer
from bridge.answers.fitted import Fitted
from bridge.answers.verdict import Comparison
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError, NotApplicable, TooLarge
from bridge.core.names import Name
from bridge.core.options import whole
from bridge.models.sequences import stepped
from bridge.models.spec import Evidence, Spec
from bridge.report.plots import drawings
from bridge.report.plots.cards import GAP, PLATE_FOOT, PLATE_SIDE, WEAK, draw_card, draw_edge, draw_plate
from bridge.report.plots.drawings import Drawing
from bridge.report.plots.sources import posterior_of
from bridge.report.pymc_models import given_in, pymc_model_in
from bridge.report.readings import USABLE, all_readings
from bridge.report.style import WIDTH, figure_of, inches, label, panel
from bridge.report.views.of_answers import heading_of


def graph(
    model: Spec | Comparison | Fitted,
    evidence: Evidence = None,
    *,
    answer: Answer | None = None,
    around: Name | None = None,
    most: int = 40,
    ax: Axes | None = None,
) -> Figure:
    """The graph of a model, fit or comparison, with the evidence marked and the bars of `answer`, or the exact ones.

    Of a large model it shows the `most` variables nearest to `around`: by default the one on which the methods
    differ most, or else one with evidence. A PyMC model has its plates. A fitted network's weak arrows are faint.
    """
    source = model.model if isinstance(model, Fitted) else model
    drawing, answer = _drawing(source, evidence, answer, around, whole("most", most, 1))
    strengths = {}
    if hasattr(model, "arrows"):
        strengths = {(row.parent, row.child): row.strength for row in model.arrows().itertuples()}
    title = "The graph" if answer is None else heading_of(answer) + _distrust(source, answer)
    lines = [title + "; evidence in amber" * any(card.observed for card in drawing.cards.values()), drawing.part]
    if any(strengths.get(edge, 1) < WEAK for edge in drawing.shown.edges):
        lines.append("Dashed arrows appear in under half of the refits")
    return _draw(drawing, list(filter(None, lines)), strengths, ax)


def _drawing(
    source: Spec | Comparison, evidence: Evidence, answer: Answer | None, around: Name | None, most: int
) -> tuple[Drawing, Answer | None]:
    written = pymc_model_in(source.model if isinstance(source, Comparison) else source)
    try:
        problem, answer, worst = posterior_of(source, evidence, answer)
    except (ModelError, NotApplicable, TooLarge):
        if written is None or evidence is not None or answer is not None:
            raise
        return drawings.of_pymc(written, [], [], around, most), None  # a model that we cannot answer still has a graph
    shown = [] if answer is None else all_readings(answer), worst if around is None else around, most
    if written is not None:
        given = given_in(source.evidence if isinstance(source, Comparison) else evidence)
        return drawings.of_pymc(written, list(given), *shown), answer
    steps = stepped(problem)
    return drawings.of_network(problem, *shown) if steps is None else drawings.of_steps(steps, *shown), answer


def _distrust(source: Spec | Comparison, answer: Answer) -> str:
    """Bars that cannot be used say so."""
    if isinstance(source, Comparison) and source.answers.get(answer.method) is answer:
        status = source.verdicts[answer.method].status
        return "" if status in USABLE or answer is source.reference else f" ({status})"
    return " (in doubt)" if answer.doubt else ""


def _draw(drawing: Drawing, title: list[str], strengths: Mapping[Any, float], ax: Axes | None) -> Figure:
    shown, layout, cards, _, plates = drawing
    labels = {plate: label(plate, 30) for plate in plates.values()}
    width = max([card.width for card in cards.values()] + [inches(text, 7.5) for text in labels.values()])
    tallest = max(card.height for card in cards.values())
    pitch = GAP + np.array([width, tallest + PLATE_FOOT / 2 * bool(plates)])
    corners = {
        node: pitch * layout.centres[node] + np.outer([-0.5, 0.5], (width, card.height)) for node, card in cards.items()
    }
    frames = {plate: _frame(corners, [node for node in plates if plates[node] == plate]) for plate in labels}
    bends = [pitch * point for points in layout.bends.values() for point in points]
    points = np.vstack([*corners.values(), *frames.values(), *bends])
    low, high = points.min(axis=0) - 0.05, points.max(axis=0) + 0.05
    size, given = high - low, ax is not None
    across = max(size[0], WIDTH - 0.1, *(inches(line, 10) + 0.1 for line in title))
    with panel(ax, across + 0.1, size[1] + 0.16 + 0.17 * len(title)) as ax:
        room = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi
        scale = float((room / size).min()) if given else 1.0
        spare = 0 if given else (across - size[0]) / 2
        ax.set(xlim=(low[0] - spare, high[0] + spare), ylim=(high[1], low[1]), aspect="equal")
        ax.set_axis_off()
        for plate, frame in frames.items():
            draw_plate(ax, labels[plate], frame[0], frame[1], scale)
        boxes = {node: draw_card(ax, card, pitch * layout.centres[node], width, scale) for node, card in cards.items()}
        for u, v in shown.edges:
            ends = [pitch * point for point in (layout.centres[u], *layout.bends.get((u, v), ()), layout.centres[v])]
            draw_edge(ax, ends, (boxes[u], boxes[v]), tallest, shown.is_directed(), scale, strengths.get((u, v), 1))
        ax.set_title("\n".join(title))
        return figure_of(ax)


def _frame(corners: Mapping[Hashable, Floats], members: list[Hashable]) -> Floats:
    """The top left and the bottom right corner of the plate round these cards."""
    points = np.vstack([corners[node] for node in members])
    return np.array([points.min(axis=0) - PLATE_SIDE, np.add(points.max(axis=0), (PLATE_SIDE, PLATE_FOOT))])
