"""The page's pictures, with captions that speak only of what each one draws, and ArviZ's summary of each sampler."""

import io
import re
from collections.abc import Callable
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.figure import Figure

from bridge.answers.sampled import SampledAnswer
from bridge.answers.traces import as_trace
from bridge.answers.verdict import Comparison, Event
from bridge.core.errors import NotApplicable
from bridge.core.quiet import quiet
from bridge.engines.methods import METHODS
from bridge.report import plots, style
from bridge.report.plots.diagnostics import PANELS, has_arviz_0
from bridge.report.plots.series import blamed_in, least_certain, samplers_in, series_of
from bridge.report.plots.sources import only
from bridge.report.readings import all_readings, lineups
from bridge.report.sheet import Table, number, r_hat_text

Plot = Callable[..., Figure]

#: The most variables of each kind in a sampler's summary.
MOST_SUMMARIZED = 10


class Picture(NamedTuple):
    """An SVG element, its natural width in inches, and what to look for in it."""

    svg: Markup
    width: float
    caption: str


class Sampler(NamedTuple):
    """A sampler's plots and the `event` that they follow, those of its `other` kind of variable, and a summary."""

    event: str
    blamed: bool
    pictures: list[Picture]
    other: list[Picture]
    summary: Table


def pictures_of(result: Comparison) -> dict[str, object]:
    """By the names that the page's template gives them."""

    def those(*wanted: Plot) -> list[Picture]:
        return [picture for plot in wanted if (picture := _picture(plot, result))]

    several = len(lineups(result)[0].columns) > 1
    return {
        "graph": those(plots.graph),
        "band": those(plots.chain),
        "estimates": those(plots.marginals, plots.errors) if several else those(plots.marginals),
        "convergence": those(plots.convergence),
        "elbo": those(plots.elbo),
        "samplers": {name: _sampler(only(result, name), answer) for name, answer in samplers_in(result).items()},
    }


def _sampler(result: Comparison, answer: SampledAnswer) -> Sampler:
    series = series_of(result)
    pictures = [picture for plot in PANELS.values() if (picture := _picture(plot, result))]
    others = [read for read in all_readings(answer) if read.discrete != series.discrete]
    named = [item for read in others for event in least_certain(answer, read, 1) for item in event.items()]
    other = [
        picture for item in named for plot in (plots.trace, plots.rank) if (picture := _picture(plot, result, *item))
    ]
    return Sampler(series.name, series.blamed, pictures, other, _summary(answer, blamed_in(result, answer)))


def _summary(answer: SampledAnswer, blamed: Event) -> Table:
    """A row for each variable that the verdict blames, and then for the least certain others."""
    parts, chosen = all_readings(answer), dict(blamed)
    for event in (event for read in parts for event in least_certain(answer, read, MOST_SUMMARIZED)):
        chosen = {**chosen, **event, **chosen}
    with quiet():
        import arviz as az

        series = {f"row {n}": answer.indicator({name: state}) for n, (name, state) in enumerate(chosen.items())}
        frame = az.summary(as_trace(series)["posterior"], round_to="none").loc[list(series)].astype(float)
    formats: dict[str, Callable[[float], str]] = dict.fromkeys(["mean", "sd"], "{:.4g}".format)
    formats |= {"mcse_mean": "{:.2g}".format, "ess_bulk": "{:,.0f}".format, "r_hat": r_hat_text}
    rows = [
        [
            "step " * parts[0].of_steps + (str(name) if state is None else f"{name} = {state}"),
            *(number(text(row[column]) if row.notna()[column] else "") for column, text in formats.items()),
        ]
        for (name, state), (_, row) in zip(chosen.items(), frame.iterrows(), strict=True)
    ]
    which = f" of {len(chosen)} of the {len(answer):,} variables" * (len(chosen) < len(answer))
    return Table(["", *formats], rows, caption=f"ArviZ's summary{which}{', the blamed first' * bool(blamed)}:")


def _caption(plot: Plot, result: Comparison) -> str:
    kinds, exact = {METHODS[method].kind for method in result.answers}, result.reference
    if plot is plots.errors:
        baseline = lineups(result)[0].baseline
        zero = "the exact answer" if exact else f"{baseline}, whose own verdict is {result.verdicts[baseline].status}"
        bars = " A sampler's bar should cross the line about 19 times in 20." * bool(exact and "sampler" in kinds)
        return f"The same estimates, magnified. The line at zero is {zero}.{bars}"
    level = " An approximation's error is a level line, since more work does not shrink it."
    gap = " The gap that remains below log Z is the part of the posterior that the approximation cannot express."
    fair = "its bars stay near the dashed line" if has_arviz_0() else "its line stays in the grey band"
    captions: dict[Plot, str] = {
        plots.marginals: "Each mark is one method's estimate. Marks that sit together agree.",
        plots.convergence: "A correct sampler's error keeps falling as it draws." + level * ("approximation" in kinds),
        plots.elbo: "A run has converged when its line is level." + gap * bool(exact and exact.log_z is not None),
        plots.trace: "The chains should overlap and stay level. A line that keeps apart or drifts has not mixed.",
        plots.rank: f"Each chain should hold its fair share of high and low draws, so that {fair}.",
        plots.autocorrelation: "The correlation should die away within a few lags. The longer it lasts, the less each "
        "draw adds.",
        plots.ess: "The ESS should rise in a straight line, well past the dashed one. If it levels off, more draws "
        "will not help.",
    }
    return captions.get(plot, "")


def _picture(plot: Plot, source: Comparison, *arguments: object) -> Picture | None:
    """None where the plot does not apply. Text stays text, so the reader's browser finds a font for any script."""
    text, token = io.StringIO(), style.offscreen.set(True)
    try:
        # Matplotlib would warn of glyphs that its fonts lack.
        with quiet(), style.styled({"svg.fonttype": "none", "svg.hashsalt": "pgm-bridge"}):
            figure = plot(source, *arguments)
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    except NotApplicable:
        return None
    finally:
        style.offscreen.reset(token)
    # Matplotlib numbers its groups alike in every figure, and a page's ids must differ.
    svg = re.sub(r'<g id="[^"]*"', "<g", text.getvalue()[text.getvalue().index("<svg") :])
    return Picture(Markup(svg), figure.get_figwidth(), _caption(plot, source))
