"""Gaussian fields: the exact answer by sparse linear algebra, Gibbs sampling, and mean field."""

import math

import numpy as np

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.moments import BLUR, CUTS, Profile, ProfiledAnswer, below, moments_of
from bridge.answers.sampled import SampledAnswer
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.engines.builtin.field.precision import Conditioned
from bridge.engines.builtin.graph.mean_field import still_moving
from bridge.engines.builtin.kernels.sparse_precision import sweep
from bridge.engines.stopping import CHAINS, Chains, Stretch, default_budget, sample_until_resolved
from bridge.models.continuous import FieldProblem

#: The sweeps of a Gibbs chain that are discarded.
WARM_UP = 500


def exact(problem: FieldProblem) -> ProfiledAnswer:
    """`log_z` is the log density of the observed values."""
    field, count, pairs = problem.derived(Conditioned), len(problem.free), problem.pairs
    variances, covariances = field.cholesky.covariances(pairs)
    sds = np.sqrt(variances)
    shares = below(-np.array(CUTS) * BLUR / math.hypot(1, BLUR), 0.0)  # a blurred normal is a wider normal
    correlations = covariances / sds[pairs].prod(axis=1)
    return ProfiledAnswer(
        moments_of(problem, field.mean, sds),
        log_z=field.log_density(field.mean) + (count * math.log(2 * math.pi) - field.cholesky.log_determinant) / 2,
        profile=Profile(field.mean, sds, np.full(count, 3.0), np.tile(shares, (count, 1)), correlations),
    )


def gibbs(
    problem: FieldProblem,
    *,
    seed: int | None = None,
    chains: int = CHAINS,
    draws: int | None = None,
    max_draws: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> SampledAnswer:
    """Each variable in turn is drawn from its Gaussian conditional. The chains start around the prior mean."""
    field, rng = problem.within_limit().derived(Conditioned), np.random.default_rng(seed)
    deviations = 3 * rng.standard_normal((chains, len(problem.free))) / np.sqrt(field.precision.diagonal())

    def advance(count: int) -> Stretch:
        visited = rng.standard_normal((chains, count, len(problem.free)))
        for deviation, noise in zip(deviations, visited, strict=True):
            sweep(field.rows, field.shift, deviation, noise)
        return Stretch(np.moveaxis(visited + field.centre, 2, 0))

    advance(WARM_UP)
    run = Chains("gibbs", chains, advance, default_budget(problem.work), 'use method="nuts"', problem.work)
    return sample_until_resolved(problem, run, draws, max_draws, limits)


def mean_field(problem: FieldProblem, *, max_iterations: int = 20_000, tolerance: float = 1e-9) -> VariationalAnswer:
    """Coordinate ascent, until no mean moves by more than `tolerance` sds.

    The best q_v is the conditional of v at the others' means: the means become exact, but the sd is the conditional
    one, 1 / sqrt(P_vv).
    """
    most, tolerance = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    field = problem.derived(Conditioned)
    sds = field.precision.diagonal() ** -0.5
    spread = float(np.log(math.sqrt(2 * math.pi) * sds).sum())  # the entropy, less what the variance costs
    deviation, history, moving = np.zeros(len(sds)), [field.constant + spread], True
    while moving and len(history) <= most:
        before = deviation.copy()
        sweep(field.rows, field.shift, deviation, np.zeros((1, len(sds))))
        history.append(field.log_density(field.centre + deviation) + spread)
        moving = not np.allclose(deviation / sds, before / sds, rtol=1e-14, atol=tolerance)
    course = np.array(history)
    return VariationalAnswer(
        moments_of(problem, field.centre + deviation, sds),
        elbo=history[-1],
        doubt=still_moving(course) if moving else None,
        history=course,
        histories=(course,),
        iterations=len(course) - 1,
    )
