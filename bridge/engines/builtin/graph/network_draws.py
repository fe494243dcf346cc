"""Independent draws of a network's variables and measurements."""

from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from bridge.answers.traces import draw_type
from bridge.core.arrays import Ints
from bridge.core.limits import Limits
from bridge.engines.builtin.graph.junction_tree import draw_states
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.models.bayesian import BayesianNetwork
from bridge.models.cases import frame_of
from bridge.models.spec import Discrete

if TYPE_CHECKING:
    import pandas as pd


def draw_frame(problem: Discrete, count: int, rng: np.random.Generator, limits: Limits) -> "pd.DataFrame":
    states = draw_states(graph_of(problem, limits), count, rng, limits)
    frame = frame_of(problem.variables, states)
    if not problem.measurements:
        return frame
    for measurement, values in zip(problem.measurements, draw_measurements(problem, states, rng), strict=True):
        frame[measurement.name] = values
    return frame[list(cast(BayesianNetwork, problem.spec).variables)]  # no other network has measurements


def draw_measurements(problem: Discrete, states: Ints, rng: np.random.Generator) -> list[NDArray[np.number]]:
    """For each measurement, its observed value or else a draw of it, in each of `states[draw, variable]`."""
    columns = []
    for measurement in problem.measurements:
        joint_states = np.zeros(len(states), dtype=np.int64)
        for v in measurement.parents:
            joint_states = joint_states * problem.variables.sizes[v] + states[:, v]
        columns.append(measurement.family.draw(joint_states[:, None], measurement.encoded, rng).reshape(-1))
    return columns


def draw_rows(problem: Discrete, count: int, rng: np.random.Generator, limits: Limits) -> Ints:
    """[draw, variable] positions of states, in the smallest type that holds them."""
    return draw_states(graph_of(problem, limits), count, rng, limits).astype(draw_type(problem.variables))
