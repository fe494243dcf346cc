"""The look that all plots share. It holds only while one is drawn: Matplotlib's own settings are left as they were."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import LogLocator, NullFormatter

from bridge.core.errors import OptionError
from bridge.report.sheet import literal

INK, MUTED, FAINT, BLUE, ORANGE = "#22272e", "#66707c", "#e3e7ec", "#0072b2", "#d55e00"

# Colours that colour-blind readers tell apart, from the palettes of Okabe and Ito and of Paul Tol. With so many
# methods some are still close, so each has a marker too.
METHODS = {
    "exact": (INK, "o"),
    "enumeration": ("#999999", "h"),
    "elimination": (BLUE, "s"),
    "propagation": ("#56b4e9", "D"),
    "gibbs": (ORANGE, "o"),
    "metropolis": ("#882255", "P"),
    "single-site": ("#e69f00", "s"),
    "nuts": ("#332288", "X"),
    "advi": ("#cc79a7", "v"),
    "mean-field": ("#009e73", "^"),
    "loopy": ("#999933", "<"),
    "em": ("#117733", "D"),
}

#: The colours of a verdict's word, and of the ground behind it.
VERDICTS = {
    "agrees": ("#00614a", "#d5f0e6"),
    "passes": ("#2c6214", "#e6f3d6"),
    "biased": ("#7a4b00", "#fdeabf"),
    "unconverged": ("#5a3d99", "#e8e0f7"),
    "disagrees": ("#ffffff", "#b3261e"),
    "unchecked": ("#0b5585", "#dcedf9"),
    "skipped": ("#555e69", "#eceff3"),
    "failed": ("#ffffff", "#b3261e"),
}

#: For what is not a method: states, chains, restarts.
SERIES = ("#4a7fb5", "#e3b23c", "#cc6677", "#44aa99", "#88ccee", "#aa4499", "#117733", "#332288")

SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "text.color": INK,
    "figure.facecolor": "white",
    "figure.dpi": 130,
    "figure.titlesize": 12,
    "axes.facecolor": "white",
    "axes.edgecolor": "#b4bcc6",
    "axes.labelcolor": MUTED,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=SERIES),
    "grid.color": FAINT,
    "xtick.color": "#b4bcc6",
    "ytick.color": "#b4bcc6",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}

#: The width of a panel, in inches. At this width its text can still be read on a phone.
WIDTH = 4.3

#: The width of an average letter at the usual size, in inches.
LETTER = 0.08

#: While this is set, figures are made without pyplot, so no window or notebook shows them.
offscreen = ContextVar("offscreen", default=False)

_drawing = threading.RLock()


def colour(method: str) -> str:
    return METHODS.get(method, (MUTED, "o"))[0]


def marker(method: str) -> str:
    return METHODS.get(method, (MUTED, "o"))[1]


def label(name: object, most: int = 28) -> str:
    """A name for a plot, no wider than `most` average letters. The middle of a longer one is left out."""
    whole = text = literal(name)
    kept = min(len(whole), 2 * most)
    while kept > 2 and (len(text) > 2 * most or (2 * len(text) > most and inches(text, 9) > most * LETTER)):
        kept -= 1
        text = f"{whole[: (kept + 1) // 2]}…{whole[-(kept // 2) :]}"
    return text


@lru_cache(maxsize=4096)
def inches(text: str, size: float) -> float:
    """The width of a line of text, at a size in points."""
    font = font_manager.FontProperties(family=fonts(), size=size)
    return text_to_path.get_text_width_height_descent(text, font, False)[0] / 72


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """A new figure of this many inches, to draw on inside the block."""
    with styled():
        if offscreen.get():
            figure = Figure((width, height), layout="constrained")
        else:
            import matplotlib.pyplot as plt

            figure = plt.figure(figsize=(width, height), layout="constrained")
        yield figure
        for ax in figure.axes:
            finish(ax)


@contextmanager
def panel(ax: Axes | None, width: float = 6.4, height: float = 3.6) -> Iterator[Axes]:
    """The caller's axes, or else those of a new figure."""
    if ax is None:
        with canvas(width, height) as figure:
            yield figure.add_subplot()
    elif isinstance(ax, Axes):
        with styled():
            yield ax
            finish(ax)
    else:
        raise OptionError(f"`ax` must be one Matplotlib Axes, not a {type(ax).__name__}.")


@contextmanager
def panels(ax: Axes | None, width: float, heights: Sequence[float], margin: float) -> Iterator[list[Axes]]:
    """The caller's axes alone, or else a new figure's column of panels, with a `margin` for a legend below them."""
    if ax is None:
        with canvas(width, sum(heights) + margin) as figure:
            ratios = [height - 0.7 for height in heights]  # titles and axis labels take the rest
            yield list(figure.subplots(len(heights), squeeze=False, height_ratios=ratios)[:, 0])
    else:
        with panel(ax) as given:
            yield [given]


def legend_below(ax: Axes, handles: Sequence[Artist] | None = None) -> None:
    """A legend under the axis label, where it can hide nothing."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    labels = [str(handle.get_label()) for handle in handles]
    width = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    # The legend is centred on the axes, which long labels on their left push towards the figure's right edge.
    beside = [inches(line, 9) for text in ax.get_yticklabels() for line in text.get_text().splitlines()]
    width -= max(beside, default=0) / 2
    columns = max(int(width / (0.37 + max(inches(text, 8.5) for text in labels))), 1)
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))
    lines = max(text.get_text().count("\n") for text in ax.get_xticklabels() or [Text()]) + ax.get_xlabel().count("\n")
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4 + 1.2 * lines}
    ax.legend(handles, labels, ncols=columns, handlelength=1.4, handletextpad=0.5, columnspacing=1.2, **place)


def figure_of(ax: Axes) -> Figure:
    holder: Any = ax.figure
    return holder.figure  # a subfigure's is the whole figure, and a figure's is itself


@contextmanager
def styled(extra: Mapping[Any, Any] | None = None) -> Iterator[None]:
    """Our settings, for one thread at a time: Matplotlib's belong to the whole process."""
    with _drawing, mpl.rc_context({**SETTINGS, "font.family": fonts(), **(extra or {})}):
        yield


def finish(ax: Axes) -> None:
    """Make all text plain and give it our fonts, though the axes may have been made under other settings."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":  # its usual labels are formulas
            axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}")
            if np.ptp(np.log10(axis.get_view_interval())) < 2:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_minor_formatter(NullFormatter())
    for text in ax.findobj(Text):
        text.set(parse_math=False, usetex=False, wrap=False, fontfamily=fonts())  # wrapping ignores parse_math


@cache
def fonts() -> list[str]:
    """Matplotlib's own font, then an installed one that has Chinese characters."""
    installed = [font for font in font_manager.fontManager.ttflist if "last" not in font.name.lower()]  # Last Resort
    installed.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, " SC" not in font.name, font.name))
    return ["DejaVu Sans", *next(([font.name] for font in installed if _has_chinese(font.fname)), [])]


def _has_chinese(path: str) -> bool:
    try:
        return bool(font_manager.get_font(path).get_char_index(ord("晴")))
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives their files
        return False
