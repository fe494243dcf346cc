"""What the verbs `sample`, `most_probable` and `expect` need of continuous models."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from bridge.answers.best import Best
from bridge.answers.expectation import NEVER_VARIED, Expectation, LazyState, Unset, checked_value
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, TooLarge
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import Name
from bridge.engines.builtin.field.precision import Conditioned
from bridge.engines.builtin.quadrature.integration import Integral, unresolved
from bridge.engines.builtin.quadrature.surface import MOST_VARIABLES, Surface
from bridge.models.continuous import Continuous, FieldProblem
from bridge.models.gaussian_field import GaussianField

if TYPE_CHECKING:
    import pandas as pd

Function = Callable[[Mapping[Name, float]], object]


def independent_draws(
    problem: Continuous, count: int, rng: np.random.Generator, *, limits: Limits = DEFAULT_LIMITS
) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(draw_points(problem, count, rng, limits=limits), columns=list(problem.names))


def draw_points(
    problem: Continuous, count: int, rng: np.random.Generator, *, limits: Limits = DEFAULT_LIMITS
) -> Floats:
    """Exact, independent draws, as [draw, variable]."""
    limits.require_memory(32.0 * count * len(problem.names), f"{count:,} draws", "Ask for fewer.")
    if isinstance(problem, FieldProblem):
        field = problem.derived(Conditioned)
        return problem.filled(field.mean + field.cholesky.correlate(rng.standard_normal((len(field.mean), count))).T)
    integral = Integral(problem)
    if integral.doubt:
        raise NotApplicable(f"Exact draws rest on quadrature. {integral.doubt}")
    return problem.filled(integral.draws(count, rng))


def mode(problem: Continuous) -> Best:
    """The point of highest density; `log_weight` is its log density."""
    if isinstance(problem, FieldProblem):
        field = problem.derived(Conditioned)
        return Best(problem.named(field.mean), field.log_density(field.mean))
    surface = Surface(problem, jacobian=False)
    x, height, (low, high) = surface.summit, float(surface.modes.heights[0]), problem.bounds
    # At a bound the density must level off. Elsewhere the search must have stopped short of the far distance.
    gaps = problem.bounds.gaps(x)
    steps = np.where(gaps < np.maximum(1e-13 * np.abs(x), 1e-100), 1e4 * gaps, 0) * np.where(x - low == gaps, 1, -1)
    rising = height - problem.log_densities((x + steps)[None])[0] > 0.01
    if rising or (np.abs(x[np.isinf(np.where(x > 0, high, low))]) > 1e17).any():
        raise NotApplicable("The density rises without end towards a bound, so it has no highest point.")
    return Best(problem.named(x), height)


def exact_expectation(problem: Continuous, f: Function) -> Expectation:
    """E[f({variable: value})], by quadrature."""
    if isinstance(problem, FieldProblem):
        return _of_field(problem, f)
    return _integrated(problem, lambda x: f(problem.named(x)))


def _integrated(problem: Continuous, f: Callable[[Floats], object]) -> Expectation:
    integral = Integral(problem)
    value, size, error = integral.expectation(lambda x: checked_value(f(x)))
    doubt = integral.doubt or unresolved(error) or (None if size else NEVER_VARIED)
    return Expectation(value, size * error if doubt else 0.0, "exact", doubt=doubt)


def _of_field(problem: FieldProblem, f: Function) -> Expectation:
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
            return _integrated(_marginal(problem, read).given(), at)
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
