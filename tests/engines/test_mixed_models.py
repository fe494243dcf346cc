"""The methods on PyMC models with both kinds of variable, against closed forms and brute force."""

import os

import numpy as np
import pytest
from scipy import stats

import bridge
from bridge.core.quiet import quiet
from tests import mixed_models
from tests.mixed_models import slow, with_truth

with quiet():
    import pymc as pm


def assert_close(answer, truth, probability, sds):
    for name, distribution in truth.probabilities.items():
        assert {state: answer[name][state] for state in distribution} == pytest.approx(distribution, abs=probability)
    for name, (mean, sd) in truth.moments.items():
        assert answer[name] == pytest.approx((mean, sd), abs=sds * sd)


@pytest.mark.parametrize("method", ["nuts", "single-site"])
@pytest.mark.parametrize(
    "make", [each if each is mixed_models.mixture else pytest.param(each, marks=slow) for each in mixed_models.ALL]
)
def test_samplers_are_right(make, method):
    model, truth = with_truth(make)
    answer = bridge.infer(model, method=method, seed=1, chains=2, draws=1000 if "BRIDGE_SLOW" in os.environ else 400)
    assert answer.ess > 100
    assert_close(answer, truth, 4 * 0.5 / answer.ess**0.5, 4 / answer.ess**0.5)
    assert {rv.name for rv in model.free_RVs} <= set(answer.trace["posterior"].data_vars)
    assert any("summed out" in note for note in answer.notes) == (method == "nuts")


@pytest.mark.parametrize("make", [mixed_models.change_point, pytest.param(mixed_models.ising, marks=slow)])
def test_quadrature_over_the_sum(make):
    model, truth = with_truth(make)
    answer = bridge.infer(model)
    assert_close(answer, truth, 1e-5, 1e-4)
    assert answer.log_z == pytest.approx(truth.log_z, abs=1e-5)


def coin_with_a_blank():
    with quiet(), pm.Model(coords={"toss": list("abcd")}) as model:
        pm.Bernoulli("heads", pm.Beta("p", 2, 2), observed=np.array([1, 1, np.nan, 0]), dims="toss")
    return model


def test_a_bernoulli_with_one_blank():
    answer = bridge.infer(coin_with_a_blank())
    assert answer["heads_unobserved[0]"][1] == pytest.approx(4 / 7)
    assert answer["p"] == pytest.approx((stats.beta.mean(4, 3), stats.beta.std(4, 3)))
    with pytest.raises(bridge.NotApplicable, match="needs draws"):
        bridge.infer(coin_with_a_blank(), targets=["heads[c]"])


@slow
def test_advi_gives_both_kinds_and_deterministics():
    answer = bridge.infer(coin_with_a_blank(), method="advi", seed=0)
    found = answer["heads_unobserved[0]"][1], answer["p"].mean, answer["heads[c]"].mean
    assert found == pytest.approx([4 / 7] * 3, abs=0.03)
    assert answer["heads[a]"] == (1, 0)


def two_readings():
    with quiet(), pm.Model(coords={"case": ["a", "b"]}) as model:
        z = pm.Bernoulli("z", pm.Beta("p", 1, 1), dims="case", initval=[0, 0])
        pm.Normal("y", pm.Normal("gap", 2, 1) * z, observed=[0.5, 2.0])
    return model


def test_evidence_on_all_continuous_variables_leaves_a_network():
    result = bridge.compare(two_readings(), {"p": 0.3, "gap": 2, "z[a]": 1}, ["exact", "enumeration"])
    weights = np.array([0.7, 0.3]) * stats.norm.pdf(2, [0, 2])
    assert result.answers["exact"]["z[b]"][1] == pytest.approx(weights[1] / weights.sum())
    assert result.verdicts["exact"].status == "agrees"
    joint = stats.norm.pdf(0) * 0.3 * stats.norm.pdf(0.5, 2) * weights.sum()
    assert result.answers["exact"].log_z == pytest.approx(np.log(joint))


def test_evidence_on_some_of_each_kind():
    spec = bridge.from_pymc(two_readings())
    answer = bridge.infer(spec, {"gap": 2, "z[a]": 1})
    weights = np.array([1, 2]) * stats.norm.pdf(2, [0, 2])
    shares = weights / weights.sum()
    assert (answer["z[a]"][1], answer["z[b]"][1]) == pytest.approx((1, shares[1]))
    assert (answer["p"].mean, *answer["gap"]) == pytest.approx((shares @ [2 / 4, 3 / 4], 2, 0))
    with pytest.raises(bridge.ImpossibleEvidence, match="whole numbers from 0 to 1"):
        spec.given({"z": [2, 0]})


def test_a_count_without_an_upper_limit_needs_single_site():
    with quiet(), pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 1), observed=np.array([3, np.nan, 1]))
    with pytest.raises(bridge.NotApplicable, match=r"'calls_unobserved' has no upper limit.*single-site"):
        bridge.infer(model)
    answer = bridge.infer(model, method="single-site", seed=0, chains=2, draws=800)
    assert answer["rate"].mean == pytest.approx(2, abs=0.2)
    assert answer["calls_unobserved[0]"][1] == pytest.approx(stats.nbinom.pmf(1, 6, 3 / 4), abs=0.08)


def wide():
    pm.Normal("y", pm.Bernoulli("z", pm.Beta("p", 1, 1), shape=30).sum(), observed=3)


def dense():
    z, (rows, columns) = pm.Bernoulli("z", 0.5, shape=50), np.triu_indices(50, 1)
    pm.Potential("links", pm.Normal("strength") * (z[rows] * z[columns]).sum())


def sliced():
    data = pm.math.constant(np.array([1.0, 2, 3]))[: pm.DiscreteUniform("cut", 0, 3)]
    pm.Potential("early", pm.logp(pm.Normal.dist(pm.Normal("mu")), data).sum())


@pytest.mark.parametrize(("define", "words"), [(wide, "'y' needs a table"), (dense, "too densely"), (sliced, "switch")])
def test_a_sum_that_cannot_be_taken_points_to_single_site(define, words):
    with quiet(), pm.Model() as model:
        define()
    with pytest.raises((bridge.TooLarge, bridge.NotApplicable), match=f"{words}.*single-site"):
        bridge.infer(model, method="nuts")


@slow
def test_an_expectation_reads_both_kinds():
    def f(state):
        return state["p"] * state["heads[c]"]

    found = bridge.expect(coin_with_a_blank(), f, method="nuts", seed=0, chains=2, draws=500)
    assert found.value == pytest.approx(stats.beta.moment(2, 4, 3), abs=0.05)
