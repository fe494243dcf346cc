"""What an answer says about continuous variables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.answers.answer import Answer
from bridge.answers.approximate import VariationalAnswer
from bridge.answers.convergence import diagnose
from bridge.answers.marginals import Moments
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable
from bridge.models.continuous import Continuous

#: A marginal's shape is summed up by its shares below these points, in sds from its mean. Each cut is blurred by a
#: normal of sd BLUR, which lets quadrature integrate it.
CUTS, BLUR = (-1.0, 0.0, 1.0), 0.5

#: Above this Pareto k, importance sampling from a fit fails (Yao and others, 2018).
LARGEST_K = 0.7

#: The most numbers that are held at once while computed variables are averaged.
BATCH = 2**22


class Profile(NamedTuple):
    """What draws are tested against, for the free variables.

    `shares` is [variable, cut]; `correlations` has one for each of the problem's pairs; a kurtosis is E[z^4]. `error`
    is the relative error that these may have.
    """

    means: Floats
    sds: Floats
    kurtoses: Floats
    shares: Floats
    correlations: Floats
    error: float = 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProfiledAnswer(Answer):
    """An exact answer on continuous variables."""

    profile: Profile
    #: Quadrature's points [node, free variable] and their weights, where the problem `keeps_nodes`.
    nodes: tuple[Floats, Floats] | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaussianFit(VariationalAnswer):
    """ADVI's answer on continuous variables.

    `pareto_k` is ArviZ's estimate of how heavy the tail of p / q is, under draws from the fit q. Above 0.7, the
    posterior p has much weight where the fit has little. It is None if the fit reached no finite ELBO.
    """

    pareto_k: float | None
    #: Draws from the fit, as [draw, free variable].
    points: Floats | None = None


def moments_of(
    problem: Continuous,
    means: Floats,
    sds: Floats,
    errors: Floats | None = None,
    *,
    points: Floats | None = None,
    weights: Floats | None = None,
) -> Moments:
    """The moments of all variables, from those of the free ones. An observed one has its value as mean, and sd 0.

    Computed variables are averaged over `points[point, free variable]`, with these `weights` or else equal ones.
    """
    table = np.zeros((3, len(problem.names)))
    table[0] = problem.values
    table[:, problem.free] = means, sds, 0 * sds if errors is None else errors
    if points is not None and len(problem.computed):
        shares = np.full(len(points), 1 / len(points)) if weights is None else weights
        table[:2, problem.computed] = _averaged(problem, points, shares)
    return Moments(problem.names, table[0], table[1], None if errors is None else table[2])


def moments_of_draws(problem: Continuous, draws: Floats, means: Floats, sds: Floats, errors: Floats) -> Moments:
    """The same from a sampler's `draws[free variable, chain, draw]`, with standard errors for computed variables."""
    moments = moments_of(problem, means, sds, errors, points=draws.reshape(len(draws), -1).T)
    if len(problem.computed) and moments.standard_errors is not None:
        series = np.moveaxis(problem.filled(np.moveaxis(draws, 0, -1))[..., problem.computed], -1, 0)
        moments.standard_errors[problem.computed] = diagnose(series).mcse
    return moments


def computed_scores(problem: Continuous, points: Floats, moments: Moments) -> Iterator[tuple[slice, Floats]]:
    """For each span of the points, the computed variables' distances from their means in sds, as [point, variable]."""
    computed, size = problem.computed, max(BATCH // len(problem.names), 1)
    means, units = moments.means[computed], np.where(moments.sds[computed] > 0, moments.sds[computed], 1)
    for span in (slice(first, first + size) for first in range(0, len(points), size)):
        deviations = problem.filled(points[span])[:, computed] - means
        yield span, deviations.clip(-1e100 * units, 1e100 * units) / units


def _averaged(problem: Continuous, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The means and sds of the computed variables."""
    typical = problem.filled(points[weights.argmax()])
    origin, (first, second) = typical[problem.computed], np.zeros((2, len(problem.computed)))
    for span, deviations in computed_scores(problem, points, Moments(problem.names, typical, np.ones(len(typical)))):
        first += weights[span] @ deviations
        second += weights[span] @ deviations**2
    for v in problem.computed[~np.isfinite(origin + first)][:1]:
        raise NotApplicable(f"{problem.names[v]} is undefined in part of the posterior. Take it out of the model.")
    sds = np.sqrt(np.maximum(second - first**2, 0))
    return origin + first, np.where(sds > 1e-13 * np.abs(origin), sds, 0)  # a constant varies by rounding alone


def below(scores: Floats, cut: float) -> Floats:
    """The blurred indicator that a standardized value is below a cut."""
    from scipy.special import ndtr

    return ndtr((cut - scores) / BLUR)
