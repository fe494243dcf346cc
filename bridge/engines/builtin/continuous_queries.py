"""The verbs `sample`, `most_probable` and `expect` on continuous models."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.answers.best import Best
from bridge.answers.expectation import (
    INDEPENDENT,
    INDEPENDENT_DRAWS,
    NEVER_VARIED,
    Expectation,
    LazyState,
    Unset,
    average,
    checked_value,
)
from bridge.answers.traces import draws_in
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, TooLarge
from bridge.core.limits import in_bytes, memory_allowed
from bridge.core.names import Name, Names
from bridge.engines.methods import METHODS
from bridge.models.bounds import Bounds
from bridge.models.continuous import Continuous, Quadratic
from bridge.queries.infer import run

if TYPE_CHECKING:
    import pandas as pd

Function = Callable[[Mapping[Name, float]], Any]


def independent_draws(form: Continuous, count: int, rng: np.random.Generator) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(form.filled(_draws(form, count, rng)), columns=list(form.names))


def mode(form: Continuous) -> Best:
    """The point of highest density; `log_weight` is its log density."""
    if isinstance(form, Quadratic):
        return Best(form.named(form.mean), form.log_density_at(form.mean))
    from bridge.engines.builtin.quadrature.surface import Surface

    surface = Surface(form, jacobian=False)
    x, height, (low, high) = surface.summit, float(surface.modes.heights[0]), form.bounds
    # At a bound the density must level off. Elsewhere the search must have stopped short of the far distance.
    gaps = form.bounds.gaps(x)
    steps = np.where(gaps < np.maximum(1e-13 * np.abs(x), 1e-100), 1e4 * gaps, 0) * np.where(x - low == gaps, 1, -1)
    rising = height - surface.log_densities((x + steps)[None])[0] > 0.01
    if rising or (np.abs(x[np.isinf(np.where(x > 0, high, low))]) > 1e17).any():
        raise NotApplicable("The density rises without end towards a bound, so it has no highest point.")
    return Best(form.named(x), height)


def expect(form: Continuous, f: Function, method: str, **options: Any) -> Expectation:
    """`method` is "exact", "independent" or a sampler's name."""
    if method not in ("exact", INDEPENDENT):
        answer = run(METHODS[method], form, **options)
        draws = draws_in(answer.trace)
        points = np.stack([draws[str(name)] for name in form.free_names], axis=-1)
        return average(_values(form, f, points), method, answer.doubt)
    if method == INDEPENDENT:
        count = options.get("draws", INDEPENDENT_DRAWS) * options.get("chains", 1)
        return average(_values(form, f, _draws(form, count, np.random.default_rng(options.get("seed")))[None]), method)
    return _of_field(form, f) if isinstance(form, Quadratic) else _integrated(form, lambda x: f(form.named(x)))


def _draws(form: Continuous, count: int, rng: np.random.Generator) -> Floats:
    """[draw, free variable]."""
    needed = 32.0 * count * len(form.names)
    if needed > (limit := memory_allowed(None, needed)):
        raise TooLarge(f"{count:,} draws need {in_bytes(needed)}; the limit is {in_bytes(limit)}. Ask for fewer.")
    if isinstance(form, Quadratic):
        return form.mean + form.cholesky.correlate(rng.standard_normal((len(form.free), count))).T
    from bridge.engines.builtin.quadrature.integration import Integral

    integral = Integral(form)
    if integral.doubt:
        raise NotApplicable(f"Exact draws rest on quadrature. {integral.doubt}")
    return integral.draws(count, rng)


def _state(form: Continuous, values: Floats) -> LazyState:
    """{variable: value}, where a NaN is not set."""
    return LazyState(form.names, lambda v: None if math.isnan(value := values.item(v)) else value)


def _values(form: Continuous, f: Function, points: Floats) -> Floats:
    return np.array([[checked_value(f(_state(form, x))) for x in form.filled(chain)] for chain in points])


def _integrated(form: Continuous, f: Callable[[Floats], Any]) -> Expectation:
    from bridge.engines.builtin.quadrature.integration import Integral, unresolved

    integral = Integral(form)
    value, size, error = integral.expectation(lambda x: checked_value(f(x)))
    doubt = integral.doubt or unresolved(error) or (None if size else NEVER_VARIED)
    return Expectation(value, size * error if doubt else 0.0, "exact", doubt=doubt)


def _of_field(form: Quadratic, f: Function) -> Expectation:
    """Integrate over the variables that f is known to read, and start again whenever it reads another."""
    values, read = form.values.copy(), list[int]()

    def at(x: Floats) -> Any:
        values[read] = x
        return f(_state(form, values))

    while len(read) <= 3:
        try:
            return (
                _integrated(_marginal(form, read), at)
                if read
                else Expectation(checked_value(at(values[:0])), 0.0, "exact")
            )
        except Unset as unset:
            read.append(unset.args[0])
    raise TooLarge(
        'An exact expectation handles an f that reads up to 3 unobserved variables. Try method="independent".'
    )


def _marginal(form: Quadratic, variables: list[int]) -> Quadratic:
    """The field over a few of the free variables, with the others integrated out."""
    from scipy.sparse import csr_array

    places, zeros = np.searchsorted(form.free, variables), np.zeros(len(variables))
    covariance = form.cholesky.solve(np.equal.outer(np.arange(len(form.free)), places) * 1.0)[places]
    names, bounds = Names([form.names[v] for v in variables]), Bounds(zeros - np.inf, zeros + np.inf)
    return Quadratic(
        form.spec, names, zeros * np.nan, bounds, form.mean[places], csr_array(np.linalg.inv(covariance)), zeros, 0.0
    )
