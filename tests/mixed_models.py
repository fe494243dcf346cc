"""Small PyMC models with both kinds of variable, written as their users would write them.

Each comes with its log density in SciPy, from which the truth is found by enumeration on a grid.
"""

import itertools
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

from bridge.core.quiet import quiet

with quiet():
    import pymc as pm
    import pytensor.tensor as pt

slow = pytest.mark.skipif("BRIDGE_SLOW" not in os.environ, reason="set BRIDGE_SLOW to sample every mixed model")


class Case(NamedTuple):
    """`log_density(z, *numbers)` takes the discrete elements' values, and an array over the grid for each number."""

    model: pm.Model
    states: dict[str, range]
    grid: dict[str, np.ndarray]
    log_density: Callable


class Truth(NamedTuple):
    log_z: float
    probabilities: dict[str, dict[int, float]]
    moments: dict[str, tuple[float, float]]


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def vector(name, count, states=2):
    return {f"{name}[{k}]": range(states) for k in range(count)}


def truth_of(case):
    numbers = np.meshgrid(*case.grid.values(), indexing="ij")
    states = np.array(list(itertools.product(*case.states.values())))
    by_state, by_point = np.empty(len(states)), np.full(numbers[0].shape, -np.inf)
    with np.errstate(divide="ignore"):
        for first in range(0, len(states), 256):
            z = states[first : first + 256].T.reshape(len(case.states), -1, *(1,) * len(numbers))
            logs = case.log_density(z, *numbers)
            by_state[first : first + 256] = special.logsumexp(logs.reshape(len(logs), -1), axis=1)
            by_point = np.logaddexp(by_point, special.logsumexp(logs, axis=0))
    weights, shares = special.softmax(by_point), special.softmax(by_state)
    means = [(weights * each).sum() for each in numbers]
    sds = [np.sqrt((weights * (each - mean) ** 2).sum()) for each, mean in zip(numbers, means, strict=True)]
    return Truth(
        special.logsumexp(by_state) + sum(np.log(axis[1] - axis[0]) for axis in case.grid.values()),
        {
            name: {value: shares[column == value].sum() for value in values}
            for (name, values), column in zip(case.states.items(), states.T, strict=True)
        },
        dict(zip(case.grid, zip(means, sds, strict=True), strict=True)),
    )


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def bernoulli(k, p):
    return special.xlogy(k, p) + special.xlog1py(1 - k, -p)


def change_point():
    counts, years = np.array([4, 5, 3, 4, 2, 3, 1, 0, 2, 1, 0, 1]), np.arange(2001, 2013)
    with quiet(), pm.Model(coords={"year": years}) as model:
        switch = pm.DiscreteUniform("switch", 2001, 2012, initval=2006)
        early, late = pm.Gamma("early", 3, 1), pm.Gamma("late", 2, 1)
        pm.Poisson("counts", pm.math.switch(switch >= years, early, late), observed=counts, dims="year")

    def log_density(z, early, late):
        data = sum(
            stats.poisson.logpmf(k, np.where(z[0] >= t, early, late)) for k, t in zip(counts, years, strict=True)
        )
        return data + stats.gamma.logpdf(early, 3) + stats.gamma.logpdf(late, 2) - np.log(12)

    grid = {"early": midpoints(0, 14, 200), "late": midpoints(0, 14, 300)}
    return Case(model, {"switch": range(2001, 2013)}, grid, log_density)


def mixture():
    y = np.array([-2.1, -1.2, -0.3, 0.2, 0.9, 1.7, 2.4, -1.8])
    with quiet(), pm.Model() as model:
        w, mu = pm.Dirichlet("w", [3, 3]), pm.Normal("mu", [-1.5, 1.5], 0.5)
        pm.Normal("y", mu[pm.Categorical("z", w, shape=len(y))], 1, observed=y)

    def log_density(z, w, low, high):
        data = sum(bernoulli(k, w) + normal(each, np.where(k, high, low), 1) for k, each in zip(z, y, strict=True))
        return data + stats.beta.logpdf(w, 3, 3) + normal(low, -1.5, 0.5) + normal(high, 1.5, 0.5)

    grid = {"w[1]": midpoints(0, 1, 20), "mu[0]": midpoints(-4, 1, 16), "mu[1]": midpoints(-1, 4, 16)}
    return Case(model, vector("z", len(y)), grid, log_density)


def hidden_chain():
    y = np.array([0.1, -0.6, 0.4, 2.2, 1.1, 2.6, 1.8, 0.7, -0.2, 1.5])
    with quiet(), pm.Model() as model:
        stay, gap = pm.Beta("stay", 6, 3), pm.Normal("gap", 2, 0.5)
        z = pm.Bernoulli("z", 0.5, shape=len(y))
        moves = pt.stack([[stay, 1 - stay], [1 - stay, stay]])
        pm.Potential("chain", pt.log(moves[z[:-1], z[1:]]).sum())
        pm.Normal("y", gap * z, 1, observed=y)

    def log_density(z, stay, gap):
        links = sum(bernoulli(1 * (a == b), stay) for a, b in itertools.pairwise(z))
        data = sum(normal(each, gap * k, 1) + np.log(0.5) for k, each in zip(z, y, strict=True))
        return links + data + stats.beta.logpdf(stay, 6, 3) + normal(gap, 2, 0.5)

    return Case(model, vector("z", len(y)), {"stay": midpoints(0, 1, 50), "gap": midpoints(-1, 5, 24)}, log_density)


def ising():
    y = np.random.default_rng(1).normal(np.repeat([0.8, -0.8], 8), 1).reshape(4, 4).round(2)
    with quiet(), pm.Model() as model:
        s, size = 2 * pm.Bernoulli("z", 0.5, shape=(4, 4)) - 1, pm.Normal("size", 1, 0.25)
        pm.Potential("links", 0.25 * ((s[1:] * s[:-1]).sum() + (s[:, 1:] * s[:, :-1]).sum()))
        pm.Normal("y", size * s, 1, observed=y)

    def log_density(z, size):
        s = 2 * z.reshape(4, 4, *z.shape[1:]) - 1
        links = 0.25 * ((s[1:] * s[:-1]).sum(axis=(0, 1)) + (s[:, 1:] * s[:, :-1]).sum(axis=(0, 1)))
        data = normal(y[..., None, None], size * s, 1).sum(axis=(0, 1))
        return links + data + normal(size, 1, 0.25) + 16 * np.log(0.5)

    states = {f"z[{i}, {j}]": range(2) for i in range(4) for j in range(4)}
    return Case(model, states, {"size": midpoints(-0.4, 2.4, 16)}, log_density)


def capture_recapture():
    """Six animals were seen on four visits. Of five more that were never seen, some may be there."""
    seen = np.array([1, 2, 1, 3, 1, 2, 0, 0, 0, 0, 0])
    with quiet(), pm.Model() as model:
        share, catch = pm.Beta("share", 2, 2), pm.Beta("catch", 2, 2)
        there = pm.Bernoulli("there", share, shape=len(seen), initval=np.ones(len(seen), int))
        pm.Binomial("seen", 4, there * catch, observed=seen)
        pm.Deterministic("animals", there.sum())

    def log_density(z, share, catch):
        data = sum(
            bernoulli(k, share)
            + np.log(special.comb(4, n))
            + special.xlogy(n, k * catch)
            + (4 - n) * np.log1p(-k * catch)
            for k, n in zip(z, seen, strict=True)
        )
        return data + stats.beta.logpdf(share, 2, 2) + stats.beta.logpdf(catch, 2, 2)

    states = vector("there", len(seen)) | {f"there[{k}]": range(1, 2) for k in range(6)}
    return Case(model, states, {"share": midpoints(0, 1, 150), "catch": midpoints(0, 1, 40)}, log_density)


def spike_and_slab():
    """Eight predictors. The slopes are integrated out in closed form, so this returns its truth with the model."""
    rng = np.random.default_rng(3)
    x = rng.normal(size=(25, 8))
    y = x @ [0.9, -0.5, 0.3, 0, 0, 0, 0, 0] + rng.normal(size=25)
    with quiet(), pm.Model() as model:
        used, slopes = pm.Bernoulli("used", 0.4, shape=8), pm.Normal("slopes", 0, 0.5, shape=8)
        pm.Normal("y", x @ (used * slopes), 1, observed=y)
    states = np.array(list(itertools.product([0, 1], repeat=8)))
    logs, firsts, seconds = [], [], []
    for z in states:
        design = x * z
        spread = np.eye(25) + 0.25 * design @ design.T
        logs.append(bernoulli(z, 0.4).sum() + stats.multivariate_normal.logpdf(y, cov=spread))
        covariance = np.linalg.inv(design.T @ design + 4 * np.eye(8))
        firsts.append(covariance @ design.T @ y)
        seconds.append(covariance.diagonal() + firsts[-1] ** 2)
    shares = special.softmax(logs)
    means, ones = shares @ firsts, shares @ states
    sds = np.sqrt(shares @ seconds - means**2)
    probabilities = {f"used[{k}]": {0: 1 - p, 1: p} for k, p in enumerate(ones)}
    return model, Truth(special.logsumexp(logs), probabilities, {f"slopes[{k}]": (means[k], sds[k]) for k in range(8)})


def topics():
    """LDA on a dozen words. Given the topics of the words, all Dirichlets are conjugate, which gives the truth."""
    words, documents = np.array([0, 0, 1, 0, 2, 3, 3, 2, 0, 3, 1, 2]), np.repeat([0, 1, 2], 4)
    leaning = np.array([[4.0, 3, 1, 1], [1, 1, 3, 4]])
    with quiet(), pm.Model() as model:
        theta, phi = pm.Dirichlet("theta", np.full((3, 2), 2.0)), pm.Dirichlet("phi", leaning)
        pm.Categorical("word", phi[pm.Categorical("z", theta[documents])], observed=words)
    states = np.array(list(itertools.product([0, 1], repeat=12)))
    chosen = np.eye(2)[states]
    priors = {"theta": np.full((3, 2), 2.0), "phi": leaning}
    counts = {"theta": np.eye(3)[documents].T @ chosen, "phi": chosen.swapaxes(1, 2) @ np.eye(4)[words]}

    def log_beta(a):
        return (special.gammaln(a).sum(axis=-1) - special.gammaln(a.sum(axis=-1))).sum(axis=-1)

    logs = sum(log_beta(priors[name] + counts[name]) - log_beta(priors[name]) for name in priors)
    shares, moments = special.softmax(logs), {}
    for name, prior in priors.items():
        a = prior + counts[name]
        total = a.sum(axis=-1, keepdims=True)
        first, second = (np.tensordot(shares, each, 1) for each in (a / total, a * (a + 1) / total / (total + 1)))
        moments |= {f"{name}[{i}, {j}]": (m, np.sqrt(second[i, j] - m**2)) for (i, j), m in np.ndenumerate(first)}
    probabilities = {f"z[{k}]": {0: 1 - p, 1: p} for k, p in enumerate(shares @ states)}
    return model, Truth(special.logsumexp(logs), probabilities, moments)


def with_truth(make):
    """(model, truth) from any function of this file."""
    made = make()
    return (made.model, truth_of(made)) if isinstance(made, Case) else made


ALL = (change_point, mixture, hidden_chain, ising, capture_recapture, spike_and_slab, topics)
