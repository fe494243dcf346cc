"""Gaussian fields: the exact answer by sparse linear algebra, and mean field."""

import math

import numpy as np

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.moments import BLUR, CUTS, Moments, Profile, ProfiledAnswer, below
from bridge.core.options import number, whole
from bridge.engines.builtin.kernels.sparse_precision import sweep
from bridge.engines.builtin.mean_field import still_moving
from bridge.models.continuous import Quadratic


def exact(form: Quadratic) -> ProfiledAnswer:
    """`log_z` is the log density of the observed values."""
    count, pairs = len(form.free), form.pairs
    variances, covariances = form.cholesky.covariances(pairs)
    sds = np.sqrt(variances)
    shares = below(-np.array(CUTS) * BLUR / math.hypot(1, BLUR), 0.0)  # a blurred normal is a wider normal
    correlations = covariances / sds[pairs].prod(axis=1)
    return ProfiledAnswer(
        Moments.of(form, form.mean, sds),
        log_z=form.log_density_at(form.mean) + (count * math.log(2 * math.pi) - form.cholesky.log_determinant) / 2,
        profile=Profile(form.mean, sds, np.full(count, 3.0), np.tile(shares, (count, 1)), correlations),
    )


def mean_field(form: Quadratic, *, max_iterations: int = 20_000, tolerance: float = 1e-9) -> VariationalAnswer:
    """Coordinate ascent, until no mean moves by more than `tolerance` sds.

    The best q_v is the conditional of v at the others' means: the means become exact, but the sd is the conditional
    one, 1 / sqrt(P_vv).
    """
    most, tolerance = whole("max_iterations", max_iterations, 1), number("tolerance", tolerance)
    sds = form.precision.diagonal() ** -0.5
    spread = float(np.log(math.sqrt(2 * math.pi) * sds).sum())  # the entropy, less what the variance costs
    deviation, history, moving = np.zeros(len(sds)), [form.constant + spread], True
    while moving and len(history) <= most:
        before = deviation.copy()
        sweep(form.rows, form.shift, deviation, np.zeros((1, len(sds))))
        history.append(form.log_density_at(form.centre + deviation) + spread)
        moving = not np.allclose(deviation / sds, before / sds, rtol=1e-14, atol=tolerance)
    course = np.array(history)
    return VariationalAnswer(
        Moments.of(form, form.centre + deviation, sds),
        elbo=history[-1],
        doubt=still_moving(course) if moving else None,
        history=course,
        histories=(course,),
        iterations=len(course) - 1,
    )


from bridge.engines.pymc.walks import gibbs as gibbs  # noqa: E402
