"""The pgmpy methods and enumeration, against brute force, closed forms and published answers."""

import itertools
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bridge
from benchmarks.networks import bif, ising, leaf_evidence, uai
from bridge.chapter import asia, weather
from bridge.core.limits import DEFAULT_LIMITS
from bridge.engines import enumeration
from bridge.engines.enumeration.sums import Enumeration
from bridge.engines.pgmpy import elimination, propagation
from bridge.queries.infer import problem_of
from tests.brute_force import BruteForce
from tests.chain_cases import all_paths, random_chain_case
from tests.random_models import random_case
from tests.real_files import needs_data

METHODS = ["elimination", "propagation"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("extreme", "most_refused"), [(False, 0), (True, 15)])
def test_random_networks_get_the_right_answer_or_a_refusal(method, extreme, most_refused):
    refused = 0
    for seed in range(100):
        model, evidence = random_case(seed, extreme=extreme)
        truth = BruteForce(model, evidence)
        try:
            answer = bridge.infer(model, evidence, method)
        except bridge.ImpossibleEvidence:
            assert truth.log_z == -math.inf
        except bridge.TooLarge:
            assert truth.log_z > -math.inf
            refused += 1
        else:
            assert truth.largest_error(answer) < 1e-11
            assert answer.log_z == approx(truth.log_z, abs=1e-10)
    assert refused <= most_refused


@pytest.mark.parametrize("method", METHODS)
def test_random_hmms_get_the_right_answer_or_a_refusal(method):
    refused = 0
    for seed in range(60):
        model, evidence = random_chain_case(seed)
        truth = all_paths(model, evidence.observations, evidence.states)
        try:
            answer = bridge.infer(model, evidence, method)
        except bridge.ImpossibleEvidence:
            assert truth.log_z == -math.inf
        except bridge.TooLarge:
            refused += 1
        else:
            assert answer.to_numpy() == approx(truth.beliefs, abs=1e-9)
            assert answer.log_z == approx(truth.log_z, rel=1e-11, abs=1e-11)
    assert refused <= 6


@pytest.mark.parametrize("engine", [propagation, enumeration])
def test_the_best_weight_and_the_joint_of_each_scope(engine):
    def best_log_weight(problem):
        if engine is enumeration:
            return Enumeration(problem, DEFAULT_LIMITS).best_log_weight
        return engine.best_log_weight(problem)

    for seed in range(40):
        model, evidence = random_case(seed, most=5, extreme=False)
        truth, problem = BruteForce(model, evidence), problem_of(model, evidence)
        if truth.log_z == -math.inf:
            with pytest.raises(bridge.ImpossibleEvidence):
                best_log_weight(problem)
            continue
        assert best_log_weight(problem) == approx(truth.best, abs=1e-10)
        for scope, joint in zip(problem.scopes, engine.scope_joints(problem, problem.scopes), strict=True):
            names = [problem.names[v] for v in scope]
            events = itertools.product(*(model.variables[name] for name in names))
            assert joint.ravel() == approx([truth.probability(dict(zip(names, e, strict=True))) for e in events])


@pytest.mark.parametrize("method", [*METHODS, "enumeration"])
def test_measurements_with_no_one_and_two_parents(method):
    means, joint = np.array([[0.0, 1.0, 2.0], [3.0, 5.0, 8.0]]), np.array([[0.1, 0.2, 0.1], [0.3, 0.06, 0.24]])
    model = bridge.BayesianNetwork(
        {"x": float, "a": [0, 1], "b": [0, 1, 2], "count": float, "alone": float},
        {"b": ["a"], "x": ["b", "a"], "count": ["a"]},
        {
            "a": joint.sum(axis=1),
            "b": joint / joint.sum(axis=1, keepdims=True),
            "x": bridge.Gaussian(means.T.ravel(), [4.0] * 6),
            "count": bridge.Poisson([2.0, 5.0]),
            "alone": bridge.Gaussian([0.0], [1.0]),
        },
    )
    weights = joint * stats.poisson.pmf(3, [[2], [5]])
    answer = bridge.infer(model, {"count": 3, "alone": 60}, method)
    assert answer.log_z == approx(math.log(weights.sum()) + stats.norm.logpdf(60))
    assert answer["x"].mean == approx(np.average(means, weights=weights))
    assert bridge.infer(model, {"count": 3, "b": 2}, method, targets="x")["x"].mean == approx(
        np.average(means[:, 2], weights=weights[:, 2])
    )
    weights = joint * stats.norm.pdf(2.5, means, 2)
    assert list(bridge.infer(model, {"x": 2.5}, method)["b"].values()) == approx(weights.sum(axis=0) / weights.sum())


@pytest.mark.parametrize("method", METHODS)
def test_an_underflow_that_matters_is_refused(method):
    down, up, same = [1, 1e-300], [1e-300, 1], np.eye(2)
    factors = [("a", down)] * 3 + [("c", up)] * 3 + [("c", [1, 3]), ("ab", same), ("bc", same)]
    model = bridge.MarkovNetwork(dict.fromkeys("abc", (0, 1)), [(tuple(scope), table) for scope, table in factors])
    with pytest.raises(bridge.TooLarge, match="wider range"):
        bridge.infer(model, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_an_underflow_that_does_not_matter_is_not(method):
    model = bridge.HMM(["low", "high"], [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], bridge.Gaussian([0, 100], [1, 1]))
    answer = bridge.infer(model, [0, 100, 50, 100], method)
    assert answer[2]["high"] == approx(0.8 * 0.8 / (0.8 * 0.8 + 0.2 * 0.1))


def test_propagation_over_1000_steps():
    model, week = weather()
    days = (week * 143)[:1000]
    answer, exact = bridge.infer(model, days, "propagation"), bridge.infer(model, days)
    assert answer.to_numpy() == approx(exact.to_numpy(), abs=1e-12)
    assert answer.log_z == approx(exact.log_z, abs=1e-9)
    assert propagation.best_log_weight(model.given(days)) == approx(bridge.most_probable(model, days).log_weight)


@needs_data
@pytest.mark.parametrize("name", ["alarm", "andes"])
def test_real_networks(name):
    model = bif(name)
    evidence = leaf_evidence(model)
    for method, targets in (("propagation", None), ("elimination", list(model.variables)[::150])):
        answer, exact = (bridge.infer(model, evidence, each, targets=targets) for each in (method, "exact"))
        assert answer.marginals.probabilities == approx(exact.marginals.probabilities, abs=1e-12)
        assert answer.log_z == approx(exact.log_z, abs=1e-10)


@needs_data
def test_a_competition_grid_has_its_published_answer():
    model, evidence, marginals, log10_z = uai("Grids_12")
    for method, count in (("propagation", 100), ("elimination", 3)):
        answer = bridge.infer(model, evidence, method, targets=list(model.variables)[:count])
        assert answer.marginals.probabilities == approx(marginals[: 2 * count], abs=1e-6)
        assert f"{answer.log_z / math.log(10):.6g}" == log10_z


@pytest.mark.parametrize("method", METHODS)
def test_limits_are_honoured_before_any_large_table(method):
    grid = ising(14, 0.3, np.random.default_rng(0))
    tracemalloc.start()
    with pytest.raises(bridge.TooLarge, match="the limit is"):
        bridge.infer(grid, method=method, targets=0, memory_limit=8e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
    with pytest.raises(bridge.TooLarge, match="time_limit"):
        bridge.infer(*asia(), method, time_limit=1e-6)
    with pytest.raises(bridge.TooLarge, match="time_limit"):
        bridge.infer(weather()[0], weather()[1] * 100_000, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [45, 120])
def test_a_wide_model_is_refused(method, count):
    factors = [(pair, [[2, 1], [1, 2]]) for pair in itertools.combinations(range(count), 2)]
    with pytest.raises(bridge.TooLarge, match="Try method="):
        bridge.infer(bridge.MarkovNetwork(dict.fromkeys(range(count), (0, 1)), factors), method=method)


def test_the_libraries_own_algorithms_do_the_work(monkeypatch):
    def broken(*arguments, **keywords):
        raise RuntimeError("pgmpy was called")

    monkeypatch.setattr(elimination.VariableElimination, "query", broken)
    monkeypatch.setattr(propagation.BeliefPropagation, "_update_beliefs", broken)
    for method in METHODS:
        with pytest.raises(RuntimeError, match="pgmpy was called"):
            bridge.infer(*asia(), method)


def test_neither_numba_nor_the_built_in_engine_is_loaded():
    program = """
import sys, bridge
from bridge.chapter import asia, field, weather
gaussian = bridge.HMM([0, 1], [0.5, 0.5], [[0.5, 0.5]] * 2, bridge.Gaussian([0, 1], [1, 1])), [0.3, None]
crf = bridge.CRF(["a", "b"], {"x": {"a": 1.0}}), [["x"], ["y"]]
for case in (asia(), field(), weather(), gaussian, crf):
    for method in ("elimination", "propagation", "enumeration"):
        bridge.infer(*case, method)
print([name for name in sys.modules if name == "numba" or name.startswith("bridge.engines.builtin.")])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"
