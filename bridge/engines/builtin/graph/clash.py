"""Which observations make the evidence impossible."""

import numpy as np

from bridge.core.errors import ImpossibleEvidence, NoFeasibleState
from bridge.engines.builtin.graph.factor_graph import FactorGraph, Observation
from bridge.engines.builtin.kernels.support import feasible_state

MOST_NAMED = 12


def explain_clash(graph: FactorGraph) -> str:
    """Name a set of observations that is impossible, and from which none can be left out."""

    def impossible(observations: list[Observation]) -> bool:
        try:
            factors = graph.observing(observations).posterior.factors
            feasible_state(factors, np.random.default_rng(0), restarts=8)
        except ImpossibleEvidence:
            return True
        except NoFeasibleState:
            pass
        return False

    if not graph.observations or impossible([]):
        return "The model gives every joint state weight zero, whatever the evidence. Check its tables' zeros."
    # Each round bisects for the shortest impossible prefix, whose last observation is needed.
    needed: list[Observation] = []
    rest = graph.observations
    while rest and len(needed) < MOST_NAMED and not (needed and impossible(needed)):
        low, high = 0, len(rest)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if impossible(needed + rest[:middle]) else (middle, high)
        needed.insert(0, rest[high - 1])
        rest = rest[: high - 1]
    named = ", ".join(observation.text for observation in needed)
    if len(needed) == MOST_NAMED and not impossible(needed):
        named += " and earlier observations"
    if len(needed) == 1:
        return f"The evidence is impossible: the model gives {named} probability zero."
    return f"The evidence is impossible: {named} cannot hold together. Drop or correct one of them."
