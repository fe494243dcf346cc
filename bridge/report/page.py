"""A comparison as one page, which needs no other file and no network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bridge.answers.verdict import Comparison
from bridge.core.names import Name
from bridge.core.progress import progress
from bridge.engines.methods import METHODS
from bridge.formats.disk import PathLike, write_text
from bridge.report import recipe, style
from bridge.report.html import render
from bridge.report.page_pictures import pictures_of
from bridge.report.plots.sources import checked_comparison
from bridge.report.readings import Lineup, lineups
from bridge.report.sheet import duration, small
from bridge.report.views import sheet_of
from bridge.report.views.of_answers import measures
from bridge.report.views.of_verdicts import cautions, evidence_in, headline, reading, remarks

MOST_ROWS = 3000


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
        pictures = pictures_of(result) if result.answers else {}
    page = render(
        "page.html",
        model=sheet_of(result.model).title,
        intervened=bool(result.model.interventions),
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
    parts = lineups(result)
    first, kinds = parts[0], {lined.first.discrete for lined in parts}
    rows = [row for lined in parts for row in _rows(lined, result, MOST_ROWS // len(parts), len(parts) == 1)]
    name, state, _ = rows[0]
    return {
        "names": ["step" if first.first.of_steps else "variable", "state" if True in kinds else "moment"],
        "columns": [*first.columns, "largest error" if first.exact else f"furthest from {first.baseline}"],
        "rows": rows,
        "example": f"{name} = {state}" if first.first.discrete else f"{state} of {name}",
        "total": sum(len(lined.gaps) for lined in parts),
        "shaded": any(far for row in rows for _, _, far in row.values),
        "in_sds": False in kinds,
    }


def _rows(lined: Lineup, result: Comparison, most: int, alone: bool) -> Iterator[Row]:
    # Where there are both kinds of variable, a verdict's threshold is about the probabilities.
    judged = result.verdicts.items() if lined.exact and (alone or lined.first.discrete) else ()
    far = {
        m: lined.errors(m) > each.threshold for m, each in judged if m in lined.methods and each.threshold is not None
    }
    first = lined.first
    for row in np.sort(np.argsort(-lined.gaps, kind="stable")[:most]).tolist():
        values = [
            (reading(read.values[row], first).text, np.nan_to_num(read.values[row]), method in far and far[method][row])
            for method, read in lined.columns.items()
        ]
        gap = small(lined.gaps[row]).text, lined.gaps[row], False
        yield Row(first.title(first.owner(row)), first.label(row)[1], [*values, gap])
