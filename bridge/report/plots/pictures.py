"""Answers as pictures: fields on a grid of pixels, and the spread of two continuous variables."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bridge.answers.answer import Answer
from bridge.answers.marginals import Moments
from bridge.answers.traces import scalar_draws
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.names import Name
from bridge.report.plots.sources import Source, answers_in
from bridge.report.style import canvas, colour, figure_of, label, legend_below, marker, panel

#: The most draws of one sampler that are shown.
DOTS = 600


def images(pictures: Mapping[str, ArrayLike]) -> Figure:
    """Arrays [row, column] side by side on one grey scale, each under its title."""
    arrays = {title: np.asarray(each) for title, each in pictures.items()} if isinstance(pictures, Mapping) else {}
    if not arrays or any(each.ndim != 2 or not each.size or each.dtype.kind not in "biuf" for each in arrays.values()):
        raise OptionError("Give the images as a mapping from each title to an array of numbers [row, column].")
    low, high = min(map(np.nanmin, arrays.values())), max(map(np.nanmax, arrays.values()))
    with canvas(2.6 * len(arrays), 2.9) as figure:
        for ax, (title, array) in zip(figure.subplots(1, len(arrays), squeeze=False)[0], arrays.items(), strict=True):
            ax.imshow(array.astype(float), cmap="gray_r", vmin=float(low), vmax=float(high), interpolation="nearest")
            ax.set(title=label(title, 36), xticks=[], yticks=[])
            ax.spines[:].set_visible(True)
        return figure


def spreads(source: Source, x: Name, y: Name, *, ax: Axes | None = None) -> Figure:
    """Two continuous variables: each sampler's draws as dots, and for other methods a box of 2 sds around the means."""
    answers = answers_in(source)
    if not all(isinstance(answer.marginals, Moments) for answer in answers.values()):
        raise NotApplicable("This plot needs answers on continuous variables.")
    with panel(ax, 5.0, 4.6) as ax:
        for n, (method, answer) in enumerate(answers.items()):
            (across, width), (up, height) = answer[x], answer[y]
            if answer.trace is not None:
                ax.plot(*_dots(answer, x, y), marker(method), color=colour(method), ms=1.8, alpha=0.4, label=method)
            else:
                corners = (
                    across + 2 * width * np.array([-1, 1, 1, -1, -1]),
                    up + 2 * height * np.array([-1, -1, 1, 1, -1]),
                )
                # Dashes of different phase keep equal boxes from hiding each other.
                ax.plot(*corners, color=colour(method), ls=(3 * n, (3, 3)) if n else "-", label=method, zorder=3)
        ax.set(xlabel=label(x), ylabel=label(y), title="Draws, and means ± 2 sd")
        legend_below(ax)
        return figure_of(ax)


def _dots(answer: Answer, *variables: Name) -> list[Floats]:
    draws, names = scalar_draws(answer.trace), answer.marginals.names
    count = next(iter(draws.values())).size
    chosen = np.linspace(0, count - 1, min(count, DOTS)).astype(int)
    columns = (draws.get(str(names[names.position(name)]), np.full(count, answer[name].mean)) for name in variables)
    return [column.ravel()[chosen] for column in columns]
