"""The exact answer that other answers are held against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.answers.answer import Answer
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, TooLarge
from bridge.engines.builtin.junction_tree import scope_marginals
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.methods import METHODS
from bridge.models.spec import Problem
from bridge.queries.infer import run


@dataclass(eq=False)
class Reference:
    """Each part is worked out on first use, and is None where `limits` do not allow it. `answer` may be preset."""

    problem: Problem
    limits: dict[str, Any]

    @cached_property
    def answer(self) -> Answer | None:
        try:
            exact = run(METHODS["exact"], self.problem, **self.limits)
        except (TooLarge, NotApplicable):
            return None
        return None if exact.doubt else exact

    @cached_property
    def probabilities(self) -> Floats | None:
        """Of each event of a discrete model: the posterior's flat states, and then the entries of its tables."""
        graph = graph_of(self.problem)
        try:
            exact, scopes = scope_marginals(graph, **self.limits)
        except TooLarge:
            return None
        marginals: Any = exact.marginals
        return np.concatenate([marginals.probabilities[graph.posterior.kept], scopes]).clip(0, 1)


def exact_or_none(problem: Problem, **limits: Any) -> Answer | None:
    """The built-in exact answer, where it is affordable and has no doubt."""
    return Reference(problem, limits).answer
