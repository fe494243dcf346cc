"""Networks with Gaussian and Poisson leaves, in every engine, against sums written out here."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bridge

MEANS, VARIANCES, RATES = np.array([10, 12, 20, 26.0]), np.array([9, 4, 16, 25.0]), np.array([3, 0.5])
BREED, SEX = np.array([0.6, 0.4]), np.array([[0.5, 0.5], [0.2, 0.8]])

DOGS = bridge.BayesianNetwork(
    variables={"kg": float, "breed": ["small", "large"], "sex": ["f", "m"], "barks": float, "noise": float},
    parents={"kg": ["breed", "sex"], "sex": ["breed"], "barks": ["breed"]},
    tables={
        "breed": BREED,
        "sex": SEX,
        "kg": bridge.Gaussian(MEANS, VARIANCES),
        "barks": bridge.Poisson(RATES),
        "noise": bridge.Gaussian([1], [4]),
    },
)
EVIDENCE = [{}, {"kg": 15}, {"barks": 2, "noise": 0.5}, {"kg": 900, "barks": 0}, {"sex": "m", "barks": 1}]


def truth(evidence):
    """P(breed, sex | evidence), log Z, and the mean and sd of kg."""
    logs = np.log(BREED[:, None] * SEX)
    if "kg" in evidence:
        logs = logs + stats.norm.logpdf(evidence["kg"], MEANS, np.sqrt(VARIANCES)).reshape(2, 2)
    if "barks" in evidence:
        logs = logs + stats.poisson.logpmf(evidence["barks"], RATES)[:, None]
    if "noise" in evidence:
        logs = logs + stats.norm.logpdf(evidence["noise"], 1, 2)
    if "sex" in evidence:
        logs[:, 0] = -np.inf
    log_z = np.logaddexp.reduce(logs, axis=None)
    joint = np.exp(logs - log_z)
    mean = joint.ravel() @ MEANS
    moments = (mean, np.sqrt(joint.ravel() @ (VARIANCES + (MEANS - mean) ** 2)))
    return joint, log_z, (evidence["kg"], 0) if "kg" in evidence else moments


@pytest.mark.parametrize("evidence", EVIDENCE, ids=str)
@pytest.mark.parametrize("method", ["exact", "elimination", "propagation", "enumeration"])
def test_exact_methods(method, evidence):
    joint, log_z, kg = truth(evidence)
    answer = bridge.infer(DOGS, evidence, method)
    assert answer["breed"]["large"] == approx(joint[1].sum(), abs=1e-12)
    assert answer.log_z == approx(log_z, abs=1e-9)
    assert answer["kg"] == approx(kg)
    alone = bridge.infer(DOGS, evidence, method, targets="kg")
    assert dict(alone) == {"kg": approx(kg)} and list(alone.to_frame()["variable"]) == ["kg"]


@pytest.mark.parametrize("method", ["gibbs", "single-site"])
def test_samplers(method):
    joint, _, kg = truth({"barks": 2})
    answer = bridge.infer(DOGS, {"barks": 2}, method, seed=0, draws=3000)
    assert answer["breed"]["large"] == approx(joint[1].sum(), abs=0.02)
    assert answer["kg"] == approx(kg, abs=0.3)


def test_a_comparison_shows_measurements(tmp_path):
    result = bridge.compare(DOGS, {"barks": 2}, ["exact", "propagation", "mean-field"], seed=0)
    assert [verdict.status for verdict in result.verdicts.values()][:2] == ["agrees"] * 2
    assert "barks = 2" in str(result) and f"{truth({'barks': 2})[2][0]:#.6g}" in str(result)
    result.save_html(tmp_path / "dogs.html")
    assert "kg<td>mean" in (tmp_path / "dogs.html").read_text("utf-8")


def test_a_count_must_be_whole():
    with pytest.raises(bridge.EvidenceError, match=r"'barks' is a Poisson measurement, which cannot be 1\.5"):
        bridge.infer(DOGS, {"barks": 1.5})
