"""Plots of a sampler's chains: trace, rank, autocorrelation and ESS.

State numbers have no order, so of a discrete variable these follow one state's indicator. ArviZ's own trace plot
of an indicator is a solid block, and its rank plot is ruled by ties; so the panels here smooth the first and break
the ties of the second. `arviz` gives ArviZ's own figures.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from bridge.answers.answer import Answer
from bridge.answers.convergence import FEWEST_DRAWS, SMALLEST_ESS, diagnose
from bridge.answers.traces import draws_in
from bridge.core.arrays import Floats, Ints
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.names import Name
from bridge.core.quiet import quiet
from bridge.report.plots.estimates import row_label
from bridge.report.plots.sources import answers_in
from bridge.report.readings import readings
from bridge.report.sheet import counted, r_hat_text
from bridge.report.style import INK, MUTED, SERIES, colour, figure_of, finish, label, panel, styled

SIZE = (5.0, 2.6)
WINDOWS, RANK_BINS, MOST_CHAINS = 50, 20, 4
TIE_SEED = 2**63  # one that no run has, so that ties are broken independently of the draws
ARVIZ_KINDS = ("trace", "rank", "autocorr", "ess")


class Series(NamedTuple):
    """One quantity's `values[chain, draw]`."""

    method: str
    name: str
    values: Floats
    discrete: bool

    @property
    def shown(self) -> Ints:
        """The chains to draw. Of many: those with the lowest and the highest mean, and some evenly between."""
        places = np.linspace(0, len(self.values) - 1, MOST_CHAINS).round().astype(int)
        return np.unique(np.argsort(self.values.mean(axis=1), kind="stable")[places])

    @property
    def which(self) -> str:
        count = len(self.values)
        return counted(count, "chain") if count <= MOST_CHAINS else f"{MOST_CHAINS} of {count} chains"

    def title(self, kind: str) -> str:
        return f"{self.method}: {kind} of {self.name}"


def samplers_in(source: Any) -> dict[str, Answer]:
    """The answers that hold draws of some variable."""
    answers = answers_in(source).items()
    return {method: each for method, each in answers if each.trace is not None and drawn_in(each)}


def drawn_in(answer: Answer) -> dict[int, Any]:
    """{position of a variable of the answer: its draws}, where there are enough to plot."""
    found = ((answer.marginals.names.find(name), draws) for name, draws in draws_in(answer.trace).items())
    return {v: draws for v, draws in found if v is not None and draws.shape[1] >= FEWEST_DRAWS}


def series_of(source: Any, variable: Name | None = None, state: Name | None = None) -> Series:
    """By default, the state with the largest standard error, or the continuous variable with the smallest ESS."""
    answer = next(iter(samplers_in(source).values()), None)
    if answer is None:
        raise NotApplicable(
            f'This plot needs a sampler, such as "gibbs", and {FEWEST_DRAWS} or more draws of a variable.'
        )
    read, drawn = readings(answer), drawn_in(answer)
    variables = read.variables
    if variable is None and state is not None:
        raise OptionError("Name the variable whose state this is.")
    candidates = list(drawn) if variable is None else [variables.names.position(variable)]
    if candidates[0] not in drawn:
        raise NotApplicable(f"{variable!r} is observed, so it has no draws.")
    if not read.discrete:
        v = min(candidates, key=lambda v: diagnose(drawn[v][None]).ess[0])
        return Series(answer.method, label(variables.names[v], 20), drawn[v], False)
    spread = read.values * (1 - read.values) if read.errors is None else read.errors.round(12)
    v = max(candidates, key=lambda v: spread[variables.span(v)].max())
    s = int(spread[variables.span(v)].argmax()) if state is None else variables.state_position(v, state)
    return Series(answer.method, row_label(read, variables.starts[v] + s), (drawn[v] == s).astype(float), True)


def trace(source: Any, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None) -> Figure:
    """Each chain over time; for a state, its share of each stretch of draws. Healthy chains overlap and stay level."""
    series = series_of(source, variable, state)
    count = series.values.shape[1]
    window = max(count // WINDOWS if series.discrete else count // 500, 1)
    stretches = series.values[series.shown, : count - count % window].reshape(-1, count // window, window)
    heights = stretches.mean(axis=2) if series.discrete else stretches[..., 0]
    with panel(ax, *SIZE) as ax:
        for c, line in enumerate(heights):
            ax.plot(window * (np.arange(len(line)) + 0.5), line, color=SERIES[c], lw=1, alpha=0.9)
        if series.discrete:
            ax.set(ylim=(-0.03, 1.03), ylabel=f"share of {window:,} draws" if window > 1 else "in this state")
        else:
            ax.set_ylabel("value")
        ax.set(title=series.title("trace"), xlabel=f"draw ({series.which})", xlim=(0, count))
        _in_thousands(ax.xaxis)
        return figure_of(ax)


def rank(source: Any, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None) -> Figure:
    """A histogram, for each chain, of its draws' ranks among all draws. Healthy chains have flat ones."""
    series = series_of(source, variable, state)
    ranks, shown = _ranks(series.values), series.shown
    heights = np.array([np.histogram(ranks[c], RANK_BINS, (0, 1))[0] for c in shown]) * RANK_BINS / ranks.shape[1]
    unit = 0.85 / max(heights.max(), 1.2)
    with panel(ax, *SIZE) as ax:
        for floor, row in enumerate(heights):
            ax.stairs(
                floor + unit * row, np.linspace(0, 1, RANK_BINS + 1), baseline=floor, fill=True, color=SERIES[floor]
            )
            ax.axhline(floor + unit, color=INK, lw=0.7, ls=":")
        ax.set_yticks(np.arange(len(shown)) + 0.3, list(map(str, shown)))
        ax.tick_params(axis="y", length=0)
        r_hat = diagnose(series.values[None], "split" if series.discrete else "rank").r_hat[0]
        ax.set(title=series.title("ranks"), xlim=(0, 1), ylim=(0, len(shown)))
        ax.set_ylabel(series.which)
        ax.set_xlabel(f"rank among all draws (R-hat {r_hat_text(r_hat)})")
        return figure_of(ax)


def autocorrelation(
    source: Any, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None
) -> Figure:
    """How alike draws are, by their distance in a chain. The faster it falls to 0, the better."""
    series = series_of(source, variable, state)
    values, count = series.values[series.shown], series.values.shape[1]
    spectrum = np.fft.rfft(values - values.mean(axis=1, keepdims=True), 2 * count)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[:, : count // 2]
    # A chain that never moves is as correlated as can be.
    moves = np.ptp(values, axis=1, keepdims=True) > 0
    lines = np.divide(covariances, covariances[:, :1], out=np.ones_like(covariances), where=moves)
    lags = max(3 * int(np.argmax(np.append(lines.mean(axis=0), 0) < 0.05)), 20)
    shown = np.arange(min(lags, lines.shape[1]))[:: lags // 300 + 1]
    with panel(ax, *SIZE) as ax:
        for c, line in enumerate(lines):
            ax.plot(shown, line[shown], color=SERIES[c], lw=1)
        ax.axhline(0, color=INK, lw=0.7)
        ax.set(title=series.title("autocorrelation"), xlabel=f"lag ({series.which})", ylabel="correlation")
        _in_thousands(ax.xaxis)
        return figure_of(ax)


def ess(source: Any, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None) -> Figure:
    """ArviZ's effective sample size as the run grows. It should rise in a straight line, well past the dashed one."""
    series = series_of(source, variable, state)
    chains, count = series.values.shape
    lengths = np.unique(np.linspace(0, count, 11).clip(FEWEST_DRAWS).astype(int)[1:])
    sizes = [diagnose(series.values[None, :, :length]).ess[0] for length in lengths]
    with panel(ax, *SIZE) as ax:
        ax.plot(chains * lengths, sizes, "o-", color=colour(series.method), markersize=3)
        ax.axhline(SMALLEST_ESS, color=MUTED, lw=0.9, ls="--")
        ax.set(title=series.title("ESS"), xlabel="draws in all chains", ylabel=f"ESS (dashed: {SMALLEST_ESS})")
        ax.set(xlim=(0, None), ylim=(0, 1.1 * max(*sizes, SMALLEST_ESS)))
        _in_thousands(ax.xaxis)
        _in_thousands(ax.yaxis)
        return figure_of(ax)


def arviz(source: Any, kind: str = "trace", variable: Name | None = None, state: Name | None = None) -> Figure:
    """ArviZ's own "trace", "rank", "autocorr" or "ess" plot of the same quantity, in the installed version's look."""
    if kind not in ARVIZ_KINDS:
        raise OptionError(f"`kind` must be one of {', '.join(ARVIZ_KINDS)}, not {kind!r}.")
    series = series_of(source, variable, state)
    values = _ranks(series.values) if series.discrete and kind == "rank" else series.values
    with quiet(), styled():
        import arviz as az
        import matplotlib.pyplot as plt
        import xarray as xr

        coords = {"chain": range(values.shape[0]), "draw": range(values.shape[1])}
        name = f"{series.method}: {series.name}".replace("/", "∕")  # xarray's trees take no slash
        posterior = xr.Dataset({name: (tuple(coords), values)}, coords)
        getattr(az, f"plot_{kind}")(posterior, **({"kind": "quantile"} if kind == "ess" else {}))
        figure = plt.gcf()
        figure.set_layout_engine("constrained")
        for ax in figure.axes:
            finish(ax)
    return figure


def _ranks(values: Floats) -> Floats:
    """From 0 to 1, with ties broken at random."""
    order = np.lexsort((np.random.default_rng(TIE_SEED).random(values.size), values.ravel()))
    return (np.argsort(order).reshape(values.shape) + 0.5) / values.size


def _in_thousands(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(EngFormatter(sep=""))
