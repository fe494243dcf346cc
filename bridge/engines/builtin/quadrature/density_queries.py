"""The draws, the mode and the expectations of a density."""

from collections.abc import Callable

import numpy as np

from bridge.answers.best import Best
from bridge.answers.expectation import NEVER_VARIED, Expectation, checked_value
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin.quadrature.integration import Integral, unresolved
from bridge.engines.builtin.quadrature.surface import Surface
from bridge.models.continuous import Continuous


def draws(problem: Continuous, count: int, rng: np.random.Generator, limits: Limits = DEFAULT_LIMITS) -> Floats:
    """[draw, free variable], independent and exact."""
    integral = Integral(Surface(problem, limits=limits))
    if integral.doubt:
        raise NotApplicable(f"Exact draws rest on quadrature. {integral.doubt}")
    return integral.draws(count, rng)


def mode(problem: Continuous, limits: Limits = DEFAULT_LIMITS) -> Best:
    """The point of highest density; `log_weight` is its log density."""
    surface = Surface(problem, jacobian=False, limits=limits)
    x, height, (low, high) = surface.summit, float(surface.modes.heights[0]), problem.bounds
    # At a bound the density must level off. Elsewhere the search must have stopped short of the far distance.
    gaps = problem.bounds.gaps(x)
    steps = np.where(gaps < np.maximum(1e-13 * np.abs(x), 1e-100), 1e4 * gaps, 0) * np.where(x - low == gaps, 1, -1)
    rising = height - problem.log_densities((x + steps)[None])[0] > 0.01
    if rising or (np.abs(x[np.isinf(np.where(x > 0, high, low))]) > 1e17).any():
        raise NotApplicable("The density rises without end towards a bound, so it has no highest point.")
    return Best(problem.named(x), height)


def integrated(problem: Continuous, f: Callable[[Floats], object], limits: Limits = DEFAULT_LIMITS) -> Expectation:
    integral = Integral(Surface(problem, limits=limits))
    value, size, error = integral.expectation(lambda x: checked_value(f(x)))
    doubt = integral.doubt or unresolved(error) or (None if size else NEVER_VARIED)
    return Expectation(value, size * error if doubt else 0.0, "exact", doubt=doubt)
