"""The translation of every kind of discrete model, against sums from the spec's own tables."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import stats

import bridge
from bridge.chapter import weather
from bridge.core.quiet import using_pytensor
from bridge.engines.pymc.driver import NUMPY, pm
from bridge.engines.pymc.log_tables import log_tables_of, log_weights
from tests.brute_force import BruteForce
from tests.chain_cases import all_paths, random_chain_case
from tests.random_models import random_case, seeds


def assert_log_weights(model, evidence, expected, in_pymc=True):
    """`expected` has the log weight of every joint state, with the last variable varying fastest."""
    problem = model.given(evidence)
    states = np.array(list(np.ndindex(*problem.variables.sizes)))
    expected = pytest.approx(expected, rel=1e-12, abs=1e-9)
    assert log_weights(log_tables_of(problem), states).tolist() == expected
    if in_pymc:
        with using_pytensor():
            translated = bridge.to_pymc(model, evidence)
            log_density = translated.compile_logp(mode=NUMPY)
            assert np.isfinite(log_density(translated.initial_point()))
        assert [float(log_density({"state": state})) for state in states] == expected


@settings(max_examples=15)
@given(seeds)
def test_networks(seed):
    model, evidence = random_case(seed, most=4)
    truth = BruteForce(model, evidence)
    assert_log_weights(model, evidence, truth.log_weights, in_pymc=truth.log_z > -math.inf)
    if truth.log_z == -math.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            bridge.to_pymc(model, evidence)


@settings(max_examples=25)
@given(seeds)
def test_hidden_markov_models(seed):
    model, evidence = random_chain_case(seed)
    truth = all_paths(model, evidence.observations, evidence.states)
    assert_log_weights(model, evidence, list(truth.log_weights.values()), seed % 4 == 0 and truth.log_z > -math.inf)


def test_a_crf_with_listed_features_and_functions():
    weights, moves = {"long": {0: 0.5, 1: -1.0}, "word:a": {1: 2.0}}, [[0.1, -math.inf], [0.3, -0.2]]
    status, transition = [(lambda label, x, t: label * t, 0.7)], [(lambda old, new, x, t: (old > new) * t, 0.4)]
    x = [{"long": 3, "word": "a"}, {"unseen": 1}, {"long": -1}]

    def score(y):
        own = 3 * weights["long"][y[0]] + 2.0 * y[0] - weights["long"][y[2]] + 0.7 * (y[1] + 2 * y[2])
        return own + sum(moves[y[t - 1]][y[t]] + 0.4 * (y[t - 1] > y[t]) * t for t in (1, 2))

    crf = bridge.CRF([0, 1], weights, moves, status, transition)
    assert_log_weights(crf, x, list(map(score, np.ndindex(2, 2, 2))))


@pytest.mark.parametrize("edges", [[("c", "a"), ("a", "b")], []])
def test_a_crf_on_a_graph(edges):
    status, pairs = [(lambda label, x, node: label * x[node], 0.8)], [(lambda one, other, x, edge: one > other, 1.5)]
    x, states = {"a": 1, "b": -2, "c": 3}, [dict(zip("abc", y, strict=True)) for y in np.ndindex(2, 2, 2)]
    scores = [0.8 * sum(y[n] * x[n] for n in y) + 1.5 * sum(y[u] > y[v] for u, v in edges) for y in states]
    assert_log_weights(bridge.GraphCRF([0, 1], list("abc"), edges, status, pairs), x, scores)


def test_measurements():
    model = bridge.BayesianNetwork(
        {"a": [0, 1], "b": [0, 1, 2], "kg": float, "count": float, "alone": float, "unseen": float},
        {"kg": ["b", "a"], "count": ["a"], "unseen": ["a"]},
        {
            "a": [0.3, 0.7],
            "b": [0.2, 0.3, 0.5],
            "kg": bridge.Gaussian([0, 1, 2, 3, 4, 5], [4] * 6),
            "count": bridge.Poisson([1, 5]),
            "alone": bridge.Gaussian([0], [1]),
            "unseen": bridge.Poisson([1, 5]),
        },
    )
    weights = [
        (0.3, 0.7)[a] * (0.2, 0.3, 0.5)[b] * stats.norm.pdf(2.5, 2 * b + a, 2) * stats.poisson.pmf(3, 1 + 4 * a)
        for a, b in np.ndindex(2, 3)
    ]
    expected = np.log(weights) + stats.norm.logpdf(1)
    assert_log_weights(model, {"kg": 2.5, "count": 3, "alone": 1}, expected.tolist())


@pytest.mark.parametrize("steps", [1, 3])
def test_a_dynamic_network(steps):
    start, wear, alarm = (
        [0.9, 0.1],
        np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.2, 0.8], [0.5, 0.5]]]),
        [[0.9, 0.1], [0.3, 0.7]],
    )
    model = bridge.DynamicNetwork(
        variables={"wear": [0, 1], "alarm": [0, 1], "heat": float},
        previous={"wear": ["alarm", "wear"]},
        parents={"alarm": ["wear"], "heat": ["wear"]},
        start={"wear": start},
        tables={"wear": wear, "alarm": alarm, "heat": bridge.Gaussian([60, 75], [25, 100])},
    )
    log = [{"heat": 66.0}, {"alarm": 1}, {"heat": 70.0}][:steps]

    def log_weight(path):
        total = math.log(start[path[0][0]]) + sum(math.log(alarm[w][a]) for w, a in path)
        total += sum(math.log(wear[a, w, new]) for (w, a), (new, _) in itertools.pairwise(path))
        for (w, a), seen in zip(path, log, strict=True):
            total += stats.norm.logpdf(seen["heat"], 60 + 15 * w, 5 + 5 * w) if "heat" in seen else 0
            total += 0 if seen.get("alarm", a) == a else -math.inf
        return total

    assert_log_weights(model, log, list(map(log_weight, itertools.product(np.ndindex(2, 2), repeat=steps))))


@pytest.mark.parametrize(
    ("model", "evidence"),
    [weather(), (bridge.MarkovNetwork({"a": [0, 1], "b": [0, 1, 2]}, [(("b", "a"), [[1, 2], [3, 4], [5, 6]])]), None)],
)
def test_stock_pymc_samples_it_and_judge_reads_the_trace(model, evidence):
    options = {"cores": 1, "progressbar": False, "compute_convergence_checks": False, "random_seed": 0}
    with using_pytensor():
        translated = bridge.to_pymc(model, evidence)
        trace = pm.sample(250, tune=0, chains=2, model=translated, compile_kwargs={"mode": NUMPY}, **options)
    verdict = bridge.judge(model, evidence, trace)
    assert verdict.status == "unconverged"
    assert verdict.max_error < 0.12
