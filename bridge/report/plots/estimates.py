"""The marginals of several methods side by side, and their errors."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bridge.answers.verdict import Comparison
from bridge.core.arrays import Floats, Ints
from bridge.core.options import whole
from bridge.report.plots.sources import Source, answers_in, checked_comparison, lineups_of
from bridge.report.readings import Lineup, Readings
from bridge.report.style import INK, WIDTH, colour, figure_of, inches, label, legend_below, marker, panels

#: An error bar reaches this many standard errors each way.
REACH = 1.96

MOST_ROWS = 10


def marginals(source: Source, *, most: int = MOST_ROWS, ax: Axes | None = None) -> Figure:
    """Each method's marginals, with 95% error bars for samplers. Of many, the `most` on which they differ most."""
    return _alone(draw_marginals, source, most, ax)


def errors(result: Comparison, *, most: int = MOST_ROWS, ax: Axes | None = None) -> Figure:
    """Each method's marginals minus the exact ones, or else minus those of the method that the verdicts used."""
    return _alone(draw_errors, checked_comparison(result), most, ax)


def _alone(draw: Callable[[Axes, Lineup, Ints], None], source: Source, most: int, ax: Axes | None) -> Figure:
    """A panel for each kind of variable. The caller's axes get the first."""
    parts = chosen_rows(source, most)
    heights = [height_for(*part) for part in parts]
    with panels(ax, WIDTH, heights, 0.9) as axes:
        for each, part in zip(axes, parts, strict=False):
            draw(each, *part)
        legend_below(axes[-1], keys(source))
        return figure_of(axes[0])


def chosen_rows(source: Source, most: int) -> list[tuple[Lineup, Ints]]:
    """The rows to draw of each kind of variable. Measurements that were all observed get no panel."""
    parts = lineups_of(source)
    parts = [lined for lined in parts if lined.first.discrete or lined.first.values[1::2].any()] or parts
    return [(lined, lined.worst(whole("most", most, 1))) for lined in parts]


def height_for(lined: Lineup, rows: Ints) -> float:
    return 0.9 + len(rows) * max(0.16 + 0.042 * len(lined.methods), 0.34)


def keys(source: Source) -> list[Line2D]:
    """A legend entry for each method, with its verdict."""
    verdicts = source.verdicts if isinstance(source, Comparison) else {}
    entries = [
        Line2D([], [], ls="", color=colour(m), marker=marker(m), label=f"{m}: {verdicts[m].status}" if verdicts else m)
        for m in answers_in(source)
    ]
    if isinstance(source, Comparison) and source.reference is not None and source.reference.method not in verdicts:
        entries.insert(0, Line2D([], [], ls="", color=INK, marker="|", markersize=9, label="exact"))
    return entries


def draw_marginals(ax: Axes, lined: Lineup, rows: Ints) -> None:
    _draw(ax, lined, rows, np.zeros(len(rows)), np.ones(len(rows)))
    if lined.exact:
        places = np.arange(len(rows))
        ax.vlines(lined.first.values[rows], places - 0.46, places + 0.46, color=INK, lw=0.7, zorder=2)
    if lined.first.discrete:
        ax.set_xlim(-0.03, 1.03)
    ax.set_xlabel(("probability" if lined.first.discrete else "value") + _bars_note(lined, " "))
    ax.set_title(f"{'Marginals' if lined.first.discrete else 'Means and sds'}{_selection(lined, rows)}")


def draw_errors(ax: Axes, lined: Lineup, rows: Ints) -> None:
    _draw(ax, lined, rows, lined.first.values[rows], lined.first.units[rows])
    ax.axvline(0, color=INK, lw=0.7, zorder=2)
    reach = max(*np.abs(ax.get_xlim()), 1e-3)  # so that rounding does not look like error
    ax.set_xlim(-reach, reach)
    ax.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))
    unit = "" if lined.first.discrete else ", in sd"
    ax.set_xlabel(f"estimate − {lined.baseline}{unit}" + _bars_note(lined, " " if lined.exact else "\n"))
    ax.set_title(f"{'Errors' if lined.exact else 'Differences'}{_selection(lined, rows)}")


def _draw(ax: Axes, lined: Lineup, rows: Ints, origins: Floats, units: Floats) -> None:
    """A band for each row, and in it a marker for each method at (value - origin) / unit."""
    places = np.arange(len(rows))
    for m, (method, read) in enumerate(lined.methods.items()):
        ax.errorbar(
            (read.values[rows] - origins) / units,
            places + 0.8 * ((m + 0.5) / len(lined.methods) - 0.5),
            xerr=None if read.errors is None else REACH * read.errors[rows] / units,
            fmt=marker(method),
            color=colour(method),
            markersize=3.8,
            elinewidth=1.1,
            label=method,
            zorder=3,
        )
    for place in places[::2]:
        ax.axhspan(place - 0.5, place + 0.5, color="#f3f5f8", lw=0, zorder=0)
    ax.set_yticks(places, [row_label(lined.first, row) for row in rows.tolist()])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")


def row_label(read: Readings, row: int) -> str:
    shown, state = label(read.title(read.owner(row)), 20), read.label(row)[1]
    parts = (shown, f"= {label(state, 16)}") if read.discrete else (f"{state} of", shown)
    return ("\n" if inches(" ".join(parts), 9) > 1.7 else " ").join(parts)


def _bars_note(lined: Lineup, gap: str) -> str:
    return f"{gap}(bars: 95%)" if any(read.errors is not None for read in lined.methods.values()) else ""


def _selection(lined: Lineup, rows: Ints) -> str:
    if len(rows) == len(lined.informative):
        return ""
    return f": {'worst' if lined.gaps.any() else 'first'} {len(rows)} of {len(lined.informative):,}"
