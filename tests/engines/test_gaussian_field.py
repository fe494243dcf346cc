"""Gaussian fields, against dense linear algebra."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse, stats

import bridge
from bridge.engines.builtin.field.precision import Conditioned
from bridge.engines.pymc import continuous_models
from tests.random_models import seeds

COVARIANCE = np.array([[1, 0.6, 0.5], [0.6, 4, -0.5], [0.5, -0.5, 2]])
FIELD = bridge.GaussianField(["a", "b", "c"], [1, 200, 3], np.linalg.inv(COVARIANCE))


def random_field(seed):
    """A sparse field, evidence, and the covariance. Whole entries make terms of the Cholesky factor cancel."""
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 14)
    root = rng.integers(-1, 2, (count, count)) * (rng.random((count, count)) < 0.3)
    precision = root @ root.T + np.eye(count)
    given = sparse.coo_array(precision) if seed % 2 else precision
    evidence = {v: rng.normal() for v in range(1, count) if rng.random() < 0.3}
    return bridge.GaussianField(range(count), rng.normal(size=count), given), evidence, np.linalg.inv(precision)


def conditional(model, evidence, covariance):
    seen, values = list(evidence), np.array(list(evidence.values()))
    gain = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    return model.mean + gain @ (values - model.mean[seen]), covariance - gain @ covariance[seen]


def exact_draws(rng, count=8000, covariance=COVARIANCE):
    draws = rng.multivariate_normal(FIELD.mean, covariance, (4, count // 4))
    return dict(zip("abc", draws.transpose(2, 0, 1), strict=True))


@given(seeds)
def test_exact_is_the_conditional_normal(seed):
    model, evidence, prior = random_field(seed)
    mean, covariance = conditional(model, evidence, prior)
    answer, seen = bridge.infer(model, evidence), list(evidence)
    assert [answer[v].mean for v in answer] == pytest.approx(mean, abs=1e-9)
    assert [answer[v].sd ** 2 for v in answer] == pytest.approx(covariance.diagonal(), abs=1e-9)
    likelihood = stats.multivariate_normal(model.mean[seen], prior[np.ix_(seen, seen)]) if seen else None
    assert answer.log_z == pytest.approx(likelihood.logpdf(list(evidence.values())) if seen else 0, abs=1e-9)
    problem, profile = model.given(evidence), answer.profile
    linked = covariance[*problem.free[problem.pairs].T]
    assert profile.correlations * profile.sds[problem.pairs].prod(axis=1) == pytest.approx(linked, abs=1e-9)
    assert list(bridge.most_probable(model, evidence).states.values()) == pytest.approx(mean, abs=1e-9)


@given(seeds)
def test_mean_field_has_exact_means_conditional_sds_and_the_closed_form_kl(seed):
    model, evidence, prior = random_field(seed)
    free = [v for v in model.variables if v not in evidence]
    precision = np.linalg.inv(prior)[np.ix_(free, free)]
    answer = bridge.infer(model, evidence, "mean-field")
    assert answer.to_numpy()[:, 0] == pytest.approx(conditional(model, evidence, prior)[0], abs=1e-6)
    assert answer.to_numpy()[free, 1] == pytest.approx(precision.diagonal() ** -0.5)
    kl = (np.log(precision.diagonal()).sum() - np.linalg.slogdet(precision)[1]) / 2
    assert answer.kl == pytest.approx(kl, abs=1e-9)
    assert np.diff(answer.history).min() > -1e-10


def test_a_long_chain_needs_no_dense_matrix():
    count, r = 50_000, 0.5
    diagonal = np.r_[1, np.full(count - 2, 1 + r**2), 1]
    precision = sparse.diags_array([[-r] * (count - 1), diagonal, [-r] * (count - 1)], offsets=[-1, 0, 1]) / (1 - r**2)
    answer = bridge.infer(bridge.GaussianField(range(count), np.zeros(count), precision), {0: 2.0}, targets=[3, 40_000])
    assert answer.to_numpy() == pytest.approx(np.array([[2 * r**3, math.sqrt(1 - r**6)], [0, 1]]))


@pytest.mark.parametrize("method", ["gibbs", "single-site", "metropolis"])
def test_samplers_agree(method):
    result = bridge.compare(FIELD, {"c": 4}, methods=method, seed=0)
    assert result.verdicts[method].status == "agrees"
    assert result.answers[method]["c"] == (4, 0)
    assert (result.answers[method].acceptance_rate == 1) == (method == "gibbs")


def test_a_fault_in_one_engine_does_not_reach_the_other(monkeypatch):
    """With the evidence dropped from the built-in conditioning, PyMC's draws still have the true mean."""
    true, condition = conditional(FIELD, {2: 6}, COVARIANCE)[0][0], Conditioned.__init__

    def forgetful(self, problem):
        condition(self, problem)
        self.shift = 0 * self.shift

    with monkeypatch.context() as patch:
        patch.setattr(Conditioned, "__init__", forgetful)
        result = bridge.compare(FIELD, {"c": 6}, methods=["exact", "gibbs", "metropolis"], draws=2000, seed=0)
    assert result.answers["exact"]["a"].mean == 1 < true - 0.7
    assert result.answers["metropolis"]["a"].mean == pytest.approx(true, abs=0.15)
    assert "agrees" not in [verdict.status for verdict in result.verdicts.values()]

    translate = continuous_models._field_density
    monkeypatch.setattr(continuous_models, "_field_density", lambda problem, x: translate(problem, x + 0.5))
    result = bridge.compare(FIELD, {"c": 6}, methods=["gibbs", "metropolis"], draws=3000, seed=0)
    assert [verdict.status for verdict in result.verdicts.values()] == ["agrees", "disagrees"]


def test_advi_ends_at_the_closed_form_elbo():
    answer, precision = (
        bridge.infer(FIELD, {"c": 4}, "advi", max_iterations=3000, seed=0),
        np.linalg.inv(COVARIANCE)[:2, :2],
    )
    kl = (np.log(precision.diagonal()).sum() - np.linalg.slogdet(precision)[1]) / 2
    elbo = stats.norm.logpdf(4, 3, math.sqrt(2)) - kl
    assert answer.elbo == pytest.approx(elbo, abs=0.02)
    assert answer.history[1000:] == pytest.approx(elbo, abs=0.1)
    assert answer.pareto_k < 0.7


def test_single_site_refuses_a_run_past_the_time_limit():
    ridge = bridge.GaussianField(["x", "y"], [0, 0], np.linalg.inv([[1, 0.999], [0.999, 1]]))
    with pytest.raises(bridge.TooLarge, match="nuts"):
        bridge.infer(ridge, method="single-site", time_limit=60)


def test_independent_draws_agree():
    frame = bridge.sample(FIELD, 10_000, {"c": 4}, seed=0)
    assert bridge.judge(FIELD, {"c": 4}, {name: frame[name].to_numpy() for name in frame}).status == "agrees"


def test_correct_draws_are_rarely_faulted():
    rng = np.random.default_rng(0)
    assert {bridge.judge(FIELD, None, exact_draws(rng)).status for _ in range(15)} == {"agrees"}


@pytest.mark.parametrize(
    ("spoil", "status", "words"),
    [
        (lambda a, rng: a + 0.1, "disagrees", "mean of a"),
        (lambda a, rng: 1 + 1.1 * (a - 1), "disagrees", "sd of a"),
        (lambda a, rng: rng.permuted(a), "disagrees", "correlation of a"),
        (lambda a, rng: a + np.arange(4)[:, None], "unconverged", "R-hat"),
        (lambda a, rng: 0 * a + 1, "unconverged", "never changes"),
    ],
)
def test_faulty_draws_are_caught(spoil, status, words):
    rng = np.random.default_rng(0)
    draws = exact_draws(rng)
    verdict = bridge.judge(FIELD, None, draws | {"a": spoil(draws["a"], rng)})
    assert verdict.status == status
    assert words in verdict.reason


def test_right_moments_with_the_wrong_shape_are_caught():
    draws = {"x": np.random.default_rng(0).exponential(size=(4, 5000)) - 1}
    assert "share of x" in bridge.judge(bridge.GaussianField(["x"], [0], [[1]]), None, draws).reason


def test_a_short_run_does_not_agree_for_want_of_power():
    verdict = bridge.judge(FIELD, None, exact_draws(np.random.default_rng(0), 2000))
    assert verdict.status == "passes"
    assert "draws a chain" in verdict.reason


@pytest.mark.parametrize("draws", [{"a": [1.0, 2.0]}, dict.fromkeys("abc", (1, math.nan)), dict.fromkeys("abc", "x")])
def test_bad_draws(draws):
    with pytest.raises(bridge.EvidenceError):
        bridge.judge(FIELD, None, draws)


def test_exact_expectations_integrate_only_what_f_reads():
    assert bridge.expect(FIELD, lambda x: x["a"] * x["c"]).value == pytest.approx(3 + 0.5, abs=1e-7)
    assert bridge.expect(FIELD, lambda x: x["a"] > 7).value == pytest.approx(stats.norm.sf(6), rel=1e-6)
    assert bridge.expect(FIELD, lambda x: x["c"], {"c": 4}).value == 4


@pytest.mark.parametrize("method", ["independent", "gibbs"])
def test_sampled_expectations(method):
    estimate = bridge.expect(FIELD, lambda x: x["a"] * x["c"], method=method, seed=0)
    assert abs(estimate.value - 3.5) < 4 * estimate.standard_error < 0.3


def test_fields_are_values():
    assert bridge.GaussianField(FIELD.variables, FIELD.mean, sparse.csr_matrix(FIELD.precision)) == FIELD
    assert bridge.GaussianField(FIELD.variables, FIELD.mean, 2 * FIELD.precision) != FIELD
    result = pickle.loads(pickle.dumps(bridge.compare(FIELD, methods="mean-field")))
    assert result.model == FIELD


@pytest.mark.parametrize(
    ("mean", "precision", "words"),
    [
        ([0], np.eye(2), "one number for each"),
        ([0, math.nan], np.eye(2), "mean of 'b'"),
        ([0, 0], [1, 1], "shape"),
        ([0, 0], [[1, 0.5], [0.4, 1]], "symmetric"),
        ([0, 0], [[1, 2], [2, 1]], "positive definite"),
        ([0, 0], [[1, -1], [-1, 1]], "positive definite"),
        ([0, 0], [[1, 0], [0, 0]], "entry for 'b'"),
        ([0, 0], [[1, math.inf], [math.inf, 1]], "finite"),
    ],
)
def test_bad_fields(mean, precision, words):
    with pytest.raises(bridge.ModelError, match=words):
        bridge.GaussianField(["a", "b"], mean, precision)


@pytest.mark.parametrize("evidence", [{"a": "high"}, {"a": [1, 2]}, {"a": math.inf}, {"d": 1}, [1, 2, 3]])
def test_bad_evidence(evidence):
    with pytest.raises(bridge.EvidenceError):
        bridge.infer(FIELD, evidence)
