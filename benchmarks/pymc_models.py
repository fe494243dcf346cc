"""Eight ordinary PyMC models, of 2 to 100 parameters, on simulated data."""

import numpy as np
import pymc as pm


def mean_and_sd(rng):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 100), pm.HalfNormal("sigma", 20), observed=rng.normal(50, 8, 40))
    return model


def regression(rng):
    """The predictor is not centred, so the intercept and the slope lie on a narrow ridge."""
    iq = rng.normal(100, 15, 434)
    with pm.Model() as model:
        means = pm.Normal("intercept", 0, 100) + pm.Normal("slope", 0, 10) * iq
        pm.Normal("score", means, pm.HalfCauchy("sigma", 2.5), observed=rng.normal(26 + 0.6 * iq, 18))
    return model


def logistic(rng):
    design = np.column_stack([np.ones(3000), rng.normal(size=(3000, 2))])
    outcomes = rng.logistic(size=3000) < design @ [0.3, -0.9, 0.5]
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=design @ pm.Normal("beta", 0, 2.5, shape=3), observed=outcomes)
    return model


def shares(rng):
    with pm.Model() as model:
        counts = rng.multinomial(120, [0.4, 0.25, 0.15, 0.1, 0.07, 0.03])
        pm.Multinomial("counts", 120, pm.Dirichlet("p", np.ones(6)), observed=counts)
    return model


def autoregression(rng):
    series = np.zeros(205)
    for t in range(5, 205):
        series[t] = 0.2 + series[t - 5 : t] @ [-0.3, 0, 0.1, 0.4, 0.6] + rng.normal(0, 0.15)
    lags = np.lib.stride_tricks.sliding_window_view(series[:-1], 5).copy()
    with pm.Model() as model:
        means = pm.Normal("level", 0, 10) + lags @ pm.Normal("rho", 0, 10, shape=5)
        pm.Normal("y", means, pm.HalfCauchy("sigma", 2.5), observed=series[5:])
    return model


def covariance(rng):
    rows = rng.multivariate_normal([1, 0, -1], [[1, 0.5, 0.2], [0.5, 2, -0.6], [0.2, -0.6, 1.5]], 100)
    with pm.Model() as model:
        root, _, _ = pm.LKJCholeskyCov("root", n=3, eta=2, sd_dist=pm.Exponential.dist(1, shape=3))
        pm.MvNormal("y", pm.Normal("mu", 0, 5, shape=3), chol=root, observed=rows)
    return model


def counties(rng):
    county, floor = rng.integers(85, size=919), rng.random(919) < 0.2
    radon = rng.normal(1.5 + rng.normal(0, 0.33, 85)[county] - 0.7 * floor, 0.75)
    with pm.Model() as model:
        levels = pm.Normal("mu", 0, 10) + pm.HalfNormal("tau", 1) * pm.Normal("z", shape=85)
        means = pm.Deterministic("level", levels)[county] + pm.Normal("beta", 0, 10) * floor
        pm.Normal("y", means, pm.HalfNormal("sigma", 1), observed=radon)
    return model


def rates(rng):
    exposure = rng.uniform(1, 10, 100)
    with pm.Model() as model:
        counts = rng.poisson(rng.gamma(3, 1, 100) * exposure)
        pm.Poisson("y", pm.Gamma("rate", 3, 1, shape=100) * pm.Data("exposure", exposure), observed=counts)
    return model


MODELS = (mean_and_sd, regression, logistic, shares, autoregression, covariance, counties, rates)
