"""Plots of fits: the climb of the likelihood, the regimes of a series, and estimates side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bridge.core.errors import NotApplicable, OptionError
from bridge.core.options import whole
from bridge.learning.fitted import Fitted
from bridge.learning.hmm.parts import parts_of
from bridge.models.emissions import Categorical
from bridge.models.hmm import HMM
from bridge.queries.most_probable import most_probable
from bridge.report.style import (
    BLUE,
    FAINT,
    MUTED,
    SERIES,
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


def regimes(model: HMM, sequence: Any, *, times: Any = None, dimension: int = 0, ax: Axes | None = None) -> Figure:
    """A numeric series, coloured by the most probable path, with the mean of the state at each step."""
    if not isinstance(model, HMM) or isinstance(model.emissions, Categorical):
        raise NotApplicable("This plot takes an HMM with Gaussian or Poisson emissions. For symbols, use plots.chain.")
    if whole("dimension", dimension) >= model.emissions.width:
        raise OptionError(f"`dimension` must be below {model.emissions.width}.")
    path = model.codes.encode(most_probable(model, sequence).states, "state")
    values, parts = model.given_many([sequence]).values[:, dimension], parts_of(model)
    means = parts["means" if "means" in parts else "rates"][:, dimension]
    at: Any = np.arange(len(path)) if times is None else np.asarray(times)
    if at.shape != path.shape:
        raise OptionError(f"`times` needs one entry for each of the {len(path):,} steps.")
    if hasattr(at[0], "start_time"):  # Matplotlib cannot draw the periods of pandas
        at = np.array([period.start_time for period in at])
    with panel(ax, 7.2, 3.4) as ax:
        ax.plot(at, values, color=FAINT, lw=1)
        ax.plot(at, means[path], drawstyle="steps-mid", color=MUTED, lw=1)
        dots = []
        for k in np.unique(path):
            style: dict[str, Any] = {"color": SERIES[k % len(SERIES)], "ms": 4.5 if len(path) < 300 else 2}
            name = f"{label(model.states[k], 16)}: mean {means[k]:.4g}"
            dots += ax.plot(at[path == k], values[path == k], "o", label=name, **style)
        if len(dots) <= len(SERIES):
            legend_below(ax, dots)
        ax.set(xlabel="step" if times is None else "", title="The most probable state at each step")
        return figure_of(ax)


def fits(comparison: Any) -> Figure:
    """The estimates of `bridge.compare_fits`: EM's points, and the posterior means with their 95% intervals."""
    if not hasattr(comparison, "fits"):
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
                if hasattr(fitted, "summary"):
                    ax.hlines(y, *fitted.summary.loc[shown.index, ["2.5%", "97.5%"]].to_numpy().T, color=colour(method))
            ax.set_yticks(range(len(shown)), [label(name[len(part) + 1 : -1]) for name in shown.index])
            cut = f": the first {len(shown)} of {len(rows):,}" if len(shown) < len(rows) else ""
            ax.set(ylim=(len(shown) - 0.5, -0.5), title=part + cut)
            ax.grid(axis="x")
        axes[-1].set_xlabel("estimate, with a 95% posterior interval")
        legend_below(axes[-1], dots)
        return figure
