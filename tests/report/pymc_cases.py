"""PyMC models to draw."""

import numpy as np
import pymc as pm


def eight_schools():
    """The centred model of the coaching effects of Rubin (1981), whose posterior is a funnel."""
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), dims="school")
        sigma = pm.Data("sigma", [15, 10, 16, 11, 9, 11, 10, 18], dims="school")
        pm.Normal("y", theta, sigma, observed=[28, 8, -3, 7, -1, 1, 18, 12], dims="school")
    return model


def mixture(count):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        z = pm.Bernoulli("z", 0.3, shape=count)
        pm.Normal("y", pm.Normal("shift", 3, 1) * z, 1, observed=rng.normal(3 * (rng.random(count) < 0.3)))
    return model
