"""The pieces of a drawn graph: a card for each variable, and the edges between cards. Lengths are in inches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch, PathPatch, Rectangle
from matplotlib.path import Path

from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.report.readings import CERTAIN, Readings
from bridge.report.style import FAINT, INK, MUTED, inches, label

ROW, HEAD, MARGIN = 0.17, 0.22, 0.06
GAP = np.array([0.2, 0.36])

#: The room that a plate takes beside and above its cards, and below them for its label.
PLATE_SIDE, PLATE_FOOT = 0.06, 0.19

MOST_STATES = 5
BAR, EVIDENCE, EVIDENCE_BAR = "#a9cfea", "#f7cf7f", "#fbe6bb"
PLATE = "#f7f9fb"

#: An arrow is drawn more faintly the lower its strength, and dashed below this.
WEAK = 0.5


class Card(NamedTuple):
    """A name, and rows of (state, value as text, length of the bar)."""

    name: str
    rows: Sequence[tuple[str, str, float]] = ()
    observed: bool = False

    @property
    def width(self) -> float:
        lines = [inches(self.name, 8), *(inches(f"{state}   {text}", 7.5) for state, text, _ in self.rows)]
        return max(max(lines) + 2 * MARGIN + 0.04, 0.85)

    @property
    def height(self) -> float:
        return HEAD + ROW * len(self.rows) + MARGIN * bool(self.rows)


def card_of(name: Name, title: str, parts: Sequence[Readings], observed: bool) -> Card:
    read = next((part for part in parts if part.variables.names.find(name) is not None), None)
    if read is None:
        return Card(title, (), observed)
    v = read.variables.names.position(name)
    states, values = read.variables.states[v], read.values[read.variables.span(v)]
    if not read.discrete:
        return Card(title, [(str(state), f"{x:.4g}", 0) for state, x in zip(states, values, strict=True)], observed)
    return Card(title, bars(states, values), observed)


def bars(states: Sequence[Name], values: Floats) -> list[tuple[str, str, float]]:
    """Rows for the most probable states, and one for the rest."""
    kept = np.sort(np.argsort(-values, kind="stable")[: MOST_STATES - (len(states) > MOST_STATES)])
    rows = [(label(states[s], 18), values[s]) for s in kept]
    if len(kept) < len(states):
        rows.append((f"{len(states) - len(kept):,} more", np.delete(values, kept).sum()))
    return [(state, _percent(p), p) for state, p in rows]


def _percent(p: float) -> str:
    """Only certainty is written 0% or 100%."""
    if p == 0 or p > CERTAIN:
        return f"{p:.0%}"
    return "<0.1%" if p < 0.0005 else ">99.9%" if p > 0.9995 else f"{p:.1%}"


def draw_card(ax: Axes, card: Card, centre: Floats, width: float, scale: float) -> FancyBboxPatch:
    left, top = centre - (width / 2, card.height / 2)
    box = FancyBboxPatch((left, top), width, card.height, "round,pad=0,rounding_size=0.05", fc="white", lw=0, zorder=2)
    _add(ax, box)
    head = Rectangle((left, top), width, HEAD, fc=EVIDENCE if card.observed else FAINT, lw=0, zorder=3)
    _add(ax, head).set_clip_path(box)
    _add(
        ax,
        FancyBboxPatch((left, top), width, card.height, box.get_boxstyle(), fill=False, ec="#98a2ae", lw=0.7, zorder=4),
    )
    text: dict[str, Any] = {"va": "center_baseline", "zorder": 5, "color": INK, "in_layout": False}
    ax.text(centre[0], top + HEAD / 2, card.name, ha="center", size=8 * scale, **text)
    for r, (state, value, share) in enumerate(card.rows):
        y = top + HEAD + MARGIN / 2 + ROW * r
        fill = EVIDENCE_BAR if card.observed else BAR
        _add(ax, Rectangle((left + 0.03, y + 0.01), share * (width - 0.06), ROW - 0.02, fc=fill, lw=0, zorder=3))
        ax.text(left + MARGIN, y + ROW / 2, state, size=7.5 * scale, **text)
        ax.text(left + width - MARGIN, y + ROW / 2, value, ha="right", size=7.5 * scale, **text)
    return box


def draw_plate(ax: Axes, name: str, low: Floats, high: Floats, scale: float) -> None:
    """A frame between two corners, with its label at the foot."""
    (width, height), (x, y) = high - low, high - (PLATE_SIDE, PLATE_FOOT / 2)
    frame = FancyBboxPatch(tuple(low), width, height, "round,pad=0,rounding_size=0.08", fc=PLATE, ec="#b4bcc6", lw=0.7)
    _add(ax, frame).set_zorder(0)
    ground = {"fc": PLATE, "lw": 0, "pad": 0.5, "alpha": 0.7}  # an arrow may pass behind the label
    ax.text(x, y, name, ha="right", va="center", size=7.5 * scale, color=MUTED, bbox=ground, in_layout=False)


def draw_edge(
    ax: Axes,
    points: list[Floats],
    boxes: Sequence[FancyBboxPatch],
    tallest: float,
    directed: bool,
    scale: float,
    strength: float = 1.0,
) -> None:
    """An edge. An arrow that goes down leaves the bottom of a card and curves only in the gaps between layers."""
    ink = to_hex(1 - (1 - np.array(to_rgb(MUTED))) * (0.25 + 0.75 * strength))
    line: dict[str, Any] = {"ec": ink, "lw": 0.8 * scale, "ls": (0, (3, 2)) if strength < WEAK else "-", "zorder": 1}
    look: dict[str, Any] = {"color": ink, "lw": 0.8 * scale, "mutation_scale": 8 * scale, "arrowstyle": "-|>"}
    if not directed:
        _add(ax, PathPatch(Path(points), **line))
        return
    if points[-1][1] - points[0][1] < tallest + GAP[1] - 1e-6:
        _add(ax, FancyArrowPatch(*map(tuple, points), patchA=boxes[0], patchB=boxes[1], shrinkA=0, shrinkB=0, **look))
        return
    xs = [point[0] for point in points]
    reach = 0.36 * boxes[0].get_width()
    xs[0], xs[-1] = xs[0] + reach * np.tanh((xs[1] - xs[0]) / 2), xs[-1] + reach * np.tanh((xs[-2] - xs[-1]) / 2)
    vertices, codes = [(xs[0], points[0][1] + boxes[0].get_height() / 2)], [Path.MOVETO]
    for i in range(1, len(points)):
        leaves, arrives = points[i - 1][1] + tallest / 2, points[i][1] - tallest / 2 - 0.08 * (i == len(points) - 1)
        middle = (leaves + arrives) / 2
        vertices += [(xs[i - 1], leaves), (xs[i - 1], middle), (xs[i], middle), (xs[i], arrives)]
        codes += [Path.LINETO, *[Path.CURVE4] * 3]
    tip = (xs[-1], points[-1][1] - boxes[1].get_height() / 2)
    _add(ax, PathPatch(Path(vertices, codes), fill=False, **line))
    _add(ax, FancyArrowPatch(vertices[-1], tip, shrinkA=0, shrinkB=0, **look))


def _add(ax: Axes, patch: Patch) -> Artist:
    """The limits are already set, and measuring hundreds of curves for them and for the layout takes seconds."""
    patch.set_in_layout(False)
    return ax.add_artist(patch)
