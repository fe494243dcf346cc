"""Learning a Bayesian network's tables."""

import dataclasses
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats
from sklearn.mixture import GaussianMixture

import bridge
from benchmarks.networks import bif, uniform_like
from bridge.chapter import asia
from tests.brute_force import BruteForce
from tests.random_models import random_bayesian, seeds
from tests.real_files import needs_data

GRASS = bridge.BayesianNetwork(
    {"rain": ["no", "yes", "hail"], "grass": ["dry", "wet"]},
    {"grass": ["rain"]},
    {"rain": [0.4, 0.4, 0.2], "grass": [[0.5, 0.5], [0.5, 0.5], [0.3, 0.7]]},
)
SEEN = pd.DataFrame({"grass": ["dry", "dry", "wet", "wet"], "rain": ["no", "no", "no", "yes"]})


def test_complete_data_is_counted_and_an_unseen_row_is_reported():
    fitted = bridge.fit(GRASS, SEEN)
    assert fitted.converged
    np.testing.assert_allclose(fitted.model.tables["rain"], [0.75, 0.25, 0])
    np.testing.assert_allclose(fitted.model.tables["grass"], [[2 / 3, 1 / 3], [0, 1], [0.3, 0.7]])
    assert fitted.log_likelihood == pytest.approx(np.log(0.5**2 * 0.25**2))
    assert fitted.history[0] == pytest.approx(4 * np.log(0.2))
    assert "grass for rain=hail" in fitted.notes[0]
    assert fitted.parameters == 5


def test_pseudo_counts_and_fixed_tables():
    model = bridge.fit(GRASS, SEEN, priors=1, fixed=["rain"]).model
    np.testing.assert_array_equal(model.tables["rain"], GRASS.tables["rain"])
    np.testing.assert_allclose(model.tables["grass"], [[0.6, 0.4], [1 / 3, 2 / 3], [0.5, 0.5]])
    model = bridge.fit(GRASS, SEEN, priors={"rain": [0, 1, 5]}).model
    np.testing.assert_allclose(model.tables["rain"], [0.3, 0.2, 0.5])


@settings(max_examples=30)
@given(seeds)
def test_one_step_of_em_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    model = random_bayesian(rng, most=4, zeros=0.1)
    data = bridge.sample(model, 6, seed=seed).astype(object)
    data = data.mask((rng.random(data.shape) < 0.4) & (np.arange(6) > 0)[:, None])
    fitted = bridge.fit(model, data, restarts=0, max_iterations=1)
    truths = [BruteForce(model, row.dropna().to_dict()) for _, row in data.dropna(how="all").iterrows()]
    assert fitted.history[0] == pytest.approx(sum(truth.log_z for truth in truths), abs=1e-10)
    assert fitted.history[1] >= fitted.history[0] - 1e-12
    for name, old in model.tables.items():
        family = (*model.parents[name], name)
        events = [dict(zip(family, each, strict=True)) for each in itertools.product(*map(model.variables.get, family))]
        counts = np.reshape([sum(truth.probability(event) for truth in truths) for event in events], old.shape)
        totals = counts.sum(axis=-1, keepdims=True)
        expected = np.divide(counts, totals, out=old.copy(), where=totals > 0)
        np.testing.assert_allclose(fitted.model.tables[name], expected, atol=1e-10)


def test_a_hidden_class_is_recovered_from_a_uniform_template():
    copy = np.array([[0.9, 0.1], [0.2, 0.8]])
    tables = {"class": [0.3, 0.7]} | dict.fromkeys("abc", copy)
    truth = bridge.BayesianNetwork(dict.fromkeys(tables, (0, 1)), dict.fromkeys("abc", ("class",)), tables)
    fitted = bridge.fit(uniform_like(truth), bridge.sample(truth, 20_000, seed=0).drop(columns="class"), seed=0)
    labels = np.argsort(fitted.model.tables["class"])
    np.testing.assert_allclose(fitted.model.tables["class"][labels], [0.3, 0.7], atol=0.02)
    for name in "abc":
        np.testing.assert_allclose(fitted.model.tables[name][labels], copy, atol=0.02)
    assert np.diff(fitted.history).min() > -1e-8


def test_data_that_the_template_rules_out_names_its_row():
    data = pd.DataFrame({"either": ["yes", "no"], "lung": ["yes", "yes"]}, index=[10, 11])
    with pytest.raises(bridge.ImpossibleEvidence, match=r"Row 11: .* lung = yes, either = no"):
        bridge.fit(asia()[0], data)


@pytest.mark.parametrize(
    "options", [{"priors": -1}, {"priors": {"rain": [1, 2]}}, {"priors": "flat"}, {"fixed": "rian"}]
)
def test_bad_options(options):
    with pytest.raises(bridge.BridgeError, match=r"pseudo-counts|Did you mean 'rain'"):
        bridge.fit(GRASS, SEEN, **options)


@needs_data
def test_alarm_is_recovered_through_blanks():
    truth = bif("alarm")
    complete = bridge.sample(truth, 10_000, seed=0)
    data = complete.mask(np.random.default_rng(0).random(complete.shape) < 0.2)
    fitted = bridge.fit(uniform_like(truth), data, tolerance=1.0)
    assert fitted.converged
    for name, parents in truth.parents.items():
        shares = bridge.joint(truth, parents).table if parents else np.ones(())
        errors = np.abs(fitted.model.tables[name] - truth.tables[name]).max(axis=-1)
        assert errors[shares > 0.1].max() < 0.04
    assert dataclasses.replace(fitted.model, tables=truth.tables) == truth


def dogs(weight):
    return bridge.BayesianNetwork(
        {"kg": float, "breed": ["small", "large"], "fleas": float},
        {"kg": ["breed"], "fleas": ["breed"]},
        {"breed": [0.7, 0.3], "kg": weight, "fleas": bridge.Poisson([1.0, 4.0])},
    )


def test_measurements_with_seen_parents_get_their_groups_moments():
    data = bridge.sample(dogs(bridge.Gaussian([10, 20], [9, 16])), 300, seed=0)
    data.loc[:30, "kg"] = np.nan
    fitted = bridge.fit(dogs(bridge.Gaussian([0, 0], [1, 1])), data)
    groups, tables = data.groupby(data["breed"] == "large"), fitted.model.tables
    np.testing.assert_allclose(tables["kg"].means, groups["kg"].mean())
    np.testing.assert_allclose(tables["kg"].covariances, groups["kg"].var(ddof=0))
    np.testing.assert_allclose(tables["fleas"].rates, groups["fleas"].mean())
    assert fitted.parameters == 7
    assert fitted.log_likelihood == pytest.approx(bridge.log_likelihood(fitted.model, data))
    assert bridge.fit(fitted.model, data[:100], fixed="kg").model.tables["kg"] == tables["kg"]


@pytest.mark.parametrize("seed", range(3))
def test_a_hidden_parent_makes_a_mixture_whose_states_keep_their_meaning(seed):
    data = bridge.sample(dogs(bridge.Gaussian([10, 22], [4, 9])), 400, seed=0)[["kg"]]
    template = bridge.BayesianNetwork(
        {"size": ["large", "small"], "kg": float},
        {"kg": ["size"]},
        {"size": "uniform", "kg": bridge.Gaussian([900, 800], [1, 1])},
    )
    fitted = bridge.fit(template, data, seed=seed)
    theirs = GaussianMixture(2, reg_covar=0, tol=1e-10, max_iter=1000, random_state=0).fit(data)
    np.testing.assert_allclose(fitted.model.tables["kg"].means, np.sort(theirs.means_.ravel())[::-1], atol=0.01)
    assert fitted.bic == pytest.approx(theirs.bic(data), abs=0.01)


def test_one_case_does_not_give_a_variance_of_zero():
    data = pd.DataFrame({"breed": ["small"] * 3 + ["large"], "kg": [8, 10, 12, 30]})
    fitted = bridge.fit(dogs(bridge.Gaussian([0, 0], [1, 1])), data, fixed="fleas")
    np.testing.assert_allclose(fitted.model.tables["kg"].covariances, 8 / 3, rtol=0.01)
    assert "kg for breed=large" in fitted.notes[0]
    assert fitted.log_likelihood == pytest.approx(bridge.log_likelihood(fitted.model, data))


def test_an_interval_on_complete_data_is_the_dirichlet_posteriors():
    fitted = pickle.loads(pickle.dumps(bridge.fit(GRASS, SEEN, priors=1)))
    found = fitted.interval(lambda model: model.tables["grass"][0, 0], level=0.8, draws=1000, seed=0)
    assert found.iloc[0].tolist() == pytest.approx([0.6, *stats.beta.ppf([0.1, 0.9], 3, 2)], abs=0.03)
    by_name = fitted.interval("grass", {"rain": "no"}, draws=20, seed=0)
    drawn = [model.tables["grass"][0, 0] for model in fitted.draws(20, seed=0)]
    assert by_name.loc["dry", "low"] == pytest.approx(np.quantile(drawn, 0.05, method="weibull"))


def test_an_event_never_seen_still_has_an_interval():
    found = bridge.fit(GRASS, SEEN).interval("rain", draws=200, seed=0).loc["hail"]
    assert found.tolist() == pytest.approx([0, 0, stats.beta.ppf(0.95, 0.5, 5)], abs=0.08)


def test_blanks_do_not_count_as_information():
    rain = ["no"] * 15 + ["yes"] * 15 + [None] * 170
    data = pd.DataFrame({"rain": rain, "grass": ["dry", "wet"] * 100})
    template = bridge.BayesianNetwork({"rain": ["no", "yes"], "grass": ["dry", "wet"]}, tables="uniform")
    found = bridge.fit(template, data).interval(lambda model: model.tables["rain"][0], draws=100, seed=0)
    assert [found.low[0], found.high[0]] == pytest.approx(stats.beta.ppf([0.05, 0.95], 15.5, 15.5), abs=0.05)


@pytest.mark.parametrize(
    ("query", "options"),
    [(bridge.infer, {}), (lambda model: "wet", {}), (len, {"evidence": {}}), ("rain", {"level": 90}), ("rian", {})],
)
def test_bad_queries_for_an_interval(query, options):
    with pytest.raises(bridge.BridgeError, match=r"query|level|Did you mean"):
        bridge.fit(GRASS, SEEN).interval(query, draws=2, **options)
