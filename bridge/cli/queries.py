"""The commands that put a question to a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit

import bridge
from bridge.cli.arguments import Cases, Chains, Draws, MemoryLimit, NoEvidence, Seed, Targets, TimeLimit, option
from bridge.cli.groups import grouped
from bridge.cli.inputs import Question
from bridge.cli.output import Destination, check_writable, tell
from bridge.errors import OptionError

if TYPE_CHECKING:
    from bridge.inference.batch import Batch

WRONG_ANSWER = 1

Method = Annotated[str, option("--method", "-m", metavar="METHOD", help="Such as gibbs or loopy; by default, exact.")]
Methods = Annotated[list[str] | None, option("--method", "-m", metavar="METHOD", help="Run only the methods named.")]
Report = Annotated[Path | None, option("--report", metavar="FILE.html", help="Also write a page that works offline.")]
Together = Annotated[list[str] | None, option("--joint", metavar="VAR", help="Give the joint of these variables.")]
Count = Annotated[int, option("--count", "-n", metavar="N", help="The number of draws; by default, 10.")]


@grouped
def compare(
    question: Question,
    destination: Destination,
    methods: Methods = None,
    report: Report = None,
    targets: Targets = None,
    seed: Seed = None,
    chains: Chains = None,
    draws: Draws = None,
    memory_limit: MemoryLimit = None,
    time_limit: TimeLimit = None,
    no_evidence: NoEvidence = False,
) -> None:
    """Run several methods, and give each a verdict."""
    destination.check(*question.files)
    check_writable(report, *question.files)
    model, evidence, default = question.posed(no_evidence)
    options = {
        "targets": targets,
        "chains": chains,
        "draws": draws,
        "memory_limit": memory_limit,
        "time_limit": time_limit,
    }
    given = {name: value for name, value in options.items() if value is not None}
    result = bridge.compare(model, evidence, methods, seed=seed, **given)
    destination.deliver(result, default, always_show=True)
    if report is not None:
        result.save_html(report)
    if any(verdict.status in ("disagrees", "failed") for verdict in result.verdicts.values()):
        raise Exit(WRONG_ANSWER)


@grouped
def infer(
    question: Question,
    destination: Destination,
    method: Method = "exact",
    targets: Targets = None,
    together: Together = None,
    cases: Cases = None,
    seed: Seed = None,
    chains: Chains = None,
    draws: Draws = None,
    memory_limit: MemoryLimit = None,
    time_limit: TimeLimit = None,
    no_evidence: NoEvidence = False,
) -> None:
    """The probability of each state of each variable."""
    destination.check(*question.files, cases)
    if (together or cases) and (method != "exact" or chains or draws):
        raise OptionError("--joint and --cases are answered exactly. Leave out -m, --chains and --draws.")
    if together and (cases or targets):
        raise OptionError("--joint goes with neither --cases nor --target.")
    limits = {"memory_limit": memory_limit, "time_limit": time_limit}
    if cases:
        model, rows = question.with_cases(cases)
        return _deliver_batch(bridge.infer_many(model, rows, targets=targets, **limits), destination)
    model, evidence, default = question.posed(no_evidence)
    if together:
        return destination.deliver(bridge.joint(model, together, evidence, **limits), default)
    answer = bridge.infer(model, evidence, method, targets=targets, seed=seed, chains=chains, draws=draws, **limits)
    return destination.deliver(answer, default)


@grouped
def explain(
    question: Question,
    destination: Destination,
    cases: Cases = None,
    memory_limit: MemoryLimit = None,
    time_limit: TimeLimit = None,
    no_evidence: NoEvidence = False,
) -> None:
    """The most probable joint state, or a chain's best path."""
    destination.check(*question.files, cases)
    limits = {"memory_limit": memory_limit, "time_limit": time_limit}
    if cases:
        model, rows = question.with_cases(cases)
        return _deliver_batch(bridge.most_probable_many(model, rows, **limits), destination)
    model, evidence, default = question.posed(no_evidence)
    return destination.deliver(bridge.most_probable(model, evidence, **limits), default)


@grouped
def plan(
    question: Question,
    destination: Destination,
    targets: Targets = None,
    memory_limit: MemoryLimit = None,
    time_limit: TimeLimit = None,
    no_evidence: NoEvidence = False,
) -> None:
    """What exact inference would cost, without running it."""
    destination.check(*question.files)
    model, evidence, default = question.posed(no_evidence)
    found = bridge.plan(model, evidence, targets=targets, memory_limit=memory_limit, time_limit=time_limit)
    destination.deliver(found, default)


@grouped
def sample(
    question: Question,
    destination: Destination,
    count: Count = 10,
    seed: Seed = None,
    memory_limit: MemoryLimit = None,
    time_limit: TimeLimit = None,
) -> None:
    """Independent draws, as CSV."""
    destination.check(*question.files)
    model, evidence, _ = question.posed(no_evidence=True)
    draws = bridge.sample(model, count, evidence, seed=seed, memory_limit=memory_limit, time_limit=time_limit)
    destination.deliver_rows(draws)


def _deliver_batch(batch: "Batch", destination: Destination) -> None:
    destination.deliver_rows(batch)
    impossible = (~batch.possible).nonzero()[0].tolist()
    if impossible:
        tell(
            f"Note: {len(impossible):,} of the {len(batch):,} cases cannot occur, and have no answer. "
            f"The first is number {impossible[0] + 1}: {batch.why_impossible(impossible[0])}"
        )
