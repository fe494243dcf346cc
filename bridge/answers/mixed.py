"""What an answer says about a model with both discrete and continuous variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.answers.convergence import diagnose
from bridge.answers.marginals import Marginals, Moments
from bridge.answers.moments import ProfiledAnswer
from bridge.answers.traces import Draws
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.names import Names
from bridge.models.mixed import MixedProblem

#: The note of every answer that rests on the sum.
SUMMED = "The built-in engine summed out the discrete variables."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedQuadrature(ProfiledAnswer):
    """An exact answer, with draws by which a verdict can test it against the model.

    `probabilities` are flat, for all discrete elements whatever the targets.
    `x[draw]` is a node of the quadrature, picked by its weight, and `z[draw]` has discrete values drawn given it.
    """

    probabilities: Floats
    x: Floats
    z: Draws


def with_computed(problem: MixedProblem, moments: Marginals, x: Floats, z: Draws) -> Moments:
    """The continuous variables' moments, and then those of the Deterministics that read a discrete variable.

    `x` and `z` are joint draws, as [chain, draw, ...].
    """
    assert isinstance(moments, Moments)
    if not problem.computed_names:
        return moments
    values = problem.computed(x, z).reshape(-1, len(problem.computed_names))
    for v in np.flatnonzero(~np.isfinite(values).all(axis=0))[:1]:
        name = problem.computed_names[v]
        raise NotApplicable(f"{name} is undefined in part of the posterior. Take it out of the model.")
    errors = moments.standard_errors
    if errors is not None:
        errors = np.append(errors, diagnose(values.T.reshape(-1, *x.shape[:2])).mcse)
    means, sds = values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0)
    names = moments.names.followed_by(Names(problem.computed_names))
    return Moments(names, np.append(moments.means, means), np.append(moments.sds, sds), errors)


def add_discrete_draws(problem: MixedProblem, trace: Any, x: Floats, z: Draws) -> None:
    """Put the discrete variables and their Deterministics into a trace of the others, with the model's dimensions."""
    import xarray as xr

    joint, posterior = problem.joint, trace["posterior"]
    computed = problem.computed(x, z)
    for blocks, columns in ((joint.discrete, z), (joint.computed, computed)):
        ends = np.cumsum([len(block.elements) for block in blocks], dtype=np.int64)
        for (name, shape, _), values in zip(blocks, np.split(columns, ends, axis=-1), strict=False):
            given = joint.model.named_vars_to_dims.get(name) or (None,) * len(shape)
            dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given)]
            coords = {dim: list(joint.model.coords.get(dim) or range(n)) for dim, n in zip(dims, shape, strict=True)}
            coords = {dim: labels for dim, labels in coords.items() if dim not in posterior.coords}
            posterior[name] = xr.DataArray(values.reshape(*x.shape[:2], *shape), coords, ("chain", "draw", *dims))
