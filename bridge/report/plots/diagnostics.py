"""ArviZ's plots of a sampler's chains: trace, rank, autocorrelation and ESS.

ArviZ draws all four panels. We choose the series, and write the titles. State numbers have no order, so of discrete
variables the series is the indicator of one event. Its trace would be a solid block and its ranks nearly all ties, so
those two panels get the event's share of each stretch of draws.
"""

import math
from importlib.metadata import version
from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from bridge.answers.convergence import FEWEST_DRAWS, SMALLEST_ESS, diagnose
from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.core.options import choice
from bridge.core.quiet import quiet
from bridge.report.plots.series import series_of
from bridge.report.plots.sources import Source
from bridge.report.sheet import counted, r_hat_text
from bridge.report.style import MUTED, SERIES, SETTINGS, WIDTH, figure_of, panel

if TYPE_CHECKING:
    import xarray as xr

Kind = Literal["trace", "rank", "autocorr", "ess"]

SIZE = (WIDTH, 2.6)
STRETCHES, MOST_LAGS, ESS_POINTS = 50, 60, 8


def trace(source: Source, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None) -> Figure:
    """Each chain over time; for a state, its share of each stretch of draws. Healthy chains overlap and stay level."""
    series = series_of(source, variable, state)
    stretches, length = series.stretches(STRETCHES if series.discrete else 500)
    with panel(ax, *SIZE) as ax:
        _draw("trace", stretches[series.shown], ax, length * (np.arange(stretches.shape[1]) + 0.5))
        if series.discrete:
            ax.set(ylim=(-0.03, 1.03), ylabel=f"share of {length:,} draws" if length > 1 else "in this state")
        else:
            ax.set_ylabel("value")
        ax.set(title=series.title("trace"), xlabel=f"draw ({series.which})", xlim=(0, series.values.shape[1]))
        _in_thousands(ax.xaxis)
        return figure_of(ax)


def rank(source: Source, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None) -> Figure:
    """How each chain's draws rank among those of all chains. In a healthy run no chain keeps to the top or bottom."""
    series = series_of(source, variable, state)
    diagnostics = diagnose(series.values[None], "split" if series.discrete else "rank")
    with panel(ax, *SIZE) as ax:
        _draw("rank", series.for_ranks(diagnostics.ess[0]), ax)
        ax.set(title=series.title("ranks"), xlabel=f"rank ({series.which}, R-hat {r_hat_text(diagnostics.r_hat[0])})")
        return figure_of(ax)


def autocorrelation(
    source: Source, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None
) -> Figure:
    """How alike draws are, by their distance in a chain. The faster it falls to 0, the better."""
    series = series_of(source, variable, state)
    count = series.values.shape[1]
    # Correlations last for about as many draws as one effective draw costs.
    reach = min(max(3 * series.values.size / diagnose(series.values[None]).ess[0], 20), count // 2)
    step = math.ceil(reach / MOST_LAGS)
    with panel(ax, *SIZE) as ax:
        _draw("autocorr", series.values[series.shown, ::step], ax, max_lag=int(reach // step))
        unit = "" if step == 1 else f" in steps of {step:,}"
        ax.set(title=series.title("autocorrelation"), xlabel=f"lag{unit} ({series.which})", ylabel="correlation")
        if (stuck := int((np.ptp(series.values[series.shown], axis=1) == 0).sum())) > 0:
            ax.text(0.98, 0.97, f"no change in {counted(stuck, 'chain')}", ha="right", va="top", transform=ax.transAxes)
        ax.set_ylim(-0.3, 1.05)
        _in_thousands(ax.xaxis)
        return figure_of(ax)


def ess(source: Source, variable: Name | None = None, state: Name | None = None, *, ax: Axes | None = None) -> Figure:
    """The effective sample size as the run grows. It should rise in a straight line, well past the dashed one."""
    series = series_of(source, variable, state)
    points = min(ESS_POINTS, series.values.shape[1] // FEWEST_DRAWS)
    with panel(ax, *SIZE) as ax:
        _draw("ess", series.values, ax, n_points=points, min_ess=SMALLEST_ESS)
        ax.set(title=series.title("ESS"), xlabel="draws in all chains", ylabel=f"bulk ESS (dashed: {SMALLEST_ESS})")
        ax.set(xlim=(0, None), ylim=(0, max(ax.get_ylim()[1], 1.1 * SMALLEST_ESS)))
        _in_thousands(ax.xaxis)
        _in_thousands(ax.yaxis)
        return figure_of(ax)


PANELS = {"trace": trace, "rank": rank, "autocorr": autocorrelation, "ess": ess}


def arviz(source: Source, kind: str = "trace", variable: Name | None = None, state: Name | None = None) -> Figure:
    """One of the four panels, by ArviZ's name for it: "trace", "rank", "autocorr" or "ess"."""
    return PANELS[choice("kind of plot", kind, list(PANELS))](source, variable, state)


def has_arviz_0() -> bool:
    return version("arviz").startswith("0.")


def _draw(kind: Kind, values: Floats, ax: Axes, draws: Floats | None = None, **options: int) -> None:
    """Have ArviZ draw `values[chain, draw]` into our axes. Its two major versions have different plotting libraries."""
    with quiet():
        import xarray as xr

        coords = {"chain": range(len(values)), "draw": range(values.shape[1]) if draws is None else draws}
        posterior = xr.Dataset({"series": (tuple(coords), values)}, coords)
        draw = _draw_with_arviz_0 if has_arviz_0() else _draw_with_arviz_1
        draw(kind, posterior, ax, options)
    ax.set_title("", loc="center")
    ax.tick_params(labelsize=SETTINGS["font.size"])
    for text in (ax.xaxis.label, ax.yaxis.label, *ax.texts):
        text.set(size=SETTINGS["font.size"], color=MUTED)


def _draw_with_arviz_1(kind: Kind, posterior: "xr.Dataset", ax: Axes, options: dict[str, int]) -> None:
    import arviz as az
    import xarray as xr

    viz = xr.DataTree(xr.Dataset({"figure": np.array(ax.figure), "plot": np.array(ax)}))
    by_chain = {} if kind == "ess" else {"aes": {"color": ["chain"], "overlay": ["chain"]}, "color": SERIES}
    common = {"plot_collection": az.PlotCollection(posterior, viz, backend="matplotlib", **by_chain), **options}
    untitled = {"title": False}
    if kind == "trace":
        az.plot_trace(posterior, visuals=untitled | {"trace": {"width": 1}}, **common)
    elif kind == "rank":
        az.plot_rank(posterior, method="envelope", thin=False, envelope_prob=0.99, visuals=untitled, **common)
    elif kind == "autocorr":  # ArviZ 1.3 works out its band from the number of lags, not of draws
        az.plot_autocorr(posterior, visuals=untitled | {"lines": {"width": 1}, "credible_interval": False}, **common)
    else:  # an indicator has no tails
        az.plot_ess_evolution(posterior, visuals=untitled | {"ess_tail": False, "ess_tail_line": False}, **common)


def _draw_with_arviz_0(kind: Kind, posterior: "xr.Dataset", ax: Axes, options: dict[str, int]) -> None:
    import arviz as az

    if kind == "trace":  # it also draws a density, which goes to axes that nobody sees
        axes = np.array([[Figure().add_subplot(), ax]])
        az.plot_trace(posterior, compact=False, axes=axes, trace_kwargs={"alpha": 0.9, "linewidth": 1})
    elif kind == "rank":
        az.plot_rank(posterior, bins=10, ax=ax)
    elif kind == "autocorr":
        az.plot_autocorr(posterior, combined=True, ax=ax, **options)
        ax.collections[-1].set_linewidth(2.5)
        ax.set_xlim(left=-0.5)
    else:
        az.plot_ess(posterior, kind="evolution", ax=ax, **options)
        ax.legend([], []).remove()
        ax.lines[1].remove()  # the ESS of the tails, which an indicator does not have


def _in_thousands(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(EngFormatter(sep=""))
