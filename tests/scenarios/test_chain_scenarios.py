"""The key figures of the scenarios on learning."""

import numpy as np
import pytest
from pytest import approx

import bridge
from bridge.chapter import weather
from tests.scenario_runs import run_scenario


def test_seven_days_overfit_and_a_long_record_does_not():
    run = run_scenario("learning")
    week, new = (run.globals["scores"][column] for column in ("P(the week)", "log P per new day"))
    assert week["true"] == approx(0.024372508608)
    assert week.idxmax() == new.idxmin() == "7 days"
    assert new["20,000 days"] == approx(new["true"], abs=1e-3)
    assert new["7 days"] < new["true"] - 0.1
    assert np.diff(run.globals["long"].history).min() > 0
    assert len(run.figures) == 2


def test_three_methods_agree_on_the_earthquake_regimes():
    run = run_scenario("earthquakes")
    result = run.globals["result"]
    assert "341.8787" in run.output and "328.5275" in run.output
    assert [fitted.converged for fitted in result.fits.values()] == [True] * 3
    frame = result.to_frame()
    assert frame.loc[["rates[calm]", "rates[active]"], "em"].tolist() == approx([15.42, 26.02], abs=0.01)
    assert ((frame["advi"] - frame["nuts"]).abs() < 0.5 * frame["nuts sd"]).all()
    assert ((frame["em"] - frame["nuts"]).abs() < 2 * frame["nuts sd"]).all()
    assert len(run.figures) == 3


def test_a_crf_matches_the_hmm_and_then_beats_one():
    run = run_scenario("crf")
    assert run.globals["sunny"]["CRF"].to_numpy() == approx(bridge.infer(*weather()).to_numpy()[:, 0], abs=1e-12)
    assert run.globals["accuracy"]["CRF"] > run.globals["accuracy"]["HMM"] + 0.1
    alike = np.exp(np.eye(2))
    ring = np.einsum("n,s,ne,es,sw,wn->e", np.exp([2, 0]), np.exp([-0.5, 0]), alike, alike, alike, alike)
    assert run.globals["around"]["east"]["sunny"] == approx(ring[0] / ring.sum())
    assert len(run.figures) == 2


@pytest.mark.parametrize("plot", ["history", "fits"])
def test_plots_of_fits_refuse_a_model(plot):
    with pytest.raises(bridge.NotApplicable, match="This plot takes"):
        getattr(bridge.plots, plot)(weather()[0])
