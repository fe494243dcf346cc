"""Continuous problems as PyMC models, translated from the spec and the observed values. Importing this loads PyMC."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import singledispatch
from typing import Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.quiet import using_pytensor
from bridge.engines.pymc.translation import LOG_WEIGHTS
from bridge.models.continuous import FIELD_VECTOR, Continuous, FieldProblem
from bridge.models.density import DensityProblem
from bridge.models.pymc_model import PyMCProblem

with using_pytensor():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.distributions.transforms import Interval
    from pytensor.graph.replace import graph_replace
    from pytensor.tensor import TensorVariable

    from bridge.densities.numpy_graphs import NO_GRADIENT, lacking_gradient


def density_model(problem: Continuous, *, named: bool = True) -> pm.Model:
    """Flat priors within the bounds, and the log density as a potential. A user's own model stays as it is.

    A Gaussian field has one random variable, "state", along the dimension "variable". In a density each free
    variable is one, under its own name or, since PyMC refuses some names, under its number.
    """
    return _translated(problem, [str(name) for name in (problem.free_names if named else problem.free)])


@singledispatch
def _translated(problem: Continuous, names: list[str]) -> pm.Model:
    raise TypeError(f"PyMC has no translation of a {type(problem).__name__}.")


@_translated.register
def _as_written(problem: PyMCProblem, names: list[str]) -> pm.Model:
    return problem.maps.model


@_translated.register
def _of_field(problem: FieldProblem, names: list[str]) -> pm.Model:
    with using_pytensor(), pm.Model(model=None) as model:
        model.add_coord("variable", names)
        pm.Potential(LOG_WEIGHTS, _field_density(problem, pm.Flat(FIELD_VECTOR, dims="variable")))
    return model


@_translated.register
def _of_density(problem: DensityProblem, names: list[str]) -> pm.Model:
    with using_pytensor(), pm.Model(model=None) as model:
        free = [_flat(*each) for each in zip(names, *problem.bounds, strict=True)]
        pm.Potential(LOG_WEIGHTS, _formula(problem, free))
    return model


def _field_density(problem: FieldProblem, x: TensorVariable) -> TensorVariable:
    """The log density of the whole field, with x in the places of the free variables.

    The numbers are shared variables, so that PyTensor compiles one function for all fields.
    """
    field, entries = problem.spec, problem.spec.matrix.tocoo()
    values, free, mean, rows, columns, precisions, log_normalizer = map(
        pytensor.shared,
        (
            problem.values,
            problem.free,
            field.mean.copy(),
            entries.row,
            entries.col,
            entries.data,
            np.array(field.log_normalizer),
        ),
    )
    deviations = pt.set_subtensor(values[free], x) - mean
    return log_normalizer - (deviations[rows] * precisions * deviations[columns]).sum() / 2


def _formula(problem: DensityProblem, free: list[TensorVariable]) -> TensorVariable:
    arguments = [pt.constant(value) for value in problem.values]
    for v, variable in zip(problem.free, free, strict=True):
        arguments[v] = variable
    formula = problem.spec.formula
    return graph_replace(formula.expression, dict(zip(formula.symbols, arguments, strict=True)), strict=False)


def _flat(name: str, low: float, high: float) -> TensorVariable:
    if "/" in name or name == LOG_WEIGHTS or name.startswith(":") or name.endswith(":"):
        raise NotApplicable(f"The PyMC model cannot have a variable called {name!r}. Rename it.")
    if np.isinf(low) and np.isinf(high):
        return pm.Flat(name)
    start = (low + high) / 2 if np.isfinite(high - low) else low + 1 if np.isfinite(low) else high - 1
    transform = Interval(*(np.float64(bound) if np.isfinite(bound) else None for bound in (low, high)))
    return pm.Flat(name, default_transform=transform, initval=start)


def start_at(problem: Continuous, model: pm.Model, y: Floats) -> dict[str, Floats]:
    """A point on the unconstrained scale, as the value of each free random variable of its `density_model`."""
    x = problem.to_constrained(y[None])[0]
    if isinstance(problem, PyMCProblem):
        return problem.arrays(x)
    values = [x] if model.free_RVs[0].ndim else x  # one vector for a field, and else a scalar for each variable
    return {variable.name: np.array(value) for variable, value in zip(model.free_RVs, values, strict=True)}


def free_draws(problem: Continuous, model: pm.Model, trace: Any) -> Floats:
    """[free variable, chain, draw], from what `pm.sample` returned for the problem's `density_model`."""
    arrays = [trace["posterior"][variable.name].values for variable in model.free_RVs]
    draws = np.moveaxis(np.dstack([array.reshape(*array.shape[:2], -1) for array in arrays]), 2, 0)
    return draws[problem.maps.varying] if isinstance(problem, PyMCProblem) else draws


@contextmanager
def needing_gradient() -> Iterator[None]:
    try:
        yield
    except NO_GRADIENT as error:
        raise lacking_gradient(error) from error
