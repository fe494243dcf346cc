"""ADVI on continuous variables: a Gaussian over their unbounded versions, fitted in `pm.fit`."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bridge.answers.approximate import VariationalAnswer
from bridge.answers.moments import Moments
from bridge.core.arrays import Floats
from bridge.core.errors import OptionError
from bridge.core.options import number, whole
from bridge.engines.pymc.continuous_models import density_model, needing_gradient, point_of
from bridge.engines.pymc.fitting import Schedule, pymc_fit
from bridge.engines.pymc.settling import settle
from bridge.engines.pymc.walks import refuse_large
from bridge.models.bounds import Bounds
from bridge.models.continuous import Continuous

SCHEDULE = Schedule()

#: A full-rank fit has a parameter for each pair of variables.
MOST_FULL_RANK = 100

NOTE = "The ELBO is a Monte Carlo estimate, from the last steps of the fit."


def on_density(
    form: Continuous,
    *,
    full_rank: bool = False,
    max_iterations: int = SCHEDULE.most,
    tolerance: float = SCHEDULE.tolerance,
    seed: int | None = None,
) -> VariationalAnswer:
    """The variables are independent under the fit, unless it is `full_rank`.

    Converged means that no mean or sd moved by more than `tolerance` sds between the last two windows of steps.
    """
    if not isinstance(full_rank, bool | np.bool_):
        raise OptionError(f"`full_rank` must be True or False, not {full_rank!r}.")
    refuse_large(form, *[MOST_FULL_RANK] * bool(full_rank))
    most = whole("max_iterations", max_iterations, 1)
    schedule = SCHEDULE._replace(most=most, tolerance=number("tolerance", tolerance))
    rng, model = np.random.default_rng(seed), density_model(form, named=False)
    means, sds = settle(form, 1, rng).unbounded(form.bounds)
    start = point_of(model, form.bounds.bounded(means)[0][0])
    with needing_gradient("advi"):
        fit = pymc_fit(model, rng, schedule, start=start, start_sd=sds[0] / 2, full_rank=full_rank)
    history = -fit.losses
    return VariationalAnswer(
        Moments.of(form, *_moments(form.bounds, fit.mean, fit.sd)),
        elbo=float(history[len(history) // 2 :].mean()) if len(history) else None,
        doubt=fit.doubt,
        notes=(NOTE,),
        history=history,
        histories=(history,),
        iterations=len(history),
    )


def _moments(bounds: Bounds, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The means and sds of x where its unbounded version is normal, by Gauss-Hermite quadrature."""
    nodes, weights = hermegauss(100)
    x, weights = bounds.bounded(mean + np.outer(nodes, sd))[0], weights / weights.sum()
    means = weights @ x
    return means, np.sqrt(weights @ (x - means) ** 2)
