"""The chapter's figures for fields and for elimination, and the classic small networks."""

import math

import pytest

import bridge
from bridge.chapter import asia, elimination, field, sprinkler

EXACT_METHODS = ["exact", "enumeration", "elimination", "propagation"]

FIELD = [
    ({}, 52.254, [0.666666667, 0.651108049, 0.651108049, 0.389187431, 0.638247790, 0.548225973], "111011", 17.55),
    ({"x4": 1}, 20.3366, [0.287029297, 0.223065803, 0.303388964, 1, 0.316237719, 0.423217254], "000100", 8.775),
]


@pytest.mark.parametrize("method", EXACT_METHODS)
@pytest.mark.parametrize(("evidence", "z", "ones", "best", "weight"), FIELD)
def test_field(method, evidence, z, ones, best, weight):
    model, _ = field()
    answer = bridge.infer(model, evidence, method)
    assert math.exp(answer.log_z) == pytest.approx(z, abs=1e-9)
    assert [answer[name][1] for name in model.variables] == pytest.approx(ones, abs=1e-9)
    found = bridge.most_probable(model, evidence)
    assert "".join(map(str, found.states.values())) == best
    assert math.exp(found.log_weight) == pytest.approx(weight, abs=1e-9)


@pytest.mark.parametrize("method", EXACT_METHODS)
def test_elimination_model(method):
    model, evidence = elimination()
    assert bridge.infer(model, None, method)["x5"] == pytest.approx({0: 0.625, 1: 0.375}, abs=1e-9)
    answer = bridge.infer(model, evidence, method)
    assert math.exp(answer.log_z) == pytest.approx(0.64, abs=1e-9)
    assert answer["x5"] == pytest.approx({0: 0.55390625, 1: 0.44609375}, abs=1e-9)


def test_the_messages_of_an_elimination():
    model, evidence = elimination()
    steps = bridge.elimination_steps(model, ["x1", "x2", "x4", "x3"])
    assert {message.name: (message.scope, message.table.tolist()) for message in steps.messages} == {
        "m12": (("x2",), pytest.approx([0.5, 0.5])),
        "m23": (("x3",), pytest.approx([0.65, 0.35])),
        "m43": (("x3",), pytest.approx([1, 1])),
        "m35": (("x5",), pytest.approx([0.625, 0.375])),
    }
    assert steps.operations.brute_force == 2**5 * 5
    observed = bridge.elimination_steps(model, ["x1", "x2", "x4", "x3"], evidence)
    assert observed.messages[2].table == pytest.approx([0.5, 0.9])
    assert observed.marginal.table == pytest.approx([0.55390625, 0.44609375])
    assert math.exp(observed.marginal.log_z) == pytest.approx(0.64)


def test_a_partial_elimination_leaves_the_joint_of_the_rest():
    model, evidence = asia()
    steps = bridge.elimination_steps(model, ["either", "asia", "xray", "dysp", "smoke"], evidence)
    assert steps.messages[1].name == "m[asia → tub]"
    assert steps.marginal.table == pytest.approx(bridge.joint(model, steps.marginal.variables, evidence).table)


@pytest.mark.parametrize("method", EXACT_METHODS)
def test_impossible_evidence_names_the_clash(method):
    with pytest.raises(bridge.ImpossibleEvidence, match="tub = no, lung = no, either = yes"):
        bridge.infer(asia()[0], {"either": "yes", "lung": "no", "tub": "no"}, method)


def test_setting_the_sprinkler_is_not_seeing_it():
    model, wet = sprinkler()
    assert bridge.infer(model)["wet"]["yes"] == pytest.approx(0.6471)
    switched_on = model.intervene({"sprinkler": "yes"})
    assert switched_on.parents["sprinkler"] == ()
    assert bridge.infer(switched_on)["wet"]["yes"] == pytest.approx(0.945)
    assert bridge.infer(switched_on, wet)["rain"]["yes"] == pytest.approx(0.523810, abs=1e-6)
    assert model == sprinkler()[0]
