"""ADVI on continuous variables: a Gaussian on the unconstrained scale, fitted in `pm.fit`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtri

from bridge.answers.marginals import Moments
from bridge.answers.moments import LARGEST_K, GaussianFit, moments_of
from bridge.answers.trouble import relabelling
from bridge.core.arrays import Floats
from bridge.core.clock import Clock
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.options import number, whole
from bridge.core.quiet import quiet, using_pytensor
from bridge.densities.mode_search import Mode, modes_of, separate_modes
from bridge.engines.pymc.continuous_models import density_model, needing_gradient, start_at
from bridge.engines.pymc.driver import NUMPY
from bridge.engines.pymc.fitting import Schedule, pymc_fit
from bridge.models.continuous import Continuous
from bridge.models.pymc_model import PyMCProblem

SCHEDULE = Schedule()

#: A full-rank fit has a parameter for each pair of variables, so it takes at most this many.
MOST_FULL_RANK = 100

#: A fit starts from each of at most this many modes. Two fits differ if a mean does by this many sds.
MOST_STARTS, APART = 3, 0.5

#: The draws from a fit that give its ELBO and its Pareto k, and the most numbers in them.
DRAWS, MOST_NUMBERS = 8192, 2**22

#: The share of a time limit that the steps may take. The rest is for those draws.
FITTING_SHARE = 0.8

#: The first entries of the history average this many steps.
FIRST_WINDOW = 100

NO_ELBO = "The fit has weight where the density is zero, so it has no ELBO. Put sharp edges into the bounds."


class _Fitted(NamedTuple):
    """q, draws `y[draw, :]` from it with their `log_ratios` log p - log q, and the course of the fit."""

    q: Mode
    y: Floats
    log_ratios: Floats
    history: Floats
    doubt: str | None

    @property
    def elbo(self) -> float:
        return float(self.log_ratios.mean())


def on_density(
    problem: Continuous,
    *,
    full_rank: bool = False,
    max_iterations: int = SCHEDULE.most,
    tolerance: float = SCHEDULE.tolerance,
    seed: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> GaussianFit:
    """The variables are independent under the fit, unless it is `full_rank`.

    Converged means that no mean or sd moved by more than `tolerance` sds between the last two windows of steps.
    """
    if not isinstance(full_rank, bool | np.bool_):
        raise OptionError(f"`full_rank` must be True or False, not {full_rank!r}.")
    if isinstance(problem, PyMCProblem) and "circular" in problem.maps.transform_names:
        angle = problem.maps.blocks[problem.maps.transform_names.index("circular")].name
        raise NotApplicable(f'{angle!r} is an angle, which a Gaussian cannot fit. Try method="nuts".')
    problem = problem.within_limit(MOST_FULL_RANK) if full_rank else problem.within_limit()
    most = whole("max_iterations", max_iterations, 1)
    schedule = SCHEDULE._replace(most=most, tolerance=number("tolerance", tolerance))
    rng, clock = np.random.default_rng(seed), Clock(limits.time)
    clock.require(0, "advi")
    modes = modes_of(problem, clock.limit / 4)[:MOST_STARTS]
    fits = [
        _fitted(problem, mode, schedule, full_rank, rng, Clock(clock.left / (len(modes) - turn)))
        for turn, mode in enumerate(modes)
    ]
    best = max(fits, key=lambda fit: fit.elbo)
    finite = math.isfinite(best.elbo)
    pareto_k = _pareto_k(best.log_ratios) if finite else None
    return GaussianFit(
        _moments(problem, best),
        elbo=best.elbo if finite else None,
        doubt=_disagreement(problem, best, fits) or best.doubt or (None if finite else NO_ELBO),
        notes=() if pareto_k is None else (_note_on(pareto_k, best.log_ratios),),
        history=best.history,
        histories=tuple(fit.history for fit in fits),
        iterations=len(best.history),
        converged=finite and best.doubt is None,
        pareto_k=pareto_k,
        points=problem.to_constrained(best.y),
    )


def _fitted(
    problem: Continuous, mode: Mode, schedule: Schedule, full_rank: bool, rng: np.random.Generator, clock: Clock
) -> _Fitted:
    model = density_model(problem, named=False)
    with needing_gradient():
        start = start_at(problem, model, mode.point)
        fit = pymc_fit(
            model,
            rng,
            schedule,
            start=start,
            start_sd=mode.widths / 2,
            full_rank=full_rank,
            clock=Clock(FITTING_SHARE * clock.limit),
        )
    with using_pytensor():
        root = np.linalg.cholesky(fit.approximation.cov.eval(mode=NUMPY)) if full_rank else fit.sd
    q, size = Mode(fit.mean, 0.0, fit.sd, root), len(fit.mean)
    # Each variable gets the same evenly spread normal values in an order of its own, which steadies the averages.
    affordable = max(len(fit.losses) // 4, 100) if clock.spent > FITTING_SHARE / 2 * clock.limit else DRAWS
    count = min(DRAWS, MOST_NUMBERS // size, affordable)
    z = rng.permuted(np.tile(ndtri((np.arange(count) + 0.5) / count), (size, 1)), axis=1).T
    y = q.point + q.offsets(z)
    log_q = -q.log_mass - ((z**2).sum(axis=1) + size * math.log(2 * math.pi)) / 2
    return _Fitted(q, y, problem.unconstrained_log_density(y) - log_q, _smoothed(-fit.losses), fit.doubt)


def _smoothed(estimates: Floats) -> Floats:
    """Each step estimates the ELBO from one draw. The history is their mean over the later half of the steps.

    The first entries look ahead to step FIRST_WINDOW, because the mean of a few estimates can lie far above log Z.
    """
    steps, sums = np.arange(1, len(estimates) + 1), np.concatenate([[0], np.cumsum(estimates, dtype=np.longdouble)])
    ends = np.maximum(steps, min(FIRST_WINDOW, len(steps)))
    return np.asarray((sums[ends] - sums[steps // 2]) / (ends - steps // 2), dtype=np.float64)


def _disagreement(problem: Continuous, best: _Fitted, fits: list[_Fitted]) -> str | None:
    for other in fits:
        if (np.abs(other.q.point - best.q.point) > APART * np.maximum(other.q.sds, best.q.sds)).any():
            if switched := relabelling(problem, [best.q, other.q]):
                return switched.text
            modes = separate_modes(problem, best.q.point, other.q.point)
            return f"{modes} One Gaussian covers only one of them. Bound the variables to the mode that you mean."
    return None


def _moments(problem: Continuous, fit: _Fitted) -> Moments:
    """On the user's scale: by Gauss-Hermite quadrature where each variable has its own transform, else from draws."""
    points = problem.to_constrained(fit.y)
    if problem.coupled:
        return moments_of(problem, points.mean(axis=0), points.std(axis=0), points=points)
    nodes, weights = hermegauss(100)
    x, weights = problem.to_constrained(fit.q.point + np.outer(nodes, fit.q.sds)), weights / weights.sum()
    means = weights @ x
    return moments_of(problem, means, np.sqrt(weights @ (x - means) ** 2), points=points)


def _pareto_k(log_ratios: Floats) -> float:
    with quiet():
        import arviz as az
        import xarray as xr

        if az.__version__.startswith("0."):
            return float(az.psislw(log_ratios.copy())[1])
        return float(xr.DataArray(-log_ratios, dims="draw").azstats.psislw(dim="draw")[1])  # ArviZ 1 negates them


def _note_on(pareto_k: float, log_ratios: Floats) -> str:
    meaning = (
        f"above {LARGEST_K}, so the posterior has much weight where the fit has little"
        if pareto_k > LARGEST_K
        else f"at most {LARGEST_K}, so the fit covers the posterior near it, though its sds may still be off"
    )
    error = 2 * log_ratios.std() / math.sqrt(len(log_ratios))
    return f"ArviZ's Pareto k is {pareto_k:.2f}: {meaning}. The ELBO is a Monte Carlo estimate (±{error:.1g})."
