"""All tests of a model's residuals, and the verdict on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from bridge.answers.checkup import Check, Checkup
from bridge.core.arrays import Ints
from bridge.emissions.learner import thinned
from bridge.learning.misfit.autocorrelation import autocorrelations
from bridge.learning.misfit.residuals import MOST_STATES, Residuals
from bridge.learning.misfit.shares import Finding, Grouping, Shares, marks_of

#: A misfit needs a p-value below this, once all tests of its kind are allowed for.
SIGNIFICANCE = 0.002

#: It also needs an effect as large as a correlation of this size. Errors add up over the steps of a forecast.
LEAST_EFFECT, LEAST_AUTOCORRELATION = 0.15, 0.125

#: The tests read at most so many cases, spread over the data, and so many marks of a case in a group.
MOST_CASES, MOST_MARKS = 20_000, 2e7

#: Of a longer sequence, they read runs of so many steps.
RUN = 100

#: The search for two likely parents reads so many cases, and the groups of the columns that matter most alone.
SEARCHED_CASES, SEARCHED_GROUPS = 500, 250

#: The quantiles at which the shape of a number's residuals is compared.
SHAPE = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


class Remedies(NamedTuple):
    """How a kind of model takes in a dependence that it lacks: on columns of the same case or step, and on the past."""

    present: str
    past: str = ""


def examined(columns: Sequence[Residuals], starts: Ints | None, remedies: Remedies, is_sample: bool = False) -> Checkup:
    """`columns` has parents before their children. For sequences, `starts` has their first steps and the end."""
    total, run = len(columns[0].codes), 1 if starts is None else RUN
    groups = sum(min(len(each.words), MOST_STATES) for each in columns) * (1 if starts is None else 3)
    runs = thinned(np.arange(0, total, run), int(min(MOST_CASES, max(MOST_MARKS / groups, SEARCHED_CASES)) / run))
    cases = np.add.outer(np.unique(runs), np.arange(run)).ravel()
    cases = cases[cases < total]
    steps = np.zeros_like(cases) if starts is None else cases - starts[np.searchsorted(starts, cases, "right") - 1]
    findings, correlations = list(_dependence(columns, cases, steps)), {}
    for column in columns if steps.any() else ():
        correlations[column.name], found = autocorrelations(column, cases, steps)
        findings += found
    tests = Counter(finding.test for finding in findings)
    checks = [_check(finding, finding.tries * tests[finding.test]) for finding in findings]
    order = sorted(range(len(checks)), key=lambda n: (not checks[n].misfit, -checks[n].effect))
    unit = ("sampled " if is_sample or len(cases) < total else "") + ("steps" if steps.any() else "cases")
    misfits = [findings[n] for n in order if checks[n].misfit]
    slight = [findings[n] for n in order if checks[n].p_value < SIGNIFICANCE and not checks[n].misfit]
    # Autocorrelation is always named, since it may explain the other misfits of a sequence.
    named = misfits[:1] + [each for each in misfits if each.test == "autocorrelation"][:1]
    sentences = dict.fromkeys(f"{_figures(each, unit)} {_advice(each, remedies)}" for each in named)
    return Checkup(
        [checks[n] for n in order],
        " ".join(sentences) or None,
        _figures(slight[0], unit) if slight else None,
        {c.name: np.where(c.seen, c.scores, np.nan) for c in columns if c.scores is not None and c.seen.any()},
        {name: each for name, each in correlations.items() if not np.isnan(each).all()},
    )


def _dependence(columns: Sequence[Residuals], cases: Ints, steps: Ints) -> Iterator[Finding]:
    """Each variable alone, then given each column before it, given its parents, and given the likeliest two columns."""
    places = [(v, lag) for lag in (2, 1, 0) if lag <= steps.max() for v in range(len(columns))]
    groupings = [Grouping.by(columns[v], cases, lag, steps) for v, lag in places]
    everything = Grouping((), [""], np.zeros_like(cases))
    marks, sizes = marks_of(groupings), np.array([len(each.words) for each in groupings])
    searched = thinned(np.arange(len(cases)), SEARCHED_CASES)
    searched_marks = marks[:, searched]
    for v, column in enumerate(columns):
        if not column.seen[cases].any() or len(column.words) < 2:
            continue
        shares = Shares(column, cases)
        if column.scores is None:
            yield from shares.findings("column", [everything])
        else:
            yield from Shares(column.cut_at(SHAPE, _ranges(column.name)), cases).findings("shape", [everything])
        end = places.index((v, 0))
        while column.family is not None and end and places[end - 1][1] == 0 and columns[end - 1 - len(places)].family:
            end -= 1  # its family already allows for its correlation with those columns
        if not end:
            continue
        pairs = list(shares.findings("pair", groupings[:end], marks[: sizes[:end].sum()]))
        effects = {pair.sources: pair.effect for pair in pairs}
        strongest = np.argsort([-effects.get(each.sources, 0.0) for each in groupings[:end]], kind="stable")
        kept = np.isin(np.arange(len(groupings)), strongest[sizes[strongest].cumsum() <= SEARCHED_GROUPS])
        candidates, candidate_marks = list(compress(groupings, kept)), searched_marks[np.repeat(kept, sizes)]
        listed = {each.sources for each in candidates}
        yield from (pair._replace(tries=-(-end // len(listed))) for pair in pairs if pair.sources in listed)
        if len(parents := [groupings[places.index(place)] for place in column.parents if place in places]) > 1:
            own = reduce(lambda one, other: one.crossed(other, MOST_STATES), parents)
            yield from shares.findings("parents", [own])
            candidates, candidate_marks = [*candidates, own], np.vstack([candidate_marks, marks_of([own], searched)])
        if (count := len(candidates)) > 1:
            likeliest = shares.likeliest_two(candidates, candidate_marks, searched)
            yield from (
                each._replace(tries=count * (count - 1) // 2) for each in shares.findings("parents", [likeliest])
            )


def _ranges(name: str) -> list[str]:
    between = [f"between the {low:.0%} and {high:.0%} points" for low, high in pairwise(SHAPE)]
    ranges = [f"below the {SHAPE[0]:.0%} point", *between, f"above the {SHAPE[-1]:.0%} point"]
    return [f"{name} {each} of its expected values" for each in ranges]


def _check(finding: Finding, tries: int) -> Check:
    if finding.test == "autocorrelation":
        compared = f"residuals of {finding.name} {finding.given}"
    else:
        compared = f"{finding.event}, given {finding.given}" if finding.given else finding.event
    p_value = min(float(finding.p_value) * tries, 1.0)
    least = LEAST_AUTOCORRELATION if finding.test == "autocorrelation" else LEAST_EFFECT
    misfit = finding.effect >= least and p_value < SIGNIFICANCE
    return Check(finding.test, compared, finding.data, finding.model, finding.effect, p_value, misfit)


def _figures(finding: Finding, unit: str) -> str:
    if finding.test == "autocorrelation":
        return (
            f"The one-step residuals of {finding.name} have an autocorrelation of {finding.data:.2f} {finding.given}, "
            "where the model implies 0."
        )
    where = f"the {finding.cases:,} {unit}" + (f" with {finding.given}" if finding.given else "")
    return f"Of {where}, {finding.data:.0%} have {finding.event}, but the model expects {finding.model:.0%}."


def _advice(finding: Finding, remedies: Remedies) -> str:
    name, is_in_time = finding.name, any(source.endswith(("[t-1]", "[t-2]")) for source in finding.sources)
    remedy = remedies.past if is_in_time else remedies.present
    return {
        "autocorrelation": f"The past says more than the model uses, so its forecasts will be off. {remedies.past}",
        "column": "Check the template's zeros, `fixed` and `priors`.",
        "shape": f"The residuals of {name} do not have the shape of its family. Try a transformation such as a "
        "logarithm, more states, or another family.",
    }.get(finding.test, f"The model misses how {name} depends on {' and '.join(finding.sources)}. {remedy}")
