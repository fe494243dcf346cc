"""Baum-Welch, against hmmlearn, closed forms and published fits."""

import math
from dataclasses import replace

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx

import bridge
from benchmarks.hmm import in_hmmlearn
from bridge import HMM, Gaussian, Poisson, fit
from bridge.chapter import earthquakes, weather
from bridge.learning.hmm.parameters import parts_of
from tests.chain_cases import KINDS, old_hmmlearn, random_hmm, with_gaps
from tests.random_models import seeds


def two_states(emissions):
    return HMM([0, 1], [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], emissions)


def never_falls(history):
    return np.diff(history).min(initial=0) >= -1e-8 * max(1, abs(history[-1]))


@pytest.mark.parametrize("kind", KINDS)
@old_hmmlearn
def test_each_iteration_equals_hmmlearns(kind):
    rng = np.random.default_rng(1)
    truth, template = random_hmm(rng, 3, kind), random_hmm(rng, 3, kind)
    sequences = [bridge.sample(truth, 1, steps=steps, seed=steps).observations[0] for steps in (300, 1, 150)]
    table = np.concatenate(sequences)
    table = np.searchsorted(["a", "b", "c"], table) if kind == "categorical" else table
    peer = in_hmmlearn(template, iterations=8).fit(table.reshape(451, -1), [300, 1, 150])
    fitted = fit(template, sequences, restarts=0, max_iterations=8, tolerance=0, priors=0)
    assert fitted.history[:-1] == approx(list(peer.monitor_.history), rel=1e-9)
    assert fitted.log_likelihood == approx(peer.score(table.reshape(451, -1), [300, 1, 150]), rel=1e-9)
    assert fitted.model.transitions == approx(peer.transmat_, abs=1e-8)
    assert fitted.model.start == approx(peer.startprob_, abs=1e-8)
    assert not fitted.converged and "max_iterations" in fitted.doubt


@settings(max_examples=40)
@given(seeds)
def test_the_likelihood_never_falls_and_zeros_stay(seed):
    rng = np.random.default_rng(seed)
    template = random_hmm(rng, rng.integers(1, 5), rng.choice(KINDS), zeros=rng.choice([0, 0.3]))
    drawn = bridge.sample(template, 3, steps=rng.integers(3, 25), seed=seed)
    data = [with_gaps(rng, sequence) for sequence in drawn.observations]
    labels = np.where(rng.random(drawn.states.shape) < 0.1, drawn.states, None)
    fitted = fit(template, data, labels, seed=seed, restarts=1, max_iterations=15)
    assert all(map(never_falls, fitted.runs))
    assert fitted.runs[0][0] == approx(bridge.infer_many(template, map(bridge.Observed, data, labels)).log_z.sum())
    assert fitted.log_likelihood == approx(
        bridge.infer_many(fitted.model, map(bridge.Observed, data, labels)).log_z.sum()
    )
    for part, table in parts_of(template).items():
        assert not parts_of(fitted.model)[part][table == 0].any()


@pytest.mark.parametrize(("size", "loss"), [(2, 341.8787), (3, 328.5275)])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_earthquake_counts(size, loss, seed):
    flat = HMM(range(size), np.full(size, 1 / size), np.full((size, size), 1 / size), Poisson([20] * size))
    options = {"priors": 0, "seed": seed}
    for fitted in (fit(flat, [earthquakes()], **options), fit(size, earthquakes(), emissions="poisson", **options)):
        assert fitted.converged
        assert -fitted.log_likelihood == approx(loss, abs=1e-4)
        assert fitted.parameters == size**2 + size - 1
        assert fitted.aic == approx(2 * loss + 2 * fitted.parameters, abs=1e-3)
        assert fitted.bic == approx(2 * loss + math.log(107) * fitted.parameters, abs=1e-3)


@pytest.mark.parametrize("kind", ["gaussian", "full-gaussian"])
def test_a_number_of_states_is_enough_even_with_gaps(kind):
    covariance = [[1, 0.6], [0.6, 1]] if kind == "full-gaussian" else np.eye(2)
    truth = two_states(Gaussian([[0, 5], [4, 0]], [covariance] * 2))
    data = with_gaps(np.random.default_rng(0), bridge.sample(truth, 1, steps=4000, seed=0).observations[0])
    model = fit(2, [data], emissions=kind, seed=0, restarts=1).model
    assert model.transitions == approx(truth.transitions, abs=0.04)
    assert model.emissions.means == approx(truth.emissions.means, abs=0.12)
    expected = truth.emissions.covariances if kind == "full-gaussian" else truth.emissions.variances
    assert model.emissions.covariances == approx(expected, abs=0.15)


def test_labelled_sequences_are_counted():
    data, labels = [["x", "y", "y"], ["x", "x"]], [["a", "a", "b"], ["a", "b"]]
    fitted = fit(2, data, labels)
    assert fitted.model.states == ("a", "b")
    assert fitted.model.transitions[0] == approx([1 / 3, 2 / 3])
    assert fitted.model.emissions.probabilities == approx(np.array([[2 / 3, 1 / 3], [0.5, 0.5]]))
    assert "follows one in state 'b'" in fitted.notes[0]
    smoothed = fit(2, data, labels, priors={"transitions": 1, "start": [0, 2]}).model
    assert smoothed.transitions == approx(np.array([[0.4, 0.6], [0.5, 0.5]]))
    assert smoothed.start == approx([0.5, 0.5])


def test_a_visible_chain_is_counted():
    template = bridge.MarkovChain(["a", "b"], [0.5, 0.5], [[0.5, 0.5]] * 2)
    fitted = fit(template, list("aaabab"))
    assert fitted.model == bridge.MarkovChain(["a", "b"], [1, 0], [[0.5, 0.5], [1, 0]])
    assert fitted.log_likelihood == approx(4 * math.log(0.5))


@pytest.mark.parametrize("part", ["start", "transitions", "means", "covariances", "emissions"])
def test_fixed_parts_stay_in_every_restart(part):
    template = two_states(Gaussian([1, 2], [3, 4]))
    data = bridge.sample(two_states(Gaussian([0, 5], [1, 1])), 2, steps=50, seed=0).observations
    fitted = fit(template, data, fixed=part, seed=0, restarts=3)
    kept = {"covariances": {"sds"}, "emissions": {"means", "sds"}}.get(part, {part})
    assert {p for p, table in parts_of(fitted.model).items() if np.array_equal(table, parts_of(template)[p])} == kept
    assert all(map(never_falls, fitted.runs))


@pytest.mark.parametrize("covariances", [[[1, 1]] * 3, [np.eye(2)] * 3])
def test_a_state_without_data_and_one_on_a_single_point(covariances):
    data = np.vstack([np.random.default_rng(0).normal(size=(100, 2)), [[50, 50]], [[0, 0]]])
    template = HMM(range(3), [1 / 3] * 3, [[1 / 3] * 3] * 3, Gaussian([[0, 0], [50, 50], [1e4, 1e4]], covariances))
    fitted = fit(template, data, restarts=0)
    assert math.isfinite(fitted.log_likelihood) and never_falls(fitted.history)
    assert fitted.model.emissions.means[2].tolist() == [1e4, 1e4]
    assert "No step seems to be in state 2" in fitted.notes[0]
    assert "holds 50 at step 100" in fitted.notes[-1]


@pytest.mark.parametrize("kind", ["gaussian", "full-gaussian"])
def test_float32_far_from_zero_with_a_constant_column(kind):
    truth = two_states(Gaussian([10_000, 10_001], [0.01, 0.01]))
    column = bridge.sample(truth, 1, steps=500, seed=0).observations[0]
    data = np.column_stack([column, np.full(500, 10_000)]).astype(np.float32)
    single, double = (fit(2, [each], emissions=kind, seed=0, restarts=2) for each in (data, data.astype(float)))
    assert single.model == double.model and single.converged and never_falls(single.history)
    assert single.model.emissions.means[:, 0] == approx([10_000, 10_001], abs=0.03)
    assert single.model.emissions.variances[:, 0] == approx([0.01, 0.01], rel=0.3)


@pytest.mark.parametrize(("scale", "gap"), [(1e-9, 10), (1, 1e7), (1e9, 10)])
def test_the_variance_floor_does_not_touch_sound_data_of_any_scale(scale, gap):
    drawn = bridge.sample(two_states(Gaussian([0, gap * scale], [scale**2] * 2)), 1, steps=400, seed=0)
    fitted = fit(2, drawn.observations[0], emissions="gaussian", seed=0, restarts=2)
    expected = [drawn.observations[drawn.states == k].var() for k in (0, 1)]
    assert fitted.model.emissions.covariances == approx(expected, rel=1e-6, abs=0)
    assert not fitted.notes


def test_the_variance_floor_does_not_touch_a_narrow_state_beside_a_wide_one():
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(0, 0.01, 100), rng.normal(5000, 300, 900)
    fitted = fit(2, [np.concatenate([narrow, wide])], seed=0, restarts=2)
    assert fitted.model.emissions.covariances == approx([narrow.var(), wide.var()], rel=1e-6)


def test_the_templates_labels_survive_restarts():
    model = two_states(Poisson([25, 15]))
    assert fit(model, [earthquakes()], seed=0).model.emissions.rates == approx([26.02, 15.42], abs=0.01)


def test_the_seed_decides_whatever_the_number_of_threads():
    model, week = weather()
    template = replace(model, start=[0.5, 0.5])
    with joblib.parallel_config(n_jobs=1):
        alone = fit(template, [week], seed=4, max_iterations=10)
    assert fit(template, [week], seed=4, max_iterations=10).runs == alone.runs
