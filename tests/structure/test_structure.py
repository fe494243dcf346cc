import itertools
import math

import numpy as np
import pytest
from hypothesis import given

import bridge
from bridge import structure
from bridge.chapter import asia, field, weather
from tests.brute_force import BruteForce
from tests.random_models import random_bayesian, random_markov, seeds

FIELD, ASIA = field()[0], asia()[0]
BINARY = {"a": [0, 1], "b": [0, 1]}


def test_cliques_of_the_field():
    maximal = [("x1", "x2"), ("x1", "x3"), ("x2", "x4"), ("x2", "x5", "x6"), ("x3", "x5")]
    assert structure.maximal_cliques(FIELD) == maximal
    subsets = {part for clique in maximal for size in (1, 2, 3) for part in itertools.combinations(clique, size)}
    assert structure.cliques(FIELD) == sorted(subsets, key=lambda clique: (len(clique), clique))


def test_moral_graph_and_blanket():
    married = set(map(frozenset, structure.moral_graph(ASIA).edges)) - set(map(frozenset, structure.graph(ASIA).edges))
    assert married == {frozenset({"tub", "lung"}), frozenset({"bronc", "either"})}
    assert structure.markov_blanket(ASIA, "lung") == ("tub", "smoke", "either")


def test_a_collider_blocks_until_its_descendant_is_seen():
    assert structure.d_separated(ASIA, "tub", "lung")
    assert not structure.d_separated(ASIA, "tub", "lung", given="xray")
    assert not structure.separated(ASIA, "tub", "lung")


def test_a_gaussian_field_has_an_edge_where_its_precision_is_not_zero():
    model = bridge.GaussianField(["a", "b", "c"], [0, 0, 0], [[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    assert structure.maximal_cliques(model) == [("a", "b"), ("b", "c")]


@given(seeds)
def test_dependence_is_that_of_brute_force_and_zero_when_separated(seed):
    rng = np.random.default_rng(seed)
    model = (random_markov, random_bayesian)[seed % 2](rng, most=5)
    if len(model.variables) < 3:
        return
    a, b, c = map(str, rng.permutation(list(model.variables))[:3])
    p = BruteForce(model).probability
    expected = max(
        abs(p({a: x, b: y, c: z}) / p({c: z}) - p({a: x, c: z}) * p({b: y, c: z}) / p({c: z}) ** 2)
        for x, y, z in itertools.product(*(model.variables[name] for name in (a, b, c)))
    )
    assert structure.dependence(model, a, b, c) == pytest.approx(expected, abs=1e-12)
    assert expected < 1e-12 or not (structure.d_separated(model, a, b, c) or structure.separated(model, a, b, c))


@given(seeds)
def test_every_network_has_the_markov_properties_of_its_moral_graph(seed):
    rng = np.random.default_rng(seed)
    model = random_markov(rng, 5, decades=30) if seed % 2 else random_bayesian(rng, 5, zeros=0.2)
    found = structure.markov_properties(model)
    assert found.global_.holds and found.local.holds and found.pairwise.holds


def test_with_zeros_local_can_hold_where_global_fails():
    copies = bridge.MarkovNetwork(
        dict.fromkeys("abcd", (0, 1)), [(pair, np.eye(2)) for pair in itertools.pairwise("abcd")]
    )
    found = structure.markov_properties(copies, [("a", "b"), ("c", "d")])
    assert found.local.holds and found.pairwise.holds
    assert found.global_.dependence == pytest.approx(0.25)
    assert found.global_.worst == (("a", "b"), ("c", "d"), ())


@given(seeds)
def test_hammersley_clifford_recovers_the_table_and_the_graph(seed):
    model = random_markov(np.random.default_rng(seed), 5, decades=3)
    truth = BruteForce(model)
    logs = np.reshape(truth.log_weights, [len(states) for states in model.variables.values()])
    recovered = structure.hammersley_clifford(np.exp(logs), model.variables)
    assert BruteForce(recovered).log_weights == pytest.approx(truth.log_weights, abs=1e-9)
    assert [scope for scope, _ in recovered.factors] == structure.maximal_cliques(recovered)
    real = {edge for edge in structure.graph(model).edges if all(len(model.variables[v]) > 1 for v in edge)}
    assert set(structure.graph(recovered).edges) == real


@pytest.mark.parametrize("scale", [1, 1000, 30_000])
@pytest.mark.parametrize("method", ["exact", "enumeration"])
def test_energies_too_large_for_exp(scale, method):
    # The first table all but forbids a = 1, and the second undoes that exactly.
    energies = [(["a"], [-scale, 2 * scale]), (["a", "b"], [[0, np.inf], [1 - 3 * scale, 2 - 3 * scale]])]
    answer = bridge.infer(bridge.MarkovNetwork.from_energies(BINARY, energies), method=method)
    total = 1 + math.exp(-1) + math.exp(-2)
    assert answer.log_z == pytest.approx(scale + math.log(total), abs=1e-9)
    assert answer["a"][0] == pytest.approx(1 / total, abs=1e-9)


@pytest.mark.parametrize("energy", [np.nan, -np.inf, 1e9])
def test_energies_that_are_refused(energy):
    with pytest.raises(bridge.ModelError, match="energies of factor 0, on 'a'"):
        bridge.MarkovNetwork.from_energies(BINARY, [(["a"], [0, energy])])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: structure.markov_blanket(ASIA, "lungs"), "Did you mean 'lung'"),
        (lambda: structure.separated(FIELD, "x1", "x2", ["x1"]), "'x1' is in two"),
        (lambda: structure.d_separated(ASIA, [], "tub"), "at least one"),
        (lambda: structure.cliques(weather()[0]), "takes a network"),
        (lambda: structure.cliques(field()), "Unpack it"),
        (lambda: structure.markov_properties(FIELD, ["x1", "x2"]), "list of pairs"),
        (lambda: structure.markov_properties(bridge.MarkovNetwork(dict.fromkeys(range(30), (0, 1)))), "too much"),
        (lambda: structure.hammersley_clifford([[1, 2], [0, 4]], BINARY), "0 at a=1, b=0.*With zeros"),
        (lambda: structure.hammersley_clifford([[1, 2], [3, 4]]), "then its variables"),
        (lambda: structure.hammersley_clifford([1, 2], BINARY), "must be"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(bridge.BridgeError, match=message):
        mistake()


def test_the_graph_of_a_crf_needs_no_input():
    crf = bridge.GraphCRF([0, 1], ["a", "b", "c"], [("a", "b")], [(lambda label, x, node: x[node] == label, 1.0)])
    assert list(bridge.structure.graph(crf).edges) == [("a", "b")]


def test_a_measurement_is_a_leaf_of_the_graph():
    model = bridge.BayesianNetwork(
        {"kg": float, "breed": [0, 1], "sex": [0, 1]},
        {"kg": ["breed", "sex"]},
        {"kg": bridge.Gaussian([0, 1, 1, 0], [0.1] * 4), "breed": "uniform", "sex": "uniform"},
    )
    assert structure.markov_blanket(model, "breed") == ("sex", "kg")
    assert structure.d_separated(model, "breed", "sex") and not structure.d_separated(model, "breed", "sex", "kg")
    assert structure.dependence(model, "breed", "sex", evidence={"kg": 0}) == pytest.approx(np.tanh(2.5) / 4)
    for refused in (lambda: structure.dependence(model, "breed", "kg"), lambda: structure.markov_properties(model)):
        with pytest.raises(bridge.NotApplicable, match="'kg' is a measurement"):
            refused()
