"""What a comparison comes to, in plain words."""

from bridge.checking.comparison import Comparison

#: For each status, the gravest first: what is said of one method, and of several.
SAYINGS = {
    "disagrees": ("{} is wrong: do not use its answer.", "{} are wrong: do not use their answers."),
    "failed": ("{} stopped with an error.", "{} stopped with an error."),
    "unconverged": ("{} cannot be trusted yet.", "{} cannot be trusted yet."),
    "biased": ("{} settled on a biased answer.", "{} settled on biased answers."),
    "unchecked": ("{} has no independent exact check.", "{} have no independent exact check."),
    "skipped": ("{} was skipped.", "{} were skipped."),
}


def headline(result: Comparison) -> str:
    """Which methods to trust: the exact answer, and those that agree with it."""
    agreeing = _with_status(result, "agrees")
    if len(agreeing) == len(result.verdicts) > 1:
        return f"All {len(agreeing)} methods agree."
    trusted = [method for method, answer in result.answers.items() if method in agreeing or answer is result.reference]
    return f"Trust {_and(trusted)}." if trusted else "No answer is confirmed."


def cautions(result: Comparison) -> list[str]:
    """A sentence on each other kind of verdict."""
    groups = [(_with_status(result, status), sayings) for status, sayings in SAYINGS.items()]
    return [sayings[len(methods) > 1].format(_and(methods)) for methods, sayings in groups if methods]


def _with_status(result: Comparison, status: str) -> list[str]:
    return [method for method, verdict in result.verdicts.items() if verdict.status == status]


def _and(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
