"""What a spec made from a PyMC model holds, and the evidence that it takes."""

import numpy as np
import pytest
from scipy import special, stats

import bridge
from bridge.core.quiet import quiet

with quiet():
    import pymc as pm
    import pytensor


@pytest.mark.parametrize("role", ["data", "parameter", "potential"])
def test_a_spec_copies_any_shared_variable(role):
    shared = pytensor.shared(np.array([3.0]))
    with quiet(), pm.Model(coords={"case": ["a"]}) as model:
        mu = pm.Normal("mu", initval=1)
        if role == "potential":
            pm.Potential("pull", -((mu - shared) ** 2) / 2)
        else:
            pm.Normal("y", mu - (shared if role == "parameter" else 0), observed=shared if role == "data" else [0.0])
    spec = bridge.from_pymc(model)
    shared.set_value([-8.0])
    assert [bridge.infer(each)["mu"].mean for each in (spec, model)] == pytest.approx([1.5, -4])


def test_evidence_must_meet_the_constraint_of_a_transform():
    with quiet(), pm.Model() as model:
        cuts = pm.Normal("cuts", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        shares = pm.Dirichlet("shares", [1.0, 1.0])
        pm.Normal("x", cuts @ shares)
    assert bridge.infer(model, {"cuts": [1, 2], "shares": [0.25, 0.75]})["x"].mean == pytest.approx(1.75)
    with pytest.raises(bridge.ImpossibleEvidence, match=r"cuts = \[2.0, 1.0\] breaks .* 'ordered'"):
        bridge.infer(model, {"cuts": [2, 1], "shares": [0.25, 0.75]})
    with pytest.raises(bridge.ImpossibleEvidence, match=r"shares = .* 'simplex'"):
        bridge.infer(model, {"cuts": [1, 2], "shares": [0.5, 0.75]})


@pytest.mark.parametrize("highest", [1000, 50_000])
def test_a_wide_count_observed_through_narrow_noise(highest):
    with quiet(), pm.Model() as model:
        pm.Normal("y", pm.DiscreteUniform("z", 0, highest), 1, observed=400.3)
    weights = stats.norm.pdf(400.3, np.arange(1001)) / (highest + 1)
    answer = bridge.infer(model)
    assert (answer["z"][400], answer.log_z) == pytest.approx((weights[400] / weights.sum(), np.log(weights.sum())))


def test_a_bernoulli_with_100_000_observations():
    tosses = np.arange(100_000) < 50_050
    with quiet(), pm.Model() as model:
        pm.Bernoulli("y", 0.5 + np.float64(0.001) * pm.Bernoulli("z", 0.5), observed=tosses)
        pm.Normal("apart", observed=np.full(100_000, 3.0))
    logs = stats.bernoulli.logpmf(tosses[:, None], [0.5, 0.501]).sum(axis=0) + np.log(0.5)
    answer = bridge.infer(model)
    assert answer["z"][1] == pytest.approx(special.softmax(logs)[1])
    assert answer.log_z == pytest.approx(special.logsumexp(logs) + 100_000 * stats.norm.logpdf(3))


@pytest.mark.parametrize("fault", [np.negative, np.transpose])
def test_the_network_is_checked_against_pymc(fault, monkeypatch):
    right = bridge.MarkovNetwork.from_energies
    faulty = staticmethod(lambda variables, energies: right(variables, [(s, fault(e)) for s, e in energies]))
    monkeypatch.setattr(bridge.MarkovNetwork, "from_energies", faulty)
    with quiet(), pm.Model() as model:
        z = pm.Bernoulli("z", 0.5, shape=2)
        pm.Normal("y", z[0] - 2 * z[1], observed=0.3)
    with pytest.raises(bridge.ModelError, match="where PyMC gives"):
        bridge.from_pymc(model)


def test_evaluating_a_scan_on_many_points_leaves_its_gradient():
    y = np.array([1.0, 2.0, 4.0])
    with quiet(), pm.Model() as model:
        rate = pm.Normal("rate")
        levels = pytensor.scan(
            lambda seen, level, a: level + a * (seen - level), [y], [np.zeros(())], [rate], return_updates=False
        )
        pm.Normal("y", levels, observed=y)
    problem, points = bridge.from_pymc(model).given(), np.array([[0.3 - 1e-6], [0.3 + 1e-6]])
    slope = np.diff(problem.log_densities(points)) / 2e-6
    assert problem.unconstrained_density(np.array([[0.3]]))[1][0] == pytest.approx(slope, rel=1e-5)
