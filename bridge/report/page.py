"""A comparison as one page, which needs no other file and no network."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from bridge.answers.sampled import SampledAnswer
from bridge.answers.verdict import Comparison
from bridge.core.errors import NotApplicable, TooLarge
from bridge.core.names import Name
from bridge.core.progress import progress
from bridge.core.quiet import quiet
from bridge.engines.methods import METHODS
from bridge.formats.disk import PathLike, write_text
from bridge.models.bayesian import BayesianNetwork
from bridge.models.spec import Discrete
from bridge.report import plots, recipe, style
from bridge.report.html import render
from bridge.report.plots.diagnostics import PANELS, drawn_in, samplers_in, series_of
from bridge.report.plots.sources import checked_comparison, lineup_of, only
from bridge.report.readings import Lineup, Readings, lineups
from bridge.report.sheet import Table, duration, small
from bridge.report.views import sheet_of
from bridge.report.views.of_answers import frame_table, measures
from bridge.report.views.of_verdicts import cautions, evidence_in, headline, reading, remarks

MOST_ROWS = 3000

#: The most variables in a sampler's summary.
MOST_SUMMARIZED = 4

CAPTIONS: dict[Callable[..., Figure], str] = {
    plots.marginals: "Each mark is one method's estimate. Marks that sit together agree.",
    plots.errors: "The same estimates, magnified. A sampler's bar should cross the line at zero about 19 times in 20.",
    plots.convergence: "A correct sampler's error keeps falling as it draws. An approximation's error is a level line, "
    "since more work does not shrink it.",
    plots.elbo: "A run has converged when its line is level. The gap that remains below log Z is the part of the "
    "posterior that the approximation cannot express.",
    plots.trace: "The chains should overlap and stay level. A line that keeps apart or drifts has not mixed.",
    plots.rank: "Each chain should hold its fair share of high and low draws, and so stay in the grey band or near "
    "the dashed line.",
    plots.autocorrelation: "The correlation should die away within a few lags. The longer it lasts, the less each "
    "draw adds.",
    plots.ess: "The ESS should rise in a straight line, well past the dashed one. If it levels off, more draws will "
    "not help.",
}


class Picture(NamedTuple):
    """An SVG element, its natural width in inches, and what to look for in it."""

    svg: Markup
    width: float
    caption: str


class Sampler(NamedTuple):
    """The plots of one sampler, the `event` that they follow, and ArviZ's summary."""

    event: str
    blamed: bool
    pictures: list[Picture]
    summary: Table | None


class Row(NamedTuple):
    """A row of the table of marginals. Each value is its text, its number, and whether it is past its threshold."""

    variable: str
    state: Name
    values: list[tuple[str, float, bool]]


def save_html(comparison: object, path: PathLike) -> None:
    """Write the verdicts, the graph, the marginals, the diagnostics, and what repeats the run."""
    result = checked_comparison(comparison)
    download = recipe.download(result.model)
    with progress("Drawing the report"):
        pictures = _pictures(result) if result.answers else {}
    page = render(
        "page.html",
        model=sheet_of(result.model).title,
        intervened=isinstance(result.model, BayesianNetwork) and bool(result.model.interventions),
        evidence=evidence_in(result, 12),
        exact=[] if result.reference is None else measures(result.reference),
        seed=result.seed,
        headline=headline(result),
        cautions=cautions(result),
        methods=[_method(result, name) for name in result.verdicts],
        best_state=result.best_state,
        table=_table(result) if result.answers else None,
        tones=style.VERDICTS,
        download=download,
        code=recipe.code(result, download.name if download else None),
        versions=recipe.versions(),
        **pictures,
    )
    write_text(path, page)


def _method(result: Comparison, name: str) -> dict[str, object]:
    verdict, answer, method = result.verdicts[name], result.answers.get(name), METHODS[name]
    return {
        "name": name,
        "kind": method.kind,
        "about": method.kind if method.engine == name else f"{method.kind}, {method.engine}",
        "colour": style.colour(name),
        "verdict": verdict,
        "error": small(verdict.max_error).text,
        "time": "" if answer is None else duration(answer.seconds).text,
        "measures": [] if answer is None else measures(answer),
        "remarks": remarks(result, name),
        "answered": answer is not None,
    }


def _table(result: Comparison) -> dict[str, object]:
    """Every row, or of very many those with the largest gaps."""
    parts = lineups(result.answers, result.reference)
    first = parts[0].first
    return {
        "names": ["step" if first.of_steps else "variable", "state" if first.discrete else "moment"],
        "columns": [*parts[0].columns, "largest error" if result.reference else "range"],
        "rows": [row for lined in parts for row in _rows(lined, result, MOST_ROWS // len(parts))],
        "total": sum(len(lined.gaps) for lined in parts),
        "shaded": result.reference is not None,
        "in_sds": not parts[-1].first.discrete,
    }


def _rows(lined: Lineup, result: Comparison, most: int) -> Iterator[Row]:
    first = lined.first
    limits = {name: verdict.threshold for name, verdict in result.verdicts.items()}
    if not first.discrete and isinstance(result.problem, Discrete):  # those thresholds are about probabilities
        limits = {}

    def value(method: str, read: Readings, row: int) -> tuple[str, float, bool]:
        error, limit = abs(read.values[row] - first.values[row]) / lined.units[row], limits.get(method)
        far = lined.reference is not None and limit is not None and error > limit
        return reading(read.values[row], first).text, read.values[row], far

    for row in np.sort(np.argsort(-lined.gaps, kind="stable")[:most]).tolist():
        values = [value(method, read, row) for method, read in lined.columns.items()]
        gap = small(lined.gaps[row]).text, lined.gaps[row], False
        yield Row(first.title(first.owner(row)), first.label(row)[1], [*values, gap])


def _pictures(result: Comparison) -> dict[str, object]:
    def those(*wanted: Callable[[Comparison], Figure]) -> list[Picture]:
        return [picture for plot in wanted if (picture := _picture(plot, result))]

    return {
        "graph": those(plots.graph),
        "band": those(plots.chain),
        "estimates": those(plots.marginals, plots.errors) if len(result.answers) > 1 else those(plots.marginals),
        "convergence": those(plots.convergence),
        "elbo": those(plots.elbo),
        "samplers": {name: _sampler(only(result, name), answer) for name, answer in samplers_in(result).items()},
    }


def _sampler(result: Comparison, answer: SampledAnswer) -> Sampler:
    series, lined = series_of(result), lineup_of(result)
    pictures = [picture for plot in PANELS.values() if (picture := _picture(plot, result))]
    drawn, names = drawn_in(answer), answer.marginals.names
    worst = (lined.first.owner(row) for row in np.argsort(-lined.gaps, kind="stable").tolist())
    chosen = sorted(islice((v for v in dict.fromkeys(worst) if v in drawn), MOST_SUMMARIZED))
    caption = f"ArviZ's summary{f' of {len(chosen)} of the {len(drawn):,} variables' * (len(chosen) < len(drawn))}:"
    try:
        frame = answer.summary([names[v] for v in chosen]).filter(["mean", "sd", "mcse_mean", "ess_bulk", "r_hat"])
        summary = frame_table(frame.astype(float).map(lambda value: float(f"{value:.4g}")), caption)
    except TooLarge:
        summary = None
    return Sampler(series.name, series.blamed, pictures, summary)


def _picture(plot: Callable[[Comparison], Figure], source: Comparison) -> Picture | None:
    """None where the plot does not apply. Text stays text, so the reader's browser finds a font for any script."""
    text, token = io.StringIO(), style.offscreen.set(True)
    try:
        # Matplotlib would warn of glyphs that its fonts lack.
        with quiet(), style.styled({"svg.fonttype": "none", "svg.hashsalt": "pgm-bridge"}):
            figure = plot(source)
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    except NotApplicable:
        return None
    finally:
        style.offscreen.reset(token)
    # Matplotlib numbers its groups alike in every figure, and a page's ids must differ.
    svg = re.sub(r'<g id="[^"]*"', "<g", text.getvalue()[text.getvalue().index("<svg") :])
    return Picture(Markup(svg), figure.get_figwidth(), CAPTIONS.get(plot, ""))
