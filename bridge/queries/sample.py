"""Independent draws from a model, or from its posterior."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.errors import OptionError, TooLarge
from bridge.core.limits import in_bytes, memory_allowed
from bridge.core.options import whole
from bridge.engines import builtin
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.methods import Runners
from bridge.models.continuous import Continuous
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Discrete, Spec
from bridge.queries.infer import problem_of, run_verb

if TYPE_CHECKING:
    import pandas as pd

RUNNERS: "Runners[pd.DataFrame]" = {
    Discrete: lambda: draw_frame,
    Continuous: lambda: builtin.continuous_queries.independent_draws,
}


def sample(
    model: Spec,
    count: int,
    evidence: Any = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> Any:
    """`count` exact, independent draws.

    A network gives a DataFrame with a column for each variable. A chain gives sequences of `steps` steps, in
    `.states` and `.observations`; with evidence, they are paths drawn from its posterior.
    """
    count = whole("count", count, 1)
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    if isinstance(model, ChainSpec):
        from bridge.engines.builtin.chain_batches import sample_sequences

        return sample_sequences(model, count, steps, evidence, rng)
    problem = problem_of(model, evidence)
    if steps is not None:
        raise OptionError("`steps` is the length of a chain's sequences; this model has no steps.")
    return run_verb(RUNNERS, problem, count, rng, memory_limit=memory_limit, time_limit=time_limit)


def draw_frame(
    problem: Discrete,
    count: int,
    rng: np.random.Generator,
    *,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> "pd.DataFrame":
    from bridge.engines.builtin.junction_tree import draw_states
    from bridge.models.cases import frame_of

    graph = graph_of(problem)
    needed = 16.0 * count * len(graph.variables)
    if needed > (allowed := memory_allowed(None, needed)):
        raise TooLarge(f"{count:,} draws need {in_bytes(needed)}; the limit is {in_bytes(allowed)}. Ask for fewer.")
    return frame_of(graph.variables, draw_states(graph, count, rng, memory_limit=memory_limit, time_limit=time_limit))
