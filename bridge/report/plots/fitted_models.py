"""Plots of fits: the climb of the likelihood, and estimates side by side."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bridge.answers.fitted import Fitted
from bridge.core.errors import NotApplicable
from bridge.learning.hmm.bayesian_fits import BayesianFit
from bridge.learning.side_by_side import FitComparison
from bridge.report.style import (
    BLUE,
    MUTED,
    canvas,
    colour,
    figure_of,
    label,
    legend_below,
    marker,
    panel,
)

#: The most parameters of one part that are shown.
MOST_ROWS = 16


def history(fitted: Fitted, *, ax: Axes | None = None) -> Figure:
    """The log likelihood at each iteration, for the start that won and for the others."""
    if not isinstance(fitted, Fitted) or not fitted.runs:
        raise NotApplicable("This plot takes what bridge.fit returns for EM or a CRF.")
    others = [run for run in fitted.runs if run != fitted.history]
    with panel(ax) as ax:
        lines = [ax.plot(run, color=MUTED, lw=0.8, alpha=0.6, label="other starts")[0] for run in others]
        best = ax.plot(fitted.history, color=BLUE, lw=2, marker="o", markevery=[-1], label="best start")[0]
        if lines:
            legend_below(ax, [best, lines[0]])
        if max(map(len, fitted.runs)) > 50:  # most of the climb is in the first few iterations
            ax.set_xscale("symlog", linthresh=1, linscale=0.4)
            ax.xaxis.set_major_formatter("{x:,.0f}")
            ax.set_xlim(left=0)
        else:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        measure = "log likelihood" if fitted.method == "em" else "penalized log likelihood"
        ending = "" if fitted.converged else ", unconverged"
        ax.set(xlabel="iteration", ylabel=measure, title=f"The {measure} reaches {fitted.history[-1]:,.2f}{ending}")
        return figure_of(ax)


def fits(comparison: FitComparison) -> Figure:
    """The estimates of `bridge.compare_fits`: EM's points, and the posterior means with their 95% intervals."""
    if not isinstance(comparison, FitComparison):
        raise NotApplicable("This plot takes what bridge.compare_fits returns.")
    frame = comparison.to_frame()
    groups = dict(list(frame.groupby(lambda name: name.partition("[")[0], sort=False)))
    heights = [min(len(rows), MOST_ROWS) for rows in groups.values()]
    offsets = (np.arange(len(comparison.fits)) - (len(comparison.fits) - 1) / 2) * 0.24
    with canvas(6.4, 0.6 + 0.6 * len(groups) + 0.4 * sum(heights)) as figure:
        axes = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
        for ax, (part, rows) in zip(axes, groups.items(), strict=True):
            shown, dots = rows.head(MOST_ROWS), []
            for offset, (method, fitted) in zip(offsets, comparison.fits.items(), strict=True):
                y = np.arange(len(shown)) + offset
                name = method if fitted.converged else f"{method} (unconverged)"
                dots += ax.plot(shown[method], y, marker(method), color=colour(method), label=name)
                if isinstance(fitted, BayesianFit):
                    ax.hlines(y, *fitted.summary.loc[shown.index, ["2.5%", "97.5%"]].to_numpy().T, color=colour(method))
            ax.set_yticks(range(len(shown)), [label(name[len(part) + 1 : -1]) for name in shown.index])
            cut = f": the first {len(shown)} of {len(rows):,}" if len(shown) < len(rows) else ""
            ax.set(ylim=(len(shown) - 0.5, -0.5), title=part + cut)
            ax.grid(axis="x")
        axes[-1].set_xlabel("estimate, with a 95% posterior interval")
        legend_below(axes[-1], dots)
        return figure
