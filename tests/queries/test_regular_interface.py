"""What all verbs have in common."""

import inspect

import pytest

import bridge
from bridge.chapter import asia, weather

QUERIES = [
    name for name in bridge.__all__ if getattr(getattr(bridge, name), "__module__", "").startswith("bridge.queries.")
]


@pytest.mark.parametrize("verb", [*QUERIES, "compare", "judge", "to_pgmpy"])
def test_every_verb_takes_evidence_by_that_name(verb):
    assert "evidence" in inspect.signature(getattr(bridge, verb)).parameters


def test_evidence_is_another_name_for_the_sequence_or_the_cases():
    model, week = weather()
    assert bridge.log_likelihood(model, evidence=week) == pytest.approx(-3.714299478)
    assert bridge.filtering(model, evidence=week)[6]["sunny"] == pytest.approx(0.899006314)
    assert bridge.infer_many(model, evidence=[week])[0][1]["sunny"] == pytest.approx(0.424033822)
    with pytest.raises(bridge.OptionError, match="another name for `sequence`"):
        bridge.forecast(model, week, evidence=week)


def test_the_types_of_results_are_public():
    model, week = weather()
    assert isinstance(bridge.most_probable(model, week), bridge.Best)
    assert isinstance(bridge.infer_many(model, [week]), bridge.Batch)
    assert isinstance(bridge.forecast(model, week), bridge.Forecast)
    assert isinstance(bridge.sample(model, 1, week), bridge.Sequences)
    assert isinstance(bridge.joint(model, [0, 1], week), bridge.Joint)
    assert isinstance(bridge.plan(model, week), bridge.Plan)
    assert isinstance(bridge.expect(model, lambda state: 1, week), bridge.Expectation)


def test_a_message_lists_every_valid_choice():
    with pytest.raises(bridge.OptionError) as refusal:
        bridge.infer(*asia(), "zzz")
    assert all(name in str(refusal.value) for name in ("exact", "mean-field", "advi", "loopy"))
    letters = bridge.BayesianNetwork({"letter": list("abcdefghijklmnopqrstuvwxyz")}, tables="uniform")
    with pytest.raises(bridge.EvidenceError, match="'y', 'z'"):
        bridge.infer(letters, {"letter": "77"})


@pytest.mark.parametrize(("states", "typed", "position"), [([1.5, 3.0], 3, 1), ([-2.0, 0.5], "-2", 0)])
def test_a_whole_number_names_the_float_that_it_equals(states, typed, position):
    model = bridge.BayesianNetwork({"dose": states}, tables="uniform")
    assert list(bridge.infer(model, {"dose": typed})["dose"].values())[position] == 1
