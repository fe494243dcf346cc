"""Views of verdicts and comparisons."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.models.graph_crf import GraphCRF
from bridge.models.sequences import ChainProblem
from bridge.report.readings import Lineup, Readings, lineup, observed_in, seen_at
from bridge.report.sheet import Cell, Sheet, Table, counted, duration, joined, number, probability, prose, small
from bridge.report.views import sheet_of
from bridge.report.views.answers import measures

if TYPE_CHECKING:
    from bridge.checking.comparison import Comparison
    from bridge.checking.verdict import Verdict

MOST_MARGINALS = 10


def verdict(value: Verdict) -> Sheet:
    return Sheet(f"Verdict: {value.status}", [value.reason])


def comparison(result: Comparison) -> Sheet:
    lined = lineup(result)
    notes = [(method, prose(text)) for method in result.answers for text in remarks(result, method)]
    return Sheet(
        f"{counted(len(result.verdicts), 'method')} compared, with seed {result.seed}",
        [
            f"Model: {sheet_of(result.model).title}",
            f"Evidence: {evidence_in(result, 10)}",
            *(f"Exact: {line}" for line in ([] if result.reference is None else measures(result.reference))),
            verdicts(result),
            side_by_side(lined, "step" if isinstance(result.problem, ChainProblem) else "variable") if lined else None,
            Table(["method", "note"], notes) if notes else None,
        ],
    )


def evidence_in(result: Comparison, most: int) -> str:
    """The first findings in words. A chain's are listed step by step, with a question mark where nothing is known."""
    problem = result.problem
    if isinstance(problem, ChainProblem):
        count = len(problem.names)
        seen = [seen_at(problem, step) for step in range(min(count, most))]
        more = f" and {counted(count - most, 'more step')}" if count > most else ""
        return ", ".join(text or "?" for text in seen) + more if any(seen) else counted(count, "step")
    given = ["the CRF's input"] if isinstance(result.model, GraphCRF) else []
    return joined([*given, *observed_in(problem).values()], most) or "none"


def remarks(result: Comparison, method: str) -> list[str]:
    """An answer's doubt and notes, but for those that its verdict repeats."""
    answer = result.answers.get(method)
    said = [] if answer is None else [answer.doubt, *answer.notes]
    return [text for text in said if text and text not in result.verdicts[method].reason]


def verdicts(result: Comparison) -> Table:
    rows = [
        [
            method,
            Cell(each.status, each.status),
            small(each.max_error),
            duration(result.answers[method].seconds) if method in result.answers else None,
            prose(each.reason),
        ]
        for method, each in result.verdicts.items()
    ]
    return Table(["method", "verdict", "max error", "time", "why"], rows)


def reading(value: float, among: Readings) -> Cell:
    return probability(value, 4) if among.discrete else number(f"{value:#.6g}")


def side_by_side(lined: Lineup, kind: str) -> Table:
    shown, discrete = lined.worst(MOST_MARGINALS), lined.first.discrete
    rows = [
        [*lined.first.label(row), *(reading(each.values[row], each) for each in lined.columns.values())]
        for row in shown.tolist()
    ]
    few = f"{len(shown)} of {len(lined.telling):,}"
    cut = f", the {few} on which the methods differ most" if lined.gaps.any() else f", the first {few}"
    caption = f"Marginals{cut if len(shown) < len(lined.telling) else ''}:"
    return Table([kind, "state" if discrete else "", *lined.columns], rows, caption=caption)
