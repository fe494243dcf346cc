"""A comparison as one page, which needs no other file and no network."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from bridge.checking.comparison import Comparison
from bridge.core.errors import NotApplicable
from bridge.core.progress import progress
from bridge.engines.methods import METHODS
from bridge.formats.disk import PathLike, write_text
from bridge.models.sequences import ChainProblem
from bridge.report import plots, recipe, style, summary
from bridge.report.html import render
from bridge.report.plots.diagnostics import samplers_in
from bridge.report.plots.sources import checked_comparison
from bridge.report.readings import Lineup, lineup
from bridge.report.sheet import duration, small
from bridge.report.views import sheet_of
from bridge.report.views.answers import measures
from bridge.report.views.verdicts import evidence_in, reading, remarks

MOST_ROWS = 3000

SAMPLER_PLOTS = (plots.trace, plots.rank, plots.autocorrelation, plots.ess)


class Picture(NamedTuple):
    """An SVG element, and its natural width in inches."""

    svg: Markup
    width: float


def save_html(comparison: object, path: PathLike) -> None:
    """Write the verdicts, the graph, the marginals, the diagnostics, and what repeats the run."""
    result = checked_comparison(comparison)
    lined, link = lineup(result), recipe.model_link(result.model)
    with progress("Drawing the report"):
        pictures = _pictures(result) if lined else {}
    page = render(
        "page.html",
        model=sheet_of(result.model).title,
        evidence=evidence_in(result, 12),
        exact=[] if result.reference is None else measures(result.reference),
        seed=result.seed,
        headline=summary.headline(result),
        cautions=summary.cautions(result),
        methods=[_method(result, name) for name in result.verdicts],
        table=lined and _table(lined, "step" if isinstance(result.problem, ChainProblem) else "variable"),
        tones=style.VERDICTS,
        link=link,
        file=recipe.MODEL_FILE,
        code=recipe.code(result, link is not None),
        versions=recipe.versions(),
        **pictures,
    )
    write_text(path, page)


def _method(result: Comparison, name: str) -> dict[str, Any]:
    verdict, answer = result.verdicts[name], result.answers.get(name)
    return {
        "name": name,
        "about": f"{METHODS[name].kind}, {METHODS[name].engine.replace('kernels', 'built in')}",
        "colour": style.colour(name),
        "verdict": verdict,
        "error": small(verdict.max_error).text,
        "time": "" if answer is None else duration(answer.seconds).text,
        "measures": [] if answer is None else measures(answer),
        "remarks": remarks(result, name),
    }


def _table(lined: Lineup, kind: str) -> dict[str, Any]:
    """Every row, or of very many those with the largest gaps. Values far from the exact one are marked."""
    first, notable = lined.first, 0.02 if lined.first.discrete else 0.05
    kept = np.sort(np.argsort(-lined.gaps, kind="stable")[:MOST_ROWS]).tolist()

    def values(row: int) -> list[tuple[str, bool]]:
        found = [each.values[row] for each in lined.columns.values()]
        far = np.abs(found - first.values[row]) > notable * lined.units[row]
        return [(reading(x, first).text, off and bool(lined.reference)) for x, off in zip(found, far, strict=True)]

    return {
        "names": [kind, "state" if first.discrete else "moment"],
        "methods": list(lined.columns),
        "gap": ("largest error" if lined.reference else "range") + ("" if first.discrete else ", in sd"),
        "rows": [(first.label(row), values(row), small(lined.gaps[row]).text) for row in kept],
        "total": len(lined.gaps),
        "marks": lined.reference and f"{notable}{'' if first.discrete else ' sd'}",
    }


def _pictures(result: Comparison) -> dict[str, Any]:
    def those(*wanted: Callable[[Any], Figure], source: Any = result) -> list[Picture]:
        return [picture for plot in wanted if (picture := _picture(plot, source))]

    return {
        "graph": those(plots.graph),
        "band": those(plots.chain),
        "estimates": those(plots.marginals, plots.errors) if len(result.answers) > 1 else those(plots.marginals),
        "progress": those(plots.convergence, plots.elbo),
        "samplers": {name: those(*SAMPLER_PLOTS, source=answer) for name, answer in samplers_in(result).items()},
    }


def _picture(plot: Callable[[Any], Figure], source: Any) -> Picture | None:
    """None where the plot does not apply. Text stays text, so the reader's browser finds a font for any script."""
    text, token = io.StringIO(), style.offscreen.set(True)
    try:
        with warnings.catch_warnings(), mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pgm-bridge"}):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = plot(source)
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    except NotApplicable:
        return None
    finally:
        style.offscreen.reset(token)
    # Matplotlib numbers its groups alike in every figure, and a page's ids must differ.
    svg = re.sub(r'<g id="[^"]*"', "<g", text.getvalue()[text.getvalue().index("<svg") :])
    return Picture(Markup(svg), figure.get_figwidth())
