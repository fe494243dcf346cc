"""The most probable joint state."""

from typing import Any

from bridge.answers.best import Best
from bridge.engines import builtin
from bridge.engines.methods import Runners
from bridge.models.continuous import Continuous
from bridge.models.sequences import ChainProblem
from bridge.models.spec import Discrete, Spec
from bridge.queries.infer import problem_of, run_verb

RUNNERS: Runners[Best] = {
    Discrete: lambda: builtin.junction_tree.best_state,
    ChainProblem: lambda: builtin.smoothing.best_path,
    Continuous: lambda: builtin.continuous_queries.mode,
}


def most_probable(
    model: Spec, evidence: Any = None, *, memory_limit: float | None = None, time_limit: float | None = None
) -> Best:
    """The joint state of highest weight, which need not hold each variable's most probable state."""
    return run_verb(RUNNERS, problem_of(model, evidence), memory_limit=memory_limit, time_limit=time_limit)
