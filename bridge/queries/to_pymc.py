"""A model and its evidence as a PyMC model: the translation that the PyMC engine's own methods run on."""

from typing import TYPE_CHECKING

import numpy as np

from bridge.engines import builtin
from bridge.engines.pymc.translation import discrete_model
from bridge.models.continuous import Continuous
from bridge.models.mixed import MixedProblem
from bridge.models.spec import Evidence, Spec, discrete
from bridge.queries.infer import explaining_clashes, problem_of

if TYPE_CHECKING:
    import pymc as pm


def to_pymc(model: Spec, evidence: Evidence = None) -> "pm.Model":
    """A `pymc.Model` whose log density is the log weight of the model and the evidence.

    A discrete model has one random variable, "state": the position of every variable's state, along the dimension
    "variable". It starts at a state of positive probability, which the built-in search finds.
    """
    problem = problem_of(model, evidence)
    if isinstance(problem, MixedProblem):
        return problem.joint.model
    if isinstance(problem, Continuous):
        from bridge.engines.pymc.continuous_models import density_model

        return density_model(problem)
    with explaining_clashes(problem):
        starts = builtin.graph.starts.dispersed_starts(discrete(problem), 1, np.random.default_rng(0))
    return discrete_model(discrete(problem), starts)
