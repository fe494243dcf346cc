"""Views of verdicts and comparisons."""

import math

from bridge.answers.verdict import Comparison, Verdict
from bridge.models.graph_crf import GraphCRF
from bridge.models.sequences import stepped
from bridge.report.pymc_models import observed_data, pymc_model_in
from bridge.report.readings import USABLE, Lineup, Readings, lineups
from bridge.report.sheet import Cell, Sheet, Table, counted, duration, joined, number, probability, prose, small, view
from bridge.report.views.of_answers import measures
from bridge.report.views.of_specs import sheet_of_spec

MOST_MARGINALS = 10

#: For each status, the gravest first: what is said of one method, and of several.
SAYINGS = {
    "disagrees": ("{} is wrong: do not use its answer.", "{} are wrong: do not use their answers."),
    "failed": ("{} stopped with an error.", "{} stopped with an error."),
    "unconverged": ("{} has not converged: do not use it yet.", "{} have not converged: do not use them yet."),
    "biased": ("{} is biased: use it only as a rough guide.", "{} are biased: use them only as rough guides."),
    "unchecked": ("Nothing independent confirms {}.", "Nothing independent confirms {}."),
    "passes": (
        "{} passed every test, but only to the precision that its verdict states.",
        "{} passed every test, but only to the precision that their verdicts state.",
    ),
    "skipped": ("{} was skipped.", "{} were skipped."),
}


@view.register
def verdict(value: Verdict) -> Sheet:
    return Sheet(f"Verdict: {value.status}", [value.reason])


@view.register
def comparison(result: Comparison) -> Sheet:
    best = result.best_state
    notes = [(method, prose(text)) for method in result.answers for text in remarks(result, method)]
    return Sheet(
        f"{counted(len(result.verdicts), 'method')} compared, with seed {result.seed}",
        [
            f"Model: {sheet_of_spec(result.model).title}",
            f"Evidence: {evidence_in(result, 10)}",
            *(f"Exact: {line}" for line in ([] if result.reference is None else measures(result.reference))),
            verdicts(result),
            None if best is None else f"{best.reason} Verdict: {best.status}.",
            *map(side_by_side, lineups(result)),
            Table(["method", "note"], notes) if notes else None,
        ],
    )


def evidence_in(result: Comparison, most: int) -> str:
    """The first findings in words. A chain's are listed step by step, with a question mark where nothing is known."""
    if (problem := stepped(result.problem)) is not None:
        count = len(problem.timeline)
        seen = [problem.seen_at(step) for step in range(min(count, most))]
        if problem.spec.step_columns.by_name:
            return f"a log of {counted(count, 'step')}, from {problem.describe(0)}"
        more = f" and {counted(count - most, 'more step')}" if count > most else ""
        return ", ".join(text or "?" for text in seen) + more if any(seen) else counted(count, "step")
    if (written := pymc_model_in(result.model)) is not None:
        return joined(observed_data(written, result.evidence), most) or "none"
    given = ["the CRF's input"] if isinstance(result.model, GraphCRF) else []
    return joined([*given, *result.problem.evidence_in_words().values()], most) or "none"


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
    if math.isnan(value):
        return number("")
    return probability(value, 4) if among.discrete else number(f"{value:#.6g}")


def side_by_side(lined: Lineup) -> Table:
    shown, discrete = lined.worst(MOST_MARGINALS), lined.first.discrete
    rows = [
        [*lined.first.label(row), *(reading(each.values[row], each) for each in lined.columns.values())]
        for row in shown.tolist()
    ]
    few = f"{len(shown)} of {len(lined.informative):,}"
    cut = f", the {few} on which the methods differ most" if lined.gaps.any() else f", the first {few}"
    kind = "step" if lined.first.of_steps else "variable"
    caption = f"{'Marginals' if discrete else 'Means and sds'}{cut if len(shown) < len(lined.informative) else ''}:"
    return Table([kind, "state" if discrete else "", *lined.columns], rows, caption=caption)


def headline(result: Comparison) -> str:
    """Which answers can be used: those that agree or pass, and the exact one that they were held against."""
    usable = [
        method
        for method, answer in result.answers.items()
        if result.verdicts[method].status in USABLE or answer is result.reference
    ]
    if len(usable) == len(result.verdicts) > 2:
        return f"You can use the answers of all {len(usable)} methods."
    if usable:
        return f"You can use the {'answers' if len(usable) > 1 else 'answer'} of {_and(usable)}."
    shown = result.reference is not None and result.answers
    return "You can use only the exact answer." if shown else "No answer is ready to use."


def cautions(result: Comparison) -> list[str]:
    """A sentence on each other kind of verdict, the gravest first."""
    said = []
    if result.best_state is not None and result.best_state.status == "disagrees":
        said.append("The most probable state failed its check: do not use it.")
    for status, sayings in SAYINGS.items():
        methods = [method for method, verdict in result.verdicts.items() if verdict.status == status]
        if status == "unchecked" and result.reference is not None and result.reference.method in methods:
            methods.remove(result.reference.method)
            said.append(f"No second engine's exact answer confirms {result.reference.method}.")
        if methods:
            said.append(sayings[len(methods) > 1].format(_and(methods)))
    return said


def _and(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
