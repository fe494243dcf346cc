"""Every exact method against brute force."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings

import bridge
from tests.brute_force import BruteForce, log_weight
from tests.random_models import random_case, seeds

EXACT_METHODS = ["exact", "enumeration"]


def possible_case(seed, verb, **options):
    """A random case and its brute force, or None after checking that the verb refuses an impossible one."""
    model, evidence = random_case(seed, **options)
    truth = BruteForce(model, evidence)
    if truth.log_z > -math.inf:
        return model, evidence, truth
    with pytest.raises(bridge.ImpossibleEvidence):
        verb(model, evidence)
    return None


@pytest.mark.parametrize("method", EXACT_METHODS)
@settings(max_examples=200)
@given(seed=seeds)
def test_marginals_and_log_z(method, seed):
    if case := possible_case(seed, lambda model, evidence: bridge.infer(model, evidence, method), most=7):
        model, evidence, truth = case
        answer = bridge.infer(model, evidence, method)
        assert list(answer) == list(model.variables)
        assert truth.largest_error(answer) < 1e-11
        assert answer.log_z == pytest.approx(truth.log_z, abs=1e-10)


@pytest.mark.parametrize("method", EXACT_METHODS)
@given(seed=seeds)
def test_targets_change_no_number(method, seed):
    if case := possible_case(seed, lambda model, evidence: bridge.infer(model, evidence, method, targets="v0")):
        model, evidence, truth = case
        targets = list(model.variables)[::-3]
        answer = bridge.infer(model, evidence, method, targets=targets)
        assert list(answer) == targets
        assert truth.largest_error(answer) < 1e-11
        assert answer.log_z == pytest.approx(truth.log_z, abs=1e-10)


@settings(max_examples=200)
@given(seeds)
def test_most_probable(seed):
    if case := possible_case(seed, bridge.most_probable):
        model, evidence, truth = case
        best = bridge.most_probable(model, evidence)
        assert best.log_weight == pytest.approx(truth.best, abs=1e-10)
        assert log_weight(model, evidence, best.states) == pytest.approx(truth.best, abs=1e-10)


@given(seeds)
def test_joint(seed):
    if case := possible_case(seed, lambda model, evidence: bridge.joint(model, ["v0"], evidence)):
        model, evidence, truth = case
        names = list(model.variables)[::-2]
        joint = bridge.joint(model, names, evidence)
        for states in itertools.product(*(model.variables[name] for name in names)):
            assert joint[states] == pytest.approx(truth.probability(dict(zip(names, states, strict=True))), abs=1e-11)
        assert joint.to_frame()["probability"].sum() == pytest.approx(1)


@given(seeds)
def test_draws_follow_the_posterior(seed):
    if case := possible_case(seed, lambda model, evidence: bridge.sample(model, 1, evidence=evidence), most=4):
        model, evidence, truth = case
        count = 20_000
        seen = bridge.sample(model, count, evidence=evidence, seed=seed).value_counts().to_dict()
        for state, weight in zip(truth.states, truth.log_weights, strict=True):
            expected = count * math.exp(weight - truth.log_z)
            assert abs(seen.get(tuple(state.values()), 0) - expected) <= (5 * math.sqrt(expected) + 2) * (expected > 0)


@pytest.mark.parametrize("method", EXACT_METHODS)
def test_two_identical_tests_both_count(method):
    result = [[0.95, 0.05], [0.01, 0.99]]
    model = bridge.BayesianNetwork(
        {"ill": ["no", "yes"], "first": ["-", "+"], "second": ["-", "+"]},
        {"first": ["ill"], "second": ["ill"]},
        {"ill": [0.999, 0.001], "first": result, "second": result},
    )
    answer = bridge.infer(model, {"first": "+", "second": "+"}, method)
    assert answer["ill"]["yes"] == pytest.approx(0.281832, abs=1e-6)


def test_the_best_joint_state_is_not_the_best_of_each_marginal():
    model = bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), [[0, 3], [2, 2]])])
    assert bridge.most_probable(model).states == {"a": 0, "b": 1}
    assert bridge.infer(model)["a"][1] == pytest.approx(4 / 7)


@pytest.mark.parametrize("method", EXACT_METHODS)
def test_a_state_far_below_the_float_range_can_recover(method):
    down, up, same = [1, 1e-300], [1e-300, 1], np.eye(2)
    factors = [("a", down)] * 3 + [("c", up)] * 3 + [("c", [1, 3]), ("ab", same), ("bc", same)]
    model = bridge.MarkovNetwork(dict.fromkeys("abc", (0, 1)), [(tuple(scope), table) for scope, table in factors])
    answer = bridge.infer(model, method=method)
    assert answer["b"][1] == pytest.approx(0.75, abs=1e-11)
    assert answer.log_z == pytest.approx(math.log(4) - 900 * math.log(10))


@pytest.mark.parametrize("decades", [1, 150])
@pytest.mark.parametrize("seed", range(4))
def test_cliques_larger_than_a_block(seed, decades):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 2, 3, 5, 9], size=10)
    scopes = [rng.permutation(10)[: rng.integers(2, 6)].tolist() for _ in range(14)]
    tables = [10 ** rng.uniform(-decades, 0, sizes[scope]) * (rng.random(sizes[scope]) > 0.1) for scope in scopes]
    model = bridge.MarkovNetwork(dict(enumerate(map(range, sizes))), list(zip(scopes, tables, strict=True)))
    ours, reference = bridge.infer(model), bridge.infer(model, method="enumeration")
    np.testing.assert_allclose(ours.marginals.probabilities, reference.marginals.probabilities, atol=1e-11)
    assert ours.log_z == pytest.approx(reference.log_z, abs=1e-10)
