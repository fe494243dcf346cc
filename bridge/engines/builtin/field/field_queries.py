"""The draws, the mode and the expectations of a Gaussian field."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bridge.answers.best import Best
from bridge.answers.expectation import Expectation, Function, LazyState, Unset, checked_value
from bridge.core.arrays import Floats
from bridge.core.errors import TooLarge
from bridge.engines.builtin.field.precision import Conditioned
from bridge.engines.builtin.quadrature.density_queries import integrated
from bridge.engines.builtin.quadrature.surface import MOST_VARIABLES
from bridge.models.continuous import FieldProblem
from bridge.models.gaussian_field import GaussianField

if TYPE_CHECKING:
    pass


def draws(problem: FieldProblem, count: int, rng: np.random.Generator) -> Floats:
    """[draw, free variable], independent and exact."""
    field = problem.derived(Conditioned)
    return field.mean + field.cholesky.correlate(rng.standard_normal((len(field.mean), count))).T


def mode(problem: FieldProblem) -> Best:
    field = problem.derived(Conditioned)
    return Best(problem.named(field.mean), field.log_density(field.mean))


def expectation(problem: FieldProblem, f: Function) -> Expectation:
    """Integrate over the variables that f is known to read, and start again whenever it reads another."""
    values, read = problem.values.copy(), list[int]()
    state = LazyState(problem.names, lambda v: None if math.isnan(value := values.item(v)) else value)

    def at(x: Floats) -> object:
        values[read] = x
        return f(state)

    while len(read) <= MOST_VARIABLES:
        try:
            if not read:
                return Expectation(checked_value(f(state)), 0.0, "exact")
            return integrated(_marginal(problem, read).given(), at)
        except Unset as unset:
            read.append(unset.args[0])
    raise TooLarge(
        f"An exact expectation handles an f that reads up to {MOST_VARIABLES} unobserved variables. "
        'Try method="independent".'
    )


def _marginal(problem: FieldProblem, variables: list[int]) -> GaussianField:
    """The field over a few of the free variables, with the others integrated out."""
    field, places = problem.derived(Conditioned), np.searchsorted(problem.free, variables)
    covariance = field.cholesky.solve(np.equal.outer(np.arange(len(problem.free)), places) * 1.0)[places]
    precision = np.linalg.inv(covariance)
    return GaussianField([problem.names[v] for v in variables], field.mean[places], (precision + precision.T) / 2)
