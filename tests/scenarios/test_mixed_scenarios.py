"""The key figures of the scenarios on mixed PyMC models."""

import numpy as np
from pytest import approx
from scipy import special

from tests.mixed_models import slow
from tests.scenario_runs import run_scenario


def test_change_point():
    found, _, figures = run_scenario("change_point")
    counts, lengths = found["disasters"].cumsum(), np.arange(1, 113)
    shapes, rates = np.array([counts, 191 - counts]) + 1, np.array([lengths, 112 - lengths]) + 1
    shares = special.softmax((special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    assert list(found["exact"]["last"].values()) == approx(shares, abs=1e-3)
    assert [found["exact"][name].mean for name in ("early", "late")] == approx(shapes / rates @ shares, abs=1e-3)
    assert {found["result"].verdicts[name].status for name in ("nuts", "single-site")} <= {"agrees", "passes"}
    assert len(figures) == 2


@slow
def test_gaussian_mixture():
    found = run_scenario("gaussian_mixture").globals
    for answer in found["result"].answers.values():
        assert [answer[f"mu[{k}]"].mean for k in (0, 1)] == approx(found["em"].emissions.means.ravel(), abs=0.15)
        assert answer["w[1]"].mean == approx(found["em"].start[1], abs=0.03)
    assert found["result"].verdicts["nuts"].status == "passes"
