"""With default settings, a fitted HMM means what its names say and works on new data."""

import tracemalloc
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.mixture import GaussianMixture

import bridge
from bridge import HMM, Categorical, Gaussian, Poisson, fit
from tests.real_files import DATA, needs_data


def sticky(states, emissions):
    size = len(states)
    return HMM(states, np.full(size, 1 / size), 0.9 * np.eye(size) + 0.1 / size, emissions)


def regimes(means, length=100, rounds=1, seed=0):
    centres = np.tile(np.repeat(means, length), rounds)
    return np.random.default_rng(seed).normal(centres)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_winners_states_are_matched_to_the_templates(seed):
    template = sticky(["high", "mid", "low", "idle"], Gaussian([32, 28, 12, 0], [1] * 4))
    fitted = fit(template, regimes([30, 14, 10, 0], rounds=2), seed=seed)
    assert fitted.model.emissions.means == approx([30, 14, 10, 0], abs=0.3) and fitted.converged


@pytest.mark.parametrize("fixed", [(), "start"])
def test_counts_keep_their_names_too_even_where_states_cannot_change_places(fixed):
    template = HMM(["busy", "quiet", "usual"], [0.7, 0.1, 0.2], np.full((3, 3), 1 / 3), Poisson([900, 3, 800]))
    counts = np.random.default_rng(0).poisson(np.repeat([2, 60, 20, 2], 80))
    for seed in range(2):
        assert fit(template, counts, fixed=fixed, seed=seed).model.emissions.rates == approx([60, 2, 20], rel=0.15)


def test_states_that_differ_only_in_their_spread_keep_their_names():
    data = np.random.default_rng(0).normal(0, np.repeat([1, 8, 1, 8], 100))
    fitted = fit(sticky(["wild", "calm"], Gaussian([0, 0], [1e-2, 1e-6])), data, seed=0)
    assert np.sqrt(fitted.model.emissions.covariances) == approx([8, 1], rel=0.15)


def test_a_fit_that_must_contradict_the_template_says_so():
    template = HMM(["low", "high"], [1, 0], [[0.9, 0.1], [0, 1]], Gaussian([0, 5], [1, 1]))
    fitted = fit(template, regimes([5, 0]), seed=0)
    assert fitted.model.emissions.means == approx([5, 0], abs=0.3)
    assert "'low', 'high' in one another's roles" in fitted.notes[0]


@pytest.mark.parametrize(("rounds", "step", "glitch"), [(10, 1234, 30.0), (25, 7, -999.0)])
def test_a_glitch_gets_a_state_of_its_own_and_a_note(rounds, step, glitch):
    data = regimes([0, 3], rounds=rounds)
    data[step] = glitch
    fitted = fit(3, data, seed=0)
    ordinary = np.abs(fitted.model.emissions.means) < 10
    assert fitted.model.emissions.means[ordinary] == approx([0, 3], abs=0.1)
    assert fitted.model.emissions.covariances[ordinary] == approx([1, 1], abs=0.1)
    assert f"holds {glitch:g} at step {step}," in fitted.notes[0] and fitted.converged


def test_a_state_on_one_ordinary_point_is_passed_over_with_a_note():
    data = regimes([0, 6], length=30)
    trap = sticky(range(3), Gaussian([0, data[10], 6], [1, 1e-12, 1]))
    fitted = fit(trap, data, seed=0, restarts=4)
    assert fitted.runs[0][-1] > fitted.history[-1] + 1
    assert fitted.model.emissions.covariances.min() > 1e-6
    assert "by shrinking a state" in fitted.notes[-1]


@pytest.mark.parametrize("labels", [None, [0] * 100 + [1] * 100 + [0] * 100])
def test_one_sequence_does_not_rule_out_other_starts(labels):
    data = regimes([0, 5, 0])
    fitted = fit(2, data, labels, seed=0)
    assert bridge.most_probable(fitted.model, [5.1, 4.8, 5.3]).states == [1, 1, 1]
    assert fitted.model.start == approx([5 / 6, 1 / 6], abs=0.01)
    assert fitted.log_likelihood == approx(bridge.log_likelihood(fitted.model, bridge.Observed(data, labels)))
    assert fit(2, data, labels, priors=0, seed=0).log_likelihood == approx(fitted.history[-1])


def test_a_move_that_was_never_made_is_not_ruled_out():
    model = fit(2, regimes([0, 5]), seed=0).model
    assert bridge.most_probable(model, [5.1, 4.8, 5.3, 0.2, -0.1]).states == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("width", [1, 2, 4])
def test_rows_as_lists_are_refused_with_advice_that_works(width):
    table = np.column_stack([regimes([0, 5], seed=seed) for seed in range(width)])
    with pytest.raises(bridge.EvidenceError, match=r"200 short lists .* Pass \[data\]"):
        fit(2, table.tolist())
    assert fit(2, [table.tolist()], seed=0, restarts=1).model == fit(2, [table], seed=0, restarts=1).model
    assert fit(2, dict(enumerate(table.tolist())), restarts=0, max_iterations=1).observations == table.size


@pytest.mark.parametrize(("width", "kind"), [(1, "diag"), (2, "full")])
def test_one_step_sequences_have_the_bic_of_a_mixture(width, kind):
    table = np.column_stack([regimes([0, 4], seed=seed) for seed in range(width)])
    peer = GaussianMixture(2, covariance_type=kind, reg_covar=0, tol=1e-10, random_state=0).fit(table)
    fitted = fit(2, list(table[:, None]), emissions="full-gaussian" if kind == "full" else "gaussian", seed=0)
    assert (fitted.bic, fitted.aic) == approx((peer.bic(table), peer.aic(table)), abs=0.01)


@needs_data
def test_the_seattle_weather_gives_one_fit_under_every_seed():
    weather = pd.read_csv(DATA / "sequences/seattle-weather.csv")
    fits = [fit(4, weather["temp_max"], seed=seed) for seed in range(3)]
    assert all(each.converged for each in fits)
    for each in fits:
        assert each.log_likelihood == approx(fits[0].log_likelihood, abs=0.05)
        assert each.model.emissions.means == approx(fits[0].model.emissions.means, abs=0.05)


def test_a_peak_that_was_reached_once_is_doubted_but_a_plain_one_never():
    stuck = sticky(range(2), Gaussian([0, 1e6], [1, 1]))
    assert "Only one of 2 starts" in fit(stuck, regimes([0, 5]), seed=0, restarts=1).doubt
    assert [fit(2, regimes([0, 4], seed=seed), seed=seed).doubt for seed in range(10)] == [None] * 10


def test_a_subclass_is_fitted_by_its_own_rule_or_refused():
    class Renamed(Poisson):
        pass

    class Tempered(Gaussian):
        def log_likelihoods(self, encoded):
            rows, row_of = super().log_likelihoods(encoded)
            return rows / 2, row_of

    counts = [1, 0, 2, 1, 1, 9, 12, 10, 11, 8] * 3
    renamed, plain = (fit(sticky(range(2), kind([1, 9])), counts, seed=0) for kind in (Renamed, Poisson))
    assert type(renamed.model.emissions) is Renamed and renamed.history == plain.history
    with pytest.raises(bridge.NotApplicable, match="`learner`, which Tempered emissions"):
        fit(sticky(range(2), Tempered([1, 9], [1, 1])), counts)


def test_symbols_that_come_from_the_data():
    composed, decomposed = (unicodedata.normalize(form, "grêle") for form in ("NFC", "NFD"))
    data = ["rain", "Rain", "sun", "NA", composed, decomposed, "", "sun"] * 3
    fitted = fit(2, data, seed=0, restarts=0)
    assert fitted.model.emissions.symbols == (composed, "rain", "sun") and fitted.observations == 18
    assert any("read 'Rain' as 'rain'" in note for note in fitted.notes)
    assert bridge.log_likelihood(fitted.model, data) == approx(fitted.log_likelihood)
    with pytest.raises(bridge.EvidenceError, match="'DET', 'det' differ only in case"):
        fit(3, [["the", "a", "cat"]], [["DET", "det", "NOUN"]])
    assert fit(2, [["the", "a", "cat"]], [["DET", "NA", "NOUN"]]).model.states == ("DET", "NOUN")


def test_a_symbol_called_na_stays_one_and_the_words_of_a_text_get_no_note():
    assert bridge.log_likelihood(sticky([0], Categorical(["EU", "NA"], [[0.75, 0.25]])), ["NA"]) == approx(np.log(0.25))
    words = ["The", "the", *(f"word{n}" for n in range(200))] * 2
    assert not fit(1, words, restarts=0).notes


def test_the_memory_limit_is_kept():
    data, limit = regimes([0, 5], length=10_000), 12e6
    with pytest.raises(bridge.TooLarge, match="20,000 steps of 40 states"):
        fit(40, data, memory_limit=limit)
    options = {"restarts": 3, "max_iterations": 2, "memory_limit": limit}
    fit(10, data, **options)  # loads the kernels
    tracemalloc.start()
    fit(10, data, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limit
