"""The rules that every fit by EM shares: collapse, far values, room for new data, and limits."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bridge
from bridge import Gaussian, fit

KINDS = ["hmm", "network", "dynamic"]


def fitted_as(kind, size, values, **options):
    """A hidden variable with a Gaussian, as each kind of model. Returns the fit, and the Gaussian."""
    if kind == "hmm":
        fitted = fit(size, values, seed=0, **options)
        return fitted, fitted.model.emissions
    variables = {"kind": list(range(size)), "x": float}
    tables = {"kind": "uniform", "x": Gaussian(np.linspace(0, 5, size), np.ones(size))}
    if kind == "network":
        template = bridge.BayesianNetwork(variables, {"x": ["kind"]}, tables)
    else:
        template = bridge.DynamicNetwork(variables, {"kind": ["kind"]}, {"x": ["kind"]}, {"kind": "uniform"}, tables)
    fitted = fit(template, pd.DataFrame({"x": values}), seed=0, **options)
    return fitted, fitted.model.tables["x"]


def rainfall(rng, wet):
    return np.where(rng.random(np.shape(wet)) < wet, rng.exponential(6, np.shape(wet)), 0.0)


@pytest.mark.parametrize(("dry", "sd", "emissions"), [(0.65, 3, None), (0.9, 5, None), (0.65, 3, "full-gaussian")])
def test_seasons_are_found_beside_unrelated_rain(dry, sd, emissions):
    rng, summer = np.random.default_rng(0), np.arange(1000) // 100 % 2
    days = pd.DataFrame({"temp": rng.normal(8 + 14 * summer, sd), "rain": rainfall(rng, np.full(1000, 1 - dry))})
    fitted = fit(2, days, emissions=emissions, seed=0)
    assert np.mean(bridge.most_probable(fitted.model, days).states == summer) > 0.97
    assert fitted.model.emissions.variances.min() > 1 and fitted.converged


def test_a_season_with_no_rain_at_all_takes_no_dry_days_from_the_other():
    rng, summer = np.random.default_rng(0), np.arange(800) // 100 % 2
    days = pd.DataFrame({"temp": rng.normal(8 + 14 * summer, 3), "rain": rainfall(rng, 0.6 * (1 - summer))})
    fitted = fit(2, days, seed=0)
    assert np.mean(bridge.most_probable(fitted.model, days).states == summer) > 0.98
    assert fitted.model.emissions.variances[1] == approx([9, days["rain"].var()], rel=0.15)
    assert "at least as wide as the data" in fitted.notes[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("repeated", [4.0, 4.7])
def test_a_repeated_value_amid_the_others_takes_no_state_and_wins_no_bic(kind, repeated):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(400) < 0.3, repeated, rng.normal(4, 1, 400))
    (one, _), (two, family) = (fitted_as(kind, size, values, restarts=2) for size in (1, 2))
    assert one.log_likelihood == approx(stats.norm.logpdf(values, values.mean(), values.std()).sum())
    assert one.bic < two.bic and family.variances.min() > 0.1
    data = values if kind == "hmm" else pd.DataFrame({"x": values})
    assert two.log_likelihood == approx(bridge.log_likelihood(two.model, data))


@pytest.mark.parametrize("kind", KINDS)
def test_a_machine_that_is_off_keeps_its_state_with_the_bic_of_a_wide_one(kind):
    is_on = np.arange(300) // 50 % 2 == 1
    power = np.where(is_on, np.random.default_rng(0).normal(100, 5, 300), 0.0)
    fitted, family = fitted_as(kind, 2, power, restarts=2)
    assert family.means == approx([0, power[is_on].mean()]) and family.variances[0, 0] < 1e-3
    assert fitted.floor_gain == approx(150 / 2 * np.log(power[is_on].var() / family.variances[0, 0]))
    assert fitted.bic == approx(fitted.parameters * np.log(300) - 2 * (fitted.log_likelihood - fitted.floor_gain))
    assert any("no spread" in note for note in fitted.notes)


def test_levels_with_no_noise_each_get_a_state():
    fitted = fit(3, np.repeat([0.5, 5.5, 10.5, 5.5, 0.5], 30), seed=0)
    assert fitted.model.emissions.means == approx([0.5, 5.5, 10.5]) and fitted.model.emissions.variances.max() < 0.01


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("glitch", [9999.0, -99.5])
def test_one_far_reading_is_named_and_its_state_is_wide(kind, glitch):
    values = np.random.default_rng(0).normal(np.repeat([0, 5, 0, 5], 60))
    values[17] = glitch
    fitted, family = fitted_as(kind, 3, values, restarts=6)
    assert sorted(family.means) == approx(sorted([0, 5, glitch]), abs=0.3)
    assert family.variances.ravel() == approx(1, abs=0.3)
    assert any(f"holds {glitch:g} at {'row' if kind == 'network' else 'step'} 17" in note for note in fitted.notes)


@pytest.mark.parametrize(("days", "code"), [(47_000, -999.0), (3000, 999.9)])
def test_a_code_for_a_blank_is_named(days, code):
    rng = np.random.default_rng(0)
    rain = rainfall(rng, np.where(np.arange(days) // 20 % 2, 0.8, 0.1)).round(1)
    rain[100:800:100] = code
    fitted = fit(2, rain, seed=0, restarts=2)
    has_own_state = code in fitted.model.emissions.means.round(1)
    assert f"holds {code:g} 7 times, first at step 100" in (fitted.notes[1] if has_own_state else fitted.doubt)
    assert fit(2, np.where(rain == code, np.nan, rain), seed=0, restarts=2).converged


@pytest.mark.parametrize("kind", ["hmm", "dynamic"])
def test_a_cap_on_iterations_does_not_choose_the_estimator(kind):
    values = np.random.default_rng(0).normal(np.repeat([0, 5], 100))
    free = fitted_as(kind, 2, values, restarts=0)[0]
    assert fitted_as(kind, 2, values, restarts=0, max_iterations=free.iterations)[0].model == free.model
    early = fitted_as(kind, 2, values, restarts=0, max_iterations=2)[0].model
    assert (early.start if kind == "hmm" else early.start["kind"]).min() > 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_the_time_limit_ends_the_search_with_a_doubt(kind, monkeypatch):
    monkeypatch.setattr("bridge.learning.em.time", SimpleNamespace(time=itertools.count(step=100).__next__))
    fitted = fitted_as(kind, 2, np.random.default_rng(0).normal(size=100), time_limit=50)[0]
    assert fitted.iterations == 1 and len(fitted.runs) == 1 and "time_limit" in fitted.doubt
