import math

import numpy as np
import pytest
from hypothesis import given

import bridge
from bridge.chapter import asia, field, weather
from bridge.engines.builtin.graph import expectation
from tests.brute_force import BruteForce
from tests.random_models import random_case, seeds
from tests.scenario_runs import run_scenario


def brute_force(model, f, evidence):
    truth = BruteForce(model, evidence)
    return math.fsum(
        f(state) * math.exp(w - truth.log_z) for state, w in zip(truth.states, truth.log_weights, strict=True)
    )


def branching(state):
    """Which variables it reads depends on the first one's state."""
    names = list(state)
    return 2.5 if state[names[0]] == "s0" else sum(state[name] == "s1" for name in names)


@given(seeds)
def test_exact_equals_brute_force(seed):
    model, evidence = random_case(seed)
    if BruteForce(model, evidence).log_z == -math.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            bridge.expect(model, lambda state: 1, evidence)
    else:
        result = bridge.expect(model, branching, evidence)
        assert (result.value, result.standard_error) == (pytest.approx(brute_force(model, branching, evidence)), 0)


@pytest.mark.parametrize("method", ["independent", "gibbs", "single-site", "metropolis"])
def test_estimates_lie_within_their_errors(method):
    def f(state):
        return state["x1"] + 3 * state["x4"] * state["x6"]

    model, evidence = field()
    result = bridge.expect(model, f, evidence, method, seed=0, chains=8, draws=2500)
    assert result.draws == 20_000
    assert abs(result.value - brute_force(model, f, evidence)) < 4 * result.standard_error < 0.5


def test_exact_needs_only_the_variables_that_f_reads(monkeypatch):
    model, week = weather()[0], ["home"] * 200
    assert bridge.expect(model, lambda state: state[100] == "sunny", week).value == pytest.approx(
        bridge.infer(model, week)[100]["sunny"]
    )
    monkeypatch.setattr(expectation, "MOST_CALLS", 100)
    with pytest.raises(bridge.TooLarge, match="independent"):
        bridge.expect(model, lambda state: list(state.values()).count("sunny"), week)


def test_f_never_sees_an_impossible_state():
    def f(state):
        return 1 / (state["either"] == "yes" or state["lung"] == "no")

    assert bridge.expect(asia()[0], f).value == pytest.approx(1)


def test_a_stuck_sampler_has_doubts():
    model, evidence = asia()
    assert bridge.expect(model, lambda state: 1, evidence, "gibbs", blocks=False, seed=0, draws=200).doubt


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        ({"x4": 1}, {}, "must be a function"),
        (lambda state: "one", {}, "finite number"),
        (lambda state: np.nan, {"method": "independent"}, "finite number"),
        (lambda state: state["x11"], {}, "Did you mean 'x1'"),
        (len, {"method": "loopy"}, "No method of `expect`"),
        (len, {"method": "independent", "draw": 5}, "Did you mean 'draws'"),
        (len, {"method": "independent", "draws": 1}, "at least 2"),
    ],
)
def test_mistakes(f, options, message):
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.expect(field()[0], f, **options)


def test_the_monte_carlo_scenario():
    found = run_scenario("monte_carlo").globals
    model, evidence = field()
    assert found["exact"].value == pytest.approx(brute_force(model, found["ones"], evidence))
    assert [one.value for one in found["squares"]] == [pytest.approx(0.5), pytest.approx(0.5, abs=0.012)]
    errors = found["errors"]
    assert (errors["actual error"] / errors["standard error"]).between(0.4, 1.8).all()
    for sampler in ("independent", "plain Gibbs"):
        reported = errors.loc[sampler, "standard error"]
        assert reported[4000] / reported[64_000] == pytest.approx(4, rel=0.15)


def test_a_rare_state_that_no_draw_shows_is_a_doubt():
    model = bridge.MarkovNetwork({"a": [0, 1]}, [(["a"], [1, 1e-9])])
    assert "rare" in bridge.expect(model, lambda x: 1e9 * x["a"], method="independent", seed=0).doubt


def test_slips_in_a_question_are_named():
    model = bridge.BayesianNetwork({"a": [0, 1]}, {}, {"a": [0.5, 0.5]})
    assert bridge.expect(model, lambda x: x["a"], {"a": np.array(1)}).value == 1
    for slip, words in (
        (lambda: bridge.expect(model, lambda a, b: a), "must be a function of"),
        (lambda: bridge.joint(model, {"a": 1}), "goes in the evidence"),
        (lambda: model.intervene({"a": 0, "A": 1}), "two different states"),
    ):
        with pytest.raises(bridge.BridgeError, match=words):
            slip()


@pytest.mark.parametrize(("rate", "draws"), [(0.0005, 10_000), (0.003, 2000), (0.03, 2000)])
def test_a_rare_event_has_an_honest_error_or_a_doubt(rate, draws):
    """0.0005 is P(asia = tub = yes) in the chapter's network."""
    coin = bridge.BayesianNetwork({"a": [0, 1]}, {}, {"a": [1 - rate, rate]})
    runs = [bridge.expect(coin, lambda x: x["a"], None, "independent", draws=draws, seed=seed) for seed in range(100)]
    trusted = [run for run in runs if not run.doubt]
    assert sum(abs(run.value - rate) > 2 * run.standard_error for run in trusted) <= 0.1 * len(trusted)
    assert len(trusted) == (100 if rate * draws > 50 else 0)
