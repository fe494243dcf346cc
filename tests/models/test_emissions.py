"""Emission families, each on its own."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bridge
from bridge import emissions
from bridge.core.names import Names
from bridge.emissions.numeric import numeric, per_state

FULL = np.array([[[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 3.0]], np.diag([1e-8, 1.0, 1e10])])
VECTORS = [[0.001, 1, 2], [None, 3, 0], None, [0, None, None], [0, 0, 5]]
FAMILIES = {
    "symbols": (bridge.Categorical(["a", "b", "c"], [[0.5, 0.5, 0], [0.1, 0.2, 0.7]]), ["a", None, "c", "b"]),
    "numbers": (bridge.Gaussian([0, 5], [1, 4]), [0.3, None, 7.5, 1e140]),
    "variances": (bridge.Gaussian([[0, 1, 2], [3, 4, 5]], [[1, 2, 3], [4, 5, 6]]), VECTORS),
    "matrices": (bridge.Gaussian([[0, 1, 2], [0, 4, 5]], FULL), VECTORS),
    "matrices of one number": (bridge.Gaussian([0, 5], [[[1]], [[4]]]), [0.3, None, 7.5]),
    "counts": (bridge.Poisson([0, 4.5]), [0, 3, None, 200]),
    "several counts": (bridge.Poisson([[0, 1], [4.5, 2]]), [[0, 1], [3, None], None, [None, 0]]),
    "mixed": (
        bridge.Mixed(
            {"x": bridge.Gaussian([0, 5], [1, 4]), "word": bridge.Categorical(["a", "b"], [[1, 0], [0.2, 0.8]])}
        ),
        [[0.3, "a"], [None, "b"], None, [4, None]],
    ),
}


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_three_densities_agree(kind):
    family, observations = FAMILIES[kind]
    encoded = family.encode(observations, Names((0, 1)))
    rows, of_step = family.log_likelihoods(encoded)
    textbook = [[family.log_density(value, state) for state in range(2)] for value in encoded]
    np.testing.assert_allclose(rows[of_step], textbook, rtol=1e-10)
    np.testing.assert_allclose(family.scipy_log_likelihoods(encoded), textbook, rtol=1e-10)
    assert textbook[observations.index(None)] == [0, 0]


@pytest.mark.parametrize("kind", ["symbols", "variances", "several counts", "mixed"])
def test_the_slopes_are_the_gradient_of_the_weighted_density(kind):
    family, observations = FAMILIES[kind]
    encoded = family.encode(observations, Names(()))
    possible = np.isfinite(family.scipy_log_likelihoods(encoded))
    weights = np.random.default_rng(0).random(possible.shape) * possible
    learner = family.learner(encoded)
    slopes = learner.slopes(family, weights)

    def density(part, index, shift):
        moved = np.array(family.parts[part])
        moved[index] = moved[index] + shift if part.endswith("means") else moved[index] * math.exp(shift)
        moved /= moved.sum(axis=1, keepdims=True) if part in learner.tables else 1
        return (
            weights[possible] @ family.with_parts(family.parts | {part: moved}).scipy_log_likelihoods(encoded)[possible]
        )

    for part, slope in slopes.items():
        if part in learner.tables:
            slope = slope - family.parts[part] * slope.sum(axis=1, keepdims=True)
        for index in np.ndindex(slope.shape):
            assert slope[index] == approx((density(part, index, 1e-5) - density(part, index, -1e-5)) / 2e-5, abs=1e-5)


def test_quantiles_of_one_state_are_scipys_and_those_of_a_mixture_invert_its_cdf():
    levels, beliefs = [0.001, 0.05, 0.5, 0.9], np.array([[1, 0], [0, 1], [0.3, 0.7]])
    family = bridge.Mixed({"x": bridge.Gaussian([0.5, 50], [1, 4]), "n": bridge.Poisson([0, 4.5])})
    numbers, counts = family.quantiles(beliefs, levels).transpose(1, 0, 2)
    assert numbers[1] == approx(stats.norm.ppf(levels, 50, 2))
    assert 0.3 * stats.norm.cdf(numbers[2], 0.5) + 0.7 * stats.norm.cdf(numbers[2], 50, 2) == approx(levels)
    assert counts.tolist() == [[0] * 4, stats.poisson.ppf(levels, 4.5).tolist(), [0, 0, 3, 7]]


@dataclass(frozen=True, eq=False)
class Exponential(emissions.Emissions):
    """A family that the package does not have: waiting times, with a mean for each state."""

    means: Any

    def __post_init__(self):
        self._settle(means=per_state(self.means, "means"))

    state_count = property(lambda self: len(self.means))
    width = 1

    def encode(self, observations, states):
        return numeric(observations, 1)

    def log_likelihoods(self, encoded):
        return np.nan_to_num(-encoded / self.means - np.log(self.means)), np.arange(len(encoded))

    def scipy_log_likelihoods(self, encoded):
        return np.nan_to_num(stats.expon.logpdf(encoded, scale=self.means))

    def log_density(self, value, state):
        return 0.0 if np.isnan(value) else math.log(math.exp(-value.item() / self.means[state]) / self.means[state])

    def draw(self, paths, encoded, rng):
        return np.where(np.isnan(encoded[:, 0]), rng.exponential(self.means[paths]), encoded[:, 0])

    def moments(self):
        return self.means[:, None], self.means[:, None] ** 2

    def cdf(self, values):
        return stats.expon.cdf(values[..., None, :], scale=self.means[:, None])

    @classmethod
    def blank(cls, size, observations):
        return cls(np.ones(size))

    def learner(self, values, fixed=(), priors=None):
        return ExponentialLearner(self, values, fixed, priors)


class ExponentialLearner(emissions.Learner):
    def estimate(self, old, weights):
        totals, sums, _ = self.sums(weights, np.zeros((old.state_count, 1)))[..., 0]
        return Exponential(np.divide(sums, totals, out=old.means.copy(), where=self.learns("means") & (totals > 0)))


def test_a_new_family_is_one_file_and_one_line(monkeypatch, tmp_path):
    monkeypatch.setitem(emissions.FAMILIES, "Exponential", Exponential)
    truth = bridge.HMM(["fast", "slow"], [0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], Exponential([1, 10]))
    short = [0.5, None, 12, 3]
    assert bridge.infer(truth, [2.0])[0]["fast"] == approx(math.exp(-2) / (math.exp(-2) + math.exp(-0.2) / 10))
    comparison = bridge.compare(truth, short, methods=["exact", "elimination", "enumeration"])
    assert {verdict.status for verdict in comparison.verdicts.values()} == {"agrees"}
    assert bridge.forecast(truth, [100]).observations["mean"].item() == approx(0.1 * 1 + 0.9 * 10)
    waits = bridge.sample(truth, 1, steps=3000, seed=0).observations[0]
    fitted = bridge.fit(2, waits, emissions="exponential", seed=0, restarts=2)
    assert fitted.model.emissions.means == approx([1, 10], rel=0.1) and fitted.parameters == 5
    bridge.save(fitted.model, tmp_path / "waits.yaml")
    assert bridge.load(tmp_path / "waits.yaml") == fitted.model
    assert "Exponential" in str(fitted)
