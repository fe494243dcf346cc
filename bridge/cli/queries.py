"""The commands that put a question to a model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit

import bridge
from bridge.cli.arguments import Cases, Chains, Draws, MemoryLimit, Seed, Targets, TimeLimit, grouped, option
from bridge.cli.inputs import Posed, Question
from bridge.cli.output import Destination, check_writable, tell
from bridge.core.errors import NotApplicable, OptionError

if TYPE_CHECKING:
    import pandas as pd

    from bridge.answers.batch import Batch
    from bridge.answers.best import Best
    from bridge.report.sheet import Sheet

WRONG_ANSWER = 1

Method = Annotated[str, option("--method", "-m", metavar="METHOD", help="Such as gibbs or loopy; by default, exact.")]
Methods = Annotated[list[str] | None, option("--method", "-m", metavar="METHOD", help="Run only the methods named.")]
Report = Annotated[Path | None, option("--report", metavar="FILE.html", help="Also write a page that works offline.")]
Together = Annotated[list[str] | None, option("--joint", metavar="VAR", help="Give the joint of these variables.")]
Among = Annotated[
    list[str] | None, option("--target", "-t", metavar="VAR", help="Explain only these variables; sum the others out.")
]
Ranks = Annotated[int | None, option("--best", "-k", metavar="K", min=1, help="List the K best explanations.")]
Impact = Annotated[str | None, option("--impact", metavar="VAR", help="How much each finding moves this variable.")]
NextTest = Annotated[
    str | None, option("--next-test", metavar="VAR", help="Which observation would tell most about this variable.")
]
Plot = Annotated[Path | None, option("--plot", metavar="FILE.png", help="Also draw the states of a sequence.")]
Count = Annotated[int, option("--count", "-n", metavar="N", help="The number of draws; by default, 10.")]


@dataclass(frozen=True, kw_only=True)
class Limits:
    memory_limit: MemoryLimit = None
    time_limit: TimeLimit = None


@grouped
def compare(
    question: Question,
    destination: Destination,
    limits: Limits,
    methods: Methods = None,
    report: Report = None,
    targets: Targets = None,
    seed: Seed = None,
    chains: Chains = None,
    draws: Draws = None,
) -> None:
    """Run several methods, and give each a verdict."""
    destination.check(*question.files)
    check_writable(report, *question.files)
    if report is not None and destination.output is not None and report.resolve() == destination.output.resolve():
        raise OptionError("--report and -o name the same file. Give each its own.")
    posed = question.posed()
    options = {"targets": targets, "chains": chains, "draws": draws, **asdict(limits)}
    given = {name: value for name, value in options.items() if value is not None}
    result = bridge.compare(posed.model, posed.evidence, methods, seed=seed, **given)
    try:
        if report is not None:  # first, since a closed pipe ends the process
            result.save_html(report)
    finally:
        destination.deliver(result, posed, always_show=True)
    verdicts = filter(None, [*result.verdicts.values(), result.best_state])
    if any(verdict.status in ("disagrees", "failed") for verdict in verdicts):
        raise Exit(WRONG_ANSWER)


@grouped
def infer(
    question: Question,
    destination: Destination,
    limits: Limits,
    method: Method = "exact",
    targets: Targets = None,
    together: Together = None,
    cases: Cases = None,
    seed: Seed = None,
    chains: Chains = None,
    draws: Draws = None,
) -> None:
    """The probability of each state of each variable."""
    destination.check(*question.files, cases)
    question, cases = question.or_cases(cases)
    if (together or cases) and (method != "exact" or chains or draws):
        raise OptionError("--joint and --cases are answered exactly. Leave out -m, --chains and --draws.")
    if together and (cases or targets):
        raise OptionError("--joint goes with neither --cases nor --target.")
    if cases:
        posed = question.with_cases(cases, targets)
        batch = bridge.infer_many(posed.model, posed.evidence, targets=targets, **asdict(limits))
        return _deliver_batch(batch, posed, destination)
    model, evidence, _ = posed = question.posed()
    if together:
        return destination.deliver(bridge.joint(model, together, evidence, **asdict(limits)), posed)
    answer = bridge.infer(
        model, evidence, method, targets=targets, seed=seed, chains=chains, draws=draws, **asdict(limits)
    )
    return destination.deliver(answer, posed)


@grouped
def explain(
    question: Question,
    destination: Destination,
    limits: Limits,
    targets: Among = None,
    best: Ranks = None,
    impact: Impact = None,
    next_test: NextTest = None,
    cases: Cases = None,
    plot: Plot = None,
) -> None:
    """The most probable states or path, the weight of each finding, or what to observe next."""
    destination.check(*question.files, cases)
    question, cases = question.or_cases(cases)
    check_writable(plot, *question.files)
    jobs = {"--best": best, "--impact": impact, "--next-test": next_test, "--cases": cases, "--plot": plot}
    asked = [flag for flag, value in (jobs | {"--target": None if best else targets}).items() if value]
    if len(asked) > 1:
        raise OptionError(f"{asked[0]} and {asked[1]} ask different questions. Give one at a time.")
    model, evidence, _ = posed = question.with_cases(cases) if cases else question.posed()
    options: dict[str, Any] = asdict(limits) | ({"targets": targets} if targets else {})
    if cases:
        _deliver_batch(bridge.most_probable_many(model, evidence, **options), posed, destination)
    elif best:
        found = bridge.explanations(model, best, evidence, **options)
        destination.deliver(found, posed, view=_ranked(found))
    elif impact:
        frame = bridge.impact(model, impact, evidence, **options)
        answer = bridge.infer(model, evidence, targets=[impact], **options)[impact]
        with_all = ", ".join(f"{state} {probability:.6g}" for state, probability in answer.items())
        title = f"The probability of each state of {impact}, with one finding left out"
        destination.deliver(frame, posed, view=_tabled(title, frame, f"With all findings: {with_all}"))
    elif next_test:
        frame = bridge.next_test(model, next_test, evidence, **options)
        destination.deliver(frame, posed, view=_tabled(f"What each observation would tell about {next_test}", frame))
    else:
        path = bridge.most_probable(model, evidence, **options)
        if plot:  # first, since a closed pipe ends the process
            _draw(posed, plot)
        destination.deliver(path, posed, always_show=plot is not None and destination.output is None)


@grouped
def plan(
    question: Question,
    destination: Destination,
    limits: Limits,
    targets: Targets = None,
) -> None:
    """What exact inference would cost, without running it."""
    destination.check(*question.files)
    posed = question.posed()
    destination.deliver(bridge.plan(posed.model, posed.evidence, targets=targets, **asdict(limits)), posed)


@grouped
def sample(
    question: Question,
    destination: Destination,
    limits: Limits,
    count: Count = 10,
    seed: Seed = None,
) -> None:
    """Independent draws, as CSV."""
    destination.check(*question.files)
    posed = question.posed(with_example=False)
    destination.deliver_rows(bridge.sample(posed.model, count, posed.evidence, seed=seed, **asdict(limits)), posed)


def _deliver_batch(batch: "Batch", posed: Posed, destination: Destination) -> None:
    destination.deliver_rows(batch, posed)
    impossible = (~batch.possible).nonzero()[0].tolist()
    if impossible:
        tell(
            f"Note: {len(impossible):,} of the {len(batch):,} cases have no answer. "
            f"The first is number {impossible[0] + 1}: {batch.why_impossible(impossible[0])}"
        )


def _tabled(title: str, frame: "pd.DataFrame", remark: str | None = None) -> "Sheet":
    from bridge.report.sheet import Sheet, Table

    return Sheet(title, [remark, Table([frame.index.name or "", *frame.columns], frame.itertuples(name=None))])


def _ranked(found: "list[Best]") -> "Sheet":
    """A column for each explanation, and a row for each variable or step."""
    from bridge.report.sheet import Sheet, Table, counted

    columns: list[Mapping[Any, Any]] = [
        each.states if isinstance(each.states, Mapping) else dict(enumerate(each.states)) for each in found
    ]
    weights = ["log weight", *(each.log_weight for each in found)]
    rows = [weights, *([name, *(column[name] for column in columns)] for name in columns[0])]
    return Sheet(f"The best {counted(len(found), 'explanation')}", [Table(["rank", *range(1, len(found) + 1)], rows)])


def _draw(posed: Posed, path: Path) -> None:
    model, evidence, _ = posed
    if not model.reads_sequences:
        raise OptionError("--plot draws the states of a sequence. For a network, use compare with --report.")
    try:
        figure = bridge.plots.regimes(model, evidence)
    except NotApplicable:  # there are no numbers to draw
        figure = bridge.plots.chain(model, evidence)
    bridge.plots.save(figure, path)
