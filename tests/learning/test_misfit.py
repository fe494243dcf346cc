"""The check of a fit against its data."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from pytest import approx
from scipy import stats
from scipy.signal import lfilter

import bridge
from benchmarks import misfit as study
from bridge import Gaussian, fit
from bridge.engines.builtin.dynamic.joint_chain import ChainForm
from tests.chain_cases import KINDS, random_hmm, with_gaps
from tests.dynamic_cases import pump, random_dynamic_network, random_log
from tests.random_models import random_bayesian, seeds


def unlinked(cases):
    return bridge.BayesianNetwork({name: sorted(cases[name].dropna().unique()) for name in cases}, tables="uniform")


@pytest.mark.parametrize("name", study.RIGHT)
def test_the_right_kind_of_model_gets_no_misfit(name):
    fitted = study.RIGHT[name](np.random.default_rng(1), 400)
    assert fitted.misfit is None and len(fitted.checks()) and not fitted.checks()["misfit"].any()


@pytest.mark.parametrize("name", study.WRONG)
def test_a_wrong_model_gets_one(name):
    fitted = study.WRONG[name](np.random.default_rng(1), 1000)
    assert fitted.misfit and fitted.checks()["misfit"][0]


@pytest.mark.parametrize("coefficient", [1.0, 0.9, -0.8])
def test_the_misfit_of_a_series_with_memory_names_the_autocorrelation(coefficient):
    series = lfilter([1], [1, -coefficient], np.random.default_rng(0).normal(size=1000))
    fitted = fit(3, series, seed=0)
    assert "autocorrelation" in fitted.misfit


def test_with_one_state_the_residuals_are_the_standardized_values():
    series = lfilter([1], [1, -0.5], np.random.default_rng(0).normal(size=500))
    checkup = fit(1, series).checkup
    (scores,), (correlations,) = checkup.residuals.values(), checkup.autocorrelations.values()
    assert scores == approx(stats.zscore(series), abs=1e-3)
    assert correlations[:3] == approx([pd.Series(series).autocorr(lag) for lag in (1, 2, 3)], abs=0.002)


def test_the_figures_of_a_check_are_shares_of_the_data_and_of_the_model():
    cases = pd.DataFrame([[0, 0]] * 400 + [[0, 1]] * 200 + [[1, 0]] * 40 + [[1, 1]] * 360, columns=["smoker", "cough"])
    worst = fit(unlinked(cases), cases).checks().iloc[0]
    assert worst[["test", "compared", "misfit"]].tolist() == ["pair", "cough = 1, given smoker = 1", True]
    assert (worst["data"], worst["model"]) == approx((0.9, 0.56), abs=1e-5)


@pytest.mark.parametrize(("others", "blanks"), [(0, 0.0), (60, 0.0), (5, 0.2)])
def test_xor_is_found_among_other_columns(others, blanks):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(2, size=(1000, 2 + others))).add_prefix("x")
    cases["y"] = cases["x0"] ^ cases["x1"]
    fitted = fit(unlinked(cases), study.blanked(cases, rng, blanks))
    assert "y depends on x0 and x1" in fitted.misfit
    assert fit(replace(unlinked(cases), parents={"y": ["x0", "x1"]}, tables="uniform"), cases).misfit is None


def test_a_small_p_value_alone_is_no_misfit():
    rng = np.random.default_rng(0)
    treated = rng.integers(2, size=50_000)
    cases = pd.DataFrame({"treated": treated, "well": rng.binomial(1, 0.3 + 0.08 * treated)})
    series = lfilter([1], [1, -0.06], rng.normal(size=50_000))
    for fitted in (fit(unlinked(cases), cases), fit(1, series)):
        assert fitted.checks()["p_value"].min() < 1e-6 and fitted.misfit is None
    assert fit(unlinked(cases), cases).checks()["effect"][0] == approx(cases["treated"].corr(cases["well"]), rel=0.1)


def test_a_fixed_table_that_is_wrong():
    cases = pd.DataFrame({"rain": ["no"] * 80 + ["yes"] * 20})
    misfit = fit(unlinked(cases), cases, fixed="rain").misfit
    assert "80% have rain = no, but the model expects 50%" in misfit and "`fixed`" in misfit


def test_measurements_that_are_skewed_or_move_together():
    template = bridge.BayesianNetwork(
        {"kind": [0, 1], "a": float, "b": float},
        {"a": ["kind"], "b": ["kind"]},
        {"kind": "uniform", "a": Gaussian([0, 9], [1, 1]), "b": Gaussian([0, 9], [1, 1])},
    )
    rng, centres = np.random.default_rng(0), np.repeat([0, 9], 300)
    skewed = pd.DataFrame({"a": centres + rng.exponential(size=600), "b": rng.normal(centres)})
    assert "residuals of a do not have the shape" in fit(template, skewed, restarts=0).misfit
    linked = pd.DataFrame(
        centres[:, None] + rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 600), columns=["a", "b"]
    )
    assert "how b depends on a" in fit(template, linked, restarts=0).misfit
    assert "full-gaussian" in fit(2, linked, seed=0, restarts=1).misfit
    assert fit(2, linked, emissions="full-gaussian", seed=0, restarts=1).misfit is None


def test_counts_that_vary_more_than_a_poisson():
    counts = np.random.default_rng(0).negative_binomial(2, 0.1, 500)
    assert "shape" in fit(1, counts, emissions="poisson").misfit


def test_a_panel_is_checked_within_its_units():
    rng, index = np.random.default_rng(0), pd.MultiIndex.from_product([range(200), range(4)], names=["id", "t"])
    alike = pd.DataFrame({"heat": rng.normal(size=800)}, index)
    assert fit(1, alike).misfit is None and len(fit(1, alike).checkup.autocorrelations["heat"]) == 3
    apart = alike.add(np.repeat(rng.normal(size=200), 4), axis=0)
    assert "autocorrelation" in fit(1, apart).misfit
    assert "autocorrelation" in fit(pump(), 60 + 9 * alike.groupby("id").cumsum(), restarts=0).misfit


def test_a_dynamic_network_too_wide_for_a_chain(monkeypatch):
    log = pd.DataFrame({"heat": 65 + np.random.default_rng(0).normal(size=300).cumsum()})
    fitted = fit(pump(), [log[:100], log[100:]], restarts=0)
    monkeypatch.setattr(ChainForm, "suits", lambda *_: False)
    assert "autocorrelation" in fitted.misfit


@pytest.mark.parametrize("method", ["nuts", "advi"])
def test_a_bayesian_fit_is_checked(method):
    options = {"chains": 1, "draws": 30, "tune": 30} if method == "nuts" else {"max_iterations": 200}
    walk = np.random.default_rng(0).normal(size=150).cumsum()
    assert "autocorrelation" in fit(2, walk, method=method, seed=0, restarts=1, **options).misfit


def test_a_fit_keeps_its_check_through_pickling_and_a_crf_has_none():
    fitted = fit(2, np.random.default_rng(0).normal(size=200).cumsum(), seed=0, restarts=0)
    assert pickle.loads(pickle.dumps(fitted)).misfit == fitted.misfit is not None
    tagger = fit(bridge.CRF(), [[{"word": "a"}, {"word": "b"}]], [["x", "y"]])
    assert tagger.misfit is None
    with pytest.raises(bridge.NotApplicable, match="CRF is not checked"):
        tagger.checks()


@settings(max_examples=20)
@given(seeds)
def test_tiny_fits_with_zeros_and_blanks_get_finite_checks_and_no_misfit(seed):
    rng = np.random.default_rng(seed)
    hmm = random_hmm(rng, rng.integers(1, 5), rng.choice(KINDS), zeros=0.3)
    drawn = bridge.sample(hmm, 3, steps=rng.integers(1, 25), seed=seed).observations
    network, dynamic = random_bayesian(rng, most=4, zeros=0.2), random_dynamic_network(rng)
    cases = bridge.sample(network, rng.integers(2, 30), seed=seed).astype(object)
    for template, data in [
        (hmm, [drawn[0], *(with_gaps(rng, each) for each in drawn[1:])]),
        (network, pd.concat([cases[:1], study.blanked(cases[1:], rng, 0.4)])),
        (dynamic, [bridge.sample(dynamic, 1, steps=12, seed=seed).loc[0], random_log(rng, dynamic, 2)]),
    ]:
        fitted = fit(template, data, restarts=0, max_iterations=2)
        assert np.isfinite(fitted.checks()[["data", "model", "effect", "p_value"]].to_numpy(float)).all()
        assert fitted.misfit is None


def test_the_worst_failure_comes_first_and_autocorrelation_is_still_named():
    counts = np.exp(5 + lfilter([0.5], [1, -0.8], np.random.default_rng(0).normal(size=300))).round()
    fitted = fit(2, counts, emissions="poisson", seed=0)
    assert fitted.checks()["test"][0] == "shape"
    assert fitted.misfit.index("shape of its family") < fitted.misfit.index("autocorrelation")


def test_a_real_but_slight_gap_is_shown_without_being_a_misfit():
    rng = np.random.default_rng(0)
    ill = rng.random(10_000) < 0.7
    cases = pd.DataFrame({"ill": ill, "visit": rng.random(10_000) < np.where(ill, 0.18, 0.1)})
    fitted = fit(unlinked(cases), cases)
    assert fitted.misfit is None
    shown = f"{(~ill).sum():,} cases with ill = False, {1 - cases.visit[~ill].mean():.0%} have visit = False"
    assert shown in " ".join(str(fitted).split())
