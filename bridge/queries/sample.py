"""Independent draws from a model, or from its posterior."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Ints
from bridge.core.errors import OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import whole
from bridge.engines import builtin
from bridge.engines.builtin.graph.junction_tree import draw_states
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.methods import Runners
from bridge.models.bayesian import BayesianNetwork
from bridge.models.cases import frame_of
from bridge.models.continuous import Continuous
from bridge.models.dynamic import DynamicNetwork
from bridge.models.sequences import ChainSpec
from bridge.models.spec import Discrete, Evidence, Spec
from bridge.queries.infer import problem_of, run_verb

if TYPE_CHECKING:
    import pandas as pd

    from bridge.answers.steps import Sequences

RUNNERS: "Runners[pd.DataFrame]" = {
    Discrete: lambda: draw_frame,
    Continuous: lambda: builtin.continuous_queries.independent_draws,
}


def sample(
    model: Spec,
    count: int,
    evidence: Evidence = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
) -> "pd.DataFrame | Sequences":
    """`count` exact, independent draws.

    A network gives a DataFrame with a column for each variable. A chain gives sequences of `steps` steps, in
    `.states` and `.observations`; with evidence, they are paths drawn from its posterior.
    """
    count, limits = whole("count", count, 1), Limits.checked(memory_limit, time_limit)
    rng = np.random.default_rng(None if seed is None else whole("seed", seed))
    if isinstance(model, ChainSpec):
        return builtin.sequence.smoothing.sample_sequences(model, count, steps, evidence, rng, limits)
    if isinstance(model, DynamicNetwork):
        return builtin.sequence.dynamic_queries.sample_logs(model, count, steps, evidence, rng, limits)
    problem = problem_of(model, evidence)
    if steps is not None:
        raise OptionError("`steps` is the length of a chain's sequences; this model has no steps.")
    return run_verb(RUNNERS, problem, count, rng, memory_limit=memory_limit, time_limit=time_limit)


def draw_frame(
    problem: Discrete,
    count: int,
    rng: np.random.Generator,
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> "pd.DataFrame":
    states = draw_states(graph_of(problem, limits), count, rng, limits)
    frame = frame_of(problem.variables, states)
    if not problem.measurements:
        return frame
    for measurement, values in zip(problem.measurements, draw_measurements(problem, states, rng), strict=True):
        frame[measurement.name] = values
    return frame[list(problem.spec.variables)] if isinstance(problem.spec, BayesianNetwork) else frame


def draw_measurements(problem: Discrete, states: Ints, rng: np.random.Generator) -> list[NDArray[np.number]]:
    """For each measurement, its observed value or else a draw of it, in each of `states[draw, variable]`."""
    columns = []
    for measurement in problem.measurements:
        joint_states = np.zeros(len(states), dtype=np.int64)
        for v in measurement.parents:
            joint_states = joint_states * problem.variables.sizes[v] + states[:, v]
        columns.append(measurement.family.draw(joint_states[:, None], measurement.encoded, rng).reshape(-1))
    return columns
