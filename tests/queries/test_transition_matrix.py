import math

import numpy as np
import pytest
from hypothesis import assume, given, settings

import bridge
import bridge.engines.pymc.driver  # PyMC's import changes the recursion limit, which Hypothesis forbids inside a test
from bridge.chapter import asia, sprinkler, weather
from tests.brute_force import BruteForce
from tests.random_models import random_case, seeds
from tests.scenario_runs import run_scenario

SAMPLERS = [("gibbs", {}), ("gibbs", {"blocks": False}), ("single-site", {}), ("metropolis", {})]


@settings(max_examples=30)
@given(seeds)
@pytest.mark.parametrize(("method", "options"), SAMPLERS)
def test_every_sampler_keeps_the_posterior(method, options, seed):
    model, evidence = random_case(seed, most=4)
    truth = BruteForce(model, evidence)
    assume(truth.log_z > -math.inf)
    ordered, random = (
        bridge.transition_matrix(model, evidence, method, scan=s, **options) for s in ("ordered", "random")
    )
    assert ordered.target == pytest.approx([truth.probability(state) for state in ordered.states], abs=1e-12)
    assert ordered.matrix.sum(axis=1) == pytest.approx(1)
    assert ordered.target @ ordered.matrix == pytest.approx(ordered.target, abs=1e-12)
    assert random.detailed_balance
    assert ordered.stationary is None or ordered.stationary == pytest.approx(ordered.target, abs=1e-9)


@pytest.mark.parametrize(("method", "options"), SAMPLERS)
def test_the_matrix_is_what_the_sampler_does(method, options):
    """With a variable of each kind: one whose evidence rules out a state, a binary one, and an observed one."""
    variables, evidence = {"a": [0, 1, 2], "b": [0, 1], "c": [0, 1]}, {"a": {0, 2}, "c": 1}
    model = bridge.MarkovNetwork(variables, [(("a", "b"), [[6, 1], [1, 1], [1, 4]]), (("b", "c"), [[1, 2], [3, 3]])])
    exact = bridge.transition_matrix(model, evidence, method, **options)
    answer = bridge.infer(model, evidence, method, seed=0, chains=1, draws=8000, **options)
    codes = (2 * answer.trace["posterior"]["a"].values + answer.trace["posterior"]["b"].values)[0]
    listed = [2 * state["a"] + state["b"] for state in exact.states]
    counts = np.bincount(6 * codes[:-1] + codes[1:], minlength=36).reshape(6, 6)[np.ix_(listed, listed)]
    visits = counts.sum(axis=1, keepdims=True)
    assert (abs(counts - visits * exact.matrix) <= 4 * np.sqrt(visits * exact.matrix)).all()
    assert answer.acceptance_rate == pytest.approx(exact.acceptance_rate, abs=0.02)


def test_the_gap_of_two_coupled_spins_has_a_closed_form():
    model = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), [[9, 1], [1, 9]])])
    assert bridge.transition_matrix(model, blocks=False).spectral_gap == pytest.approx(1 - 0.8**2)


def test_plain_gibbs_cannot_cross_the_or_of_asia():
    step = bridge.transition_matrix(*asia(), blocks=False)
    assert step.stationary is None
    assert step.spectral_gap == pytest.approx(0, abs=1e-12)
    assert step.to_frame().shape == (32, 32)


def test_mistakes():
    with pytest.raises(bridge.TooLarge, match="1,024"):
        bridge.transition_matrix(weather()[0], ["home"] * 5000)
    for options, message in [
        ({"method": "nuts"}, "choices"),
        ({"scan": "any"}, "ordered"),
        ({"hastings": False}, "belong to"),
        ({"method": "metropolis", "proposal_probability": lambda old, new: 0.5}, "sum to 3"),
        ({"method": "metropolis", "proposal_probability": lambda old, new: None}, "a number"),
    ]:
        with pytest.raises(bridge.OptionError, match=message):
            bridge.transition_matrix(*sprinkler(), **options)


def test_the_samplers_scenario():
    found = run_scenario("samplers").globals
    assert found["properties"]["detailed balance"].tolist() == [True, True, True, False, False]
    assert (found["properties"]["stationary error"] < 1e-12).tolist() == [True, True, True, True, False]
    assert {verdict.status for verdict in found["result"].verdicts.values()} == {"agrees"}
    assert found["faulty"].verdicts["metropolis"].status == "disagrees"

    biased, answer = found["steps"]["no Hastings term"], found["faulty"].answers["metropolis"]
    cloudy = sum(p for p, state in zip(biased.stationary, biased.states, strict=True) if state["cloudy"] == "yes")
    assert answer["cloudy"]["yes"] == pytest.approx(cloudy, abs=0.02)
