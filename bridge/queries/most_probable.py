"""The most probable joint state."""

from typing import Any

from bridge.answers.best import Best
from bridge.models.spec import Spec, lower
from bridge.queries.infer import run_verb

RUNNERS = {
    "graph": "exact.junction_tree:best_state",
    "chain": "chains.single:best_path",
    "density": "continuous.verbs:mode",
}


def most_probable(
    model: Spec, evidence: Any = None, *, memory_limit: float | None = None, time_limit: float | None = None
) -> Best:
    """The joint state of highest weight, which need not hold each variable's most probable state."""
    return run_verb(RUNNERS, lower(model, evidence), memory_limit=memory_limit, time_limit=time_limit)
