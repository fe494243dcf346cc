"""How estimates approach the truth: sampling error against draws, and the ELBO against log Z."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bridge.answers.answer import Answer
from bridge.answers.approximate import VariationalAnswer
from bridge.answers.verdict import Comparison
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import NotApplicable
from bridge.core.options import number
from bridge.engines.methods import METHODS
from bridge.report.plots.series import drawn_in, samplers_in
from bridge.report.plots.sources import Source, answers_in, checked_comparison, lineups_of
from bridge.report.readings import Lineup
from bridge.report.sheet import log_text
from bridge.report.style import INK, MUTED, WIDTH, colour, figure_of, legend_below, marker, panel

SIZE = (WIDTH, 3.6)
CHECKPOINTS = 30

#: Errors below this are drawn at it, since a logarithmic axis has no zero.
FLOOR = 1e-5


def convergence(result: Comparison, *, ax: Axes | None = None) -> Figure:
    """Each sampler's largest error as its draws grow, beside the errors that approximations are left with."""
    samplers, parts = samplers_in(checked_comparison(result)), lineups_of(result)
    if result.reference is None or not samplers:
        raise NotApplicable("This plot needs a comparison with an exact answer and a sampler.")
    # Of a model with both kinds of variable it follows the continuous ones, unless those are measurements.
    drawn = [lined for lined in parts if drawn_in(next(iter(samplers.values())), lined.first)]
    lined = min(drawn, key=lambda lined: lined.first.discrete)
    with panel(ax, *SIZE) as ax:
        curves = [(method, *_running_error(answer, lined)) for method, answer in samplers.items()]
        for method, draws, error in curves:
            ax.plot(draws, error.clip(FLOOR), color=colour(method), marker=marker(method), ms=2.5, label=method)
        for n, method in enumerate(m for m in lined.methods if METHODS[m].kind == "approximation"):
            gaps = np.nan_to_num(lined.errors(method))
            left = (gaps if lined.first.discrete else gaps[::2]).max()
            # Dashes of different phase keep equal errors from hiding each other.
            ax.axhline(max(left, FLOOR), color=colour(method), ls=(3 * n, (3, 3)), label=method)
        _, draws, error = curves[0]
        ends = draws[[0, -1]]
        scale = np.median(error.clip(FLOOR) * np.sqrt(draws))
        ax.plot(ends, scale / np.sqrt(ends), ":", color=MUTED, lw=1, label="1 / √draws")
        ax.set(xscale="log", yscale="log", xlabel="draws in all chains", title="Error against draws")
        ax.set_ylabel("largest error of a marginal" if lined.first.discrete else "largest error of a mean, in sd")
        ax.grid(axis="y")
        legend_below(ax)
        return figure_of(ax)


def _running_error(answer: Answer, lined: Lineup) -> tuple[Ints, Floats]:
    """The total draws at some checkpoints, and the largest error of the estimates from the draws so far."""
    exact, drawn = lined.first, drawn_in(answer, lined.first)
    chains, count = next(iter(drawn.values())).shape
    lengths = np.unique(np.geomspace(min(10, count // 2), count, CHECKPOINTS).round().astype(np.int64))
    stretch, worst = np.searchsorted(lengths, np.arange(count), side="right"), np.zeros(len(lengths))
    for v, draws in drawn.items():
        span = exact.variables.span(v)
        truth, size = exact.values[span], span.stop - span.start
        sums: NDArray[np.number]
        if exact.discrete:
            sums = np.bincount((stretch * size + draws).ravel(), minlength=len(lengths) * size).reshape(-1, size)
        else:
            sums, truth = np.bincount(stretch, draws.sum(axis=0))[:, None], truth[:1]
        gaps = np.abs(sums.cumsum(axis=0) / (chains * lengths[:, None]) - truth).max(axis=1)
        worst = np.maximum(worst, gaps / exact.units[span.start])
    return chains * lengths, worst


def variational_in(source: Source) -> dict[str, VariationalAnswer]:
    """The answers that record their ELBO."""
    answers = answers_in(source).items()
    return {method: each for method, each in answers if isinstance(each, VariationalAnswer) and len(each.history)}


def elbo(source: Source, *, log_z: float | None = None, ax: Axes | None = None) -> Figure:
    """The ELBO of each variational run, with the starts that lost drawn faintly. Its gap to log Z is KL(q, posterior).

    `log_z` defaults to that of a comparison's exact answer.
    """
    runs = variational_in(source)
    if not runs:
        raise NotApplicable('This plot needs a variational method: "mean-field" or "advi".')
    exact = getattr(getattr(source, "reference", None), "log_z", None)
    log_z = exact if log_z is None else number("log_z", log_z, -np.inf)
    with panel(ax, *SIZE) as ax:
        for method, answer in runs.items():
            for other in answer.histories:
                ax.plot(*_thinned(other), color=colour(method), lw=0.7, alpha=0.25)
            gap = "" if log_z is None else f", KL {log_text(max(log_z - (answer.elbo or 0.0), 0), 3)}"
            look: dict[str, Any] = {"color": colour(method), "marker": marker(method), "markevery": [-1]}
            ax.plot(*_thinned(answer.history), **look, label=f"{method}: {log_text((answer.elbo or 0.0), 5)}{gap}")
        if log_z is not None:
            ax.axhline(log_z, color=INK, lw=1, ls="--", label=f"log Z: {log_text(log_z, 5)}")
        ends = [(answer.elbo or 0.0) for answer in runs.values()]
        low, high = min(ends), max(*ends, -np.inf if log_z is None else log_z)
        # The first steps may lie so far below that the gap, which is what matters, would vanish.
        deepest = min(np.min(each.history, where=np.isfinite(each.history), initial=low) for each in runs.values())
        reach = max(min(high - deepest, 6 * (high - low) or np.inf), 1e-3, 1e-6 * abs(high))
        # ADVI's estimates of the ELBO are noisy, so the last quarter of every run stays in view.
        tails = np.concatenate([each.history[3 * len(each.history) // 4 :] for each in runs.values()])
        peak = max(np.nanmax(each.history) for each in runs.values())
        bottom, top = np.min(tails, where=np.isfinite(tails), initial=high - reach), max(high, peak)
        margin = 0.06 * (top - bottom)
        ax.set(xscale="log", ylim=(bottom - margin, top + margin), xlabel="iteration", ylabel="ELBO")
        ax.set_title("The ELBO" if log_z is None else "The ELBO against log Z")
        ax.yaxis.set_major_locator(MaxNLocator(5))
        ax.ticklabel_format(axis="y", useOffset=False)
        legend_below(ax)
        return figure_of(ax)


def _thinned(history: Floats) -> tuple[Ints, Floats]:
    """Iterations from 1, evenly spaced on a logarithmic axis, and their values."""
    steps = np.unique(np.geomspace(1, max(len(history), 1), 150).round().astype(np.int64))[: len(history)]
    return steps, history[steps - 1]
