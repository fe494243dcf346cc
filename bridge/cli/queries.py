"""The commands that put a question to a model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit

import bridge
from bridge.cli.arguments import Cases, Chains, Draws, MemoryLimit, Seed, Targets, TimeLimit, option
from bridge.cli.groups import grouped
from bridge.cli.inputs import Question
from bridge.cli.output import Destination, check_writable, tell
from bridge.core.errors import OptionError

if TYPE_CHECKING:
    from bridge.answers.batch import Batch

WRONG_ANSWER = 1

Method = Annotated[str, option("--method", "-m", metavar="METHOD", help="Such as gibbs or loopy; by default, exact.")]
Methods = Annotated[list[str] | None, option("--method", "-m", metavar="METHOD", help="Run only the methods named.")]
Report = Annotated[Path | None, option("--report", metavar="FILE.html", help="Also write a page that works offline.")]
Together = Annotated[list[str] | None, option("--joint", metavar="VAR", help="Give the joint of these variables.")]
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
    model, evidence, default = question.posed()
    options = {"targets": targets, "chains": chains, "draws": draws, **asdict(limits)}
    given = {name: value for name, value in options.items() if value is not None}
    result = bridge.compare(model, evidence, methods, seed=seed, **given)
    try:
        if report is not None:  # first, since a closed pipe ends the process
            result.save_html(report)
    finally:
        destination.deliver(result, default, always_show=True)
    if any(verdict.status in ("disagrees", "failed") for verdict in result.verdicts.values()):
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
    if (together or cases) and (method != "exact" or chains or draws):
        raise OptionError("--joint and --cases are answered exactly. Leave out -m, --chains and --draws.")
    if together and (cases or targets):
        raise OptionError("--joint goes with neither --cases nor --target.")
    if cases:
        model, rows = question.with_cases(cases)
        return _deliver_batch(bridge.infer_many(model, rows, targets=targets, **asdict(limits)), destination)
    model, evidence, default = question.posed()
    if together:
        return destination.deliver(bridge.joint(model, together, evidence, **asdict(limits)), default)
    answer = bridge.infer(
        model, evidence, method, targets=targets, seed=seed, chains=chains, draws=draws, **asdict(limits)
    )
    return destination.deliver(answer, default)


@grouped
def explain(
    question: Question,
    destination: Destination,
    limits: Limits,
    cases: Cases = None,
) -> None:
    """The most probable joint state, or a chain's best path."""
    destination.check(*question.files, cases)
    if cases:
        model, rows = question.with_cases(cases)
        return _deliver_batch(bridge.most_probable_many(model, rows, **asdict(limits)), destination)
    model, evidence, default = question.posed()
    return destination.deliver(bridge.most_probable(model, evidence, **asdict(limits)), default)


@grouped
def plan(
    question: Question,
    destination: Destination,
    limits: Limits,
    targets: Targets = None,
) -> None:
    """What exact inference would cost, without running it."""
    destination.check(*question.files)
    model, evidence, default = question.posed()
    found = bridge.plan(model, evidence, targets=targets, **asdict(limits))
    destination.deliver(found, default)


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
    model, evidence, _ = question.posed(with_example=False)
    draws = bridge.sample(model, count, evidence, seed=seed, **asdict(limits))
    destination.deliver_rows(draws)


def _deliver_batch(batch: "Batch", destination: Destination) -> None:
    destination.deliver_rows(batch)
    impossible = (~batch.possible).nonzero()[0].tolist()
    if impossible:
        tell(
            f"Note: {len(impossible):,} of the {len(batch):,} cases cannot occur, and have no answer. "
            f"The first is number {impossible[0] + 1}: {batch.why_impossible(impossible[0])}"
        )
