"""Figures of several panels: one comparison, and a series of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bridge.answers.verdict import Comparison
from bridge.core.display import Reported
from bridge.core.errors import OptionError
from bridge.report.plots.diagnostics import rank, trace
from bridge.report.plots.estimates import MOST_ROWS, chosen_rows, draw_errors, draw_marginals, height_for, keys
from bridge.report.plots.series import samplers_in
from bridge.report.plots.sources import checked_comparison, only
from bridge.report.style import VERDICTS, canvas, colour, label, marker

#: In a sweep, errors below this are drawn at it.
FLOOR = 1e-4


def comparison(result: Reported, *, most: int = MOST_ROWS) -> Figure:
    """The marginals of all methods and their errors, above the trace and ranks of each sampler."""
    result = checked_comparison(result)
    parts, samplers = chosen_rows(result, most), samplers_in(result)
    tall = [height_for(*part) for part in parts]
    heights = [sum(tall) + 0.4, *[2.1] * len(samplers)]
    with canvas(10, sum(heights) + 0.5) as figure:
        top, *lower = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
        axes = top.subplots(len(parts), 2, sharey="row", squeeze=False, height_ratios=np.subtract(tall, 0.7))
        for (left, right), part in zip(axes, parts, strict=True):
            draw_marginals(left, *part)
            draw_errors(right, *part)
        top.legend(handles=keys(result), loc="outside upper center", ncols=4, fontsize=9.5, handletextpad=0.1)
        for strip, method in zip(lower, samplers, strict=True):
            for plot, ax in zip((trace, rank), strip.subplots(1, 2), strict=True):
                plot(only(result, method), ax=ax)
        return figure


def sweep(results: Mapping[Any, Comparison], setting: str = "") -> Figure:
    """How errors and verdicts change with a setting of the model. `results` maps each value to its comparison."""
    if not isinstance(results, Mapping) or not results:
        raise OptionError("Give `results` as a mapping from each value of the setting to its comparison.")
    verdicts = [checked_comparison(result).verdicts for result in results.values()]
    methods = list(dict.fromkeys(method for each in verdicts for method in each))
    heights = [2.9, 0.27 * len(methods)]
    with canvas(max(2.4 + 0.9 * len(results), 5.6), sum(heights) + 0.9) as figure:
        above, below = figure.subplots(2, 1, sharex=True, height_ratios=heights)
        for row, method in enumerate(methods):
            own = [each.get(method) for each in verdicts]
            errors = np.array([verdict and verdict.max_error for verdict in own], dtype=float)
            above.plot(errors.clip(FLOOR), color=colour(method), marker=marker(method), label=method)
            for column, verdict in enumerate(own):
                if verdict:
                    ink, ground = VERDICTS[verdict.status]
                    below.add_patch(Rectangle((column - 0.48, row - 0.45), 0.96, 0.9, color=ground, lw=0))
                    below.text(column, row, verdict.status, color=ink, ha="center", va="center_baseline", size=8)
        above.set(yscale="log", ylim=(0.8 * FLOOR, None), ylabel=f"largest error ({FLOOR:g} if less)")
        above.set_title("Errors and verdicts")
        above.grid(axis="y")
        above.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        below.set(xlim=(-0.5, len(results) - 0.5), ylim=(len(methods) - 0.5, -0.5), xlabel=label(setting, 60))
        below.set_xticks(range(len(results)), [label(f"{x:g}" if isinstance(x, float) else x, 10) for x in results])
        below.set_yticks(range(len(methods)), methods)
        below.tick_params(length=0)
        below.spines[:].set_visible(False)
        return figure
