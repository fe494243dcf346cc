import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import bridge
from bridge import chapter
from bridge.core.quiet import quiet
from tests.brute_force import BruteForce
from tests.random_models import random_case, seeds

with quiet():
    from pgmpy import models
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
    from pgmpy.inference import BeliefPropagation, VariableElimination


def marginal(engine, name, evidence=None, **options):
    with quiet():
        values = engine.query([name], evidence, show_progress=False, **options).values
    return values / values.sum()


@settings(max_examples=30)
@given(seeds)
def test_pgmpy_answers_rightly_on_random_models(seed):
    model, evidence = random_case(seed, extreme=False)
    for given_evidence in (None, evidence):
        truth = BruteForce(model, given_evidence)
        if truth.log_z == -math.inf:
            continue
        theirs = bridge.to_pgmpy(model, given_evidence)
        assert theirs.check_model()
        name, states = next(iter(model.variables.items()))
        expected = [truth.probability({name: state}) for state in states]
        assert marginal(VariableElimination(theirs), name) == pytest.approx(expected, abs=1e-12)


def test_equal_factors_each_count():
    model = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(["a"], [1, 2])] * 2 + [(["a", "b"], np.ones((2, 2)))])
    theirs = bridge.to_pgmpy(model)
    assert marginal(VariableElimination(theirs), "a", elimination_order=["b"]) == pytest.approx([0.2, 0.8])
    assert marginal(BeliefPropagation(theirs), "a") == pytest.approx([0.2, 0.8])


def test_tables_that_evidence_makes_equal_each_count():
    test = [[[0.95, 0.05]] * 2, [[0.01, 0.99]] * 2]
    model = bridge.BayesianNetwork(
        variables={name: ["no", "yes"] for name in ("ill", "lab", "first", "second")},
        parents={"first": ["ill", "lab"], "second": ["ill", "lab"]},
        tables={"ill": [0.999, 0.001], "lab": [0.5, 0.5], "first": test, "second": test},
    )
    evidence = {"first": "yes", "second": "yes", "lab": "no"}
    theirs = bridge.to_pgmpy(model).copy()
    for engine, options in ((VariableElimination, {"elimination_order": "MinFill"}), (BeliefPropagation, {})):
        assert marginal(engine(theirs), "ill", evidence, **options)[1] == pytest.approx(0.281832, abs=1e-6)


def test_a_plain_cpd_can_be_added():
    model, evidence = chapter.asia()
    theirs = bridge.to_pgmpy(model)
    with quiet():
        theirs.add_cpds(TabularCPD("smoke", 2, [[0.9], [0.1]], state_names={"smoke": list(model.variables["smoke"])}))
    truth = BruteForce(replace(model, tables={**model.tables, "smoke": [0.9, 0.1]}), evidence)
    expected = [truth.probability({"lung": state}) for state in model.variables["lung"]]
    for engine, options in ((BeliefPropagation, {}), (VariableElimination, {"elimination_order": "MinFill"})):
        assert marginal(engine(theirs), "lung", evidence, **options) == pytest.approx(expected)


def test_a_plain_factor_can_be_added_and_the_model_pickled():
    theirs = bridge.to_pgmpy(bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(["a", "b"], [[1, 1], [2, 2]])] * 2))
    theirs.add_factors(DiscreteFactor(["a"], [2], [3, 1]))
    theirs = pickle.loads(pickle.dumps(theirs))
    assert marginal(VariableElimination(theirs), "a", elimination_order=["b"]) == pytest.approx([3 / 7, 4 / 7])


def test_measurements_need_evidence():
    model = bridge.BayesianNetwork(
        {"a": [0, 1], "x": float}, {"x": ["a"]}, {"a": [0.5, 0.5], "x": bridge.Poisson([1.0, 2.0])}
    )
    with pytest.raises(bridge.NotApplicable, match="measurements 'x'"):
        bridge.to_pgmpy(model)
    assert bridge.to_pgmpy(model, {"x": 0}).get_partition_function() == pytest.approx((math.exp(-1) + math.exp(-2)) / 2)


def test_a_constant_factor_stays_in_z():
    model = bridge.MarkovNetwork({"a": [0, 1]}, [((), 3.0)])
    assert bridge.to_pgmpy(model).get_partition_function() == 6


def test_an_hmm_unrolls_over_its_observations():
    model, week = chapter.weather()
    theirs, ours = bridge.to_pgmpy(model, week), bridge.infer(model, week, "enumeration")
    assert math.log(theirs.get_partition_function()) == pytest.approx(ours.log_z)
    assert marginal(VariableElimination(theirs), 3) == pytest.approx(ours.to_numpy()[3])


def test_weights_beyond_floating_point_are_refused():
    model = bridge.HMM(["a"], [1], [[1]], bridge.Poisson([1.0]))
    with pytest.raises(bridge.NotApplicable, match="cannot hold"):
        bridge.to_pgmpy(model, [1000])


@pytest.mark.parametrize("example", [chapter.asia, chapter.field])
def test_there_and_back(example):
    model, _ = example()
    assert bridge.from_pgmpy(bridge.to_pgmpy(model)) == model


def test_a_factor_graph_whose_factors_order_states_differently():
    graph = models.FactorGraph()
    factors = [DiscreteFactor(["a"], [2], [1, 3], {"a": states}) for states in ([True, False], [False, True])]
    graph.add_node("a")
    graph.add_factors(*factors)
    graph.add_edges_from(("a", factor) for factor in factors)
    assert bridge.from_pgmpy(graph) == bridge.MarkovNetwork(
        {"a": ["True", "False"]}, [(["a"], [1, 3]), (["a"], [3, 1])]
    )


def test_unfinished_pgmpy_models_are_refused_by_name():
    network = models.DiscreteBayesianNetwork([("a", "b")])
    network.add_cpds(TabularCPD("a", 2, [[0.5], [0.5]], state_names={"a": ["x", "y"]}))
    with pytest.raises(bridge.ModelError, match="no CPD for 'b'"):
        bridge.from_pgmpy(network)
    network.add_cpds(TabularCPD("b", 2, [[0.5], [0.5]]))
    with pytest.raises(bridge.ModelError, match="different parents"):
        bridge.from_pgmpy(network)
    with quiet():
        network.add_cpds(TabularCPD("b", 2, [[1, 0], [0, 1]], ["a"], [2]))
    with pytest.raises(bridge.ModelError, match="disagree on the states of 'a'"):
        bridge.from_pgmpy(network)
    with pytest.raises(bridge.ModelError, match="not a str"):
        bridge.from_pgmpy("alarm.bif")
