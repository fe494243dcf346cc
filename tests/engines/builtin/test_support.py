import math

import numpy as np
import pytest
from hypothesis import given, settings

import bridge
from bridge.chapter import asia
from bridge.engines.builtin.graph.lowering import graph_of
from tests.brute_force import BruteForce, log_weight
from tests.random_models import random_case, seeds


@settings(max_examples=300)
@given(seeds)
def test_search_finds_a_feasible_state_exactly_when_there_is_one(seed):
    model, evidence = random_case(seed)
    graph = graph_of(model.given(evidence))
    if BruteForce(model, evidence).log_z == -math.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            graph.posterior.feasible_state(np.random.default_rng(seed))
    else:
        state = graph.posterior.model_states(graph.posterior.feasible_state(np.random.default_rng(seed)))
        assert log_weight(model, evidence, graph.variables.named(state)) > -math.inf


@pytest.mark.parametrize("colours", [3, 4])
def test_search_backtracks_where_arc_consistency_is_blind(colours):
    variables = {name: range(colours) for name in "abcd"}
    pairs = [(a, b) for a in variables for b in variables if a < b]
    posterior = graph_of(
        bridge.MarkovNetwork(variables, [(pair, 1 - np.eye(colours)) for pair in pairs]).given()
    ).posterior
    if colours == 3:
        with pytest.raises(bridge.ImpossibleEvidence):
            posterior.feasible_state(np.random.default_rng(0))
    else:
        assert sorted(posterior.feasible_state(np.random.default_rng(0))) == [0, 1, 2, 3]


def test_a_clash_names_just_the_observations_involved():
    evidence = {"smoke": "yes", "either": "yes", "lung": "no", "tub": "no", "xray": "yes"}
    with pytest.raises(bridge.ImpossibleEvidence, match=": tub = no, lung = no, either = yes cannot"):
        bridge.infer(asia()[0], evidence, "enumeration")
