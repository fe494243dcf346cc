"""The most probable joint state, and the next best ones."""

from collections.abc import Iterable

from bridge.answers.best import Best
from bridge.core.errors import ImpossibleEvidence
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name
from bridge.core.options import whole
from bridge.engines import builtin
from bridge.engines.builtin.forms import form_of
from bridge.models.spec import Evidence, Problem, Spec, discrete, positions_of
from bridge.queries.infer import clash_in, explaining_clashes, problem_of


def most_probable(
    model: Spec,
    evidence: Evidence = None,
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Best:
    """The joint state of highest weight, which need not hold each variable's most probable state.

    With `targets` it is the best joint state of those variables alone, with all others summed out.
    """
    if targets is not None:
        return explanations(model, 1, evidence, targets=targets, memory_limit=memory_limit, time_limit=time_limit)[0]
    return best_state(problem_of(model, evidence), Limits.checked(memory_limit, time_limit))


def best_state(problem: Problem, limits: Limits = DEFAULT_LIMITS) -> Best:
    try:  # `explaining_clashes` would be felt when tagging short sentences
        return form_of(problem, limits).best(problem)
    except ImpossibleEvidence:
        raise clash_in(problem) from None


def explanations(
    model: Spec,
    count: int,
    evidence: Evidence = None,
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> list[Best]:
    """The `count` most probable joint states or paths, best first. There are fewer if fewer are possible."""
    count = whole("count", count, 1)
    problem = discrete(problem_of(model, evidence), "For a continuous model, most_probable gives the joint mode.")
    limits, asked = (
        Limits.checked(memory_limit, time_limit),
        None if targets is None else positions_of(problem, targets),
    )
    with explaining_clashes(problem):
        return builtin.graph.junction_tree.explanations(problem, count, targets=asked, limits=limits)
