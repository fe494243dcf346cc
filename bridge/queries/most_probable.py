"""The most probable joint state, and the next best ones."""

from collections.abc import Iterable

from bridge.answers.best import Best
from bridge.core.errors import NotApplicable
from bridge.core.names import Name
from bridge.core.options import whole
from bridge.engines import builtin
from bridge.engines.methods import Runners
from bridge.models.continuous import Continuous
from bridge.models.dynamic import DynamicProblem
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Discrete, Evidence, Spec
from bridge.queries.infer import problem_of, run_verb

RUNNERS: Runners[Best] = {
    Discrete: lambda: builtin.graph.junction_tree.best_state,
    ChainProblem: lambda: builtin.sequence.smoothing.best_path,
    DynamicProblem: lambda: builtin.sequence.dynamic_queries.best_states,
    Continuous: lambda: builtin.continuous_queries.mode,
}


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
    return run_verb(RUNNERS, problem_of(model, evidence), memory_limit=memory_limit, time_limit=time_limit)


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
    count, problem = whole("count", count, 1), problem_of(model, evidence)
    if not isinstance(problem, Discrete):
        raise NotApplicable(
            "This needs discrete variables. For a continuous model, most_probable gives the joint mode."
        )
    runners: Runners[list[Best]] = {Discrete: lambda: builtin.graph.junction_tree.explanations}
    return run_verb(runners, problem, count, targets=targets, memory_limit=memory_limit, time_limit=time_limit)
