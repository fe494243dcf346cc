"""A Gaussian field by the textbook's formulas, on dense matrices in NumPy."""

import math
from statistics import NormalDist

import numpy as np

from bridge.answers.marginals import Moments
from bridge.answers.moments import BLUR, CUTS, Profile, ProfiledAnswer
from bridge.core.errors import NotApplicable
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.names import is_missing
from bridge.models.continuous import FieldProblem

#: Inverting n variables takes about this many seconds times n^3.
SECONDS_PER_CUBE = 2e-10

#: Rounding errors grow with the condition number. Past this one, they could pass for a fault of the other engine.
LARGEST_CONDITION = 1e6


def on_field(problem: FieldProblem, *, limits: Limits = DEFAULT_LIMITS) -> ProfiledAnswer:
    """With S the inverse of the free variables' precision, their mean is their prior mean - S P (x - prior mean)."""
    field, size = problem.spec, len(problem.names)
    limits.require_memory(48.0 * size**2, f"Dense matrices over {size:,} variables", 'Try method="exact".')
    limits.require_time(SECONDS_PER_CUBE * size**3, "Inverting them would take", 'Try method="exact".')
    precision = field.precision.toarray() if hasattr(field.precision, "toarray") else field.precision
    means, free = field.mean.copy(), np.ones(size, np.bool_)
    (evidence,) = problem.written or [dict(zip(problem.names, problem.values, strict=True))]
    for name, value in {} if evidence is None else evidence.items():  # type: ignore[attr-defined]
        if not is_missing(value) and not math.isnan(float(value)):
            means[problem.names.position(name)], free[problem.names.position(name)] = float(value), False

    inner = precision[np.ix_(free, free)]
    covariance, units = np.linalg.inv(inner), np.sqrt(np.outer(inner.diagonal(), inner.diagonal()))
    means[free] -= covariance @ (precision @ (means - field.mean))[free]
    sds, gaps = np.zeros(size), means - field.mean
    sds[free] = np.sqrt(covariance.diagonal())
    condition = np.linalg.norm(inner / units, 1) * np.linalg.norm(covariance * units, 1)
    if not condition * max(np.abs(gaps[free] / sds[free]).max(), 1) < LARGEST_CONDITION:
        raise NotApplicable("The precision is too close to singular for a dense inverse to confirm an answer to 1e-9.")

    log_ratio = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(inner)[1]
    log_z = (log_ratio - gaps @ precision @ gaps - np.count_nonzero(~free) * math.log(2 * math.pi)) / 2
    one, other = problem.pairs.T
    profile = Profile(
        means[free],
        sds[free],
        np.full(len(inner), 3.0),
        np.tile([NormalDist(0, math.hypot(1, BLUR)).cdf(cut) for cut in CUTS], (len(inner), 1)),
        covariance[one, other] / (sds[free][one] * sds[free][other]),
    )
    return ProfiledAnswer(Moments(problem.names, means, sds), log_z=float(log_z), profile=profile)
